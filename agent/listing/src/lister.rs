//! What a listing processor implements.

#![allow(async_fn_in_trait, reason = "a processor stays on one thread, so its futures need not be `Send`")]

use std::future::pending;

use weir_api::{Item, Result};
use weir_record::Record;

use crate::Fingerprint;

/// A file or an object.
pub struct Entry<T> {
    /// Of all that tells this version of this entry from any other: place, name, time, size, ETag.
    pub fingerprint: Fingerprint,
    /// In milliseconds since 1970.
    pub modified: i64,
    /// False for one that is too young or too old. It is not listed now, nor forgotten if it once was.
    pub is_due: bool,
    pub detail: T,
}

/// A part of a listing, in any order.
pub struct Page<T> {
    pub entries: Vec<Entry<T>>,
    /// What could not be listed, for `weir status`.
    pub faults: Vec<String>,
    pub next: Next,
}

/// What follows a page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Page,
    /// The listing is whole, so what it did not show is gone.
    End,
    /// The listing is over, but a passing fault hid some of it.
    EndWithGaps,
}

pub trait Lister: 'static {
    type Detail: 'static;

    /// The first page of a new listing, or else the next one. After an error a new listing begins.
    async fn page(&mut self, is_first: bool) -> Result<Page<Self::Detail>>;

    /// Adds what costs a request for each entry, to those of a page that will be listed.
    async fn complete(&mut self, _entries: &mut [Entry<Self::Detail>]) -> Result<()> {
        Ok(())
    }

    /// Sets the attributes of an entry's item.
    fn describe(&mut self, entry: &Entry<Self::Detail>, item: &mut Item);

    /// The entry, for a Record Writer. All records have one schema.
    fn record(&mut self, entry: &Entry<Self::Detail>) -> Record;

    /// As in [`Source`](weir_api::Source).
    fn polls(&self) -> bool {
        true
    }

    /// As in [`Source`](weir_api::Source).
    async fn changed(&mut self) -> Result<()> {
        pending().await
    }
}
