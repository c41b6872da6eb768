//! Holds a transaction of any size, outside the flow, until its sender has confirmed it.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, Read, Write};

use tokio::time::timeout;
use weir_api::prelude::*;
use weir_api::{ContentWriter, LARGE_CONTENT, Seekable};
use weir_s2s::{Head, Inbox};

/// So many large contents are written straight to their own files, which stay open. Any more are copied there later.
const MOST_FILES: usize = 32;
const BATCH_BYTES: usize = 256 * 1024;
/// The sender is waiting, so a flow that stays without room gets the rest of the transaction anyway.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(1);
const WAIT_FOR_SAFETY: Duration = Duration::from_secs(60);

pub(crate) struct Stage {
    contents: Contents,
    /// The packets as they came, without the contents that are in `files`.
    packets: ContentWriter,
    files: VecDeque<Content>,
}

impl Inbox for Stage {
    fn add(&mut self, head: &Head, content: &mut dyn Read) -> io::Result<()> {
        self.packets.write_all(head.bytes())?;
        if is_large(head) && self.files.len() < MOST_FILES {
            self.files.push_back(self.contents.copy(content)?);
            return Ok(());
        }
        io::copy(content, &mut self.packets).map(drop)
    }
}

impl Stage {
    pub fn new(contents: &Contents) -> Self {
        Self { contents: contents.clone(), packets: contents.writer(), files: VecDeque::new() }
    }

    /// Hands the items to the flow, each with `attributes` on top of its own, and waits until they are safe.
    pub async fn commit(self, mut intake: Intake, route: Route, attributes: Attributes) -> io::Result<()> {
        let Self { contents, packets, files } = self;
        let in_memory = packets.len() <= LARGE_CONTENT as u64;
        let open =
            move || io::Result::Ok(Replay { packets: packets.finish()?.seekable()?, contents, files, attributes });
        let mut replay = if in_memory { open() } else { blocking(open).await }?;
        loop {
            let items;
            let step = move || replay.next_batch().map(|items| (replay, items));
            (replay, items) = if in_memory { step() } else { blocking(step).await }?;
            if items.is_empty() {
                break;
            }
            if !intake.is_empty() {
                intake.commit();
                if !intake.is_held() {
                    let _ = timeout(WAIT_FOR_ROOM, intake.room_now()).await;
                }
            }
            items.into_iter().for_each(|item| intake.push(item, route));
        }
        let receipt = intake.commit();
        timeout(WAIT_FOR_SAFETY, receipt.safe_soon()).await.map_err(|_| io::Error::other("the store is not working"))
    }
}

struct Replay {
    packets: Box<dyn Seekable>,
    contents: Contents,
    files: VecDeque<Content>,
    attributes: Attributes,
}

impl Replay {
    fn next_batch(&mut self) -> io::Result<Vec<Item>> {
        let (mut items, mut size, mut head) = (Vec::new(), 0, Head::default());
        while size < BATCH_BYTES && !self.packets.fill_buf()?.is_empty() {
            head.read(&mut self.packets)?;
            let mut item = Item::new();
            head.attributes().for_each(|(name, value)| item.set(&name, value));
            item.set_all(&self.attributes);
            if !is_large(&head) {
                item.write_content(|buffer| {
                    buffer.resize(head.size() as usize, 0);
                    self.packets.read_exact(buffer)
                })?;
            } else if let Some(file) = self.files.pop_front() {
                item.set_content(file);
            } else {
                item.set_content(self.contents.copy((&mut self.packets).take(head.size()))?);
            }
            size += item.footprint();
            items.push(item);
        }
        Ok(items)
    }
}

fn is_large(head: &Head) -> bool {
    head.size() > LARGE_CONTENT as u64
}

/// The attributes that say where an item came from.
pub(crate) fn arrival(host: &str, address: impl Display, port_id: &str) -> Attributes {
    let mut attributes = Attributes::new();
    attributes.set("s2s.host", host);
    attributes.set("s2s.address", &address.to_string());
    attributes.set("s2s.port.id", port_id);
    attributes
}
