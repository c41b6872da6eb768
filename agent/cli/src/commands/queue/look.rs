//! `weir queue list` and `peek`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::json;
use weir_engine::queues::{Client, Glimpse, Summary};
use weir_engine::status::QueueKind;

use super::connect::Queues;
use super::{Format, items};
use crate::data_dir::DataDir;
use crate::failure::{Failure, Outcome};
use crate::text::{self, printable, size};

/// How many of the oldest dead letters `list` reads.
const SAMPLE: u64 = 10_000;
const MOST_REASONS: usize = 20;
const MOST_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    data_dir: DataDir,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Reason {
    processor: String,
    reason: String,
    items: u64,
}

impl List {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        let Queues { mut client, overview } = Queues::open(&self.data_dir)?;
        let mut reasons = Vec::new();
        if let Some(queue) = overview.queues.iter().find(|queue| queue.kind == QueueKind::DeadLetter) {
            reasons =
                count_reasons(&mut client, queue).map_err(|error| format!("cannot read dead letters: {error}"))?;
        }
        drop(client);
        if self.format.json {
            let describe = |Summary { id, name, kind, processor, items, bytes, .. }: &Summary| json!({ "id": id, "name": name, "kind": kind, "processor": processor, "items": items, "bytes": bytes });
            let queues: Vec<_> = overview.queues.iter().map(describe).collect();
            let list = json!({ "encrypted": overview.key.is_some(), "queues": queues, "reasons": reasons });
            return Ok(text::json(out, &list)?);
        }
        let rows = overview.queues.iter().map(|queue| {
            let remark = match queue.kind {
                QueueKind::Parked => "parked: the flow does not have this connection".to_owned(),
                QueueKind::DeadLetter if queue.items > SAMPLE => format!("the reasons of the oldest {SAMPLE} follow"),
                _ => String::new(),
            };
            [queue.name.clone(), queue.items.to_string(), size(queue.bytes), remark]
        });
        text::table(out, [["QUEUE", "ITEMS", "SIZE", ""].map(str::to_owned)].into_iter().chain(rows))?;
        if !reasons.is_empty() {
            writeln!(out)?;
            let rows = reasons.into_iter().map(|it| [it.items.to_string(), it.processor, it.reason]);
            text::table(out, [["DEAD LETTERS", "PROCESSOR", "REASON"].map(str::to_owned)].into_iter().chain(rows))?;
        }
        Ok(())
    }
}

/// The most frequent come first. Those past a limit are counted together, since each may quote its item.
fn count_reasons(client: &mut Client, queue: &Summary) -> io::Result<Vec<Reason>> {
    let mut counts = BTreeMap::<(String, String), u64>::new();
    client.peek(queue, (0, SAMPLE), 0, |Glimpse { item, .. }| {
        let get = |name| item.get(name).unwrap_or_default().into_owned();
        let mut key = (get("dead.letter.processor"), get("dead.letter.reason"));
        if counts.len() >= MOST_REASONS && !counts.contains_key(&key) {
            key.1 = "other reasons".to_owned();
        }
        *counts.entry(key).or_default() += 1;
        Ok(())
    })?;
    let mut reasons: Vec<_> =
        counts.into_iter().map(|((processor, reason), items)| Reason { processor, reason, items }).collect();
    reasons.sort_by_key(|reason| std::cmp::Reverse(reason.items));
    Ok(reasons)
}

#[derive(clap::Args)]
pub struct Peek {
    /// A queue's name, the processor that takes from it, or `dead-letters`
    queue: String,
    #[command(flatten)]
    data_dir: DataDir,
    /// How many items to show
    #[arg(long, short = 'n', value_name = "COUNT", default_value = "10")]
    limit: u64,
    /// How many of the oldest to pass over
    #[arg(long, value_name = "COUNT", default_value = "0")]
    skip: u64,
    /// How much of each content to show
    #[arg(long, value_name = "COUNT", default_value = "512", value_parser = clap::value_parser!(u64).range(..=MOST_BYTES))]
    bytes: u64,
    /// Print only the first item's content, whole and unchanged
    #[arg(long, conflicts_with_all = ["json", "limit", "bytes"])]
    raw: bool,
    /// Print each item as a line of JSON
    #[arg(long)]
    json: bool,
}

impl Peek {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        let mut queues = Queues::open(&self.data_dir)?;
        let queue = queues.find(&self.queue)?;
        let show = if self.json { print_json } else { print_text };
        let tally = match self.raw {
            true => queues.client.content(&queue, self.skip, out),
            false => queues.client.peek(&queue, (self.skip, self.limit), self.bytes, |it| show(out, &it)),
        };
        let tally = tally.map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => Failure::Output(error),
            _ => format!("cannot show `{}`: {error}", queue.name).into(),
        })?;
        if tally.damaged > 0 {
            eprintln!("weir: passed over {} with damage", items(tally.damaged));
        }
        if self.raw && tally.items == 0 {
            return Err(format!("`{}` has no such item", queue.name).into());
        }
        Ok(())
    }
}

/// The content as text, unless it is none. A character that the limit has cut is left out.
fn as_text(Glimpse { item, size }: &Glimpse) -> Option<&str> {
    let bytes = item.bytes()?;
    match str::from_utf8(bytes) {
        Err(error) if error.error_len().is_none() && item.len() < *size => {
            str::from_utf8(&bytes[..error.valid_up_to()]).ok()
        }
        whole => whole.ok(),
    }
}

fn print_json(out: &mut dyn Write, glimpse: &Glimpse) -> io::Result<()> {
    let Glimpse { item, size } = glimpse;
    let attributes: BTreeMap<_, _> = item.attributes().collect();
    let entered = text::timestamp(item.entry_date()).to_string();
    let mut line = json!({ "entered": entered, "size": size, "attributes": attributes, "cut": item.len() < *size });
    match as_text(glimpse) {
        Some(text) => line["content"] = text.into(),
        None => line["content_base64"] = BASE64_STANDARD.encode(item.bytes().unwrap_or_default()).into(),
    }
    text::json_line(out, &line)
}

fn print_text(out: &mut dyn Write, glimpse: &Glimpse) -> io::Result<()> {
    let item = &glimpse.item;
    writeln!(out, "{:.3}  {}", text::timestamp(item.entry_date()), size(glimpse.size))?;
    for (name, value) in item.attributes().collect::<BTreeMap<_, _>>() {
        writeln!(out, "  {}: {}", printable(name), printable(&value))?;
    }
    let content =
        as_text(glimpse).map_or_else(|| item.bytes().unwrap_or_default().escape_ascii().to_string(), printable);
    writeln!(out, "  > {content}{}", if item.len() < glimpse.size { "..." } else { "" })
}
