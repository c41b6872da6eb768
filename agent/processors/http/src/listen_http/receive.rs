//! Reads bodies into items, in bounded memory.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use futures_util::stream;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until, timeout};
use weir_api::prelude::*;
use weir_api::{ContentWriter, LARGE_CONTENT};
use weir_http::server::RequestBody;
use weir_http::{StatusCode, most_expanded};

use super::refusal::Refusal;
use crate::values::Rate;

/// Any number of requests may hold this much in memory. Those that need more take turns.
const SMALL: u64 = 16 * 1024;
const TURNS: usize = 12;
const MOST_PARTS: usize = 1000;

pub struct Receiver {
    contents: Contents,
    rate: Rate,
    /// When what was received so far is within the rate.
    paid_until: Mutex<Instant>,
    turns: Semaphore,
    patience: Duration,
}

impl Receiver {
    pub fn new(contents: Contents, rate: Rate, patience: Duration) -> Self {
        Self { contents, rate, paid_until: Mutex::new(Instant::now()), turns: Semaphore::new(TURNS), patience }
    }

    pub async fn whole(&self, body: &mut RequestBody, gzip: bool, limit: u64) -> Result<Item, Refusal> {
        let size = announced(body, limit)?;
        if size.is_some_and(|size| size <= SMALL) && !gzip {
            let mut bytes = Vec::new();
            while let Some(chunk) = self.chunk(body).await? {
                bytes.extend_from_slice(&chunk);
            }
            return Ok(Item::from_bytes(&bytes));
        }
        let mut collector = Collector::new(&self.contents, gzip, limit);
        let mut turn = None;
        while let Some(chunk) = self.chunk(body).await? {
            collector = collector.add(chunk).await?;
            match collector.store().writer.len() {
                // It has moved to a file, and may now take as long as it likes.
                held if held > LARGE_CONTENT as u64 => turn = None,
                held if held > SMALL && turn.is_none() => turn = Some(self.turn().await?),
                _ => {}
            }
        }
        collector.finish().await
    }

    pub async fn parts(&self, body: &mut RequestBody, boundary: String, limit: u64) -> Result<Vec<Item>, Refusal> {
        let _turn =
            if announced(body, limit)?.is_some_and(|size| size <= SMALL) { None } else { Some(self.turn().await?) };
        let chunks =
            stream::try_unfold(body, async |body| Ok::<_, Refusal>(self.chunk(body).await?.map(|it| (it, body))));
        let constraints = multer::Constraints::new().size_limit(multer::SizeLimit::new().whole_stream(limit));
        let mut form = multer::Multipart::with_constraints(chunks, boundary, constraints);
        let mut items = Vec::new();
        while let Some(mut part) = form.next_field().await.map_err(form_fault)? {
            if items.len() == MOST_PARTS {
                return Err(Refusal::new(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    format_args!("there are over {MOST_PARTS} parts"),
                ));
            }
            let mut collector = Collector::new(&self.contents, false, limit);
            while let Some(chunk) = part.chunk().await.map_err(form_fault)? {
                collector = collector.add(chunk).await?;
            }
            let mut item = collector.finish().await?;
            describe_part(&part, &mut item);
            items.push(item);
        }
        let total = items.len().to_string();
        for (index, item) in items.iter_mut().enumerate() {
            item.set("http.multipart.fragments.sequence.number", (index + 1).to_string());
            item.set("http.multipart.fragments.total.number", &total);
        }
        Ok(items)
    }

    async fn chunk(&self, body: &mut RequestBody) -> Result<Option<Bytes>, Refusal> {
        let chunk = body.chunk().await.map_err(Refusal::unreadable)?;
        if let (Some(chunk), Some(rate)) = (&chunk, self.rate.0) {
            let until = {
                let mut paid_until = self.paid_until.lock();
                let cost = Duration::from_secs_f64(chunk.len() as f64 / rate.get() as f64);
                *paid_until = Instant::now().max(*paid_until) + cost;
                *paid_until
            };
            sleep_until(until).await;
        }
        Ok(chunk)
    }

