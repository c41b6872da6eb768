//! The regions that a client knows of.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

use bytes::Bytes;

use crate::{Address, Table};

#[derive(Debug)]
pub struct Region {
    pub name: Bytes,
    pub start: Bytes,
    /// The first row of the next region, or empty in the last.
    pub end: Bytes,
    pub server: Address,
}

impl Region {
    fn ends_after(&self, row: &[u8]) -> bool {
        self.end.is_empty() || *row < *self.end
    }
}

/// Regions by table and first row. Those of a table never overlap.
#[derive(Default)]
pub struct Regions(BTreeMap<Table, BTreeMap<Bytes, Arc<Region>>>);

impl Regions {
    pub fn len(&self) -> usize {
        self.0.values().map(BTreeMap::len).sum()
    }

    pub fn find(&self, table: &Table, row: &[u8]) -> Option<&Arc<Region>> {
        let (_, region) = self.0.get(table)?.range::<[u8], _>((Unbounded, Included(row))).next_back()?;
        region.ends_after(row).then_some(region)
    }

    /// Replaces the regions that this one was split from or merged from.
    pub fn insert(&mut self, table: &Table, region: Region) {
        let known = self.0.entry(table.clone()).or_default();
        known.retain(|_, old| !(old.ends_after(&region.start) && region.ends_after(&old.start)));
        known.insert(region.start.clone(), Arc::new(region));
    }

    pub fn forget(&mut self, is_stale: impl Fn(&Region) -> bool) {
        self.0.retain(|_, known| {
            known.retain(|_, region| !is_stale(region));
            !known.is_empty()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_found_in_the_latest_region_that_nothing_has_overlapped() {
        const ROWS: u8 = 12;
        let (mut random, table) = (fastrand::Rng::with_seed(1), "t".parse().unwrap());
        let (mut regions, mut owners) = (Regions::default(), [None; ROWS as usize]);
        let key = |row: u8| if row.is_multiple_of(ROWS) { Bytes::new() } else { vec![row].into() };
        for id in 0..=u8::MAX {
            let start = random.u8(..ROWS);
            let end = random.u8(start + 1..=ROWS);
            let server = Address { host: "rs".into(), port: 1 };
            regions.insert(&table, Region { name: vec![id].into(), start: key(start), end: key(end), server });

            let replaced = owners[start.into()..end.into()].to_vec();
            owners = owners.map(|owner| owner.filter(|_| !replaced.contains(&owner)));
            owners[start.into()..end.into()].fill(Some(id));
            for row in 0..ROWS {
                assert_eq!(regions.find(&table, &[row]).map(|region| region.name[0]), owners[usize::from(row)]);
            }
        }
    }
}
