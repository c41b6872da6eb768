use std::num::{NonZeroU16, NonZeroU32};

use weir_api::Vacancy;
use weir_api::prelude::*;

use crate::BATCH;

const MOST_OUTPUTS: u16 = 1000;

/// Shares the items out among outputs named `1`, `2` and so on.
///
/// An output is full when one of its connections is at its `max_count` or `max_bytes`. In a native flow a connection has
/// neither unless it says so, and is then never full.
#[derive(Processor)]
#[writes("distribute.load.relationship", "The output that the item took.")]
#[refused("Hostnames", "it is for a load distribution service, which NiFi no longer has")]
#[refused("Load Distribution Service ID", "NiFi no longer has such a service; give weights as dynamic properties")]
pub struct DistributeLoad {
    /// How many outputs there are, up to 1,000.
    #[property(name = "Number of Relationships", default = "1")]
    outputs: NonZeroU16,
    /// How the output is chosen.
    #[property(default = "round robin")]
    distribution_strategy: Strategy,
    /// The number of an output, and how many items it gets in each round. Others get one.
    #[property(dynamic)]
    weights: Dynamic<NonZeroU32>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Strategy {
    /// In turn. Nothing moves while an output is full.
    #[choice(name = "round robin")]
    RoundRobin,
    /// In turn, leaving out those that are full.
    #[choice(name = "next available")]
    NextAvailable,
    /// The first that is not full.
    #[choice(name = "overflow")]
    Overflow,
}

impl Build for DistributeLoad {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.outputs.get() > MOST_OUTPUTS {
            return Err(Error::property("Number of Relationships", format!("there may be {MOST_OUTPUTS} at most")));
        }
        let output = |number: u16| {
            let name = number.to_string();
            Output { route: setup.add_route(&name), name, weight: 1, vacancy: Vacancy { items: 0, bytes: 0 } }
        };
        let mut outputs: Vec<_> = (1..=self.outputs.get()).map(output).collect();
        for (name, weight) in &self.weights {
            let output = outputs.iter_mut().find(|output| output.name == name.trim());
            let unknown = || Error::property(name, format!("the outputs are the numbers from 1 to {}", self.outputs));
            output.ok_or_else(unknown)?.weight = weight.get();
        }
        Ok(Task::worker(Dealer { strategy: self.distribution_strategy, outputs, turn: 0, dealt: 0 }))
    }
}

struct Output {
    name: String,
    route: Route,
    weight: u32,
    vacancy: Vacancy,
}

struct Dealer {
    strategy: Strategy,
    outputs: Vec<Output>,
    turn: usize,
    /// How many items the output has had in this turn.
    dealt: u32,
}

impl Dealer {
    fn next(&mut self) -> Option<&mut Output> {
        let count = self.outputs.len();
        let first = match self.strategy {
            Strategy::Overflow => 0,
            _ if self.dealt < self.outputs[self.turn].weight => self.turn,
            _ => {
                (self.turn, self.dealt) = ((self.turn + 1) % count, 0);
                self.turn
            }
        };
        let is_taken = |&at: &usize| self.strategy == Strategy::RoundRobin || !self.outputs[at].vacancy.is_full();
        let chosen = (first..count).chain(0..first).find(is_taken)?;
        (self.turn, self.dealt) = (chosen, if chosen == self.turn { self.dealt.saturating_add(1) } else { 1 });
        Some(&mut self.outputs[chosen])
    }
}

impl Worker for Dealer {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        self.outputs.iter_mut().for_each(|output| output.vacancy = session.vacancy(output.route));
        for mut item in session.take(BATCH) {
            let Some(Output { name, route, vacancy, .. }) = self.next() else { break };
            vacancy.items = vacancy.items.saturating_sub(1);
            vacancy.bytes = vacancy.bytes.saturating_sub(item.len());
            item.set("distribute.load.relationship", name);
            session.send(item, *route);
        }
        session.put_back_rest();
        Ok(())
    }

    fn picks_outputs(&self) -> bool {
        self.strategy != Strategy::RoundRobin
    }
}