    async fn turn(&self) -> Result<SemaphorePermit<'_>, Refusal> {
        let turn = timeout(self.patience, self.turns.acquire()).await.ok().and_then(Result::ok);
        turn.ok_or_else(|| Refusal::later("too many large requests are under way"))
    }
}

fn announced(body: &RequestBody, limit: u64) -> Result<Option<u64>, Refusal> {
    match body.size() {
        Some(size) if size > limit => Err(Refusal::too_large(limit)),
        size => Ok(size),
    }
}

fn describe_part(part: &multer::Field, item: &mut Item) {
    for (name, value) in part.headers() {
        let value = String::from_utf8_lossy(value.as_bytes());
        item.set(&format!("http.headers.multipart.{name}"), &value);
        if name == "content-type" {
            item.set("http.multipart.content.type", &value);
        }
    }
    for (attribute, value) in [("http.multipart.name", part.name()), ("http.multipart.filename", part.file_name())] {
        value.into_iter().for_each(|value| item.set(attribute, value));
    }
    item.set("http.multipart.size", item.len().to_string());
}

fn form_fault(error: multer::Error) -> Refusal {
    match error {
        multer::Error::StreamSizeExceeded { limit } => Refusal::too_large(limit),
        multer::Error::StreamReadFailed(cause) => match cause.downcast::<multer::Error>() {
            Ok(inner) => form_fault(*inner),
            Err(cause) => cause.downcast().map_or_else(Refusal::malformed, |refusal| *refusal),
        },
        other => Refusal::malformed(format_args!("the multipart body is not valid: {other}")),
    }
}

/// Content in the making. What may take long, such as expanding or writing a file, is done beside the actors.
enum Collector {
    Plain(Store),
    Gzip(Box<MultiGzDecoder<Store>>),
}

/// Its errors hold a [`Refusal`], which tells them from those of the decoder.
struct Store {
    writer: ContentWriter,
    received: u64,
    limit: u64,
}

impl Collector {
    fn new(contents: &Contents, gzip: bool, limit: u64) -> Self {
        let store = Store { writer: contents.writer(), received: 0, limit };
        if gzip { Self::Gzip(Box::new(MultiGzDecoder::new(store))) } else { Self::Plain(store) }
    }

    fn store(&mut self) -> &mut Store {
        match self {
            Self::Plain(store) => store,
            Self::Gzip(decoder) => decoder.get_mut(),
        }
    }

    async fn add(mut self, chunk: Bytes) -> Result<Self, Refusal> {
        self.store().received += chunk.len() as u64;
        let step = move |mut collector: Self| {
            match &mut collector {
                Self::Plain(store) => store.write_all(&chunk),
                Self::Gzip(decoder) => decoder.write_all(&chunk),
            }
            .map(|()| collector)
        };
        self.run(step).await
    }

    async fn finish(self) -> Result<Item, Refusal> {
        let step = |collector| {
            let store = match collector {
                Self::Plain(store) => store,
                Self::Gzip(decoder) => decoder.finish()?,
            };
            store.writer.finish().map_err(unstorable)
        };
        self.run(step).await.map(Item::from_content)
    }

    async fn run<T: Send + 'static>(
        self,
        step: impl FnOnce(Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let is_quick = matches!(&self, Self::Plain(store) if store.received <= LARGE_CONTENT as u64);
        let outcome = if is_quick { step(self) } else { blocking(|| step(self)).await };
        let not_gzip = |error| Refusal::malformed(format_args!("the body is not valid gzip: {error}"));
        outcome.map_err(|error| error.downcast().unwrap_or_else(not_gzip))
    }
}

impl Write for Store {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let limit = self.limit.min(most_expanded(self.received));
        if self.writer.len() + bytes.len() as u64 > limit {
            return Err(io::Error::other(Refusal::too_large(limit)));
        }
        self.writer.write(bytes).map_err(unstorable)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn unstorable(error: io::Error) -> io::Error {
    io::Error::other(Refusal::later(format_args!("cannot store the body: {error}")))
}
