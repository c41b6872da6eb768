//! Requests, answers and traps (RFC 1157 and 3416), and the attributes that describe them.

use weir_api::prelude::*;

use crate::ber::{self, OID, Reader, SEQUENCE};
use crate::value::{IP_ADDRESS, Oid, TIME_TICKS, Value};

pub(crate) const GET: u8 = 0xA0;
pub(crate) const GET_NEXT: u8 = 0xA1;
pub(crate) const RESPONSE: u8 = 0xA2;
pub(crate) const SET: u8 = 0xA3;
pub(crate) const V1_TRAP: u8 = 0xA4;
pub(crate) const GET_BULK: u8 = 0xA5;
pub(crate) const INFORM: u8 = 0xA6;
pub(crate) const TRAP: u8 = 0xA7;
pub(crate) const REPORT: u8 = 0xA8;

/// By status, as NiFi writes them in `snmp$errorStatusText`.
const STATUSES: [&str; 19] = [
    "Success",
    "PDU encoding too big",
    "No such name",
    "Bad Value",
    "Variable is read-only",
    "General variable binding error",
    "No access",
    "Wrong type",
    "Request variable data with wrong length",
    "Request variable with wrong encoding",
    "Wrong value",
    "Unable to create object",
    "Inconsistent value",
    "Resource unavailable",
    "Commit failed",
    "Undo failed",
    "Authorization error",
    "Not writable",
    "Inconsistent name",
];

pub(crate) type Binding = (Oid, Value);

#[derive(Default)]
pub(crate) struct Pdu {
    pub kind: u8,
    pub id: i64,
    pub status: i64,
    /// In a bulk request, the number of values wanted.
    pub index: i64,
    pub bindings: Vec<Binding>,
    /// The attributes that only a trap of version 1 has.
    pub v1_trap: Vec<(&'static str, String)>,
}

impl Pdu {
    pub fn new(kind: u8, bindings: Vec<Binding>) -> Self {
        Self { kind, bindings, ..Self::default() }
    }

    pub fn decode(reader: &mut Reader) -> Option<Self> {
        let (kind, body) = reader.any()?;
        let (mut pdu, mut body) = (Self::new(kind, Vec::new()), Reader(body));
        if kind == V1_TRAP {
            pdu.v1_trap = vec![
                ("snmp$enterprise", Oid::decode(body.take(OID)?)?.to_string()),
                ("snmp$agentAddress", Value { tag: IP_ADDRESS, bytes: body.take(IP_ADDRESS)?.into() }.text()),
                ("snmp$genericTrapType", body.integer()?.to_string()),
                ("snmp$specificTrapType", body.integer()?.to_string()),
                ("snmp$timestamp", ber::unsigned(body.take(TIME_TICKS)?)?.to_string()),
            ];
        } else {
            (pdu.id, pdu.status, pdu.index) = (body.integer()?, body.integer()?, body.integer()?);
        }
        let mut list = body.sequence()?;
        while !list.0.is_empty() {
            let mut binding = list.sequence()?;
            let (oid, (tag, bytes)) = (Oid::decode(binding.take(OID)?)?, binding.any()?);
            pdu.bindings.push((oid, Value { tag, bytes: bytes.into() }));
        }
        Some(pdu)
    }

    pub fn encode(&self) -> Vec<u8> {
        let binding = |(oid, value): &Binding| {
            ber::wrap(SEQUENCE, &[&ber::wrap(OID, &[&oid.encode()]), &ber::wrap(value.tag, &[&value.bytes])])
        };
        let list: Vec<u8> = self.bindings.iter().flat_map(binding).collect();
        let [id, status, index] = [self.id, self.status, self.index].map(ber::integer);
        ber::wrap(self.kind, &[&id, &status, &index, &ber::wrap(SEQUENCE, &[&list])])
    }

    fn status_text(&self) -> &'static str {
        usize::try_from(self.status).ok().and_then(|status| STATUSES.get(status)).unwrap_or(&"Unknown error")
    }

    pub fn check_status(&self) -> Result<()> {
        let message = format_args!("the device reports: {}", self.status_text());
        match self.status {
            0 => Ok(()),
            // These may pass, or are faults of the set-up.
            13 | 16 => Err(Error::refused(message)),
            _ => Err(Error::invalid(message)),
        }
    }

    pub fn describe(&self, item: &mut Item) {
        write_bindings(&self.bindings, item);
        let name = match self.kind {
            V1_TRAP => "V1TRAP",
            TRAP => "TRAP",
            INFORM => "INFORM",
            _ => "RESPONSE",
        };
        item.set("snmp$errorIndex", self.index.to_string());
        item.set("snmp$errorStatus", self.status.to_string());
        item.set("snmp$errorStatusText", self.status_text());
        item.set("snmp$nonRepeaters", self.status.to_string());
        item.set("snmp$requestID", self.id.to_string());
        item.set("snmp$type", self.kind.cast_signed().to_string());
        item.set("snmp$typeString", name);
        self.v1_trap.iter().for_each(|(name, value)| item.set(name, value));
    }
}

pub(crate) fn write_bindings(bindings: &[Binding], item: &mut Item) {
    bindings.iter().for_each(|(oid, value)| item.set(&format!("snmp${oid}${}", value.tag), value.text()));
}

/// The OID, the syntax if there is one, and the value of each attribute `snmp$OID` or `snmp$OID$SYNTAX`.
pub(crate) fn named_objects(item: &Item) -> impl Iterator<Item = (&str, Option<&str>, &str)> {
    item.stored_attributes().iter().filter_map(|(name, value)| {
        let mut parts = name.strip_prefix("snmp$")?.splitn(2, '$');
        let oid = parts.next().filter(|oid| oid.starts_with(|first: char| first == '.' || first.is_ascii_digit()))?;
        Some((oid, parts.next(), value))
    })
}
