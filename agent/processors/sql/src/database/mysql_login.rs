//! MySQL's packets, and the start of a session.

use bytes::{BufMut, Bytes};
use num_bigint::BigUint;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY as SHA1, SHA256, digest};
use weir_api::{Classify, Error, ErrorKind, Result};
use weir_opcua::rsa::PublicKey;
use x509_cert::der::Decode;
use x509_cert::der::asn1::UintRef;
use x509_cert::spki::SubjectPublicKeyInfoRef;

use super::Fault;
use super::target::Server;
use super::wire::{Fields, Wire, malformed, oversized};

/// A payload of this size is continued in the next packet.
const FULL: usize = 0xFF_FFFF;
const TLS: u32 = 0x800;
/// Long passwords and flags, a database, protocol 4.1, transactions, salted passwords, procedures' results and plugins.
const CAPABILITIES: u32 = 0x1 | 0x4 | 0x8 | 0x200 | 0x2000 | 0x8000 | 0x2_0000 | 0x4_0000 | 0x8_0000;
const UTF8MB4: u8 = 45;
const CACHING_SHA2: &[u8] = b"caching_sha2_password";
const NATIVE: &[u8] = b"mysql_native_password";

pub fn put(wire: &mut Wire, mut sequence: u8, payload: &[u8]) {
    for piece in payload.chunks(FULL).chain(payload.len().is_multiple_of(FULL).then_some(&[][..])) {
        wire.output.put_u32_le(piece.len() as u32 | u32::from(sequence) << 24);
        wire.output.put_slice(piece);
        sequence = sequence.wrapping_add(1);
    }
}

/// The sequence number for an answer, and a payload that is not empty.
pub fn receive(wire: &mut Wire) -> Result<(u8, Bytes)> {
    let head = Fields(&wire.take(4)?).little_endian(4)? as usize;
    match head & FULL {
        0 => Err(malformed()),
        FULL => Err(oversized()),
        length => Ok((((head >> 24) as u8).wrapping_add(1), wire.take(length)?)),
    }
}

/// Reads an error packet.
pub fn complaint(packet: &[u8]) -> Result<(Error, Fault)> {
    let mut body = Fields(&packet[1..]);
    let code = body.little_endian(2)? as i32;
    let state = if body.0.starts_with(b"#") { &body.take(6)?[1..] } else { b"HY000" };
    let state = String::from_utf8_lossy(state).into_owned();
    let kind = match (code, state.get(..2).unwrap_or_default()) {
        // Too large a packet, though its state is that of a lost connection.
        (1153, _) => ErrorKind::Invalid,
        // Missing rights, and statements that ran out of time.
        (1044 | 1142 | 1143 | 1227 | 1370 | 1969 | 3024, _) => ErrorKind::Refused,
        // No space or memory, locks, a read-only or stopping server, and an expired password.
        (
            3 | 1021 | 1030 | 1036..=1038 | 1041 | 1114 | 1180 | 1205 | 1206 | 1226 | 1290 | 1461 | 1820 | 1836 | 4031,
            _,
        )
        | (_, "08" | "25" | "28" | "40" | "70") => ErrorKind::Unavailable,
        _ => ErrorKind::Invalid,
    };
    let message = format!("{} (error {code}, SQLSTATE {state})", String::from_utf8_lossy(body.0));
    Ok((Error::new(kind, message), Fault { code, state }))
}

