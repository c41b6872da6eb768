//! Puts many items into one request, and gives each its own verdict.

use std::borrow::Cow;

use weir_api::ErrorKind;
use weir_api::prelude::*;

use crate::client::Aws;
use crate::courier;
use crate::fault::{Answered, Fault};

/// Of this many destinations, items are gathered at once.
const MOST_GROUPS: usize = 16;

/// An item as part of a request.
pub struct Entry {
    pub text: String,
    /// As the service counts it.
    pub size: usize,
    /// What no two entries of a request may share.
    pub key: Option<String>,
}

/// The most that one request holds. An entry that is larger goes alone.
#[derive(Clone, Copy)]
pub struct Limits {
    pub entries: usize,
    pub size: usize,
}

pub trait Batcher: Send + 'static {
    /// The queue, stream or table.
    fn target<'a>(&'a self, item: &'a Item) -> Result<Cow<'a, str>>;

    fn entry(&self, item: &Item) -> Result<Entry>;

    /// Returns a verdict for each member, in order.
    fn send(&self, aws: &mut Aws, target: &str, members: &mut [(Item, Entry)]) -> Answered<Vec<Answered<()>>>;

    /// Writes a fault into attributes.
    fn note(&self, _item: &mut Item, _fault: &Fault) {}
}

struct Group {
    target: String,
    members: Vec<(Item, Entry)>,
    size: usize,
}

struct Sender {
    batcher: Box<dyn Batcher>,
    aws: Aws,
    limits: Limits,
    route: Route,
}

/// The destination is in trouble, so the rest of the batch stays queued.
struct Setback;

pub fn task(batcher: impl Batcher, aws: Aws, limits: Limits, route: Route) -> Task {
    let mut sender = Sender { batcher: Box::new(batcher), aws, limits, route };
    courier::sink(sender.aws.canceller(), move |batch| _ = sender.deliver(batch))
}

impl Sender {
    fn deliver(&mut self, batch: &Batch) -> Result<(), Setback> {
        let mut groups: Vec<Group> = Vec::new();
        while let Some(item) = batch.next() {
            let placed = self.batcher.entry(&item).and_then(|entry| {
                let target = self.batcher.target(&item)?;
                let index = groups.iter().position(|group| group.target == target).unwrap_or_else(|| {
                    groups.push(Group { target: target.into_owned(), members: Vec::new(), size: 0 });
                    groups.len() - 1
                });
                Ok((index, entry))
            });
            let (index, entry) = match placed {
                Ok(placed) => placed,
                Err(error) => {
                    self.fail(batch, item, error.into())?;
                    continue;
                }
            };
            let group = &mut groups[index];
            let is_repeat = entry.key.is_some() && group.members.iter().any(|(_, other)| other.key == entry.key);
            if is_repeat || group.members.len() == self.limits.entries || group.size + entry.size > self.limits.size {
                group.size = 0;
                self.send(batch, &group.target, std::mem::take(&mut group.members))?;
            }
            group.size += entry.size;
            group.members.push((item, entry));
            if groups.len() > MOST_GROUPS {
                let oldest = groups.remove(0);
                self.send(batch, &oldest.target, oldest.members)?;
            }
        }
        groups.into_iter().try_for_each(|group| self.send(batch, &group.target, group.members))
    }

    fn send(&mut self, batch: &Batch, target: &str, mut members: Vec<(Item, Entry)>) -> Result<(), Setback> {
        let count = members.len();
        if count == 0 {
            return Ok(());
        }
        let verdicts = match self.batcher.send(&mut self.aws, target, &mut members) {
            Ok(verdicts) if verdicts.len() == count => verdicts,
            Ok(_) => vec![unanswered(); count],
            // One bad entry fails the whole request, so halves are sent until it is alone.
            Err(fault) if fault.is_of_item() && count > 1 => {
                let later = members.split_off(count / 2);
                self.send(batch, target, members)?;
                return self.send(batch, target, later);
            }
            Err(fault) => vec![Err(fault); count],
        };
        let mut outcome = Ok(());
        for ((item, _), verdict) in members.into_iter().zip(verdicts) {
            match verdict {
                Ok(()) => batch.delivered(item, self.route),
                Err(fault) => outcome = self.fail(batch, item, fault).and(outcome),
            }
        }
        outcome
    }

    fn fail(&self, batch: &Batch, mut item: Item, fault: Fault) -> Result<(), Setback> {
        self.batcher.note(&mut item, &fault);
        let outcome = if fault.is_of_item() { Ok(()) } else { Err(Setback) };
        batch.failed(item, fault.error);
        outcome
    }
}

fn unanswered() -> Answered<()> {
    Err(Error::unavailable("the service's answer does not account for every item").into())
}

/// The verdicts of SQS and SNS, which name each entry by the index that we gave it as its id.
pub struct Verdicts(pub Vec<Answered<()>>);

impl Verdicts {
    pub fn new(count: usize) -> Self {
        Self(vec![unanswered(); count])
    }

    pub fn accept(&mut self, id: &str) {
        self.give(id, Ok(()));
    }

    pub fn refuse(&mut self, id: &str, code: &str, message: &str, is_senders_fault: bool) {
        let usual = if is_senders_fault { ErrorKind::Invalid } else { ErrorKind::Refused };
        self.give(id, Err(Fault::of_entry(code, message, usual)));
    }

    fn give(&mut self, id: &str, verdict: Answered<()>) {
        if let Some(place) = id.parse().ok().and_then(|index: usize| self.0.get_mut(index)) {
            *place = verdict;
        }
    }
}

/// The members as those of a JSON array.
pub fn joined(members: &[(Item, Entry)]) -> String {
    Vec::from_iter(members.iter().map(|(_, entry)| entry.text.as_str())).join(",")
}
