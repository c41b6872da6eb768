//! Authenticated encryption.
//!
//! Each message is encrypted under a key of its own, derived from the user's key and 128 random bits. So no counter
//! has to survive a crash, and two copies of a directory never repeat each other.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use ring::hkdf::{HKDF_SHA256, Prk, Salt};
use ring::rand::{SecureRandom, SystemRandom};

use crate::{Disk, DiskFile};

const SHORTEST: usize = 32;
const LONGEST: usize = 4096;
const SALT: usize = 16;

/// Tells keys apart without giving them away.
pub type KeyId = [u8; 32];

#[derive(Clone)]
pub struct Key(Prk);

impl Key {
    pub fn read(path: &Path) -> io::Result<Self> {
        let mut secret = Vec::new();
        File::open(path)?.take(LONGEST as u64 + 1).read_to_end(&mut secret)?;
        Self::new(&secret)
    }

    /// A key that is text stays the same when an editor adds a line break or a byte order mark.
    pub fn new(file: &[u8]) -> io::Result<Self> {
        let secret = str::from_utf8(file).map_or(file, |text| text.trim_start_matches('\u{feff}').trim().as_bytes());
        if secret.len() < SHORTEST || file.len() > LONGEST {
            let rule = format!("a key has {SHORTEST} to {LONGEST} random bytes; `openssl rand -hex 32` makes one");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, rule));
        }
        Ok(Self(Salt::new(HKDF_SHA256, b"weir store").extract(secret)))
    }

    pub fn id(&self) -> KeyId {
        let mut id = KeyId::default();
        self.0.expand(&[b"id"], HKDF_SHA256).and_then(|bytes| bytes.fill(&mut id)).expect("an id is one hash long");
        id
    }

    /// The same directory, for a store that is encrypted with this key.
    pub fn unlock(self, disk: Arc<dyn Disk>) -> Arc<dyn Disk> {
        Arc::new(Keyed { disk, key: self })
    }

    /// Encrypts `bytes` from `start` on. They decrypt only with the same `context`, which says where they belong.
    pub fn encrypt(&self, context: &[u8], bytes: &mut Vec<u8>, start: usize) -> io::Result<()> {
        let salt: [u8; SALT] = random()?;
        let (key, nonce) = self.for_message(&salt);
        let tag = key.seal_in_place_separate_tag(nonce, Aad::from(context), &mut bytes[start..]);
        let tag = tag.map_err(|_| io::Error::other("too much to encrypt at once"))?;
        bytes.extend(tag.as_ref().iter().chain(&salt));
        Ok(())
    }

    pub fn decrypt<'a>(&self, context: &[u8], message: &'a mut [u8]) -> Option<&'a [u8]> {
        let (message, salt) = message.split_last_chunk_mut::<SALT>()?;
        let (key, nonce) = self.for_message(salt);
        Some(key.open_in_place(nonce, Aad::from(context), message).ok()?)
    }

    fn for_message(&self, salt: &[u8; SALT]) -> (LessSafeKey, Nonce) {
        let label = [b"message", &salt[..]];
        let key = UnboundKey::from(self.0.expand(&label, &CHACHA20_POLY1305).expect("a key is one hash long"));
        (LessSafeKey::new(key), Nonce::assume_unique_for_key([0; 12]))
    }
}

/// Waits for the system's generator to be seeded, which matters just after a boot.
pub(crate) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("the system gives no random numbers"))?;
    Ok(bytes)
}

struct Keyed {
    disk: Arc<dyn Disk>,
    key: Key,
}

impl Disk for Keyed {
    fn key(&self) -> Option<&Key> {
        Some(&self.key)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.disk.list()
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.disk.create(name)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.disk.open(name)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.disk.rename(from, to)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.disk.remove(name)
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.disk.sync_directory()
    }

    fn available(&self) -> io::Result<u64> {
        self.disk.available()
    }

    fn capacity(&self) -> io::Result<u64> {
        self.disk.capacity()
    }

    fn scratch_file(&self) -> io::Result<File> {
        self.disk.scratch_file()
    }
}
