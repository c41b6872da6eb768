//! The devices and metrics that the node has met, and how records become samples of them.

use std::collections::HashMap;
use std::io::{Read, Write};

use serde::{Deserialize, Serialize};
use weir_api::prelude::*;
use weir_processors_metering::{Cell, ReadingFields};
use weir_record::{Reader, Record};

use crate::payload::{BIRTH_NUMBER, Datatype, Entry, REBIRTH};

const MOST_METRICS: usize = 20_000;
const LONGEST_NAME: usize = 256;
/// The place of the node itself among the devices.
pub const NODE: usize = 0;

/// How a record names its metrics.
#[derive(Properties)]
pub struct Naming {
    /// The field that names the device. A record without it belongs to the node itself.
    #[property(default = "device")]
    device_field: String,
    /// The field that names the metric.
    #[property(default = "name")]
    name_field: String,
    /// The field with the value. Of several, each is a metric in a folder of that name, such as `volts/mean`.
    #[property(alias = "Value Field", default = "value")]
    pub value_fields: Vec<String>,
    /// The field with the unit, which births carry as the property `engUnit`.
    #[property(default = "unit")]
    unit_field: String,
    #[property(flatten)]
    fields: ReadingFields,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sample {
    /// The place of the metric.
    pub metric: usize,
    pub time: u64,
    pub value: Cell,
    pub is_good: bool,
}

impl Sample {
    /// Takes the next of those that [`Model::samples`] wrote.
    pub fn read(from: &mut dyn Read, buffer: &mut Vec<u8>) -> Result<Self> {
        let mut length = [0; 2];
        from.read_exact(&mut length)?;
        buffer.resize(u16::from_le_bytes(length).into(), 0);
        from.read_exact(buffer)?;
        postcard::from_bytes(buffer).map_err(Error::fatal)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Metric {
    device_name: String,
    name: String,
    unit: String,
    pub datatype: Datatype,
    pub last: Sample,
    #[serde(skip)]
    pub device: usize,
    /// The host has its last value only as history.
    #[serde(skip)]
    pub is_behind: bool,
    #[serde(skip)]
    pub is_unsaved: bool,
}

impl Metric {
    /// Its last value.
    pub fn entry(&self, is_birth: bool) -> Entry<'_> {
        let Sample { metric, time, ref value, is_good } = self.last;
        Entry {
            name: is_birth.then_some(&self.name),
            alias: Some(metric as u64 + 1),
            time,
            datatype: self.datatype,
            value,
            is_historical: false,
            is_good: (!is_good).then_some(false),
            unit: &self.unit,
        }
    }
}

#[derive(Default)]
pub struct Device {
    pub name: String,
    pub metrics: Vec<usize>,
    /// Whether it was born on this connection, and has not died since.
    pub is_born: bool,
}

#[derive(Default)]
pub struct Model {
    state: State,
    pub devices: Vec<Device>,
    pub metrics: Vec<Metric>,
    device_places: HashMap<String, usize>,
    /// By the device's name, a slash and the metric's.
    places: HashMap<String, usize>,
    key: String,
    buffer: Vec<u8>,
}

fn stored_as(place: usize) -> String {
    format!("metric.1/{place}")
}

/// The rule for the ids of groups, nodes, devices and hosts.
pub fn check_id(id: &str) -> Result<(), String> {
    if id.is_empty() || id.len() > LONGEST_NAME || id.contains(['/', '+', '#']) || weir_mqtt::check_text(id).is_err() {
        return Err(format!(
            "{id:.256?} is not an id: it must have 1 to 256 bytes, and no /, +, # or control character"
        ));
    }
    Ok(())
}

impl Model {
    pub fn load(state: State) -> Result<Self> {
        let mut model = Self { state, ..Self::default() };
        while let Some(metric) = model.state.get(&stored_as(model.metrics.len()))? {
            model.metrics.push(metric);
        }
        model.index();
        Ok(model)
    }

    pub fn save(&mut self) {
        for (place, metric) in self.metrics.iter_mut().enumerate().filter(|(_, metric)| metric.is_unsaved) {
            metric.is_unsaved = false;
            self.state.set(&stored_as(place), metric);
        }
    }

