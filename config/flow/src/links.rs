//! Links: the limits that the sinks behind one modem share.

use std::fmt;
use std::num::NonZeroU64;

use crate::fields::{Fields, one_of};
use crate::yaml::Entry;
use crate::{Findings, Kind, Located, Place, Processor, Severity, advice, format_size, parse_size};

const MINUTES_A_DAY: u16 = 24 * 60;
/// In bytes a second. Below it a single packet takes longer than a peer waits.
const SLOWEST: u64 = 300;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Link {
    /// What has been used is stored under it.
    pub name: String,
    pub line: usize,
    /// Indices into [`Flow::processors`](crate::Flow::processors).
    pub sinks: Vec<usize>,
    /// In bytes a second.
    pub rate: Option<NonZeroU64>,
    pub daily_budget: Option<u64>,
    pub monthly_budget: Option<u64>,
    /// The day of the month, from 1 to 31.
    pub month_starts: Option<i8>,
    /// The part of each budget that only high lanes may use.
    pub reserve: Option<u64>,
    /// Without any, the link is always open.
    pub windows: Vec<Window>,
}

/// A stretch of each day, in minutes of local time. It may pass midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub opens: u16,
    pub closes: u16,
}

impl Window {
    pub fn contains(self, minute: u16) -> bool {
        let (has_opened, has_closed) = (minute >= self.opens, minute >= self.closes);
        if self.opens < self.closes { has_opened && !has_closed } else { has_opened || !has_closed }
    }

    fn parse(text: &str) -> Result<Self, String> {
        let minute = |time: &str| {
            let (hour, minute) = time.trim().split_once(':')?;
            let (hour, minute) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok().filter(|&minute| minute < 60)?);
            Some(u16::from(hour) * 60 + u16::from(minute)).filter(|&minute| minute <= MINUTES_A_DAY)
        };
        match text.split_once(['-', '–']).and_then(|(opens, closes)| minute(opens).zip(minute(closes))) {
            Some((opens, closes)) if opens != closes && opens < MINUTES_A_DAY => Ok(Self { opens, closes }),
            _ => Err("expected two different times of day, such as `22:00-06:00`".to_owned()),
        }
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { opens, closes } = self;
        write!(f, "{:02}:{:02}-{:02}:{:02}", opens / 60, opens % 60, closes / 60, closes % 60)
    }
}

/// What a queue serves first after an outage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Arrival,
    LiveFirst,
}

impl Order {
    pub(crate) const NAMES: &[(&str, Self)] = &[("arrival", Self::Arrival), ("live_first", Self::LiveFirst)];

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        one_of(text, Self::NAMES)
    }
}

/// Writes a rate as [`parse_rate`] reads it.
pub fn format_rate(rate: NonZeroU64) -> String {
    match rate.get() {
        bytes if bytes % 125 == 0 => format!("{} kbit/s", bytes / 125),
        bytes => format!("{}/s", format_size(bytes)),
    }
}

/// Reads a rate such as `256 kbit/s`, `2 Mbps` or `30 KB/s`, as bytes a second.
fn parse_rate(text: &str) -> Result<NonZeroU64, String> {
    let (amount, lower) = (text.strip_suffix("/s").or(text.strip_suffix("ps")), text.to_ascii_lowercase());
    // Only a capital B is a byte.
    let bytes = amount.filter(|amount| amount.ends_with('B')).map(parse_size);
    let bits = ["bit/s", "bits/s", "bit", "bps", "b/s"].iter().find_map(|unit| lower.strip_suffix(unit));
    match bytes.or(bits.map(|bits| parse_size(bits).map(|bits| bits / 8))) {
        Some(Ok(rate)) => {
            NonZeroU64::new(rate).filter(|_| rate >= SLOWEST).ok_or_else(|| "expected at least 2.4 kbit/s".to_owned())
        }
        _ => Err("expected a rate such as `256 kbit/s` or `30 KB/s`".to_owned()),
    }
}

