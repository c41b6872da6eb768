//! One connection's births, data and deaths.

use jiff::Timestamp;
use weir_api::prelude::*;
use weir_mqtt::Talker;
use weir_processors_metering::Cell;
use weir_record::{Value, json};

use crate::model::{Model, NODE, Sample};
use crate::payload::{self, BIRTH_NUMBER, Datatype, Entry, REBIRTH};

/// A data message ends once it is this long, far below what brokers accept.
const MESSAGE_SIZE: usize = 16 * 1024;

#[derive(Clone)]
pub struct Topics {
    pub group: String,
    pub node: String,
    /// That of the primary host's state.
    pub state: Option<String>,
}

impl Topics {
    /// `kind` is `BIRTH`, `DATA`, `DEATH` or `CMD`. The node is the device without a name.
    pub fn of(&self, kind: &str, device: &str) -> String {
        let (owner, slash) = if device.is_empty() { ("N", "") } else { ("D", "/") };
        ["spBv1.0/", &self.group, "/", owner, kind, "/", &self.node, slash, device].concat()
    }
}

pub fn now() -> u64 {
    Timestamp::now().as_millisecond().max(0).cast_unsigned()
}

pub fn death(birth_number: u8) -> Vec<u8> {
    let mut payload = Vec::new();
    Entry::named(BIRTH_NUMBER, &Cell::Int(birth_number.into()), now()).put(&mut payload);
    payload::seal(&mut payload, now(), None);
    payload
}

#[derive(Clone, Copy, PartialEq)]
pub enum Host {
    Awaited,
    /// With the timestamp of its birth.
    Online(i64),
    Gone,
}

pub struct Session {
    pub talker: Talker,
    topics: Topics,
    birth_number: u8,
    sequence: u8,
    pub host: Host,
    /// How many metrics the last births had. `None` while births are due.
    announced: Option<usize>,
    /// The entries of the next data message, and their device.
    entries: Vec<u8>,
    device: usize,
    /// The bytes since the broker's last confirmation.
    pub unconfirmed: usize,
}

impl Session {
    pub fn new(mut talker: Talker, topics: Topics, birth_number: u8) -> Self {
        talker.subscribe(&topics.of("CMD", ""));
        topics.state.iter().for_each(|topic| talker.subscribe(topic));
        let host = if topics.state.is_some() { Host::Awaited } else { Host::Online(0) };
        Self {
            talker,
            topics,
            birth_number,
            sequence: 0,
            host,
            announced: None,
            entries: Vec::new(),
            device: NODE,
            unconfirmed: 0,
        }
    }

    /// Takes in the commands and states that have come. It ends the session if the primary host has gone.
    pub async fn listen(&mut self) -> Result<()> {
        while let Some((topic, payload)) = self.talker.next_message().map_err(Error::unavailable)? {
            if Some(&topic) != self.topics.state.as_ref() {
                self.announced.take_if(|_| payload::asks_for_rebirth(&payload));
            } else if let Ok(Value::Record(state)) = json::parse(&String::from_utf8_lossy(&payload)) {
                self.host = match (self.host, state.get("online"), state.get("timestamp").as_i64()) {
                    (Host::Online(born), _, Some(time)) if time < born => self.host,
                    (Host::Online(_), Value::Bool(false), Some(_)) => Host::Gone,
                    (Host::Awaited | Host::Online(_), Value::Bool(true), Some(time)) => {
                        // A host that has started anew knows no aliases.
                        self.announced.take_if(|_| self.host != Host::Online(time));
                        Host::Online(time)
                    }
                    _ => self.host,
                };
            }
        }
        if self.host == Host::Gone {
            self.die().await;
            return Err(Error::unavailable("the primary host has gone offline"));
        }
        Ok(())
    }

