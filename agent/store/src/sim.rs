//! A disk in memory that misbehaves in every way a real one may, repeatably for a given seed.
//!
//! At a power cut each unsynced write is kept, dropped, torn, zeroed or kept in some of its sectors, whatever became
//! of the writes before it, and each unsynced change to the directory is kept or forgotten.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use crate::disk::allocated;
use crate::format::FileName;
use crate::{Disk, DiskFile};

const SECTOR: usize = 512;

/// What a sync is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncKind {
    Segment,
    Blob,
    Index,
    Directory,
}

impl SyncKind {
    pub const ALL: [Self; 4] = [Self::Segment, Self::Blob, Self::Index, Self::Directory];

    fn of(name: &str) -> Self {
        match FileName::parse(name) {
            Some(FileName::Segment(..)) => Self::Segment,
            Some(FileName::Blob(_)) => Self::Blob,
            None => Self::Index,
        }
    }
}

/// What was asked of the disk so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub operations: u64,
    pub writes: u64,
    pub syncs: u64,
    pub bytes_written: u64,
    pub bytes_read: u64,
}

enum Change {
    Write(usize, Vec<u8>),
    Resize(usize),
}

fn put(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    grow(file, offset + bytes.len());
    file[offset..][..bytes.len()].copy_from_slice(bytes);
}

fn grow(file: &mut Vec<u8>, size: usize) {
    file.extend_from_slice(&vec![0; size.saturating_sub(file.len())]);
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Write(offset, bytes) => put(file, *offset, bytes),
            Self::Resize(size) => {
                grow(file, *size);
                file.truncate(*size);
            }
        }
    }

    fn apply_by_chance(&self, file: &mut Vec<u8>, rng: &mut Rng) {
        match (self, rng.u8(..6)) {
            (_, 0 | 1) => self.apply(file),
            (Self::Write(offset, bytes), 2) => put(file, *offset, &bytes[..rng.usize(..=bytes.len())]),
            (Self::Write(offset, bytes), 3) => put(file, *offset, &vec![0; bytes.len()]),
            (Self::Write(offset, bytes), 4) => {
                for (sector, bytes) in bytes.chunks(SECTOR).enumerate().filter(|_| rng.u8(..4) > 0) {
                    put(file, offset + sector * SECTOR, bytes);
                }
            }
            _ => {}
        }
    }
}

#[derive(Default)]
struct Contents {
    visible: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
}

impl Contents {
    fn change(&mut self, change: Change) {
        change.apply(&mut self.visible);
        self.unsynced.push(change);
    }

    fn settle_by_chance(&mut self, rng: &mut Rng) {
        if !self.unsynced.is_empty() {
            self.unsynced.drain(..).for_each(|change| change.apply_by_chance(&mut self.durable, rng));
            self.visible.clone_from(&self.durable);
        }
    }
}

type Inode = Arc<Mutex<Contents>>;
type Directory = BTreeMap<String, Inode>;

/// An atomic change to the directory.
struct Relink {
    unlink: Option<String>,
    link: Option<(String, Inode)>,
}

impl Relink {
    fn apply(&self, directory: &mut Directory) {
        if let Some(name) = &self.unlink {
            directory.remove(name);
        }
        directory.extend(self.link.clone());
    }
}

struct Machine {
    rng: Rng,
    visible: Directory,
    durable: Directory,
    unsynced: Vec<Relink>,
    /// Files opened before the last restart are dead.
    restarts: u64,
    operations_left: Option<u64>,
    failure_probability: f64,
    capacity: u64,
    foreign_bytes: u64,
    ignored_syncs: Vec<SyncKind>,
    counters: Counters,
}