    fn index(&mut self) {
        self.device_places = HashMap::from([(String::new(), NODE)]);
        self.places.clear();
        self.devices.resize_with(self.devices.len().max(1), Device::default);
        self.devices.iter_mut().for_each(|device| device.metrics.clear());
        (0..self.metrics.len()).for_each(|place| self.enter(place));
        self.devices.truncate(self.device_places.len());
    }

    fn enter(&mut self, place: usize) {
        let (metric, next) = (&mut self.metrics[place], self.device_places.len());
        metric.device = *self.device_places.entry(metric.device_name.clone()).or_insert(next);
        if metric.device == self.devices.len() {
            self.devices.push(Device { name: metric.device_name.clone(), ..Device::default() });
        }
        self.devices[metric.device].metrics.push(place);
        self.places.insert(format!("{}/{}", metric.device_name, metric.name), place);
    }

    /// Whether the last reading of any of its metrics was good.
    pub fn is_alive(&self, device: usize) -> bool {
        device == NODE || self.devices[device].metrics.iter().any(|&place| self.metrics[place].last.is_good)
    }

    /// All the samples of an item and their number, so that nothing is sent of one that fails. Adds new metrics.
    pub fn samples(
        &mut self,
        naming: &Naming,
        reader: &mut Reader,
        item: &Item,
        contents: &Contents,
    ) -> Result<(Content, u64)> {
        let (known, mut out) = (self.metrics.len(), contents.writer());
        let mut records = reader.open(item)?;
        let outcome = records.each(|record| self.write(naming, record, item, &mut out));
        if outcome.is_err() && self.metrics.len() > known {
            self.metrics.truncate(known);
            self.index();
        }
        outcome?;
        Ok((out.finish()?, records.count * naming.value_fields.len() as u64))
    }

    fn write(&mut self, naming: &Naming, record: &Record, item: &Item, out: &mut dyn Write) -> Result<()> {
        let [device, name] = [&naming.device_field, &naming.name_field].map(|field| record.get(field).to_text());
        if name.is_empty() {
            return Err(Error::invalid(format!("the record lacks the Name Field `{}`", naming.name_field)));
        }
        let time =
            u64::try_from(naming.fields.time(record, item)?).map_err(|_| Error::invalid("the time is before 1970"))?;
        let is_good = naming.fields.flaw(record).is_none();
        for field in &naming.value_fields {
            if is_good && record.schema().resolve(field).is_none() {
                return Err(Error::invalid(format!("the record lacks the value field `{field}`")));
            }
            self.key.clear();
            self.key.extend([&*device, "/", &name]);
            if naming.value_fields.len() > 1 {
                self.key.extend(["/", field]);
            }
            let known = self.places.get(&self.key).copied().filter(|&place| self.metrics[place].device_name == device);
            let sample = Sample {
                metric: known.unwrap_or(self.metrics.len()),
                time,
                value: Cell::of(record.get(field))?,
                is_good,
            };
            if known.is_none() {
                self.add(&device, &record.get(&naming.unit_field).to_text(), sample.clone())?;
            }
            self.buffer.clear();
            self.buffer = postcard::to_extend(&sample, std::mem::take(&mut self.buffer)).map_err(Error::fatal)?;
            out.write_all(&(self.buffer.len() as u16).to_le_bytes())?;
            out.write_all(&self.buffer)?;
        }
        Ok(())
    }

    /// Adds the metric that `key` names.
    fn add(&mut self, device: &str, unit: &str, last: Sample) -> Result<()> {
        let name = self.key[device.len() + 1..].to_owned();
        if !device.is_empty() {
            check_id(device).or_invalid("the device")?;
        } else if name == BIRTH_NUMBER || name == REBIRTH {
            return Err(Error::invalid(format!("Sparkplug itself uses the name `{name}`")));
        }
        if name.len().max(unit.len()) > LONGEST_NAME {
            return Err(Error::invalid("a name or a unit is longer than 256 bytes"));
        }
        if self.metrics.len() == MOST_METRICS {
            return Err(Error::invalid("the node has 20,000 metrics already"));
        }
        let (device_name, unit, datatype) = (device.to_owned(), unit.to_owned(), Datatype::holding(&last.value, None));
        self.metrics.push(Metric {
            device_name,
            name,
            unit,
            datatype,
            last,
            device: NODE,
            is_behind: false,
            is_unsaved: true,
        });
        self.enter(self.metrics.len() - 1);
        Ok(())
    }
}