/// Also returns whether the server is MariaDB.
pub fn log_in(server: &Server) -> Result<(Wire, bool)> {
    let refusal = |packet: &[u8]| complaint(packet).map_or_else(|it| it, |it| it.0).context("cannot log in to MySQL");
    let mut wire = Wire::open(server)?;
    let (mut sequence, greeting) = receive(&mut wire)?;
    let mut fields = Fields(&greeting);
    match fields.array()? {
        [10] => {}
        [0xFF] => return Err(refusal(&greeting)),
        _ => return Err(malformed()),
    }
    let is_mariadb = String::from_utf8_lossy(fields.terminated()).contains("MariaDB");
    let mut salt = fields.take(13)?[4..12].to_vec();
    let offered = fields.little_endian(2)? as u32;
    salt.extend(&fields.take(29)?[16..28]);
    let plugin = if fields.terminated() == CACHING_SHA2 { CACHING_SHA2 } else { NATIVE };

    let config = server.security.config(offered & TLS != 0)?;
    let mut answer = Vec::new();
    answer.put_u32_le(CAPABILITIES | if config.is_some() { TLS } else { 0 });
    answer.put_u32_le(1 << 30);
    answer.put_u8(UTF8MB4);
    answer.put_bytes(0, 23);
    if let Some(config) = config {
        put(&mut wire, sequence, &answer);
        wire.send()?;
        (wire, sequence) = (wire.encrypted(&server.host, config)?, sequence.wrapping_add(1));
    }
    let proof = prove(plugin, &server.password, &salt)?;
    let (user, database) = (server.user.as_bytes(), server.database.as_bytes());
    answer.extend([user, &[0, proof.len() as u8], &proof, database, &[0], plugin, &[0]].concat());
    put(&mut wire, sequence, &answer);

    let password = [server.password.as_bytes(), &[0]].concat();
    loop {
        wire.send()?;
        let (sequence, packet) = receive(&mut wire)?;
        let answer = match (&*packet, &server.public_key) {
            ([0, ..], _) => return Ok((wire, is_mariadb)),
            ([0xFF, ..], _) => return Err(refusal(&packet)),
            ([0xFE, switch @ ..], _) => {
                let mut fields = Fields(switch);
                let plugin = fields.terminated();
                salt = fields.0.iter().take(20).copied().collect();
                prove(plugin, &server.password, &salt)?
            }
            // The server's cache knows the proof.
            ([1, 3], _) => continue,
            ([1, 4], _) if wire.is_encrypted => password.clone(),
            ([1, 4], Some(key)) => seal(&password, &salt, key)?,
            ([1, 4], None) if server.may_ask_for_key => vec![2],
            ([1, key @ ..], None) if server.may_ask_for_key => seal(&password, &salt, key)?,
            ([1, 4], None) => {
                return Err(Error::unavailable(
                    "MySQL wants the password itself, which takes TLS, `serverRSAPublicKeyFile` or \
                     `allowPublicKeyRetrieval=true`",
                ));
            }
            _ => return Err(malformed()),
        };
        put(&mut wire, sequence, &answer);
    }
}

fn mask(bytes: &[u8], pad: &[u8]) -> Vec<u8> {
    bytes.iter().zip(pad.iter().cycle()).map(|(byte, pad)| byte ^ pad).collect()
}

fn prove(plugin: &[u8], password: &str, salt: &[u8]) -> Result<Vec<u8>> {
    let hash = match plugin {
        NATIVE => &SHA1,
        CACHING_SHA2 => &SHA256,
        other => {
            let name = String::from_utf8_lossy(other);
            return Err(Error::unavailable(format!("the account logs in with `{name}`, which is not supported")));
        }
    };
    let once = digest(hash, password.as_bytes());
    let twice = digest(hash, once.as_ref());
    let salted = if plugin == NATIVE { [salt, twice.as_ref()] } else { [twice.as_ref(), salt] }.concat();
    Ok(if password.is_empty() { Vec::new() } else { mask(once.as_ref(), digest(hash, &salted).as_ref()) })
}

fn seal(password: &[u8], salt: &[u8], key: &[u8]) -> Result<Vec<u8>> {
    const DOING: &str = "cannot use the server's RSA key";
    let key = pem::parse(key).or_unavailable(DOING)?;
    let info = SubjectPublicKeyInfoRef::from_der(key.contents()).or_unavailable(DOING)?;
    let numbers = Vec::<UintRef<'_>>::from_der(info.subject_public_key.raw_bytes()).or_unavailable(DOING)?;
    let numbers: [_; 2] = numbers.try_into().map_err(|_| malformed())?;
    let [modulus, exponent] = numbers.map(|number| BigUint::from_bytes_be(number.as_bytes()));
    if !(1024..=8192).contains(&modulus.bits()) || exponent.bits() > 64 {
        return Err(Error::unavailable("it is too short or too long").context(DOING));
    }
    PublicKey { modulus, exponent }.encrypt(&SHA1, &mask(password, salt)).or_unavailable(DOING)
}
