//! Room set aside for the day the disk is full, since even draining a queue takes writes.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use crate::Disk;
use crate::blob::Shared;
use crate::disk::allocated;
use crate::error::{is_disk_full, unless_gone};

const NAME: &str = "reserve";
/// Given up in slices, so that another program which fills the disk cannot take it all at once.
const SLICES: u64 = 16;

pub(crate) struct Reserve {
    wanted: u64,
    held: u64,
}

impl Reserve {
    pub fn open(shared: &Shared, wanted: u64) -> io::Result<Self> {
        let held = unless_gone(shared.disk.open(NAME).and_then(|file| file.size()))?.unwrap_or(0);
        let reserve = Self { wanted: wanted.min(shared.disk.capacity()? / 8), held };
        shared.disk_full.store(held < reserve.wanted && reserve.is_short(shared.disk.available()?), Relaxed);
        Ok(reserve)
    }

    /// Runs `attempt`, which needs about `bytes` of room, and gives up room for as long as it finds the disk full.
    pub fn spend_on<T>(
        &mut self,
        shared: &Shared,
        bytes: u64,
        mut attempt: impl FnMut() -> io::Result<T>,
    ) -> io::Result<T> {
        loop {
            match shared.watch(attempt()) {
                Err(error) if is_disk_full(&error) && self.held > 0 => {
                    let lacking = bytes.saturating_sub(shared.disk.available()?);
                    if lacking > self.held {
                        return Err(error);
                    }
                    let held = self.held.saturating_sub(allocated(lacking.max(self.wanted / SLICES).max(1)));
                    shared.disk.open(NAME)?.truncate(held)?;
                    self.held = held;
                }
                result => return result,
            }
        }
    }

    /// Takes back what was given up, as room appears.
    pub fn rebuild(&mut self, shared: &Shared) -> io::Result<()> {
        if self.held == self.wanted && !shared.disk_full.load(Relaxed) {
            return Ok(());
        }
        let available = shared.disk.available()?;
        let disk_full = self.is_short(available);
        let size = self.wanted.min(self.held + available / 4096 * 4096);
        if size != self.held {
            shared.watch(self.resize(&*shared.disk, size))?;
            self.held = size;
        }
        shared.disk_full.store(disk_full, Relaxed);
        Ok(())
    }

    fn resize(&self, disk: &dyn Disk, size: u64) -> io::Result<()> {
        let file = unless_gone(disk.open(NAME))?.map_or_else(|| disk.create(NAME), Ok)?;
        if size < self.held { file.truncate(size) } else { file.allocate(size) }?;
        file.sync()?;
        disk.sync_directory()
    }

    /// The margin keeps intake from stopping again with the next checkpoint.
    fn is_short(&self, available: u64) -> bool {
        available < self.wanted.saturating_sub(self.held) + self.wanted / 4
    }
}
