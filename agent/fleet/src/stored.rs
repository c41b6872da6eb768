//! The client's files in the data directory. Each is replaced whole: written beside, synced, renamed.

use std::collections::BTreeMap;
use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_c2::{Release, ReleaseReport, Resource, Sequences};
use weir_store::Disk;

use crate::carry::Edge;
use crate::probation::Baseline;

const FORMAT: u32 = 1;
/// Starts a file that is encrypted with the key of the store.
const ENCRYPTED: &[u8] = b"weir encrypted 1\n";
pub const RECORD: &str = "fleet.json";

/// All that the server has pushed. It is one file, so that a power cut leaves the old or the new of all of it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The enrolment that `seen` counts for.
    pub enrolment: String,
    pub seen: Sequences,
    pub good: Option<Release>,
    /// How `good` did on its own probation.
    pub proven: Baseline,
    pub trial: Option<Trial>,
    /// On the last release that was accepted.
    pub report: Option<ReleaseReport>,
    /// The SHA-256 of the last flow that failed its probation, and the reason.
    pub failed: Option<(String, String)>,
    pub edges: Vec<Edge>,
    pub properties: BTreeMap<String, String>,
    pub resources: Vec<Resource>,
    pub resource_hash: Option<String>,
}

/// A flow on probation.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trial {
    pub release: Release,
    pub baseline: Baseline,
    /// The kernel's boot id, while an agent runs the flow.
    pub boot: Option<String>,
    /// How often the device went down meanwhile.
    pub interruptions: u32,
}

#[derive(Serialize, Deserialize)]
struct File<T> {
    format: u32,
    content: T,
}

pub enum Unreadable {
    Damaged(String),
    /// It may be whole, so it must not be replaced.
    Other(String),
}

fn read(disk: &dyn Disk, name: &str) -> Result<Option<Vec<u8>>, String> {
    let read = disk.open(name).and_then(|file| {
        let mut bytes = vec![0; file.size()?.try_into().map_err(io::Error::other)?];
        file.read_at(0, &mut bytes).map(|()| bytes)
    });
    match read {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|error| format!("cannot read {name}: {error}")),
    }
}

pub fn load<T: DeserializeOwned>(disk: &dyn Disk, name: &str) -> Result<Option<T>, Unreadable> {
    let Some(mut bytes) = read(disk, name).map_err(Unreadable::Other)? else { return Ok(None) };
    if bytes.starts_with(ENCRYPTED) {
        let key = disk.key().ok_or_else(|| Unreadable::Other(format!("{name} is encrypted; give `--key-file`")))?;
        let (head, message) = bytes[ENCRYPTED.len()..].split_first_chunk_mut().unzip();
        if head.is_some_and(|id| *id != key.id()) {
            return Err(Unreadable::Other(format!("{name} is encrypted with another key")));
        }
        let plain = message.and_then(|message| key.decrypt(name.as_bytes(), message));
        bytes = plain.ok_or_else(|| Unreadable::Damaged(format!("{name} is damaged")))?.to_vec();
    }
    // The parser's own words could quote a secret.
    let damaged =
        |error: serde_json::Error| Unreadable::Damaged(format!("{name} is damaged at byte {}", error.column()));
    let File::<serde::de::IgnoredAny> { format, .. } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if format > FORMAT {
        return Err(Unreadable::Other(format!("{name} has format {format}, and this version of weir reads {FORMAT}")));
    }
    serde_json::from_slice(&bytes).map(|file: File<T>| Some(file.content)).map_err(damaged)
}

pub fn save(disk: &dyn Disk, name: &str, content: &impl Serialize) -> Result<(), String> {
    replace(disk, name, serde_json::to_vec(&File { format: FORMAT, content }).map_err(|error| error.to_string())?)
}

/// Encrypts a file that was written without the key, as `weir enrol` does.
pub fn encrypt(disk: &dyn Disk, name: &str) -> Result<(), String> {
    if disk.key().is_none() {
        return Ok(());
    }
    read(disk, name)?.filter(|bytes| !bytes.starts_with(ENCRYPTED)).map_or(Ok(()), |plain| replace(disk, name, plain))
}

fn replace(disk: &dyn Disk, name: &str, mut bytes: Vec<u8>) -> Result<(), String> {
    let mut write = || -> io::Result<()> {
        if let Some(key) = disk.key() {
            key.encrypt(name.as_bytes(), &mut bytes, 0)?;
            bytes = [ENCRYPTED, &key.id(), &bytes].concat();
        }
        let beside = format!("{name}.new");
        let file = disk.create(&beside)?;
        file.write_at(0, &bytes)?;
        file.sync()?;
        disk.rename(&beside, name)?;
        disk.sync_directory()
    };
    write().map_err(|error| format!("cannot write {name}: {error}"))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use weir_store::{Key, SimDisk};

    use super::*;

    #[test]
    fn the_key_of_the_store_hides_the_files_and_no_other_opens_them() {
        let plain: Arc<dyn Disk> = Arc::new(SimDisk::new(1));
        let [keyed, other] = [b'a', b'b'].map(|byte| Key::new(&[byte; 32]).unwrap().unlock(Arc::clone(&plain)));
        save(&*plain, RECORD, &"a password").unwrap();
        for _ in 0..2 {
            assert_eq!(load(&*keyed, RECORD).ok().flatten(), Some("a password".to_owned()));
            encrypt(&*keyed, RECORD).unwrap();
            assert!(!String::from_utf8_lossy(&read(&*plain, RECORD).unwrap().unwrap()).contains("password"));
        }
        for (disk, advice) in [(plain, "--key-file"), (other, "another key")] {
            assert!(matches!(load::<String>(&*disk, RECORD), Err(Unreadable::Other(cause)) if cause.contains(advice)));
        }
    }
}