impl Machine {
    fn begin(&mut self) -> io::Result<()> {
        self.counters.operations += 1;
        match &mut self.operations_left {
            Some(0) => return Err(io::Error::other("the power is off")),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(())
    }

    fn fail_by_chance(&mut self) -> io::Result<()> {
        if self.rng.f64() < self.failure_probability { Err(io::Error::other("simulated I/O error")) } else { Ok(()) }
    }

    fn used(&self) -> u64 {
        self.visible.values().map(|inode| allocated(inode.lock().visible.len() as u64)).sum()
    }

    fn available(&self) -> u64 {
        self.capacity.saturating_sub(self.used() + self.foreign_bytes)
    }

    fn check_room(&self, inode: &Inode, size: u64) -> io::Result<()> {
        let growth = allocated(size).saturating_sub(allocated(inode.lock().visible.len() as u64));
        if growth > 0 && growth > self.available() { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn find(&self, name: &str) -> io::Result<Inode> {
        self.visible.get(name).cloned().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn relink(&mut self, unlink: Option<&str>, link: Option<(&str, Inode)>) {
        let relink = Relink { unlink: unlink.map(str::to_owned), link: link.map(|(name, inode)| (name.into(), inode)) };
        relink.apply(&mut self.visible);
        self.unsynced.push(relink);
    }
}

/// A simulated disk. Clones share it.
#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<Machine>>);

impl SimDisk {
    /// An empty disk of 1 TiB that works.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Machine {
            rng: Rng::with_seed(seed),
            visible: Directory::new(),
            durable: Directory::new(),
            unsynced: Vec::new(),
            restarts: 0,
            operations_left: None,
            failure_probability: 0.0,
            capacity: 1 << 40,
            foreign_bytes: 0,
            ignored_syncs: Vec::new(),
            counters: Counters::default(),
        })))
    }

    /// Lets this many more operations through, and fails all later ones until the next restart.
    pub fn cut_power_after(&self, operations: u64) {
        self.0.lock().operations_left = Some(operations);
    }

    pub fn is_powered(&self) -> bool {
        self.0.lock().operations_left != Some(0)
    }

    /// Restarts after a power cut. Drop the old store first.
    pub fn power_cycle(&self) {
        self.restart_process();
        let Machine { rng, visible, durable, unsynced, .. } = &mut *self.0.lock();
        unsynced.drain(..).filter(|_| rng.bool()).for_each(|relink| relink.apply(durable));
        durable.values().for_each(|inode| inode.lock().settle_by_chance(rng));
        visible.clone_from(durable);
    }

    /// Restarts as after `kill -9`: what was unsynced is still there, and still unsynced.
    pub fn restart_process(&self) {
        let mut machine = self.0.lock();
        machine.restarts += 1;
        machine.operations_left = None;
    }

    /// Makes each operation fail with this probability. A failed write or sync leaves any part of its data.
    pub fn fail_with_probability(&self, probability: f64) {
        self.0.lock().failure_probability = probability;
    }

    pub fn set_capacity(&self, bytes: u64) {
        self.0.lock().capacity = bytes;
    }

    /// Another program takes all the room that is free now.
    pub fn fill(&self) {
        let mut machine = self.0.lock();
        machine.foreign_bytes += machine.available();
    }

    /// The other program gives its room back.
    pub fn unfill(&self) {
        self.0.lock().foreign_bytes = 0;
    }

    /// Makes these kinds of sync report success and do nothing.
    pub fn ignore_syncs(&self, kinds: &[SyncKind]) {
        self.0.lock().ignored_syncs = kinds.to_vec();
    }

    /// Changes a file for good, as a failing medium does.
    pub fn damage(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let inode = self.0.lock().find(name)?;
        let mut contents = inode.lock();
        change(&mut contents.visible);
        contents.durable = contents.visible.clone();
        contents.unsynced.clear();
        Ok(())
    }

    /// The room that all files take.
    pub fn used(&self) -> u64 {
        self.0.lock().used()
    }

    pub fn bytes_written(&self) -> u64 {
        self.counters().bytes_written
    }

    pub fn counters(&self) -> Counters {
        self.0.lock().counters
    }

    fn operate(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let mut machine = self.0.lock();
        machine.begin()?;
        machine.fail_by_chance()?;
        Ok(machine)
    }

    fn file(&self, machine: &Machine, name: &str) -> io::Result<Box<dyn DiskFile>> {
        let (inode, kind) = (machine.find(name)?, SyncKind::of(name));
        Ok(Box::new(SimFile { disk: self.clone(), inode, kind, restarts: machine.restarts }))
    }
}

