//! Snapshots of the index, kept in two copies so that damage to one costs nothing.

use std::io;

use serde::{Deserialize, Serialize};

use crate::blob::Shared;
use crate::codec::verified;
use crate::conversion::Leftovers;
use crate::error::unless_gone;
use crate::format::{self, HEADER_SIZE};
use crate::index::Index;
use crate::reserve::Reserve;
use crate::{Disk, Error};

pub(crate) const COPIES: [&str; 2] = ["a.index", "b.index"];
const UNFINISHED: &str = "new.index";
const BODY_START: usize = HEADER_SIZE as usize + 4;
const CONTEXT: &[u8] = b"index";

/// Where a snapshot stands in the log.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// Counts snapshots from 1.
    pub generation: u64,
    /// Replay starts in this journal segment, or in the next one after it.
    pub tail_segment: u32,
    /// Where in that segment, or 0 if it had not been started.
    pub tail_offset: u64,
    pub next_segment: u32,
    /// The index's weight at the time.
    pub weight: u64,
}

/// Returns the size of one copy.
pub(crate) fn write(shared: &Shared, reserve: &mut Reserve, mark: &Mark, index: &Index) -> io::Result<u64> {
    let mut bytes = format::header(&*shared.disk);
    bytes.reserve(mark.weight as usize);
    bytes.extend([0; 4]);
    let mut bytes = postcard::to_extend(&(mark, index), bytes).map_err(io::Error::other)?;
    if let Some(key) = shared.disk.key() {
        bytes = postcard::to_extend(&*shared.leftovers.lock(), bytes).map_err(io::Error::other)?;
        key.encrypt(CONTEXT, &mut bytes, BODY_START)?;
    }
    let checksum = crc32fast::hash(&bytes[BODY_START..]);
    bytes[HEADER_SIZE as usize..BODY_START].copy_from_slice(&checksum.to_le_bytes());
    for name in COPIES {
        let written = reserve.spend_on(shared, bytes.len() as u64, || {
            let file = shared.disk.create(UNFINISHED)?;
            shared.write(&*file, 0, &bytes)?;
            file.sync()?;
            shared.wear.appended(0..bytes.len() as u64);
            shared.disk.rename(UNFINISHED, name)
        });
        written.inspect_err(|_| drop(shared.disk.remove(UNFINISHED)))?;
    }
    shared.disk.sync_directory()?;
    shared.wear.changed_directory();
    Ok(bytes.len() as u64)
}

/// The newest sound snapshot, or an empty index if there is none.
#[derive(Default)]
pub(crate) struct Loaded {
    pub mark: Mark,
    pub index: Index,
    /// Only an encrypted snapshot has them.
    pub leftovers: Option<Leftovers>,
    pub size: u64,
    /// A copy is damaged, missing or behind.
    pub needs_repair: bool,
}

pub(crate) fn load(disk: &dyn Disk, damage: &mut Vec<String>) -> Result<Loaded, Error> {
    let mut newest = Loaded::default();
    let mut generations = [0; COPIES.len()];
    let (mut is_key_refused, mut plain_copies) = (false, 0);
    for (name, generation) in COPIES.into_iter().zip(&mut generations) {
        let Some(file) = unless_gone(disk.open(name))? else { continue };
        let mut bytes = vec![0; usize::try_from(file.size()?).map_err(io::Error::other)?];
        file.read_at(0, &mut bytes)?;
        let (size, version) = (bytes.len() as u64, format::check_header(disk, name, &bytes)?);
        let key = disk.key().filter(|_| version == Some(format::ENCRYPTED));
        let body = match key {
            _ if version.is_none() || verified(&bytes[HEADER_SIZE as usize..]).is_err() => None,
            None => Some(&bytes[BODY_START..]),
            // The checksum is sound, so a failure is not the medium's.
            Some(key) => key.decrypt(CONTEXT, &mut bytes[BODY_START..]).or_else(|| {
                is_key_refused = true;
                None
            }),
        };
        let Some((mark, rest)) = body.and_then(|body| postcard::take_from_bytes::<Mark>(body).ok()) else {
            damage.push(format!("{name}, one of the two copies of the index, is damaged"));
            continue;
        };
        *generation = mark.generation;
        plain_copies += usize::from(key.is_none());
        if (key.is_some(), mark.generation) > (newest.leftovers.is_some(), newest.mark.generation) {
            let (index, rest) = postcard::take_from_bytes(rest).map_err(|_| format::damaged())?;
            let leftovers = key.map(|_| postcard::from_bytes(rest)).transpose().map_err(|_| format::damaged())?;
            newest = Loaded { mark, index, leftovers, size, needs_repair: false };
        }
    }
    if is_key_refused && newest.leftovers.is_none() {
        return Err(Error::WrongKey);
    }
    newest.index.count_loads();
    newest.needs_repair = generations[0] != generations[1] || (newest.leftovers.is_some() && plain_copies > 0);
    Ok(newest)
}
