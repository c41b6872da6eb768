//! The packets of SFTP version 3 (draft-ietf-secsh-filexfer-02).

use weir_remote::{Facts, Fault, Finish, Kind, Outcome, RemoteFile};

#[derive(Clone, Copy)]
pub enum Ask {
    Init = 1,
    Open = 3,
    Close = 4,
    Read = 5,
    Write = 6,
    SetStat = 9,
    OpenDirectory = 11,
    ReadDirectory = 12,
    Remove = 13,
    MakeDirectory = 14,
    RealPath = 16,
    Stat = 17,
    Rename = 18,
    Extended = 200,
}

#[derive(Clone, Copy)]
pub enum Answer {
    Version = 2,
    Status = 101,
    Handle = 102,
    Data = 103,
    Name = 104,
    Attributes = 105,
}

const HAS_SIZE: u32 = 1;
const HAS_OWNERS: u32 = 2;
const HAS_MODE: u32 = 4;
const HAS_TIMES: u32 = 8;
const HAS_EXTENSIONS: u32 = 1 << 31;

/// A length, a type, an id and the fields.
pub struct Request(Vec<u8>);

impl Request {
    pub fn new(ask: Ask) -> Self {
        Self(vec![0, 0, 0, 0, ask as u8, 0, 0, 0, 0])
    }

    pub fn number(mut self, number: u32) -> Self {
        self.0.extend(number.to_be_bytes());
        self
    }

    pub fn offset(self, offset: u64) -> Self {
        self.number((offset >> 32) as u32).number(offset as u32)
    }

    pub fn text(self, text: impl AsRef<[u8]>) -> Self {
        let mut request = self.number(text.as_ref().len() as u32);
        request.0.extend_from_slice(text.as_ref());
        request
    }

    pub fn attributes(self, owners: Option<[u32; 2]>, finish: &Finish) -> Self {
        let time = finish.modified.map(|time| time.as_second().clamp(0, u32::MAX.into()) as u32);
        let flags =
            owners.map_or(0, |_| HAS_OWNERS) | finish.mode.map_or(0, |_| HAS_MODE) | time.map_or(0, |_| HAS_TIMES);
        owners.into_iter().flatten().chain(finish.mode).chain(time).chain(time).fold(self.number(flags), Self::number)
    }

    pub fn seal(mut self, id: u32) -> Vec<u8> {
        let length = self.0.len() as u32 - 4;
        self.0[..4].copy_from_slice(&length.to_be_bytes());
        self.0[5..9].copy_from_slice(&id.to_be_bytes());
        self.0
    }
}

pub struct Reply {
    kind: u8,
    pub id: u32,
    bytes: Vec<u8>,
    read: usize,
}

impl Reply {
    /// From all that follows the length.
    pub fn new(bytes: Vec<u8>) -> Outcome<Self> {
        let mut reply = Self { kind: 0, id: 0, bytes, read: 0 };
        reply.kind = reply.take(1)?[0];
        reply.id = reply.number()?;
        Ok(reply)
    }

    /// `None` at the end of a file or a directory.
    pub fn unless_end(mut self, answer: Answer) -> Outcome<Option<Self>> {
        if self.kind == Answer::Status as u8 {
            let code = self.number()?;
            let mut said = || format!("the server answered {:?}", self.string().unwrap_or_else(|_| code.to_string()));
            match code {
                0 => {}
                1 => return Ok(None),
                2 => return Err(Fault::Missing(said())),
                3 => return Err(Fault::Denied(said())),
                _ => return Err(Fault::Refused(said())),
            }
        }
        if self.kind == answer as u8 { Ok(Some(self)) } else { Err(malformed()) }
    }

    pub fn expect(self, answer: Answer) -> Outcome<Self> {
        self.unless_end(answer)?.ok_or_else(malformed)
    }

    fn take(&mut self, count: usize) -> Outcome<&[u8]> {
        let bytes = self.bytes[self.read..].get(..count).ok_or_else(malformed)?;
        self.read += count;
        Ok(bytes)
    }

    pub fn number(&mut self) -> Outcome<u32> {
        Ok(self.take(4)?.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)))
    }

    pub fn bytes(&mut self) -> Outcome<&[u8]> {
        let count = self.number()?;
        self.take(count as usize)
    }

    pub fn string(&mut self) -> Outcome<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    /// A file's attributes, and so without its name.
    pub fn file(&mut self) -> Outcome<RemoteFile> {
        let (flags, mut file, mut facts) = (self.number()?, RemoteFile::default(), Facts::default());
        if flags & HAS_SIZE != 0 {
            facts.size = u64::from(self.number()?) << 32 | u64::from(self.number()?);
        }
        if flags & HAS_OWNERS != 0 {
            (file.owner, file.group) = (Some(self.number()?.to_string()), Some(self.number()?.to_string()));
        }
        if flags & HAS_MODE != 0 {
            let mode = self.number()?;
            file.mode = Some(mode);
            facts.kind = match mode >> 12 {
                0 | 0o10 => Kind::File,
                0o04 => Kind::Directory,
                0o12 => Kind::Link,
                _ => Kind::Other,
            };
        }
        if flags & HAS_TIMES != 0 {
            let _accessed = self.number()?;
            facts.modified = i64::from(self.number()?) * 1000;
        }
        if flags & HAS_EXTENSIONS != 0 {
            for _ in 0..self.number()? {
                self.bytes()?;
                self.bytes()?;
            }
        }
        Ok(RemoteFile { facts, ..file })
    }
}

pub fn malformed() -> Fault {
    Fault::broken("the server's answer is not valid SFTP")
}
