//! JSON telemetry from a few hundred sensors of four kinds.

use fastrand::Rng;
use jiff::Timestamp;

use super::{Event, pick};

pub const TOPIC: &str = "plant/7/readings";

pub const PLACES: &[&str] = &["boiler-house", "assembly-line-2", "cold-store", "Kühlraum-Süd", "第二车间", "котельная"];

pub fn event(rng: &mut Rng, time: Timestamp, _number: usize) -> Event {
    let sensor = rng.usize(..800);
    let place = PLACES[sensor % PLACES.len()];
    let mut around = |usual: f64, spread: f64| usual + (rng.f64() + rng.f64() - 1.0) * spread;
    let values = match sensor % 4 {
        0 => format!(r#""temperature":{:.2},"humidity":{:.1},"unit":"°C""#, around(21.0, 6.0), around(48.0, 15.0)),
        1 => format!(r#""pressure":{:.2},"unit":"hPa","valve_open":{}"#, around(995.0, 20.0), sensor.is_multiple_of(3)),
        2 => format!(
            r#""voltage":{:.1},"current":{:.2},"frequency":{:.2}"#,
            around(230.0, 4.0),
            around(9.0, 8.0),
            around(50.0, 0.05)
        ),
        _ => format!(r#""vibration_rms":{:.3},"rpm":{:.0},"unit":"mm/s""#, around(2.0, 1.5), around(1480.0, 25.0)),
    };
    let quality = pick(rng, &["good", "good", "good", "good", "good", "good", "good", "uncertain"]);
    let (id, signal) = (rng.u32(..), rng.i8(-110..-40));
    let line = format!(
        r#"{{"device":"sensor-{sensor:04}","area":"{place}","time":"{time:.6}","id":"{id:08x}",{values},"rssi":{signal},"quality":"{quality}"}}"#
    );
    Event { delivered: Some(serde_json::from_str(&line).expect("a reading is JSON")), line }
}
