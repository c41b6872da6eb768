//! Reading the ring of lineage events: one item's trace, and the journal of all.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_api::host::LocalBoxFuture;
use weir_api::provenance::{Cursor, Event, EventType, Journal, Reading};
use weir_api::{Item, ItemId, Route};

use crate::Monitor;
use crate::drivers::Pace;
use crate::graph::Wiring;
use crate::keeper::Shared;
use crate::kernel::lineage::{Act, Entry, Excerpt, Fate};

const ENTRIES_PER_READING: usize = 32;
/// How many ancestors, and how many descendants, a trace follows.
const MOST_RELATIVES: usize = 20;

/// What the ring holds about an item, its ancestors and its descendants.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trace {
    pub uuid: String,
    /// Oldest first.
    pub events: Vec<TraceEvent>,
    /// Whether they reach back to where the item was made.
    pub complete: bool,
    /// Relatives that the events name, but whose own events are left out.
    pub relatives_left_out: usize,
    /// The time of the oldest event of any item, in milliseconds since 1970.
    pub held_since: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TraceEvent {
    pub time: u64,
    #[serde(rename = "type")]
    pub kind: EventType,
    pub processor: String,
    pub uuid: String,
    pub parents: Vec<String>,
    pub children: Vec<String>,
    pub route: Option<String>,
    pub details: Option<String>,
}

impl Monitor {
    pub fn trace(&self, item: ItemId) -> Trace {
        let excerpt = self.0.lock().lineage.excerpt(&mut Cursor::default(), usize::MAX);
        let (mut family, mut relatives_left_out) = (vec![item], 0);
        for upwards in [true, false] {
            let line = relatives(&excerpt.entries, item, upwards);
            relatives_left_out += line.len().saturating_sub(MOST_RELATIVES);
            family.extend(line.into_iter().take(MOST_RELATIVES));
        }
        let concerns =
            |entry: &&Entry| family.iter().any(|&id| entry.holds(id) || (entry.has_relative() && entry.relative == id));
        let events = spell(excerpt.entries.iter().filter(concerns), &excerpt, |id| family.contains(&id));
        let begins = |entry: &Entry| !matches!(entry.act, Act::Joined | Act::Sent | Act::Passed) && entry.holds(item);
        let uuids = |ids: &[ItemId]| ids.iter().map(ItemId::to_string).collect();
        let event = |event: Event| TraceEvent {
            time: event.time,
            kind: event.kind,
            processor: event.component.name.clone(),
            uuid: event.item.to_string(),
            parents: uuids(&event.parents),
            children: uuids(&event.children),
            route: event.route,
            details: event.details,
        };
        Trace {
            uuid: item.to_string(),
            events: events.into_iter().map(event).collect(),
            complete: excerpt.entries.iter().any(begins),
            relatives_left_out,
            held_since: excerpt.entries.first().map(|entry| entry.time),
        }
    }
}

/// Ancestors or descendants, nearest first. Only the first few are followed further.
fn relatives(entries: &[Entry], item: ItemId, upwards: bool) -> Vec<ItemId> {
    let (mut line, mut followed) = (vec![item], 0);
    while let Some(&id) = line.get(followed).filter(|_| followed <= MOST_RELATIVES) {
        followed += 1;
        for entry in entries.iter().filter(|entry| entry.has_relative()) {
            let leads_to_items = (entry.act == Act::Joined) == upwards;
            if leads_to_items && entry.relative == id {
                line.extend(entry.items());
            } else if !leads_to_items && entry.holds(id) && !line.contains(&entry.relative) {
                line.push(entry.relative);
            }
        }
    }
    line.split_off(1)
}

