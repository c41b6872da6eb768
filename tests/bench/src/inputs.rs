//! Seeded inputs, each event with the JSON object that must arrive for it.

mod access_log;
mod readings;
mod rows;
mod syslog;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::tally::Tally;

pub use readings::TOPIC;
pub use rows::Row;

pub struct Input {
    /// One event a line.
    pub text: String,
    pub events: usize,
    pub expected: Tally,
}

impl Input {
    pub fn access_log(seed: u64, events: usize) -> Self {
        Self::generate(seed, events, access_log::event)
    }

    pub fn readings(seed: u64, events: usize) -> Self {
        Self::generate(seed, events, readings::event)
    }

    pub fn syslog(seed: u64, events: usize) -> Self {
        Self::generate(seed, events, syslog::event)
    }

    /// The same messages, expected with the fields of Syslog5424Reader.
    pub fn syslog_records(seed: u64, events: usize) -> Self {
        Self::generate(seed, events, syslog::record)
    }

    fn generate(seed: u64, events: usize, event: fn(&mut Rng, Timestamp, usize) -> Event) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut time = Timestamp::constant(1_772_439_300, 0);
        let mut input = Self { text: String::new(), events, expected: Tally::default() };
        for number in 0..events {
            time += SignedDuration::from_micros(rng.i64(1..40_000));
            let Event { line, delivered } = event(&mut rng, time, number);
            input.text.extend([&line, "\n"]);
            if let Some(object) = delivered {
                input.expected.expect(&object);
            }
        }
        input
    }

    /// The file is synced, so that no agent's own syncs pay for it.
    pub fn save(&self, path: &Path) {
        let mut file = File::create(path).expect("the input file is created");
        file.write_all(self.text.as_bytes()).and_then(|()| file.sync_all()).expect("the input file is written");
    }
}

struct Event {
    line: String,
    /// `None` if the flow drops the event.
    delivered: Option<Value>,
}

/// A number below `count`, small ones far more often, as with the popularity of pages and clients.
fn popular(rng: &mut Rng, count: usize) -> usize {
    (rng.f64().powi(3) * count as f64) as usize
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[popular(rng, choices.len())]
}

/// One of a fixed population of IPv4 addresses.
pub fn address(rng: &mut Rng, population: usize) -> String {
    let mut own = Rng::with_seed(popular(rng, population) as u64);
    format!("{}.{}.{}.{}", own.u8(11..224), own.u8(..), own.u8(..), own.u8(1..255))
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVENTS: usize = 20_000;

    /// The disk figures mean something only while the inputs are as hard to compress as real ones.
    #[test]
    fn inputs_have_the_length_and_entropy_of_real_data() {
        let inputs = [(Input::access_log(1, EVENTS), 183.0, 5.5), (Input::readings(1, EVENTS), 178.0, 7.2)];
        let measured = inputs.map(|(input, real_length, real_ratio)| {
            let bytes = input.text.len() as f64;
            let ratio = bytes / zstd::bulk::compress(input.text.as_bytes(), 1).unwrap().len() as f64;
            let length = bytes / EVENTS as f64;
            println!("{length:.1} bytes an event, compressed {ratio:.2} times");
            (length / real_length, ratio / real_ratio)
        });
        for (length, ratio) in measured {
            assert!((0.97..1.03).contains(&length) && (0.93..=1.0).contains(&ratio));
        }
    }

    #[test]
    fn the_seed_decides_the_input() {
        for generate in [Input::access_log, Input::readings, Input::syslog] {
            assert_eq!(generate(1, 500).text, generate(1, 500).text);
            assert_ne!(generate(1, 500).text, generate(2, 500).text);
            assert!(!generate(1, 500).text.is_ascii());
        }
    }

    #[test]
    fn a_tenth_of_the_access_log_is_dropped() {
        let kept = Input::access_log(1, EVENTS).expected.missing();
        assert!((17_800..18_200).contains(&kept), "{kept}");
    }
}
