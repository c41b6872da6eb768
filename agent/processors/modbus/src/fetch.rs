//! FetchModbusTcp.

use std::num::NonZeroU16;

use weir_api::prelude::*;
use weir_api::{Property, ValueInfo};
use weir_net::Tls;
use weir_record::{Record, Value, Writer, WriterService};

use crate::bus::{Bus, Manner, Place};
use crate::frame::{Fault, Request, Table};
use crate::point::{Kind, Order, meaning};

const MOST_CONNECTIONS: usize = 64;

/// Reads registers and coils of a Modbus TCP device into one record: for each input, or without one on its schedule.
///
/// This is MiNiFi C++'s processor. [ReadModbus](ReadModbus.md) adds serial lines, scaling, merged reads and qualities.
/// Unlike in MiNiFi, an address or a unit that cannot be understood is an error and is not passed over, the fields keep
/// their order, and `discrete-input` is a table too. Up to 64 connections are kept.
///
/// Tested against pymodbus 3.17.
#[derive(Processor)]
#[processor(input = optional)]
#[route(success, "The item has the record as its content.")]
#[route(
    failure,
    "An address is not valid, or the device refuses it. In an imported flow, also when it is not reached."
)]
#[writes("record.count", "1.")]
#[writes("mime.type", "The writer's format.")]
pub struct FetchModbusTcp {
    /// The device's name or address.
    #[property]
    hostname: Expr,
    /// Its port.
    #[property(default = "502")]
    port: Expr<NonZeroU16>,
    /// The unit to ask.
    #[property(default = "1")]
    unit_identifier: Expr<u8>,
    /// A connection that was unused for this long is closed at the next read. `0 sec` keeps it.
    #[property(default = "15 sec")]
    idle_connection_expiration: Duration,
    /// Whether each item gets a connection of its own.
    #[property(name = "Connection Per FlowFile", default = "false")]
    connection_per_item: bool,
    /// The time allowed for each answer, and for connecting (at least 5 seconds).
    #[property(default = "15 sec")]
    timeout: Duration,
    /// Turns TLS on.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// Writes the record.
    #[property(alias = "Record Writer")]
    record_set_writer: Service<WriterService>,
    /// A field, and where it is read: `holding-register:20:REAL[2]`. The table is `holding-register`, `input-register` or
    /// `coil`, or in the short form `400020` or `4x00020` it is 4, 3 or 1. Addresses count from 0. The type is `UINT` unless
    /// it is `BOOL`, `CHAR`, `SINT`, `USINT`, `BYTE`, `INT`, `WORD`, `DINT`, `UDINT`, `DWORD`, `LINT`, `ULINT`, `LWORD`, `REAL`
    /// or `LREAL`. A count above 1 gives an array.
    #[property(dynamic)]
    fields: Dynamic<Expr<Address>>,
}

#[derive(Clone)]
struct Address {
    table: Table,
    start: u16,
    kind: Kind,
    is_character: bool,
    count: u16,
}

impl Property for Address {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let address = Self::of(text.trim())
            .ok_or_else(|| format!("`{text}` is not an address such as holding-register:20:UINT[2]"))?;
        let length = u32::from(address.count) * u32::from(address.kind.registers());
        if length > address.table.longest_read().into() || u32::from(address.start) + length > 0x1_0000 {
            return Err(format!("`{text}` is more than one request can read"));
        }
        Ok(address)
    }
}

impl Address {
    fn of(text: &str) -> Option<Self> {
        const TABLES: [(Table, &str); 4] = [
            (Table::Coil, "coil 1"),
            (Table::Discrete, "discrete-input"),
            (Table::Input, "input-register 3"),
            (Table::Holding, "holding-register 4"),
        ];
        let (text, count) = match text.strip_suffix(']') {
            Some(text) => text.split_once('[')?,
            None => (text, "1"),
        };
        let (table, rest) = if text.starts_with(|first: char| first.is_ascii_digit()) {
            (&text[..1], text[1..].trim_start_matches('x'))
        } else {
            text.split_once(':')?
        };
        let (table, (start, name)) = (meaning(&TABLES, table)?, rest.split_once(':').unwrap_or((rest, "uint")));
        let is_character = name.eq_ignore_ascii_case("char");
        let kind = if is_character { Kind::Unsigned(1) } else { Kind::named(&name.to_ascii_lowercase())? };
        let kind = if table.has_bits() { Kind::BOOL } else { kind };
        Some(Self {
            table,
            start: start.parse().ok()?,
            kind,
            is_character,
            count: count.parse::<NonZeroU16>().ok()?.get(),
        })
    }

