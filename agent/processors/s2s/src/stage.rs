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

    pub fn size(&self) -> u64 {
        self.packets.len() + self.files.iter().map(Content::len).sum::<u64>()
    }

    /// The packets, and then each file. It may block.
    pub fn into_parts(self) -> io::Result<Vec<Vec<u8>>> {
        let read = |content: Content| {
            let mut bytes = Vec::with_capacity(content.len() as usize);
            content.reader()?.read_to_end(&mut bytes).map(|_| bytes)
        };
        [self.packets.finish()?].into_iter().chain(self.files).map(read).collect()
    }

    /// The inverse of [`into_parts`](Self::into_parts). It may block.
    pub fn from_parts(contents: &Contents, parts: &[Vec<u8>]) -> io::Result<Self> {
        let (mut stage, mut parts) = (Self::new(contents), parts.iter());
        stage.packets.write_all(parts.next().map_or(&[], Vec::as_slice))?;
        stage.files = parts.map(|file| contents.copy(&file[..])).collect::<io::Result<_>>()?;
        Ok(stage)
    }

    /// Hands the items to the flow, each with `attributes` on top of its own.
    pub async fn commit(self, mut intake: Intake, route: Route, attributes: Attributes) -> io::Result<Receipt> {
        let Self { contents, packets, files } = self;
        let is_slow = packets.len() > LARGE_CONTENT as u64;
        let open = move || packets.finish()?.seekable();
        let packets = if is_slow { blocking(open).await } else { open() }?;
        let mut replay = Replay { packets, contents, files, attributes, head: Head::default() };
        intake.commit_all(std::iter::from_fn(move || replay.next_item().transpose()), is_slow, route).await
    }
}

pub(crate) async fn until_safe(receipt: Receipt) -> io::Result<()> {
    timeout(WAIT_FOR_SAFETY, receipt.safe_soon()).await.map_err(|_| io::Error::other("the store is not working"))
}

struct Replay {
    packets: Box<dyn Seekable>,
    contents: Contents,
    files: VecDeque<Content>,
    attributes: Attributes,
    head: Head,
}

impl Replay {
    fn next_item(&mut self) -> io::Result<Option<Item>> {
        let Self { packets, contents, files, attributes, head } = self;
        if packets.fill_buf()?.is_empty() {
            return Ok(None);
        }
        head.read(packets)?;
        let mut item = Item::new();
        head.attributes().for_each(|(name, value)| item.set(&name, value));
        item.set_all(attributes);
        if !is_large(head) {
            item.write_content(|buffer| {
                buffer.resize(head.size() as usize, 0);
                packets.read_exact(buffer)
            })?;
        } else if let Some(file) = files.pop_front() {
            item.set_content(file);
        } else {
            item.set_content(contents.copy(packets.take(head.size()))?);
        }
        Ok(Some(item))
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
