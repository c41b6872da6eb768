//! The inputs that one task has taken and not yet decided on.

use weir_api::ItemId;
use weir_api::host::Ticket;

use super::queue::Slot;
use super::safety::{Mark, SAFE};

pub struct Lease {
    pub slot: Slot,
    /// Known even when the item has left memory.
    pub id: ItemId,
    pub queue: usize,
    /// Kept on purpose, from one run of a worker to the next.
    pub is_held: bool,
    generation: u32,
}

#[derive(Default)]
pub struct Leases {
    places: Vec<Option<Lease>>,
    free: Vec<u32>,
    generation: u32,
    held: usize,
    /// Whether the task has flushed since the agent began to drain.
    pub has_flushed: bool,
    /// The task's latest merge. The held inputs that it passes on next are its parents.
    pub merged: Option<ItemId>,
}

impl Leases {
    pub fn len(&self) -> usize {
        self.places.len() - self.free.len()
    }

    pub fn held(&self) -> usize {
        self.held
    }

    #[inline]
    pub fn insert(&mut self, slot: Slot, queue: usize) -> Ticket {
        self.generation = self.generation.wrapping_add(1);
        let lease = Some(Lease { id: slot.item().id(), slot, queue, is_held: false, generation: self.generation });
        let index = match self.free.pop() {
            Some(index) => {
                self.places[index as usize] = lease;
                index
            }
            None => {
                self.places.push(lease);
                self.places.len() as u32 - 1
            }
        };
        Ticket { index, generation: self.generation }
    }

    #[inline]
    pub fn get(&self, ticket: Ticket) -> Option<&Lease> {
        self.places.get(ticket.index as usize)?.as_ref().filter(|lease| lease.generation == ticket.generation)
    }

    #[inline]
    pub fn remove(&mut self, ticket: Ticket) -> Option<Lease> {
        let lease =
            self.places.get_mut(ticket.index as usize)?.take_if(|lease| lease.generation == ticket.generation)?;
        self.held -= usize::from(lease.is_held);
        self.free.push(ticket.index);
        if self.free.len() == self.places.len() {
            self.free.clear();
            self.places.clear();
        }
        Some(lease)
    }

    #[inline]
    pub fn hold(&mut self, ticket: Ticket) {
        let place = self.places.get_mut(ticket.index as usize).and_then(Option::as_mut);
        if let Some(lease) = place.filter(|lease| lease.generation == ticket.generation && !lease.is_held) {
            lease.is_held = true;
            self.held += 1;
        }
    }

    pub fn tickets(&self, wanted: impl Fn(&Lease) -> bool) -> Vec<Ticket> {
        let ticket = |(place, index): (&Option<Lease>, u32)| {
            place.as_ref().filter(|lease| wanted(lease)).map(|lease| Ticket { index, generation: lease.generation })
        };
        self.places.iter().zip(0..).filter_map(ticket).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Lease> {
        self.places.iter().flatten()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Lease> {
        self.places.iter_mut().flatten()
    }

    /// The mark that anything made from these inputs must hold.
    pub fn oldest_mark(&self) -> Mark {
        self.iter().map(|lease| lease.slot.mark).min().unwrap_or(SAFE)
    }
}
