//! Samples of the items that enter a connection.

use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use weir_api::{Item, blocking};
use weir_expr::{Expression, Scope};

use crate::keeper::Shared;
use crate::{Monitor, clock};

const MOST_TAPS: usize = 8;
const MOST_CONTENT: u64 = 1024 * 1024;
const PERIOD: Duration = Duration::from_secs(1);
/// What a tap may spend on its filter in each period, since it shares a thread with the flow.
const FILTER_TIME: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct TapOptions {
    /// A connection's id or name, `processor.route`, or a processor for all its connections.
    pub connection: String,
    /// Expression Language that gives `true` for the wanted items. It sees no environment variable or parameter.
    pub filter: Option<String>,
    /// The most samples in a second.
    pub rate: NonZeroU32,
    /// How much of each item's content to show; at most 1 MiB.
    pub content_bytes: u64,
}

impl Default for TapOptions {
    fn default() -> Self {
        let rate = NonZeroU32::new(10).expect("ten is not zero");
        Self { connection: String::new(), filter: None, rate, content_bytes: 1024 }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    /// The name of the connection.
    pub connection: String,
    /// Milliseconds since 1970.
    pub time: u64,
    pub uuid: String,
    pub attributes: BTreeMap<String, String>,
    /// Of the whole content.
    pub size: u64,
    /// The start of the content.
    pub content: String,
    pub encoding: Encoding,
    /// Items since the last sample that were not looked at, because of the rate or a slow reader or filter.
    pub skipped: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Encoding {
    Text,
    /// The content is not UTF-8.
    Base64,
}

/// Watches until it is dropped, through reloads too.
pub struct Tap {
    shared: Arc<Shared>,
    filled: Arc<Notify>,
    names: BTreeMap<usize, String>,
    filter: Option<Expression>,
    options: TapOptions,
    unseen: VecDeque<(usize, Item)>,
    /// Items after those of `unseen` that the inbox had no room for.
    missed: u64,
    skipped: u64,
    period: Period,
}

struct Period {
    end: Instant,
    samples: u32,
    filtering: Duration,
}

impl Monitor {
    /// Starts to watch. The error is a message for the user.
    pub fn tap(&self, options: TapOptions) -> Result<Tap, String> {
        if options.content_bytes > MOST_CONTENT {
            return Err(format!("a sample shows at most {MOST_CONTENT} bytes of content"));
        }
        let filter = options.filter.as_deref().map(compile).transpose()?;
        let mut kernel = self.0.lock();
        let named = kernel.live_queues().filter(|&(queue, _)| kernel.answers_to(queue, &options.connection));
        let names: BTreeMap<_, _> = named.map(|(queue, name)| (queue, name.to_owned())).collect();
        if names.is_empty() {
            let known = kernel.live_queues().map(|(_, name)| name).collect::<Vec<_>>().join("`, `");
            return Err(format!("the flow has no connection `{}`; it has `{known}`", options.connection));
        }
        if kernel.taps.len() >= MOST_TAPS {
            return Err(format!("{MOST_TAPS} taps are open already"));
        }
        let (shared, filled) = (Arc::clone(&self.0), kernel.taps.open(names.keys().copied().collect()));
        let (unseen, period) = (VecDeque::new(), Period::new());
        Ok(Tap { shared, filled, names, filter, options, unseen, missed: 0, skipped: 0, period })
    }
}

fn compile(filter: &str) -> Result<Expression, String> {
    match Expression::parse(filter, &Scope::default()) {
        Ok(parsed) if !filter.contains("${") && parsed.constant().is_some() => {
            Err("the filter is plain text; write an expression such as `${fileSize:gt(100)}`".to_owned())
        }
        parsed => parsed.map_err(|error| format!("the filter is invalid: {error}")),
    }
}

impl Tap {
    /// Waits for the next sample. It needs a Tokio runtime, and cancelling it loses at most that sample.
    pub async fn next(&mut self) -> Sample {
        loop {
            self.keep_pace().await;
            let Some((queue, item)) = self.unseen.pop_front() else {
                self.collect();
                if self.unseen.is_empty() {
                    self.filled.notified().await;
                }
                continue;
            };
            if self.is_wanted(&item) {
                self.period.samples += 1;
                return self.sample(queue, item).await;
            }
        }
    }

    /// Sits out the rest of a period whose allowance is spent, and skips what came meanwhile.
    async fn keep_pace(&mut self) {
        let is_spent = self.period.samples >= self.options.rate.get() || self.period.filtering >= FILTER_TIME;
        if is_spent && Instant::now() < self.period.end {
            tokio::time::sleep_until(self.period.end.into()).await;
            self.collect();
            self.skipped += std::mem::take(&mut self.unseen).len() as u64;
        }
        if Instant::now() >= self.period.end {
            self.period = Period::new();
        }
    }

    fn collect(&mut self) {
        self.skipped += self.unseen.len() as u64 + self.missed;
        (self.unseen, self.missed) = self.shared.lock().taps.collect(&self.filled);
    }

    /// An item on which the filter fails is not wanted.
    fn is_wanted(&mut self, item: &Item) -> bool {
        let Some(filter) = &self.filter else { return true };
        let start = Instant::now();
        let holds = filter.evaluate(item).is_ok_and(|verdict| verdict.trim().eq_ignore_ascii_case("true"));
        self.period.filtering += start.elapsed();
        holds
    }

    async fn sample(&mut self, queue: usize, item: Item) -> Sample {
        let (limit, copy) = (self.options.content_bytes, item.clone());
        // Content that cannot be read is shown as empty; the processor that takes the item reports the damage.
        let read = move || copy.read_up_to(limit).unwrap_or_default().into_owned();
        let start = if item.bytes().is_some() { read() } else { blocking(read).await };
        let (content, encoding) = spell(&start, (start.len() as u64) < item.len());
        Sample {
            connection: self.names[&queue].clone(),
            time: clock::wall(),
            uuid: item.id().to_string(),
            attributes: item.attributes().map(|(name, value)| (name.to_owned(), value.into_owned())).collect(),
            size: item.len(),
            content,
            encoding,
            skipped: std::mem::take(&mut self.skipped),
        }
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.shared.lock().taps.close(&self.filled);
    }
}

impl Period {
    fn new() -> Self {
        Self { end: Instant::now() + PERIOD, samples: 0, filtering: Duration::ZERO }
    }
}

fn spell(start: &[u8], is_cut: bool) -> (String, Encoding) {
    let text = match str::from_utf8(start) {
        // The cut may fall inside a character.
        Err(error) if is_cut && error.error_len().is_none() => str::from_utf8(&start[..error.valid_up_to()]),
        whole => whole,
    };
    text.map_or_else(|_| (BASE64_STANDARD.encode(start), Encoding::Base64), |text| (text.to_owned(), Encoding::Text))
}
