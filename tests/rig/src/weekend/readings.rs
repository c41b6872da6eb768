//! What the sensors publish. A reading follows from its number, so the receiver can check it without a copy.

use fastrand::Rng;

const SIZE: usize = 200;
const READING: &str = r#"{"n":"#;
const ALARM: &str = r#"{"alarm":"#;
const AREAS: [&str; 4] = ["boiler-house", "assembly-line-2", "Kühlraum-Süd", "第二车间"];

pub enum Message {
    Reading(usize),
    Alarm(usize),
}

/// Exactly 200 bytes of JSON, taken 20 ms after the one before.
pub fn reading(number: usize) -> String {
    let mut rng = Rng::with_seed(number as u64);
    let (sensor, time) = (rng.usize(..800), 1_800_000_000_000 + number as u64 * 20);
    let (area, temperature, humidity) = (AREAS[sensor % AREAS.len()], rng.u32(1500..2700), rng.u32(330..630));
    let (id, signal) = (rng.u32(..), rng.i8(-110..-40));
    let mut text = format!(
        r#"{READING}{number},"device":"sensor-{sensor:04}","area":"{area}","time":{time},"id":"{id:08x}","temperature":{}.{:02},"humidity":{}.{},"rssi":{signal},"quality":"good","note":""#,
        temperature / 100,
        temperature % 100,
        humidity / 10,
        humidity % 10,
    );
    text.extend(std::iter::repeat_n('-', SIZE - 2 - text.len()));
    text + "\"}"
}

pub fn alarm(number: usize) -> String {
    format!(r#"{ALARM}{number},"text":"the boiler is too hot"}}"#)
}

/// `None` unless the line is exactly what was published.
pub fn recognise(line: &str) -> Option<Message> {
    let number = |prefix: &str| line.strip_prefix(prefix)?.split(',').next()?.parse().ok();
    let as_reading = number(READING).filter(|&number| reading(number) == line).map(Message::Reading);
    as_reading.or_else(|| number(ALARM).filter(|&number| alarm(number) == line).map(Message::Alarm))
}
