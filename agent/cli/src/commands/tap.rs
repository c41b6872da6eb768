//! `weir tap`.

use std::io::{self, Write};
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use weir_engine::Monitor;
use weir_engine::tap::{Encoding, Sample, TapOptions};

use crate::admin::{Answer, Replies, Request, client};
use crate::failure::Outcome;
use crate::text::{self, printable, size};

#[derive(clap::Args)]
pub struct Tap {
    /// A connection's name or id, PROCESSOR.ROUTE, or PROCESSOR for all its connections
    connection: String,
    /// The agent's data directory
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// Show only the items for which this Expression Language gives `true`
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// Exit after this many samples
    #[arg(long, short = 'n', value_name = "N")]
    count: Option<NonZeroU64>,
    /// The most samples in a second
    #[arg(long, value_name = "N", default_value_t = TapOptions::default().rate)]
    rate: NonZeroU32,
    /// How many bytes of each item's content to show
    #[arg(long, value_name = "N", default_value_t = TapOptions::default().content_bytes)]
    bytes: u64,
    /// Print one line of JSON for each sample
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Samples {
    options: TapOptions,
    count: Option<NonZeroU64>,
}

impl Answer for Samples {
    async fn answer(self, monitor: &Monitor, replies: &mut Replies) -> Result<(), String> {
        let mut tap = monitor.tap(self.options)?;
        for _ in 0..self.count.map_or(u64::MAX, NonZeroU64::get) {
            tokio::select! {
                sample = tap.next() => replies.send(&sample).await?,
                () = replies.abandoned() => break,
            }
        }
        Ok(())
    }
}

impl Tap {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        let Self { connection, data_dir, filter, count, rate, bytes, json } = self;
        let options = TapOptions { connection, filter, rate, content_bytes: bytes };
        for sample in client::stream(&data_dir, &Request::Tap(Samples { options, count }))? {
            let sample: Sample = sample?;
            if json { text::json_line(out, &sample) } else { describe(out, &sample, bytes) }?;
            out.flush()?;
        }
        Ok(())
    }
}

/// Only a sample's first line starts at the margin, so data cannot pass for another sample.
fn describe(out: &mut dyn Write, sample: &Sample, shown: u64) -> io::Result<()> {
    if sample.skipped > 0 {
        writeln!(out, "({} skipped)", sample.skipped)?;
    }
    let (time, connection) = (text::timestamp(sample.time), printable(&sample.connection));
    let cut = if sample.size > shown { format!(", first {}", size(shown)) } else { String::new() };
    let encoding = if sample.encoding == Encoding::Base64 { ", in Base64" } else { "" };
    writeln!(out, "{time:.3}  {connection}  {}{cut}{encoding}", size(sample.size))?;
    writeln!(out, "  uuid: {}", sample.uuid)?;
    for (name, value) in sample.attributes.iter().filter(|(name, value)| *name != "uuid" || **value != sample.uuid) {
        writeln!(out, "  {}: {}", printable(name), printable(value))?;
    }
    sample.content.lines().try_for_each(|line| writeln!(out, "  | {}", printable(line)))
}
