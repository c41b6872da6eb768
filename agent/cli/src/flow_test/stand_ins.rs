//! What runs in the place of sources and sinks, and what listens at outputs.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use weir_api::Role;
use weir_api::host::{Blueprint, Given};
use weir_api::prelude::*;

use super::Sample;
use super::file::{Filling, MOST_BYTES, MOST_ITEMS};
use super::staging::Spot;

/// What the stand-ins of one case share with it.
#[derive(Default)]
pub struct Stage {
    pub seen: Mutex<BTreeMap<Spot, Vec<Sample>>>,
    /// Why the case cannot go on.
    pub refusal: Mutex<Option<String>>,
    pub refused: Notify,
    /// The items and bytes in `seen`, which a loop would make grow without end.
    kept: Mutex<(usize, usize)>,
}

/// What one stand-in does.
pub enum Part {
    Idle,
    /// Sends each of these so many times.
    Feed(Vec<(Route, Filling, usize)>),
    /// Keeps what it gets, and gives these answers in turn, the last one from then on.
    Receive(Spot, Vec<Answer>),
    /// Ends the case with this message if it gets an item.
    Refuse(String),
}

pub struct Answer {
    pub route: (Route, Role),
    pub filling: Filling,
    pub response: Option<(Route, Filling)>,
}

struct Script(Arc<Stage>, Part);

/// Plays a part in a test.
#[derive(Processor)]
struct StandIn {
    /// The part.
    #[property]
    script: Service<Script>,
}

impl Stage {
    /// Makes a blueprint play `part`. Its routes are those of its node, whatever the type declares.
    pub fn cast(self: &Arc<Self>, blueprint: &mut Blueprint, part: Part) {
        let script = Given { text: "script".to_owned(), service: Some(Arc::new(Script(Arc::clone(self), part))) };
        blueprint.descriptor = StandIn::DESCRIPTOR;
        (blueprint.values, blueprint.dynamic) = ([("Script", script)].into(), Vec::new());
    }

    fn refuse(&self, message: String) -> Error {
        self.refusal.lock().get_or_insert(message);
        self.refused.notify_one();
        Error::unavailable("the case ends here")
    }

    fn keep(&self, spot: Spot, item: &Item) -> Result<()> {
        let mut kept = self.kept.lock();
        *kept = (kept.0 + 1, kept.1.saturating_add(item.len().try_into().unwrap_or(usize::MAX)));
        if kept.0 > 4 * MOST_ITEMS || kept.1 > 4 * MOST_BYTES {
            return Err(self.refuse(format!(
                "over {} items or {} MiB came out",
                4 * MOST_ITEMS,
                (4 * MOST_BYTES) >> 20
            )));
        }
        self.seen.lock().entry(spot).or_default().push(Sample::of(item)?);
        Ok(())
    }
}

impl Build for StandIn {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let player = Player { script: self.script.shared(), contents: setup.contents(), turn: 0 };
        Ok(match player.script.1 {
            Part::Idle => Task::worker(Idle),
            Part::Feed(_) => Task::source(player),
            Part::Receive(..) | Part::Refuse(_) => Task::sink(player),
        })
    }
}

/// A processor that nothing reaches.
pub struct Idle;

impl Worker for Idle {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        session.take(1).into_iter().for_each(|item| session.consume(item));
        Ok(())
    }
}

struct Player {
    script: Arc<Script>,
    contents: Contents,
    turn: usize,
}

impl Player {
    fn fill(&self, mut item: Item, filling: &Filling) -> Result<Item> {
        if let Some(content) = &filling.content {
            item.set_content(self.contents.copy(&content[..])?);
        }
        filling.attributes.iter().for_each(|(name, value)| item.set(name, value));
        Ok(item)
    }
}

impl Source for Player {
    fn polls(&self) -> bool {
        false
    }

    /// All items enter in one commit, so that bins and batches are the same in every run.
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let Part::Feed(inputs) = &self.script.1 else { return Ok(Progress::CaughtUp) };
        while let Some((route, filling, count)) = inputs.get(self.turn) {
            self.turn += 1;
            for _ in 0..*count {
                let item = self.fill(Item::new(), filling);
                intake.push(
                    item.map_err(|error| self.script.0.refuse(format!("cannot store an item: {error}")))?,
                    *route,
                );
            }
        }
        Ok(Progress::CaughtUp)
    }
}

impl Sink for Player {
    type Link = ();

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        let Script(stage, part) = &*self.script;
        let (spot, answers) = match part {
            Part::Receive(spot, answers) => (*spot, answers),
            Part::Refuse(message) => return Err(stage.refuse(message.clone())),
            Part::Idle | Part::Feed(_) => return Ok(()),
        };
        while let Some(item) = batch.next() {
            stage.keep(spot, &item)?;
            let answer = &answers[self.turn.min(answers.len() - 1)];
            self.turn += 1;
            let item = self.fill(item, &answer.filling)?;
            if let Some((route, filling)) = &answer.response {
                batch.emit(self.fill(item.child(), filling)?, *route);
            }
            match answer.route {
                (route, Role::Main | Role::Done) => batch.delivered(item, route),
                (route, Role::Failure) => {
                    batch.failed(item, Error::invalid("the test's reply is a failure").via(route))
                }
                (route, Role::Retry) => {
                    batch.failed(item, Error::unavailable("the test's reply is to retry").via(route))
                }
            }
        }
        Ok(())
    }
}
