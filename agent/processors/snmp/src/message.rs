//! What wraps a PDU: a community, or version 3's header and security (RFC 3412 and 3414).

use std::ops::Range;

use weir_api::prelude::*;

use crate::ber::{self, OCTETS, Reader, SEQUENCE, integer, octets};
use crate::pdu::Pdu;
use crate::usm::{Level, Nonce, User};
use crate::value::Oid;

pub(crate) const LARGEST_MESSAGE: usize = 65_507;
const USER_SECURITY: i64 = 3;
const REPORTABLE: u8 = 4;
pub(crate) const NOT_IN_TIME_WINDOW: u32 = 2;
pub(crate) const UNKNOWN_ENGINE: u32 = 4;

/// The counter that a report names, for one of the faults of user-based security.
pub(crate) fn fault_counter(fault: u32) -> Oid {
    Oid(vec![1, 3, 6, 1, 6, 3, 15, 1, 1, fault, 0])
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub(crate) enum Version {
    /// Version 1.
    #[choice(name = "SNMPv1", alias = "v1")]
    V1,
    /// Version 2c.
    #[choice(name = "SNMPv2c", alias = "v2c")]
    V2c,
    /// Version 3.
    #[choice(name = "SNMPv3", alias = "v3")]
    V3,
}

pub(crate) enum Message<'a> {
    Community { version: Version, community: &'a [u8], pdu: Pdu },
    Secured(Sealed<'a>),
}

/// The side whose id and clock a message of version 3 bears.
#[derive(Clone, Default)]
pub(crate) struct Engine {
    pub id: Vec<u8>,
    pub boots: i64,
    pub time: i64,
}

#[derive(Clone)]
pub(crate) struct Header {
    pub id: i64,
    pub level: Level,
    pub is_reportable: bool,
    pub engine: Engine,
    pub user: Vec<u8>,
}

/// A PDU with its context.
pub(crate) struct Scoped {
    pub context_engine: Vec<u8>,
    pub context: Vec<u8>,
    pub pdu: Pdu,
}

/// A message of version 3 that has not been checked.
pub(crate) struct Sealed<'a> {
    pub header: Header,
    whole: &'a [u8],
    signature: Range<usize>,
    salt: &'a [u8],
    data: &'a [u8],
}

impl<'a> Message<'a> {
    pub fn decode(whole: &'a [u8]) -> Option<Self> {
        let mut message = Reader(whole).sequence()?;
        let version = match message.integer()? {
            0 => Version::V1,
            1 => Version::V2c,
            3 => return Sealed::decode(whole, message).map(Self::Secured),
            _ => return None,
        };
        Some(Self::Community { version, community: message.take(OCTETS)?, pdu: Pdu::decode(&mut message)? })
    }
}

pub(crate) fn with_community(version: Version, community: &[u8], pdu: &Pdu) -> Vec<u8> {
    ber::wrap(SEQUENCE, &[&integer((version == Version::V2c).into()), &octets(community), &pdu.encode()])
}

impl<'a> Sealed<'a> {
    fn decode(whole: &'a [u8], mut message: Reader<'a>) -> Option<Self> {
        let mut global = message.sequence()?;
        let (id, _largest, flags) = (global.integer()?, global.integer()?, *global.take(OCTETS)?.first()?);
        global.integer().filter(|model| *model == USER_SECURITY)?;
        let level = [Some(Level::Open), Some(Level::Signed), None, Some(Level::Private)][usize::from(flags & 3)]?;
        let mut security = Reader(message.take(OCTETS)?).sequence()?;
        let engine =
            Engine { id: security.take(OCTETS)?.into(), boots: security.integer()?, time: security.integer()? };
        let (user, signature, salt) = (security.take(OCTETS)?.into(), security.take(OCTETS)?, security.take(OCTETS)?);
        let start = signature.as_ptr().addr() - whole.as_ptr().addr();
        let header = Header { id, level, is_reportable: flags & REPORTABLE != 0, engine, user };
        Some(Self { header, whole, signature: start..start + signature.len(), salt, data: message.0 })
    }

    /// The id of the request, unless that is encrypted.
    pub fn plain_request_id(&self) -> Option<i64> {
        Scoped::decode(self.data).map(|scoped| scoped.pdu.id)
    }

    /// Checks and decrypts the message as far as its own level says. The caller judges whether that is enough.
    pub fn open(&self, user: &User) -> Result<Scoped, &'static str> {
        let Header { level, engine, .. } = &self.header;
        if *level >= Level::Signed {
            let mut blank = self.whole.to_vec();
            blank[self.signature.clone()].fill(0);
            let (expected, given) = (user.sign(&engine.id, &blank), &self.whole[self.signature.clone()]);
            if !expected.is_some_and(|expected| subtle::ConstantTimeEq::ct_eq(&expected[..], given).into()) {
                return Err("the authentication passphrase or protocol differs");
            }
        }
        if *level < Level::Private {
            return Scoped::decode(self.data).ok_or("the message is malformed");
        }
        let decrypt = || {
            let mut bytes = Reader(self.data).take(OCTETS)?.to_vec();
            user.crypt(&engine.nonce(self.salt.try_into().ok()?), &mut bytes, false)?;
            Scoped::decode(&bytes)
        };
        decrypt().ok_or("the privacy passphrase or protocol differs")
    }
}

