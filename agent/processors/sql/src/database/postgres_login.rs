//! PostgreSQL's messages, and the start of a session.

use bytes::Bytes;
use jiff::tz::TimeZone;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::frontend;
use weir_api::{Error, ErrorKind, Result};

use super::Fault;
use super::security::Mode;
use super::target::Server;
use super::wire::{Fields, Wire, malformed};

pub fn receive(wire: &mut Wire) -> Result<(u8, Bytes)> {
    let [tag, length @ ..] = Fields(&wire.take(5)?).array::<5>()?;
    let length = u32::from_be_bytes(length).checked_sub(4).ok_or_else(malformed)?;
    Ok((tag, wire.take(length as usize)?))
}

/// Reads an ErrorResponse. Its detail is left out, because it repeats the row.
pub fn complaint(body: &[u8]) -> (Error, Fault) {
    let field = |code: u8| {
        let text = body.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(&[code]));
        String::from_utf8_lossy(text.unwrap_or_default()).into_owned()
    };
    let state = field(b'C');
    let kind = match (&*state, state.get(..2).unwrap_or_default()) {
        _ if field(b'V') == "FATAL" => ErrorKind::Unavailable,
        ("42501" | "57014", _) => ErrorKind::Refused,
        ("25006" | "55P03" | "55006", _) | (_, "08" | "28" | "40" | "53" | "57" | "58" | "XX") => {
            ErrorKind::Unavailable
        }
        _ => ErrorKind::Invalid,
    };
    (Error::new(kind, format!("{} (SQLSTATE {state})", field(b'M'))), Fault { code: 0, state })
}

pub fn log_in(server: &Server) -> Result<Wire> {
    let mut wire = Wire::open(server)?;
    if server.security.mode != Mode::Plain {
        frontend::ssl_request(&mut wire.output);
        wire.send()?;
        if let Some(config) = server.security.config(*wire.take(1)? == *b"S")? {
            wire = wire.encrypted(&server.host, config)?;
        }
    }
    let zone = TimeZone::system();
    let usual = [
        ("user", &*server.user),
        ("database", &server.database),
        ("application_name", "weir"),
        ("client_encoding", "UTF8"),
        ("DateStyle", "ISO"),
        ("TimeZone", zone.iana_name().unwrap_or("UTC")),
    ];
    let given = server.settings.iter().map(|(name, value)| (*name, &**value));
    frontend::startup_message(usual.into_iter().chain(given), &mut wire.output)?;
    let (password, mut scram) = (server.password.as_bytes(), None);
    loop {
        wire.send()?;
        let (tag, body) = receive(&mut wire)?;
        let (mut body, out) = (Fields(&body), &mut wire.output);
        match tag {
            b'Z' => return Ok(wire),
            b'E' => return Err(complaint(body.0).0.context("cannot log in to PostgreSQL")),
            b'R' => match (u32::from_be_bytes(body.array()?), &mut scram) {
                (0, None) => {}
                (3, None) => frontend::password_message(password, out)?,
                (5, None) => {
                    frontend::password_message(
                        md5_hash(server.user.as_bytes(), password, body.array()?).as_bytes(),
                        out,
                    )?;
                }
                (10, None) => {
                    let exchange = scram.insert(ScramSha256::new(password, ChannelBinding::unsupported()));
                    frontend::sasl_initial_response(SCRAM_SHA_256, exchange.message(), out)?;
                }
                (11, Some(exchange)) => {
                    exchange.update(body.0)?;
                    frontend::sasl_response(exchange.message(), out)?;
                }
                (12, Some(exchange)) => {
                    exchange.finish(body.0)?;
                    scram = None;
                }
                _ => return Err(Error::unavailable("PostgreSQL wants neither a password nor a certificate")),
            },
            _ => {}
        }
    }
}
