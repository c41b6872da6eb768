//! The store's only way to the file system.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Advice, FallocateFlags, OFlags};
use rustix::io::Errno;

use crate::{Error, Key};

/// One flat directory. A change to its entries is durable only after [`Disk::sync_directory`].
pub trait Disk: Send + Sync {
    /// What a store here is encrypted with. See [`Key::unlock`].
    fn key(&self) -> Option<&Key> {
        None
    }
    fn list(&self) -> io::Result<Vec<String>>;
    /// Makes an empty file, or empties the one of that name.
    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>>;
    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync_directory(&self) -> io::Result<()>;
    /// Free bytes on the file system.
    fn available(&self) -> io::Result<u64>;
    /// The size of the file system.
    fn capacity(&self) -> io::Result<u64>;
    /// A file without a name, which is gone once it is closed.
    fn scratch_file(&self) -> io::Result<File>;
}

/// An open file. A change is durable only after [`DiskFile::sync`].
pub trait DiskFile: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    /// Fills `buffer`, or fails with `UnexpectedEof`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Grows the file to at least `size` with zeros that have their room on the disk.
    fn allocate(&self, size: u64) -> io::Result<()>;
    fn truncate(&self, size: u64) -> io::Result<()>;
    /// After a failure any unsynced write may be lost, whatever later syncs say. Reads then show what was kept.
    fn sync(&self) -> io::Result<()>;
}

/// The room that a file of `size` bytes takes on a common file system.
pub(crate) fn allocated(size: u64) -> u64 {
    size.next_multiple_of(4096)
}

/// A directory of the real file system, locked against other agents while this value lives.
pub struct RealDisk {
    path: PathBuf,
    directory: File,
    holds_store: bool,
    /// The user and group of a directory in which root is a guest. Its agent must be able to read what root writes.
    host: Option<(u32, u32)>,
}

impl RealDisk {
    /// Creates the directory, private to the user, if it is absent.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let path = std::path::absolute(dir)?;
        let absent = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        for parent in path.ancestors().skip(1).take(absent) {
            File::open(parent)?.sync_all()?;
        }
        let directory = File::open(&path)?;
        let owner = directory.metadata()?;
        let host = (rustix::process::geteuid().is_root() && owner.uid() != 0).then(|| (owner.uid(), owner.gid()));
        match directory.try_lock() {
            Ok(()) => Ok(Self { path, directory, holds_store: true, host }),
            Err(TryLockError::WouldBlock) => Err(Error::Locked(path)),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// A directory for archives. It is not locked, and the files that it has already are only read.
    pub fn for_archives(dir: &Path) -> io::Result<Self> {
        Ok(Self { path: dir.to_owned(), directory: File::open(dir)?, holds_store: false, host: None })
    }

    fn file(&self, name: &str, create: bool) -> io::Result<Box<dyn DiskFile>> {
        let mut options = OpenOptions::new();
        options.read(true).write(create || self.holds_store).create(create).truncate(create).mode(0o600);
        if self.host.is_some() {
            options.custom_flags(OFlags::NOFOLLOW.bits().cast_signed());
        }
        let file = options.open(self.path.join(name))?;
        if let Some((user, group)) = self.host.filter(|_| create) {
            // Some file systems have no owners, and then need none.
            let _ = fchown(&file, Some(user), Some(group));
        }
        Ok(Box::new(RealFile(file)))
    }
}

impl Disk for RealDisk {
    fn scratch_file(&self) -> io::Result<File> {
        tempfile::tempfile_in(&self.path)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.file(name, true)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.file(name, false)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.directory.sync_all()
    }

    fn available(&self) -> io::Result<u64> {
        let statistics = rustix::fs::fstatvfs(&self.directory)?;
        Ok(statistics.f_bavail.saturating_mul(statistics.f_frsize))
    }

    fn capacity(&self) -> io::Result<u64> {
        let statistics = rustix::fs::fstatvfs(&self.directory)?;
        Ok(statistics.f_blocks.saturating_mul(statistics.f_frsize))
    }
}

struct RealFile(File);

impl DiskFile for RealFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, offset)
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        let start = self.size()?;
        if size <= start {
            return Ok(());
        }
        match rustix::io::retry_on_intr(|| rustix::fs::fallocate(&self.0, FallocateFlags::empty(), start, size - start))
        {
            // UBIFS and JFFS2, common on raw flash, have no fallocate.
            Err(Errno::OPNOTSUPP) => (start..size)
                .step_by(4096)
                .try_for_each(|offset| self.write_at(offset, &[0; 4096][..(size - offset).min(4096) as usize])),
            result => Ok(result?),
        }
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.0.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync_data().inspect_err(|_| {
            // Linux marks the pages that it failed to write as clean, and would go on serving them.
            let _ = rustix::fs::fadvise(&self.0, 0, None, Advice::DontNeed);
        })
    }
}
