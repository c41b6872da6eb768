//! Readings as the rows of a table, in CSV and in JSON.

use fastrand::Rng;
use jiff::Timestamp;

use super::readings::PLACES;
use super::{address, pick};

const NOTES: &[&str] =
    &["", "", "", "checked", "door open, then closed", "replaced the \"B2\" seal", "Überhitzung", "温度が上限"];

pub struct Row {
    pub area: &'static str,
    pub device: String,
    pub time: String,
    pub temperature: String,
    pub rssi: i8,
    id: usize,
    is_valid: bool,
    address: String,
    note: &'static str,
}

impl Row {
    pub const HEADER: &str = "area,device,id,time,temperature,rssi,valid,address,note";

    /// A device stays in its area.
    pub fn new(rng: &mut Rng, id: usize, devices: usize) -> Self {
        let device = rng.usize(..devices);
        Self {
            area: PLACES[device % PLACES.len()],
            device: Self::device(device),
            time: Timestamp::constant(1_772_439_300 + id as i64, 0).to_string(),
            temperature: format!("{}.{}{}", rng.i8(-9..40), rng.u8(..10), rng.u8(1..10)),
            rssi: rng.i8(-110..-40),
            id,
            is_valid: rng.u8(..8) > 0,
            address: address(rng, 60_000),
            note: pick(rng, NOTES),
        }
    }

    pub fn device(number: usize) -> String {
        format!("sensor-{number:05}")
    }

    pub fn csv(&self) -> String {
        let Self { area, device, id, time, temperature, rssi, is_valid, address, note } = self;
        let quote = if note.contains([',', '"']) { "\"" } else { "" };
        let note = note.replace('"', "\"\"");
        format!("{area},{device},{id},{time},{temperature},{rssi},{is_valid},{address},{quote}{note}{quote}")
    }

    pub fn json(&self) -> String {
        let Self { area, device, id, time, temperature, rssi, is_valid, address, note } = self;
        let note = serde_json::Value::from(Some(*note).filter(|note| !note.is_empty()));
        format!(
            r#"{{"area":"{area}","device":"{device}","id":{id},"time":"{time}","temperature":{temperature},"rssi":{rssi},"valid":{is_valid},"address":"{address}","note":{note}}}"#
        )
    }
}
