//! Processors whose behaviour the content of an item, or the test, decides.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use weir_api::Descriptor;
use weir_api::prelude::*;
use weir_testkit::Running;

pub const PARTS: &[&Descriptor] =
    &[Judge::DESCRIPTOR, Post::DESCRIPTOR, Bundle::DESCRIPTOR, Count::DESCRIPTOR, Tick::DESCRIPTOR];

#[track_caller]
pub fn start(flow: &str) -> Running {
    Running::flow(flow, PARTS)
}

pub fn numbers(range: std::ops::Range<usize>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

fn text(item: &Item) -> Result<String> {
    Ok(String::from_utf8_lossy(&item.read()?).into_owned())
}

/// Panics on `boom`, fails `bad`, and counts its visits to the rest.
#[derive(Processor)]
#[processor(shape = Transform)]
#[route(success, "Anything else.")]
#[route(alarm, "Content that starts with `alarm`.", role = done)]
#[route(failure, "The content is `bad`.")]
pub struct Judge {}

impl Transform for Judge {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        item.set("judged", "yes");
        match &*text(item)? {
            // The log shows a panic once only if its hook knows that the engine will report it.
            "boom" if weir_engine::is_supervised() => panic!("it went boom"),
            "bad" => Err(Error::invalid("it is bad")),
            other if other.starts_with("alarm") => Ok(Self::ALARM),
            _ => Ok(Self::SUCCESS),
        }
    }
}

/// A destination that tests find by name.
#[derive(Default)]
pub struct Server {
    pub is_down: bool,
    /// It answers every request with an error.
    pub is_refusing: bool,
    pub delay: Duration,
    pub attempts: Vec<String>,
    pub received: Vec<String>,
    pub in_flight: usize,
    pub most_in_flight: usize,
}

pub fn server(name: &str) -> Arc<Mutex<Server>> {
    static SERVERS: Mutex<BTreeMap<String, Arc<Mutex<Server>>>> = Mutex::new(BTreeMap::new());
    Arc::clone(SERVERS.lock().entry(name.to_owned()).or_default())
}

/// Sends to a `Server`, which always refuses content that starts with `poison`.
#[derive(Processor)]
#[processor(shape = Sink)]
#[route(success, "The server has it.", role = done)]
#[route(retry, "The server is down or refuses.")]
#[route(failure, "The content is `bad`.")]
pub struct Post {
    /// The server's name.
    #[property]
    to: String,
    /// The most items in a batch.
    #[property(default = "100")]
    batch: usize,
}

impl Sink for Post {
    type Link = Arc<Mutex<Server>>;

    fn batch_size(&self) -> usize {
        self.batch
    }

    async fn connect(&mut self) -> Result<Self::Link> {
        Ok(server(&self.to))
    }

    async fn deliver(&mut self, link: &mut Self::Link, batch: &Batch) -> Result<()> {
        while let Some(item) = batch.next() {
            let (text, delay) = (text(&item)?, link.lock().delay);
            assert_ne!(text, "boom");
            link.lock().in_flight += 1;
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            let mut server = link.lock();
            server.most_in_flight = server.most_in_flight.max(server.in_flight);
            server.in_flight -= 1;
            server.attempts.push(text.clone());
            if server.is_down {
                batch.failed(item, Error::unavailable("the server is down").via(Self::RETRY));
            } else if server.is_refusing || text.starts_with("poison") {
                batch.failed(item, Error::refused("the server says 500").via(Self::RETRY));
            } else if text == "bad" {
                batch.failed(item, Error::invalid("the server says 400"));
            } else {
                server.received.push(text);
                batch.delivered(item, Self::SUCCESS);
            }
        }
        Ok(())
    }
}

/// Joins items with commas.
#[derive(Processor)]
#[processor(shape = Worker)]
#[route(success, "A bundle.")]
pub struct Bundle {
    /// The items in a bundle.
    #[property]
    size: usize,
    held: Vec<Held>,
}

impl Worker for Bundle {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        for item in session.take(self.size - self.held.len()) {
            self.held.push(session.hold(item));
        }
        if self.held.len() == self.size || (session.should_flush() && !self.held.is_empty()) {
            let parts = session.recall(&self.held).await?.iter().map(text).collect::<Result<Vec<_>>>()?;
            assert!(!parts.iter().any(|part| part == "boom"), "it went boom");
            session.send(Item::from_content(parts.join(",")), Self::SUCCESS);
            self.held.drain(..).for_each(|held| session.consume(held));
        }
        Ok(())
    }
}

/// Makes as many numbers as the content says, and fails at the end if it has an exclamation mark.
#[derive(Processor)]
#[processor(shape = Splitter)]
#[route(success, "A number.")]
#[route(original, "The input.")]
#[route(failure, "The input has an exclamation mark.")]
pub struct Count {}

impl Splitter for Count {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let text = text(input)?;
        for number in 0..text.trim_end_matches('!').parse().or_invalid("no number")? {
            let mut part = input.child();
            part.set_bytes(usize::to_string(&number).as_bytes());
            parts.push(part, Self::SUCCESS)?;
        }
        parts.set_on_all("count", &parts.len().to_string());
        if text.ends_with('!') { Err(Error::invalid("it ends badly")) } else { Ok(Some(Self::ORIGINAL)) }
    }
}

/// Counts from zero, one number a run, and goes on from there after a restart.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "A number.")]
#[writes("at", "Milliseconds since the processor was built.")]
pub struct Tick {}

struct Ticker(State, Instant);

impl Build for Tick {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::source(Ticker(setup.state(), Instant::now())))
    }
}

impl Source for Ticker {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let next: u64 = self.0.get("next")?.unwrap_or(0);
        let mut item = Item::from_content(next.to_string());
        item.set("at", self.1.elapsed().as_millis().to_string());
        intake.push(item, Tick::SUCCESS);
        self.0.set("next", &(next + 1));
        Ok(Progress::CaughtUp)
    }
}
