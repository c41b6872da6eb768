//! EncryptContentAge and DecryptContentAge.

use std::io::{BufRead, Write};
use std::path::PathBuf;

use weir_api::policy;
use weir_api::prelude::*;

use crate::armor::{Armoring, Unarmoring, is_armored};
use crate::keys::{self, Identity, Key};
use crate::{header, payload};

/// Encrypts the content in the age format, so that only the holders of the recipients' private keys can read it.
///
/// `age-keygen` makes a pair of keys, and `age --decrypt` reads the result; it is tested against that program. Content of
/// any size is streamed. There may be 1,024 recipients, each an X25519 key. Unlike in NiFi, a resource cannot be a URL,
/// and a line that is neither a key nor a comment is an error.
#[derive(Processor)]
#[route(success, "The content was encrypted.")]
#[route(failure, "The content cannot be encrypted.")]
pub struct EncryptContentAge {
    /// The form of the result.
    #[property(default = "BINARY")]
    file_encoding: Encoding,
    /// Which of the next two properties has the keys.
    #[property(default = "PROPERTIES")]
    public_key_source: KeySource,
    /// Public keys (`age1...`), one to a line.
    #[property]
    public_key_recipients: Option<Secret>,
    /// Files of public keys, read when the flow is loaded.
    #[property]
    public_key_recipient_resources: Vec<PathBuf>,
}

/// Decrypts content in the age format, binary or armored.
///
/// Content of any size is streamed, and goes on only once all of it has been authenticated: what was changed or cut off
/// goes to `failure` as it came. It is tested against the program `age`. The keys are X25519 keys, not passphrases or SSH
/// keys. The header may have 1 MiB and 1,024 recipients. Unlike in NiFi, a resource cannot be a URL.
#[derive(Processor)]
#[route(success, "The content was decrypted.")]
#[route(failure, "The content is not for these keys, or is damaged.")]
pub struct DecryptContentAge {
    /// Which of the next two properties has the keys.
    #[property(default = "PROPERTIES")]
    private_key_source: KeySource,
    /// Private keys (`AGE-SECRET-KEY-1...`), one to a line.
    #[property]
    private_key_identities: Option<Secret>,
    /// Files of private keys, as `age-keygen` writes them, read when the flow is loaded.
    #[property]
    private_key_identity_resources: Vec<PathBuf>,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Encoding {
    /// Bytes.
    #[choice(name = "BINARY")]
    Binary,
    /// Armored text, which is a third larger.
    #[choice(name = "ASCII")]
    Ascii,
}

#[derive(Choice, Clone, Copy)]
enum KeySource {
    /// The flow has the keys.
    #[choice(name = "PROPERTIES")]
    Properties,
    /// Files have them.
    #[choice(name = "RESOURCES")]
    Resources,
}

impl KeySource {
    /// The text and the files each come with the name of their property.
    fn load(self, prefix: &str, text: (&str, Option<Secret>), files: (&str, Vec<PathBuf>)) -> Result<Vec<Key>> {
        let (property, lists): (_, Result<Vec<_>, _>) = match self {
            Self::Properties => (text.0, text.1.iter().map(|text| keys::parse(text.expose(), prefix)).collect()),
            Self::Resources => {
                let read = |path: &PathBuf| {
                    let text = policy::read_to_string(path).map_err(|error| error.to_string());
                    text.and_then(|text| keys::parse(&text, prefix))
                        .map_err(|cause| format!("{}: {cause}", path.display()))
                };
                (files.0, files.1.iter().map(read).collect())
            }
        };
        let keys = lists.map_err(|cause| Error::property(property, cause))?.concat();
        let is_weak = |key: &Key| prefix == keys::PUBLIC && Identity::new([1; 32]).agree(*key).is_none();
        match keys.len() {
            0 => Err(Error::property(property, "the key source names this property, but it gives no key")),
            count if count > header::MAX_RECIPIENTS => Err(Error::property(property, "there are more than 1024 keys")),
            _ if keys.iter().any(is_weak) => Err(Error::property(property, "one of the keys would protect nothing")),
            _ => Ok(keys),
        }
    }
}

enum Direction {
    Encrypt(Vec<Key>, Encoding),
    Decrypt(Vec<Identity>),
}

struct Crypter {
    direction: Direction,
    contents: Contents,
    buffer: Vec<u8>,
}

impl Direction {
    fn task(self, setup: &Setup<'_>) -> Task {
        Task::transform(Crypter { direction: self, contents: setup.contents(), buffer: Vec::new() })
    }
}

impl Build for EncryptContentAge {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let text = ("Public Key Recipients", self.public_key_recipients);
        let files = ("Public Key Recipient Resources", self.public_key_recipient_resources);
        Ok(Direction::Encrypt(self.public_key_source.load(keys::PUBLIC, text, files)?, self.file_encoding).task(setup))
    }
}

impl Build for DecryptContentAge {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let text = ("Private Key Identities", self.private_key_identities);
        let files = ("Private Key Identity Resources", self.private_key_identity_resources);
        let keys = self.private_key_source.load(keys::PRIVATE, text, files)?;
        Ok(Direction::Decrypt(keys.into_iter().map(Identity::new).collect()).task(setup))
    }
}

fn encrypt(recipients: &[Key], input: &mut dyn BufRead, out: &mut dyn Write, buffer: &mut Vec<u8>) -> Result<()> {
    let file_key = keys::random()?;
    out.write_all(header::write(&file_key, recipients)?.as_bytes())?;
    payload::seal(&file_key, input, out, buffer)
}

fn decrypt(identities: &[Identity], input: &mut dyn BufRead, out: &mut dyn Write, buffer: &mut Vec<u8>) -> Result<()> {
    payload::open(&header::read(input, identities)?, input, out, buffer)
}

impl Transform for Crypter {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let (mut input, mut out, buffer) = (item.content().seekable()?, self.contents.writer(), &mut self.buffer);
        let route = match &self.direction {
            Direction::Encrypt(recipients, Encoding::Binary) => {
                encrypt(recipients, &mut input, &mut out, buffer).map(|()| EncryptContentAge::SUCCESS)?
            }
            Direction::Encrypt(recipients, Encoding::Ascii) => {
                let mut armoring = Armoring::new(&mut out);
                encrypt(recipients, &mut input, &mut armoring, buffer)?;
                armoring.finish().map(|()| EncryptContentAge::SUCCESS)?
            }
            Direction::Decrypt(identities) => {
                let input: &mut dyn BufRead =
                    if is_armored(input.fill_buf()?) { &mut Unarmoring::new(&mut input) } else { &mut input };
                decrypt(identities, input, &mut out, buffer).map(|()| DecryptContentAge::SUCCESS)?
            }
        };
        item.set_content(out.finish()?);
        Ok(route)
    }

    /// Each key costs a multiplication on the curve, which takes milliseconds on a small processor.
    fn is_slow(&self) -> bool {
        true
    }
}