    fn decode(&self, data: &[u8]) -> Value {
        let one = |index: u16| match self.kind.decode(
            self.table,
            data,
            (index * self.kind.registers()).into(),
            Order::default(),
        ) {
            Value::Int(code) if self.is_character => char::from(code as u8).to_string().into(),
            value => value,
        };
        if self.count == 1 { one(0) } else { Value::Array((0..self.count).map(one).collect()) }
    }
}

impl Build for FetchModbusTcp {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.fields.is_empty() {
            return Err(Error::fatal("there is nothing to read: add a dynamic property for each field"));
        }
        let fetcher = Fetcher {
            manner: Manner {
                is_rtu: false,
                line: None,
                tls: self.tls.take(),
                timeout: self.timeout,
                pause: Duration::ZERO,
            },
            writer: self.record_set_writer.writer(setup.contents()),
            announces_failures: setup.dialect() != Dialect::Native,
            settings: self,
            buses: Vec::new(),
        };
        Ok(if setup.has_input() { Task::sink(fetcher) } else { Task::source(fetcher) })
    }
}

struct Fetcher {
    settings: FetchModbusTcp,
    manner: Manner,
    writer: Writer,
    /// Whether a failed poll sends an empty item to `failure`.
    announces_failures: bool,
    /// The one that was used last is at the end.
    buses: Vec<Bus>,
}

impl Fetcher {
    async fn fill(&mut self, item: &mut Item) -> Result<()> {
        let settings = &self.settings;
        let (host, port) = (settings.hostname.text(item)?.into_owned(), settings.port.get(item)?.get());
        if host.is_empty() {
            return Err(Error::invalid("the Hostname is empty"));
        }
        let (unit, place) = (*settings.unit_identifier.get(item)?, Place::Network { host, port });
        let expiry = settings.idle_connection_expiration;
        self.buses.retain(|bus| expiry.is_zero() || bus.used.elapsed() < expiry);
        let known = self.buses.iter().position(|bus| bus.place == place);
        let mut bus = known.map_or_else(|| Bus::new(place), |index| self.buses.remove(index));
        let mut values = Vec::new();
        for (name, address) in &settings.fields {
            let address = address.get(item)?;
            let count = address.count * address.kind.registers();
            let data =
                bus.read(Request { unit, table: address.table, address: address.start, count }, &self.manner).await;
            values.push((name, address.decode(&data.map_err(|fault| settings.blame(&fault).context(name))?)));
        }
        if !settings.connection_per_item {
            if self.buses.len() == MOST_CONNECTIONS {
                self.buses.remove(0);
            }
            self.buses.push(bus);
        }
        let mut record = Record::from_pairs(values)?;
        let mut set = self.writer.begin(item, record.schema())?;
        set.write(&mut record)?;
        set.finish(item)
    }
}

impl FetchModbusTcp {
    fn blame(&self, fault: &Fault) -> Error {
        let is_one_device = self.hostname.constant().is_some()
            && self.port.constant().is_some()
            && self.unit_identifier.constant().is_some();
        match fault {
            Fault::Exception(1..=3) => Error::invalid(fault),
            _ if is_one_device => Error::unavailable(fault),
            // The items for other devices must not wait behind this one.
            _ => Error::refused(fault),
        }
    }
}

impl Source for Fetcher {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let mut item = Item::new();
        match self.fill(&mut item).await {
            Ok(()) => intake.push(item, FetchModbusTcp::SUCCESS),
            Err(error) if self.announces_failures => intake.reject(item, Error::invalid(error)),
            Err(error) => return Err(Error::unavailable(error)),
        }
        Ok(Progress::CaughtUp)
    }
}

impl Sink for Fetcher {
    type Link = ();

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        while let Some(mut item) = batch.next() {
            match self.fill(&mut item).await {
                Ok(()) => batch.delivered(item, FetchModbusTcp::SUCCESS),
                Err(error) => batch.failed(item, error),
            }
        }
        Ok(())
    }
}
