//! ReadModbus's declaration.

use std::io::Cursor;
use std::num::NonZeroU16;
use std::path::PathBuf;

use weir_api::prelude::*;
use weir_api::{Property, ValueInfo, policy};
use weir_net::Tls;
use weir_processors_csv::{CsvInput, RowReader};
use weir_processors_serial::LineSettings;
use weir_record::WriterService;

use crate::bus::{Bus, Manner, Place};
use crate::map::{Addressing, MOST_POINTS, MapReader};
use crate::point::{Order, Point};
use crate::poller::{Device, Poller};

/// Polls Modbus devices by a register map, over TCP or a serial line.
///
/// Each poll of a device gives one item, with a record for each register: `device`, `name`, `value`, `unit`, `time` and
/// `quality`. The quality is `good`, or else the value is null and the quality says why: `no-answer`, `refused` (an
/// exception), `not-a-number`, or `offline` (the bus cannot be reached). [Metering](../metering.md) describes the map,
/// which may give 20,000 readings in all.
///
/// Neighbouring registers are read with one request. If a device refuses that, the request is halved until only the
/// register at fault is missing. A device that does not answer is asked after the others, and only after a rest of ten
/// time-outs, so that they are read on time. Processors that name the same serial device, or the same host and port
/// without TLS, take turns on one connection. Nothing is ever written to a device. Not in NiFi.
///
/// Tested against pymodbus 3.17, over TCP and over pseudo-terminals.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "The readings of one device.")]
#[writes("modbus.device", "The device's name.")]
#[writes("record.count", "The number of readings.")]
#[writes("mime.type", "The writer's format.")]
pub struct ReadModbus {
    /// The device or gateway on the network. Give this or a Serial Device.
    #[property(alias = "Host", expand)]
    hostname: Option<String>,
    /// Its port.
    #[property(default = "502", expand)]
    port: NonZeroU16,
    /// Whether the network carries RTU frames, as with a plain serial converter.
    #[property(name = "RTU Over TCP", default = "false")]
    rtu_over_tcp: bool,
    /// Turns TLS on.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// The serial port of an RTU bus, such as `/dev/ttyUSB0`.
    #[property(expand)]
    serial_device: Option<PathBuf>,
    #[property(flatten)]
    line: LineSettings,
    /// The unit ids on the bus, each perhaps with a name: `main=1, pump=2, 7`. Unset, they are those of the map's column
    /// `device`, or else `1`.
    #[property]
    devices: Vec<Unit>,
    /// The register map, as CSV text with a header.
    #[property]
    registers: Option<String>,
    /// In its place, a CSV file. It is read at start and at a reload.
    #[property(expand)]
    register_file: Option<PathBuf>,
    /// How the map's addresses are meant.
    #[property(default = "auto")]
    addressing: Addressing,
    /// The order of bytes where the map gives none, with A the most significant: `ABCD`, `CDAB` (low word first), `BADC`
    /// or `DCBA`.
    #[property(default = "ABCD")]
    word_order: Order,
    /// Columns of the map that are only for people. `description`, `comment`, `note` and `access` always are.
    #[property]
    ignored_columns: Vec<String>,
    /// From the start of one poll to the start of the next. A step of the clock does not move it.
    #[property(default = "10 sec")]
    poll_interval: Duration,
    /// How long a device may take to answer. The time that the bytes take on a serial line is added.
    #[property(default = "1 sec")]
    timeout: Duration,
    /// A pause between requests, for devices that need one.
    #[property(default = "0 sec")]
    request_delay: Duration,
    /// How many registers that the map does not name may be read to save a request.
    #[property(default = "0")]
    maximum_gap: u16,
    /// The most registers or bits that are merged into one request. The protocol's limits are 125 and 2,000.
    #[property]
    maximum_read: Option<NonZeroU16>,
    /// Writes the readings. In a native flow a short name such as `json` or `csv` gives that format's defaults.
    #[property]
    record_writer: Service<WriterService>,
    #[property(flatten)]
    csv: CsvInput,
}