    /// Returns once the broker has all that was published, and has not said meanwhile that the host is gone.
    pub async fn confirm(&mut self) -> Result<()> {
        self.talker.confirm().await.map_err(Error::unavailable)?;
        self.unconfirmed = 0;
        self.listen().await
    }

    pub async fn die(&mut self) {
        self.talker.publish(&self.topics.of("DEATH", ""), &death(self.birth_number));
        self.talker.close().await;
    }

    /// Publishes the births, unless the last ones still hold.
    pub fn announce(&mut self, model: &mut Model) {
        if self.host != Host::Awaited && self.announced != Some(model.metrics.len()) {
            self.flush(model);
            (self.announced, self.sequence) = (Some(model.metrics.len()), 0);
            for device in 0..model.devices.len() {
                model.devices[device].is_born = false;
                if model.is_alive(device) {
                    self.bear(device, model);
                }
            }
        }
    }

    fn bear(&mut self, device: usize, model: &mut Model) {
        self.flush(model);
        if device == NODE {
            Entry::named(BIRTH_NUMBER, &Cell::Int(self.birth_number.into()), now()).put(&mut self.entries);
            Entry::named(REBIRTH, &Cell::Bool(false), now()).put(&mut self.entries);
        }
        model.devices[device].metrics.iter().for_each(|&place| model.metrics[place].entry(true).put(&mut self.entries));
        model.devices[device].is_born = true;
        self.publish("BIRTH", &model.devices[device].name);
    }

    pub fn add(&mut self, sample: Sample, is_historical: bool, model: &mut Model) {
        let (place, metric) = (sample.metric, &mut model.metrics[sample.metric]);
        let (device, datatype) = (metric.device, Datatype::holding(&sample.value, Some(metric.datatype)));
        let (has_recovered, is_blank) =
            (sample.is_good && !metric.last.is_good, !sample.is_good && sample.value == Cell::Null);
        self.announced.take_if(|_| datatype != metric.datatype);
        (metric.last, metric.datatype, metric.is_behind, metric.is_unsaved) = (sample, datatype, is_historical, true);
        self.announce(model);
        if !model.devices[device].is_born {
            // Its death has said as much.
            if is_blank {
                return;
            }
            self.bear(device, model);
        }
        self.put(place, is_historical, has_recovered, model);
    }

    fn put(&mut self, place: usize, is_historical: bool, has_recovered: bool, model: &Model) {
        let metric = &model.metrics[place];
        if metric.device != self.device || self.entries.len() >= MESSAGE_SIZE {
            self.flush(model);
            self.device = metric.device;
        }
        let entry = metric.entry(false);
        Entry { is_historical, is_good: entry.is_good.or(has_recovered.then_some(true)), ..entry }
            .put(&mut self.entries);
    }

    /// Repeats as current the last values that went as history.
    pub fn catch_up(&mut self, model: &mut Model) {
        for place in 0..model.metrics.len() {
            let metric = &mut model.metrics[place];
            if std::mem::take(&mut metric.is_behind) && model.devices[metric.device].is_born {
                self.put(place, false, true, model);
            }
        }
        self.flush(model);
    }

    /// Publishes the data that waits, and the death of each device that has no good reading left.
    pub fn finish(&mut self, model: &mut Model) {
        self.flush(model);
        for device in 0..model.devices.len() {
            if model.devices[device].is_born && !model.is_alive(device) {
                model.devices[device].is_born = false;
                self.publish("DEATH", &model.devices[device].name);
            }
        }
    }

    fn flush(&mut self, model: &Model) {
        if !self.entries.is_empty() {
            self.publish("DATA", &model.devices[self.device].name);
        }
    }

    fn publish(&mut self, kind: &str, device: &str) {
        payload::seal(&mut self.entries, now(), Some(self.sequence));
        self.talker.publish(&self.topics.of(kind, device), &self.entries);
        self.sequence = self.sequence.wrapping_add(1);
        self.unconfirmed += self.entries.len();
        self.entries.clear();
    }
}
