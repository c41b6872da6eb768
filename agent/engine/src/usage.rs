//! What a link has carried this day and this month, by a wall clock that cannot be trusted.
//!
//! The days follow a clock of their own. It keeps to the wall clock while that agrees with the running time, and
//! otherwise goes on by the running time, until the wall clock has disagreed for long enough to be believed.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::{Deserialize, Serialize};

use crate::clock::Millis;

const FORMAT_VERSION: u32 = 1;
const MINUTE: u64 = 60_000;
/// The start of 2025. An earlier wall clock has not been set.
const EARLIEST: u64 = 1_735_689_600_000;
/// A smaller difference is drift, and no step.
const DRIFT: u64 = 2 * MINUTE;
/// How long a step must last.
const DOUBT: Millis = 10 * MINUTE;
/// A clock that is this far ahead at the start only shows that the device was off.
const LONGEST_OFF: u64 = 62 * 24 * 60 * MINUTE;

/// Where days and months begin.
pub struct Calendar {
    pub zone: TimeZone,
    pub month_starts: i8,
}

impl Calendar {
    /// `time` is in milliseconds since 1970.
    pub fn local(&self, time: u64) -> DateTime {
        self.zone.to_datetime(Timestamp::from_millisecond(time as i64).unwrap_or(Timestamp::MAX))
    }

