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
        let reserve = Self { wanted, held };
        shared.disk_full.store(held < wanted && !reserve.fits(&*shared.disk)?, Relaxed);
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

    /// Takes back what was given up, once there is room to spare.
    pub fn rebuild(&mut self, shared: &Shared) -> io::Result<()> {
        if self.held == self.wanted && !shared.disk_full.load(Relaxed) {
            return Ok(());
        }
        let fits = self.fits(&*shared.disk)?;
        if fits && self.held != self.wanted {
            let file = unless_gone(shared.disk.open(NAME))?.map_or_else(|| shared.disk.create(NAME), Ok);
            let resized = file.and_then(|file| {
                if self.held > self.wanted { file.truncate(self.wanted) } else { file.allocate(self.wanted) }
            });
            shared.watch(resized)?;
            self.held = self.wanted;
        }
        shared.disk_full.store(!fits, Relaxed);
        Ok(())
    }

    /// The margin keeps intake from stopping again with the next checkpoint.
    fn fits(&self, disk: &dyn Disk) -> io::Result<bool> {
        Ok(disk.available()? >= self.wanted.saturating_sub(self.held) + self.wanted / 4)
    }
}