fn budget(text: &str) -> Result<u64, String> {
    let zero = || "expected more than zero; leave it out for no limit".to_owned();
    parse_size(text).and_then(|size| if size == 0 { Err(zero()) } else { Ok(size) })
}

fn day_of_month(text: &str) -> Result<i8, String> {
    text.parse().ok().filter(|day| (1..=31).contains(day)).ok_or_else(|| "expected a day from 1 to 31".to_owned())
}

/// Reads the entries under `links`, once the processors are known.
pub(crate) fn read(entries: &[Entry], processors: &[Processor], findings: &mut Findings) -> Vec<Link> {
    let mut links: Vec<Link> = Vec::new();
    for Entry { key, line, value } in entries {
        let (mut fields, place) = (Fields::of(value, "a link", Some(key), findings), Place::new(key, *line));
        let names = fields.texts("sinks", findings);
        if names.is_empty() {
            findings.error(Kind::InvalidValue, place, "`sinks` is missing; name the processors that send over it");
        }
        let link = Link {
            name: key.clone(),
            line: *line,
            sinks: names.iter().flat_map(|name| find(name, processors, place, findings)).collect(),
            rate: fields.value("rate", parse_rate, findings),
            daily_budget: fields.value("daily_budget", budget, findings),
            monthly_budget: fields.value("monthly_budget", budget, findings),
            month_starts: fields.value("month_starts", day_of_month, findings),
            reserve: fields.value("reserve", parse_size, findings),
            windows: fields.values("windows", Window::parse, findings),
        };
        fields.finish(Severity::Error, findings);
        let least_budget = link.daily_budget.into_iter().chain(link.monthly_budget).min();
        if link.reserve.is_some_and(|reserve| least_budget.is_none_or(|budget| reserve > budget)) {
            findings.error(Kind::InvalidValue, place, "`reserve` is a part of each budget; give one at least as large");
        }
        for &sink in &link.sinks {
            if let Some(other) = links.iter().find(|other| other.sinks.contains(&sink)) {
                let (sink, other) = (&processors[sink].component.name, &other.name);
                findings.error(Kind::Wiring, place, format!("`{sink}` sends over `{other}` already; name it once"));
            }
        }
        links.push(link);
    }
    links
}

/// The processors with this name or id. An imported flow may have several of one name.
fn find(name: &Located<String>, processors: &[Processor], place: Place, findings: &mut Findings) -> Vec<usize> {
    let (Located { value: name, line }, all) = (name, processors.iter().map(|processor| &processor.component));
    let named = all.clone().enumerate().filter(|(_, it)| it.name == *name || it.id == *name);
    let found: Vec<_> = named.map(|(index, _)| index).collect();
    if found.is_empty() {
        let advice = advice(name, all.map(|it| &*it.name), "name a sink of this flow");
        findings.error(Kind::Wiring, place.at(*line), format!("there is no processor `{name}`; {advice}"));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_tell_bits_from_bytes() {
        let rates = ["256 kbit/s", "256kbps", "256 Kb/s", "0.256 Mbit", "32000 B/s", "31.25 KB/s", "31.25 kBps"];
        for text in rates {
            assert_eq!(parse_rate(text).map(format_rate), Ok("256 kbit/s".to_owned()), "{text}");
        }
        for text in ["256", "256 KB", "fast", "0 kbit/s", "1 kbit/s", "1 MB/h"] {
            assert!(parse_rate(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_window_may_pass_midnight() {
        let open = |text| [0, 359, 360, 1319, 1320, 1439].map(|it| Window::parse(text).unwrap().contains(it));
        assert_eq!(open("22:00 - 6:00"), [true, true, false, false, true, true]);
        assert_eq!(open("06:00-22:00"), [false, false, true, true, false, false]);
        assert_eq!(open("00:00-24:00"), [true; 6]);
        for text in ["22:00", "8-9", "25:00-01:00", "01:60-02:00", "03:00-03:00"] {
            assert!(Window::parse(text).is_err(), "{text}");
        }
    }
}
