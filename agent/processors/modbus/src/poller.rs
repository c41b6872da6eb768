//! Polls the devices of one ReadModbus.

use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};
use weir_api::prelude::*;
use weir_record::{Field, Record, Schema, Type, Value, Writer};

use crate::ReadModbus;
use crate::bus::{Bus, Manner};
use crate::frame::{Fault, Request};
use crate::point::Point;

/// How many time-outs pass between two questions to absent devices. So they take a tenth of the bus at most.
const REST: u32 = 10;
const NO_ANSWER: &str = "no-answer";

pub struct Device {
    pub name: String,
    id: u8,
    /// By table and address.
    points: Vec<Point>,
    /// The points of each request.
    blocks: Vec<Range<usize>>,
    /// When it was last asked, if it did not answer then.
    absent: Option<Instant>,
}

impl Device {
    pub fn new(name: String, id: u8, mut points: Vec<Point>, gap: u16, longest: u16) -> Self {
        points.sort_by_key(|point| (point.table, point.address));
        let (mut blocks, mut end) = (Vec::<Range<usize>>::new(), 0);
        for (index, point) in points.iter().enumerate() {
            let joins = |first: &Point| {
                first.table == point.table
                    && u32::from(point.address) <= end + u32::from(gap)
                    && point.end() - u32::from(first.address) <= u32::from(longest.min(point.table.longest_read()))
            };
            match blocks.last_mut().filter(|block| joins(&points[block.start])) {
                Some(block) => (block.end, end) = (index + 1, end.max(point.end())),
                None => {
                    blocks.push(index..index + 1);
                    end = point.end();
                }
            }
        }
        Self { name, id, points, blocks, absent: None }
    }

    fn request(&self, block: Range<usize>) -> Request {
        let Point { table, address, .. } = self.points[block.start];
        let end = self.points[block].iter().map(Point::end).max().unwrap_or_default();
        Request { unit: self.id, table, address, count: (end - u32::from(address)) as u16 }
    }
}

/// A value, or the quality that says why there is none.
type Reading = (Result<Value, &'static str>, Timestamp);

pub struct Poller {
    bus: Arc<Mutex<Bus>>,
    manner: Manner,
    devices: Vec<Device>,
    interval: Duration,
    due: Instant,
    /// The engine knows that a poll is due, and may be waiting for room.
    is_announced: bool,
    /// Until then no absent device is asked.
    rests_until: Instant,
    /// The points of the current device so far.
    readings: Vec<Reading>,
    writer: Writer,
    schema: Arc<Schema>,
}

impl Source for Poller {
    fn polls(&self) -> bool {
        false
    }

    async fn changed(&mut self) -> Result<()> {
        if self.is_announced {
            return std::future::pending().await;
        }
        sleep_until(self.due).await;
        self.is_announced = true;
        Ok(())
    }

    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let now = Instant::now();
        self.due = Some(self.due + self.interval).filter(|due| *due > now).unwrap_or(now + self.interval);
        self.is_announced = false;
        let (present, mut absent): (Vec<_>, Vec<_>) =
            (0..self.devices.len()).partition(|&index| self.devices[index].absent.is_none());
        // The one that has waited longest is asked first.
        absent.sort_by_key(|&index| self.devices[index].absent);
        let (stopping, mut is_offline) = (intake.stopping(), false);
        for index in present.into_iter().chain(absent) {
            if stopping.is_cancelled() {
                break;
            }
            self.readings.clear();
            let is_resting = self.devices[index].absent.is_some() && Instant::now() < self.rests_until;
            if !is_offline && !is_resting {
                is_offline = !self.poll(index, intake).await;
            }
            let unread = (Err(if is_offline { "offline" } else { NO_ANSWER }), Timestamp::now());
            self.readings.resize(self.devices[index].points.len(), unread);
            intake.push(self.item(&self.devices[index])?, ReadModbus::SUCCESS);
            intake.commit();
        }
        Ok(Progress::CaughtUp)
    }
}

impl Poller {
    pub fn new(
        bus: Arc<Mutex<Bus>>,
        manner: Manner,
        devices: Vec<Device>,
        interval: Duration,
        writer: Writer,
    ) -> Result<Self> {
        let fields = [
            ("device", Type::String),
            ("name", Type::String),
            ("value", Type::Any),
            ("unit", Type::String),
            ("time", Type::Timestamp),
            ("quality", Type::String),
        ];
        let (schema, now) = (Arc::new(Schema::new(fields.map(|(name, kind)| Field::new(name, kind)))?), Instant::now());
        Ok(Self {
            bus,
            manner,
            devices,
            interval,
            due: now,
            is_announced: false,
            rests_until: now,
            readings: Vec::new(),
            writer,
            schema,
        })
    }

    /// Reads until the device stops answering. Returns whether the bus could be reached.
    async fn poll(&mut self, index: usize, intake: &Intake) -> bool {
        let (device, mut next) = (&mut self.devices[index], 0);
        while let Some(block) = device.blocks.get(next).cloned() {
            let request = device.request(block.clone());
            let answer = self.bus.lock().await.read(request, &self.manner).await;
            let (time, points) = (Timestamp::now(), &device.points[block.clone()]);
            match answer {
                Ok(data) => self.readings.extend(points.iter().map(|point| (value(point, request, &data), time))),
                Err(Fault::Exception(2 | 3)) if block.len() > 1 => {
                    let middle = block.start + block.len() / 2;
                    device.blocks[next].end = middle;
                    device.blocks.insert(next + 1, middle..block.end);
                    continue;
                }
                Err(Fault::Offline(error)) => {
                    intake.report(error);
                    return false;
                }
                Err(fault) => {
                    intake.report(format_args!("device `{}`, register `{}`: {fault}", device.name, points[0].name));
                    if fault.is_absence() {
                        device.absent = Some(Instant::now());
                        self.rests_until = Instant::now() + self.manner.timeout * REST;
                        return true;
                    }
                    self.readings.resize(block.end, (Err("refused"), time));
                }
            }
            next += 1;
        }
        device.absent = None;
        true
    }

    fn item(&self, device: &Device) -> Result<Item> {
        let (mut item, mut record) = (Item::new(), Record::new(Arc::clone(&self.schema)));
        item.set("modbus.device", &device.name);
        let written = self.writer.attempt(|| {
            let mut set = self.writer.begin(&item, &self.schema)?;
            for (point, (outcome, time)) in device.points.iter().zip(&self.readings) {
                let [source, name, value, unit, moment, quality] = record.reuse(&self.schema) else {
                    unreachable!("the schema has these fields")
                };
                source.set_str(&device.name);
                name.set_str(&point.name);
                (*value, *unit, *moment) = (outcome.clone().ok().into(), point.unit.as_deref().into(), (*time).into());
                quality.set_str(outcome.as_ref().err().unwrap_or(&"good"));
                set.write(&mut record)?;
            }
            set.finish(&mut item)
        });
        written.or_unavailable("cannot write the readings").map(|()| item)
    }
}

fn value(point: &Point, request: Request, data: &[u8]) -> Result<Value, &'static str> {
    let raw = point.kind.decode(point.table, data, (point.address - request.address).into(), point.order);
    match point.scale.map(|scale| scale.apply(&raw)).unwrap_or(raw) {
        Value::Float(number) if !number.is_finite() => Err("not-a-number"),
        Value::Double(number) if !number.is_finite() => Err("not-a-number"),
        value => Ok(value),
    }
}