impl Engine {
    fn nonce(&self, salt: [u8; 8]) -> Nonce<'_> {
        Nonce { engine: &self.id, boots: self.boots, time: self.time, salt }
    }
}

impl Scoped {
    pub fn new(engine: &Engine, pdu: Pdu) -> Self {
        Self { context_engine: engine.id.clone(), context: Vec::new(), pdu }
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut scoped = Reader(bytes).sequence()?;
        let (context_engine, context) = (scoped.take(OCTETS)?.into(), scoped.take(OCTETS)?.into());
        Some(Self { context_engine, context, pdu: Pdu::decode(&mut scoped)? })
    }
}

impl Header {
    /// `None` if `user` lacks the keys for the level, or the system has no random numbers.
    pub fn seal(&self, user: Option<&User>, scoped: &Scoped) -> Option<Vec<u8>> {
        let mut data =
            ber::wrap(SEQUENCE, &[&octets(&scoped.context_engine), &octets(&scoped.context), &scoped.pdu.encode()]);
        let (mut flags, mut signature, mut salt) =
            (if self.is_reportable { REPORTABLE } else { 0 }, Vec::new(), Vec::new());
        if self.level >= Level::Signed {
            flags |= 1;
            signature.resize(user?.signature_size(), 0);
        }
        if self.level == Level::Private {
            flags |= 2;
            let random = getrandom::u64().ok()?.to_ne_bytes();
            user?.crypt(&self.engine.nonce(random), &mut data, true)?;
            (data, salt) = (octets(&data), random.into());
        }
        let (Engine { id, boots, time }, salt) = (&self.engine, octets(&salt));
        let global =
            [integer(self.id), integer(LARGEST_MESSAGE as i64), octets(&[flags]), integer(USER_SECURITY)].concat();
        let security = [octets(id), integer(*boots), integer(*time), octets(&self.user), octets(&signature)].concat();
        let security = octets(&ber::wrap(SEQUENCE, &[&security, &salt]));
        let mut message = ber::wrap(SEQUENCE, &[&integer(3), &ber::wrap(SEQUENCE, &[&global]), &security, &data]);
        if self.level >= Level::Signed {
            let (end, signature) = (message.len() - data.len() - salt.len(), user?.sign(id, &message)?);
            message[end - signature.len()..end].copy_from_slice(&signature);
        }
        Some(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::usm::{Cipher, Hash};
    use crate::value::Value;

    #[test]
    fn a_message_opens_whole_and_never_once_changed() {
        let engine = Engine { id: b"engine".into(), boots: 3, time: 900 };
        let header = Header { id: 7, level: Level::Private, is_reportable: true, engine, user: b"u".into() };
        let scoped = Scoped::new(&header.engine, Pdu::new(crate::pdu::GET, vec![(fault_counter(1), Value::NULL)]));
        for cipher in [Cipher::TripleDes, Cipher::Aes256] {
            let user = User::new("u", None, (Some(Hash::Md5), "sesame-one"), (Some(cipher), "sesame-two")).unwrap();
            let open = |bytes: &[u8]| match Message::decode(bytes)? {
                Message::Secured(sealed) => sealed.open(&user).ok().map(|scoped| scoped.pdu.encode()),
                Message::Community { .. } => None,
            };
            let message = header.seal(Some(&user), &scoped).unwrap();
            assert_eq!(open(&message), Some(scoped.pdu.encode()));
            for place in 0..message.len() {
                let mut changed = message.clone();
                changed[place] ^= 1 << (place % 8);
                assert_eq!((open(&changed), open(&message[..place])), (None, None));
            }
        }
    }
}