struct Unit {
    name: String,
    id: u8,
}

impl Property for Unit {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let (name, id) = text.split_once('=').unwrap_or((text, text));
        let id =
            id.trim().parse().map_err(|_| format!("`{text}` is not a unit id up to 255, or a name, `=` and one"))?;
        Ok(Self { name: name.trim().to_owned(), id })
    }
}

impl Unit {
    fn is(&self, device: &str) -> bool {
        device == self.name || device.parse() == Ok(self.id)
    }
}

impl Build for ReadModbus {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        let place = match (self.hostname.take().filter(|host| !host.is_empty()), self.serial_device.take()) {
            (Some(host), None) => Place::Network { host, port: self.port.get() },
            (None, Some(_)) if self.tls.is_some() => {
                return Err(Error::property("SSL Context Service", "a serial line has no TLS"));
            }
            (None, Some(device)) => Place::Device(device),
            _ => return Err(Error::property("Hostname", "give either a Hostname or a Serial Device")),
        };
        for (property, time) in [("Poll Interval", self.poll_interval), ("Timeout", self.timeout)] {
            if time.is_zero() {
                return Err(Error::property(property, "the time must be above zero"));
            }
        }
        let points = self.points(setup)?;
        let line = matches!(place, Place::Device(_)).then(|| self.line.clone());
        let is_rtu = self.rtu_over_tcp || line.is_some();
        let devices = self.devices(&points, is_rtu).or_blame("Devices")?;
        let manner = Manner { is_rtu, line, tls: self.tls, timeout: self.timeout, pause: self.request_delay };
        let writer = self.record_writer.writer(setup.contents());
        Ok(Task::source(Poller::new(Bus::shared(place, &manner), manner, devices, self.poll_interval, writer)?))
    }
}

impl ReadModbus {
    fn points(&self, setup: &mut Setup<'_>) -> Result<Vec<Point>> {
        let rows = RowReader::new(self.csv.clone().checked(setup)?);
        let map = MapReader { addressing: self.addressing, order: self.word_order, ignored: &self.ignored_columns };
        match (&self.registers, &self.register_file) {
            (Some(text), None) => map.read(rows, Cursor::new(text.clone())).or_blame("Registers"),
            (None, Some(path)) => {
                let points = policy::open(path).map_err(Error::from).and_then(|file| map.read(rows, file));
                points.map_err(|error| error.context(path.display())).or_blame("Register File")
            }
            _ => Err(Error::property("Registers", "give either Registers or a Register File")),
        }
    }

    fn devices(&mut self, points: &[Point], is_rtu: bool) -> Result<Vec<Device>, String> {
        let (mut units, mut devices, mut total) = (std::mem::take(&mut self.devices), Vec::<Device>::new(), 0);
        let are_listed = !units.is_empty();
        for device in points.iter().filter_map(|point| point.device.as_deref()) {
            if !units.iter().any(|unit| unit.is(device)) {
                let unit = Unit::parse(device).ok().filter(|unit| !are_listed && unit.is(device));
                units.push(unit.ok_or_else(|| format!("the map's device `{device}` is not listed here"))?);
            }
        }
        if units.is_empty() {
            units.push(Unit::parse("1")?);
        }
        for unit in units {
            let own = points.iter().filter(|point| point.device.as_deref().is_none_or(|device| unit.is(device)));
            let own: Vec<Point> = own.cloned().collect();
            total += own.len();
            let flaw = if own.is_empty() {
                "has no registers in the map"
            } else if is_rtu && unit.id == 0 {
                "has the id 0, which on an RTU bus is for broadcasts"
            } else if devices.iter().any(|device| device.name == unit.name) {
                "is listed twice"
            } else if total > MOST_POINTS {
                "brings the readings to more than 20,000"
            } else {
                let longest = self.maximum_read.map_or(u16::MAX, NonZeroU16::get);
                devices.push(Device::new(unit.name, unit.id, own, self.maximum_gap, longest));
                continue;
            };
            return Err(format!("the device `{}` {flaw}", unit.name));
        }
        Ok(devices)
    }
}