/// Events of single items are made only for those that are `wanted`.
fn spell<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    excerpt: &Excerpt,
    wanted: impl Fn(ItemId) -> bool,
) -> Vec<Event> {
    let snapshots: HashMap<_, _> = excerpt.snapshots.iter().map(|it| ((it.commit, it.origin.id), it)).collect();
    let mut events: Vec<Event> = Vec::new();
    // The latest event with relatives, which the next entry may continue.
    let mut open: Option<(&Entry, usize)> = None;
    for entry in entries {
        let name = |route: Route| entry.component.routes[usize::from(route.0)].clone();
        let event = |kind, item, route: Option<Route>, details| Event {
            kind,
            time: entry.time,
            component: Arc::clone(&entry.component),
            item,
            parents: Vec::new(),
            children: Vec::new(),
            route: route.map(name),
            details,
            snapshot: snapshots
                .get(&(entry.commit, item))
                .and_then(|it| Some((Item::decode(it.origin, &it.head).ok()?, it.size))),
        };
        let (route, ending, details) = match entry.fate {
            Fate::Queued(route) => (Some(route), EventType::Route, None),
            Fate::Ended(route) => (Some(route), EventType::Drop, Some("finished")),
            Fate::Dropped(route) => (Some(route), EventType::Drop, Some("dropped by the flow")),
            Fate::Consumed => (None, EventType::Drop, Some("consumed")),
            Fate::Discarded(cause) => (None, EventType::Drop, Some(excerpt.causes[usize::from(cause)])),
            Fate::Expired => (None, EventType::Expire, Some("expired in its queue")),
            Fate::DeadLettered => (None, EventType::Route, Some("dead-lettered")),
        };
        let kind = match entry.act {
            Act::Received => EventType::Receive,
            Act::Created => EventType::Create,
            Act::Forked => EventType::Fork,
            Act::Cloned => EventType::Clone,
            Act::Joined => EventType::Join,
            Act::Sent => EventType::Send,
            Act::Merged | Act::Passed => EventType::Route,
        };
        if entry.has_relative() {
            let (is_join, key) = (entry.act == Act::Joined, |it: &Entry| (it.commit, it.act, it.fate, it.relative));
            let index = open.filter(|(last, _)| key(last) == key(entry)).map_or(events.len(), |(_, index)| index);
            if index == events.len() {
                let mut new = event(kind, entry.relative, route.filter(|_| !is_join), None);
                if is_join { &mut new.children } else { &mut new.parents }.push(entry.relative);
                events.push(new);
            }
            let joint = &mut events[index];
            if is_join { &mut joint.parents } else { &mut joint.children }.extend(entry.items());
            open = Some((entry, index));
        }
        let (has_act, has_fate) = entry.item_events();
        for item in entry.items().filter(|&item| wanted(item)) {
            events.extend(has_act.then(|| event(kind, item, route, None)));
            events.extend(has_fate.then(|| event(ending, item, route, details.map(str::to_owned))));
        }
    }
    events
}

/// The journal as one processor reads it.
pub(crate) struct Reader {
    pub shared: Arc<Shared>,
    pub wiring: Arc<Wiring>,
}

impl Reader {
    async fn unread(&self, cursor: Cursor, events: u64) {
        let grown = Arc::clone(&self.shared.lock().lineage.grown);
        loop {
            let signal = grown.notified();
            if self.shared.lock().lineage.unread(cursor) >= events {
                return;
            }
            signal.await;
        }
    }
}

impl Journal for Reader {
    fn end(&self) -> Cursor {
        self.shared.lock().lineage.end()
    }

    fn read(&self, cursor: &mut Cursor) -> Reading {
        let excerpt = self.shared.lock().lineage.excerpt(cursor, ENTRIES_PER_READING);
        let events = spell(excerpt.entries.iter(), &excerpt, |_| true);
        Reading { events, missed: excerpt.missed, lacks_snapshots: excerpt.lacks_snapshots }
    }

    fn due(&self, cursor: Cursor, batch: u64) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            self.unread(cursor, 1).await;
            let mut pace = Pace::of_source(&self.wiring.node, true);
            // A timer's first run is at once.
            if matches!(pace, Pace::Timer { .. }) {
                pace.start().await;
            }
            tokio::select! {
                () = pace.start() => {}
                () = self.unread(cursor, batch) => {}
            }
        })
    }
}