    /// The first dates of the day and of the month that `time` is in.
    fn periods(&self, time: u64) -> [Date; 2] {
        let day = self.local(time).date();
        let start_in = |month: Date| {
            month.first_of_month().saturating_add((self.month_starts.min(month.days_in_month()) - 1).days())
        };
        [day, if start_in(day) <= day { start_in(day) } else { start_in(day.saturating_sub(1.month())) }]
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    /// Since the link was first used.
    pub total: u64,
    at: Moment,
    /// The running time of `at`.
    running_time: Millis,
    /// Where the last step led away from. A step back to there finds the counts as they were, and what was sent since.
    left: Option<Moment>,
    /// Whether the wall clock has been believed since the agent started.
    #[serde(skip)]
    is_confirmed: bool,
    #[serde(skip)]
    doubted_since: Option<Millis>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Moment {
    /// In milliseconds since 1970.
    time: u64,
    /// The total when its day began, and when its month did.
    before: [u64; 2],
}

impl Usage {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(&(FORMAT_VERSION, self)).expect("writing to memory succeeds")
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (version, usage): (u32, _) = postcard::from_bytes(bytes).ok()?;
        (version == FORMAT_VERSION).then_some(usage)
    }

    /// This day's bytes and this month's.
    pub fn used(&self) -> [u64; 2] {
        self.at.before.map(|before| self.total - before)
    }

    /// The best guess at the time of day: a wall clock that was never set would keep a window shut at random.
    pub fn time(&self, wall: u64) -> u64 {
        if wall >= EARLIEST { wall } else { self.at.time }
    }

    /// Begins a new day or month, if one is due.
    pub fn advance(&mut self, calendar: &Calendar, wall: u64, now: Millis) {
        let expected = self.at.time + now.saturating_sub(std::mem::replace(&mut self.running_time, now));
        let agrees = wall >= EARLIEST && wall.abs_diff(expected) <= DRIFT;
        self.move_to(calendar, if agrees { wall.max(self.at.time) } else { expected }, None);
        if wall < EARLIEST {
            return;
        }
        if expected < EARLIEST {
            // What was sent before the clock was first set may well have been sent today.
            self.at.time = wall;
        } else if !agrees {
            let was_off = !self.is_confirmed && (expected..expected + LONGEST_OFF).contains(&wall);
            if !was_off && now < *self.doubted_since.get_or_insert(now) + DOUBT {
                return;
            }
            let left = self.left.replace(self.at);
            self.move_to(calendar, wall, left);
        }
        (self.is_confirmed, self.doubted_since) = (true, None);
    }

    fn move_to(&mut self, calendar: &Calendar, time: u64, left: Option<Moment>) {
        let (from, to) = (calendar.periods(self.at.time), calendar.periods(time));
        for (period, before) in self.at.before.iter_mut().enumerate().filter(|(it, _)| from[*it] != to[*it]) {
            match left.filter(|left| calendar.periods(left.time)[period] == to[period]) {
                Some(left) => *before = left.before[period],
                None if to[period] > from[period] => *before = self.total,
                None => {}
            }
        }
        self.at.time = time;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A device two hours east of Greenwich, whose month starts on the 31st.
    struct Device {
        usage: Usage,
        wall: u64,
        now: Millis,
    }

    impl Device {
        fn at(time: &str) -> Self {
            let mut device = Self { usage: Usage::default(), wall: 0, now: 0 };
            device.set_clock(time).run(0);
            device.usage.total = 100;
            device
        }

        fn set_clock(&mut self, time: &str) -> &mut Self {
            self.wall = format!("{time}:00+02:00").parse::<Timestamp>().unwrap().as_millisecond() as u64;
            self.run(0);
            self
        }

        fn boot(&mut self, time: &str) -> &mut Self {
            self.usage = Usage::decode(&self.usage.encode()).unwrap();
            self.set_clock(time)
        }

        fn run(&mut self, minutes: u64) -> [u64; 2] {
            (self.wall, self.now) = (self.wall + minutes * MINUTE, self.now + minutes * MINUTE);
            let calendar = Calendar { zone: TimeZone::fixed(jiff::tz::offset(2)), month_starts: 31 };
            self.usage.advance(&calendar, self.wall, self.now);
            self.usage.used()
        }
    }

    #[test]
    fn days_begin_at_local_midnight_and_a_short_month_starts_on_its_last_day() {
        let mut device = Device::at("2027-02-26T23:50");
        assert_eq!([9, 1, 1439, 1].map(|minutes| device.run(minutes)), [[100, 100], [0, 100], [0, 100], [0, 0]]);
    }

    #[test]
    fn time_spent_switched_off_counts_at_once() {
        let mut device = Device::at("2027-03-10T12:00");
        assert_eq!(device.boot("2027-03-10T20:00").run(0), [100, 100]);
        assert_eq!(device.boot("1970-01-01T03:00").set_clock("2027-03-11T08:00").run(0), [0, 100]);
    }

    #[test]
    fn a_boot_in_1970_neither_resets_nor_locks() {
        let mut device = Device::at("2027-03-10T12:00");
        assert_eq!(device.boot("1970-01-01T03:00").run(60), [100, 100]);
        assert_eq!(device.set_clock("2027-03-10T13:05").run(60), [100, 100]);
        assert_eq!(device.boot("1970-01-01T03:00").run(600), [0, 100]);
        assert_eq!(Device::at("1970-01-01T03:00").set_clock("2027-03-10T12:00").run(60), [100, 100]);
        assert_eq!(Device::at("1970-01-01T03:00").run(24 * 60), [0, 100]);
    }

    #[test]
    fn a_brief_step_changes_nothing() {
        for wrong in ["2027-03-11T12:00", "2099-01-01T00:00", "2026-01-01T00:00"] {
            let mut device = Device::at("2027-03-10T12:00");
            assert_eq!(device.set_clock(wrong).run(9), [100, 100]);
            assert_eq!(device.set_clock("2027-03-10T12:09").run(60), [100, 100]);
        }
        assert_eq!(Device::at("2027-03-10T12:00").boot("2099-01-01T00:00").run(9), [100, 100]);
    }

    #[test]
    fn a_lasting_step_is_followed_and_its_correction_restores_the_counts() {
        for (wrong, meanwhile) in [("2099-01-01T00:00", [0, 0]), ("2026-01-01T00:00", [100, 100])] {
            let mut device = Device::at("2027-03-10T12:00");
            assert_eq!(device.set_clock(wrong).run(10), meanwhile);
            device.usage.total += 5;
            assert_eq!(device.set_clock("2027-03-10T12:10").run(10), [105, 105]);
            assert_eq!(device.run(12 * 60), [0, 105]);
        }
    }
}
