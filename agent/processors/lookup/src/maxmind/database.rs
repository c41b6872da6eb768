//! An open database.
//!
//! A large one is mapped, so that its pages belong to the kernel's cache. What is mapped is a copy in the data
//! directory: were the user's file mapped and then rewritten, the next look-up would kill the process.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::net::IpAddr;

use maxminddb::Reader;
use memmap2::Mmap;
use serde::Deserialize;
use weir_api::prelude::*;

use crate::watched::Format;

const METADATA_MARK: &[u8] = b"\xab\xcd\xefMaxMind.com";
const METADATA_WITHIN: u64 = 128 * 1024;
const NOT_A_DATABASE: &str = "it is not a whole, unpacked MaxMind database";

pub struct MaxMind;

pub struct Database(Reader<Image>);

enum Image {
    Read(Vec<u8>),
    Mapped(Mmap),
}

impl AsRef<[u8]> for Image {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}

impl Format for MaxMind {
    type Loaded = Database;

    const IS_LINES: bool = false;

    fn check(&self, mut file: File) -> Result<()> {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(METADATA_WITHIN)))?;
        let mark = memchr::memmem::find(&read_rest(file)?, METADATA_MARK);
        mark.map(drop).ok_or_else(|| Error::invalid(NOT_A_DATABASE))
    }

    fn load(&self, file: File, disk: Option<&Contents>) -> Result<Database> {
        let image = match disk {
            Some(disk) => Image::Mapped(map_copy(file, disk).or_unavailable("cannot copy it to the data directory")?),
            None => Image::Read(read_rest(file)?),
        };
        Reader::from_source(image).map(Database).or_invalid(NOT_A_DATABASE)
    }
}

fn read_rest(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map(|_| bytes)
}

#[allow(unsafe_code, reason = "there is no safe way to map a file")]
fn map_copy(mut file: File, disk: &Contents) -> io::Result<Mmap> {
    let mut copy = disk.scratch_file()?;
    io::copy(&mut file, &mut copy)?;
    // SAFETY: the copy has no name and its only handle is closed here, so nothing can change it.
    let map = unsafe { Mmap::map(&copy) }?;
    map.advise(memmap2::Advice::Random).map(|()| map)
}

impl Database {
    /// `None` also for text that is no address. A host name is not resolved, which would take the network.
    pub fn find<'a, T: Deserialize<'a>>(&'a self, address: &str) -> Result<Option<T>> {
        let Ok(address) = address.trim().trim_matches(['[', ']']).parse::<IpAddr>() else { return Ok(None) };
        let address = address.to_canonical();
        if address.is_ipv6() && self.0.metadata().ip_version == 4 {
            return Ok(None);
        }
        self.0.lookup(address).and_then(|entry| entry.decode()).or_unavailable("the MaxMind database is damaged")
    }
}