impl Disk for SimDisk {
    /// A real one: nothing of it outlasts a power cut, so there is nothing to simulate.
    fn scratch_file(&self) -> io::Result<std::fs::File> {
        tempfile::tempfile()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.operate()?.visible.keys().cloned().collect())
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        let mut machine = self.operate()?;
        match machine.find(name) {
            Ok(inode) => inode.lock().change(Change::Resize(0)),
            Err(_) => machine.relink(None, Some((name, Inode::default()))),
        }
        self.file(&machine, name)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.file(&*self.operate()?, name)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut machine = self.operate()?;
        let inode = machine.find(from)?;
        machine.relink(Some(from), Some((to, inode)));
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut machine = self.operate()?;
        machine.find(name)?;
        machine.relink(Some(name), None);
        Ok(())
    }

    fn sync_directory(&self) -> io::Result<()> {
        let Machine { durable, unsynced, ignored_syncs, counters, .. } = &mut *self.operate()?;
        counters.syncs += 1;
        if !ignored_syncs.contains(&SyncKind::Directory) {
            unsynced.drain(..).for_each(|relink| relink.apply(durable));
        }
        Ok(())
    }

    fn available(&self) -> io::Result<u64> {
        Ok(self.0.lock().available())
    }

    fn capacity(&self) -> io::Result<u64> {
        Ok(self.0.lock().capacity)
    }
}

struct SimFile {
    disk: SimDisk,
    inode: Inode,
    kind: SyncKind,
    restarts: u64,
}

impl SimFile {
    fn begin(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let mut machine = self.disk.0.lock();
        if machine.restarts != self.restarts {
            return Err(io::Error::other("the file was opened before the restart"));
        }
        machine.begin()?;
        Ok(machine)
    }
}

impl DiskFile for SimFile {
    fn size(&self) -> io::Result<u64> {
        self.begin()?.fail_by_chance()?;
        Ok(self.inode.lock().visible.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut machine = self.begin()?;
        machine.fail_by_chance()?;
        machine.counters.bytes_read += buffer.len() as u64;
        io::Read::read_exact(&mut self.inode.lock().visible.get(offset as usize..).unwrap_or_default(), buffer)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut machine = self.begin()?;
        machine.check_room(&self.inode, offset + bytes.len() as u64)?;
        let outcome = machine.fail_by_chance();
        let kept = if outcome.is_ok() || machine.rng.bool() { bytes.len() } else { machine.rng.usize(..=bytes.len()) };
        machine.counters.writes += 1;
        machine.counters.bytes_written += kept as u64;
        self.inode.lock().change(Change::Write(offset as usize, bytes[..kept].to_vec()));
        outcome
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        let mut machine = self.begin()?;
        machine.fail_by_chance()?;
        machine.check_room(&self.inode, size)?;
        let mut contents = self.inode.lock();
        let size = contents.visible.len().max(size as usize);
        contents.change(Change::Resize(size));
        Ok(())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.begin()?.fail_by_chance()?;
        self.inode.lock().change(Change::Resize(size as usize));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut machine = self.begin()?;
        machine.counters.syncs += 1;
        let contents = &mut *self.inode.lock();
        machine.fail_by_chance().inspect_err(|_| contents.settle_by_chance(&mut machine.rng))?;
        if !machine.ignored_syncs.contains(&self.kind) {
            contents.unsynced.drain(..).for_each(|change| change.apply(&mut contents.durable));
        }
        Ok(())
    }
}
