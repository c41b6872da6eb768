//! `ORDER BY`.

use weir_api::{Contents, Result};
use weir_record::{Record, Sorter};

use super::{Emit, Holding};
use crate::eval::{Context, Expr, key};
use crate::plan::Direction;

/// Under a limit up to this, records that are already beaten are not sorted, which spares the disk.
const MOST_TRACKED: u64 = 1000;

pub struct Orderer<'a> {
    order: &'a [(Expr, Direction)],
    context: &'a Context,
    sorter: Sorter,
    key: Vec<u8>,
    keep: Option<usize>,
    /// The least keys so far, in order.
    best: Vec<Vec<u8>>,
}

impl<'a> Orderer<'a> {
    pub fn new(order: &'a [(Expr, Direction)], keep: Option<u64>, context: &'a Context, contents: &Contents) -> Self {
        let keep = keep.filter(|&keep| keep <= MOST_TRACKED).map(|keep| keep as usize);
        Self { order, context, sorter: Sorter::new(contents.clone()), key: Vec::new(), keep, best: Vec::new() }
    }
}

impl Holding for Orderer<'_> {
    fn push(&mut self, record: &Record, _: Emit<'_>) -> Result<()> {
        self.key.clear();
        let order = self.order.iter().map(|(expr, direction)| (expr, *direction));
        key::append_ordered(order, record.values(), self.context, &mut self.key)?;
        if let Some(keep) = self.keep {
            let rank = self.best.partition_point(|key| *key <= self.key);
            if rank == keep {
                return Ok(());
            }
            let mut slot = if self.best.len() == keep { self.best.pop().unwrap_or_default() } else { Vec::new() };
            slot.clone_from(&self.key);
            self.best.insert(rank, slot);
        }
        self.sorter.push(&self.key, record)
    }

    fn finish(self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let mut sorted = self.sorter.finish()?;
        while let Some((_, record)) = sorted.next()? {
            emit(record)?;
        }
        Ok(())
    }
}
