//! The dictionary of extensions, and their values in its types.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use weir_api::Error;
use weir_expr::date::{self, DateFormat, Reading};
use weir_record::{Value, infer_from_text};

/// The type that the dictionary gives a key. Addresses are text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Whole,
    Fraction,
    Moment,
    /// The key is not in the dictionary.
    Custom,
}

impl Kind {
    #[rustfmt::skip]
    pub fn of(key: &str) -> Self {
        match key {
            "cn1" | "cn2" | "cn3" | "cnt" | "deviceDirection" | "dpid" | "dpt" | "dvcpid" | "eventId" | "flexNumber1"
            | "flexNumber2" | "fsize" | "in" | "oldFileSize" | "out" | "sourceTranslatedPort" | "spid" | "spt"
            | "type" => Self::Whole,
            "cfp1" | "cfp2" | "cfp3" | "cfp4" | "dlat" | "dlong" | "slat" | "slong" => Self::Fraction,
            "art" | "deviceCustomDate1" | "deviceCustomDate2" | "end" | "fileCreateTime" | "fileCreatedTime"
            | "fileModificationTime" | "flexDate1" | "oldFileCreateTime" | "oldFileModificationTime" | "rt"
            | "start" => Self::Moment,
            "act" | "agentDnsDomain" | "agentNtDomain" | "agt" | "ahost" | "aid" | "amac" | "app" | "at" | "atz" | "av"
            | "c6a1" | "c6a2" | "c6a3" | "c6a4" | "cat" | "cs1" | "cs2" | "cs3" | "cs4" | "cs5" | "cs6"
            | "customerExternalID" | "customerURI" | "destinationDnsDomain" | "destinationServiceName"
            | "destinationTranslatedPort" | "deviceDnsDomain" | "deviceExternalId" | "deviceFacility"
            | "deviceInboundInterface" | "deviceNtDomain" | "deviceOutboundInterface" | "devicePayloadId"
            | "deviceProcessName" | "dhost" | "dmac" | "dntdom" | "dpriv" | "dproc" | "dst" | "dtz" | "duid" | "duser"
            | "dvc" | "dvchost" | "dvcmac" | "externalId" | "fileHash" | "fileId" | "filePath" | "filePermission"
            | "fileType" | "flexString1" | "flexString2" | "fname" | "msg" | "oldFileHash" | "oldFileId"
            | "oldFileName" | "oldFilePath" | "oldFilePermission" | "oldFileType" | "outcome" | "proto" | "rawEvent"
            | "reason" | "request" | "requestClientApplication" | "requestContext" | "requestCookies"
            | "requestMethod" | "shost" | "smac" | "sntdom" | "sourceDnsDomain" | "sourceServiceName" | "spriv"
            | "sproc" | "src" | "suid" | "suser" => Self::Text,
            _ if is_label(key) || is_of_zone(key) => Self::Text,
            _ => Self::Custom,
        }
    }
}

/// Each numbered key, such as `cs1`, has a label.
fn is_label(key: &str) -> bool {
    let labelled = key.strip_suffix("Label").filter(|it| it.ends_with(|last: char| last.is_ascii_digit()));
    labelled.is_some_and(|labelled| Kind::of(labelled) != Kind::Custom)
}

fn is_of_zone(key: &str) -> bool {
    let detail = ["agent", "destination", "device", "source"].iter().find_map(|party| key.strip_prefix(party));
    matches!(
        detail,
        Some("TranslatedAddress" | "TranslatedZoneExternalID" | "TranslatedZoneURI" | "ZoneExternalID" | "ZoneURI")
    )
}

pub fn check_locale(locale: &str) -> Result<(), Error> {
    match locale.split(['-', '_']).next() {
        Some(language) if language.eq_ignore_ascii_case("en") => Ok(()),
        _ => Err(Error::property("DateTime Locale", "only English names of months are known")),
    }
}

/// Gives values their types.
#[derive(Clone)]
pub struct Typing {
    /// The format's spellings of a time, each with a year.
    patterns: Vec<DateFormat>,
}

impl Default for Typing {
    fn default() -> Self {
        let patterns =
            ["", ".SSS", " zzz", ".SSS zzz"].map(|end| DateFormat::new(&format!("MMM d yyyy HH:mm:ss{end}")));
        Self { patterns: patterns.into_iter().map(|pattern| pattern.expect("a built-in pattern is valid")).collect() }
    }
}

impl Typing {
    /// Overwrites `value`. The error says what the text should have been.
    #[inline]
    pub fn set(&self, value: &mut Value, text: &str, kind: Kind) -> Result<(), &'static str> {
        match kind {
            Kind::Text | Kind::Custom => value.set_str(text),
            Kind::Whole => *value = Value::Int(text.parse().map_err(|_| "a whole number")?),
            Kind::Moment => *value = Value::Timestamp(self.moment(text, Timestamp::now).ok_or("a time")?),
            Kind::Fraction => {
                value.set_str(text);
                infer_from_text(value);
                if !value.is_number() {
                    *value = Value::Double(text.parse().ok().filter(|it: &f64| it.is_finite()).ok_or("a number")?);
                }
            }
        }
        Ok(())
    }

    fn moment(&self, text: &str, now: impl Fn() -> Timestamp) -> Option<Timestamp> {
        if let Ok(millis) = text.parse() {
            return date::from_millis(millis).ok();
        }
        let zone = TimeZone::system();
        let read = |text: &str| self.patterns.iter().find_map(|it| it.parse(text, &zone, Reading::Existing).ok());
        read(text).or_else(|| text.parse().ok()).or_else(|| {
            // Without a year it is the latest that is not well in the future, so December is still right in January.
            let latest = now().checked_add(SignedDuration::from_hours(30 * 24)).ok()?;
            let (month, rest) = text.split_once(' ')?;
            let (day, time) = rest.trim_ascii_start().split_once(' ')?;
            let year = zone.to_datetime(latest).year();
            [year, year - 1]
                .iter()
                .find_map(|year| read(&format!("{month} {day} {year} {time}")).filter(|it| *it <= latest))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_in_every_spelling() {
        let cases = [
            ("1500", "1970-01-01T00:00:01.5Z"),
            ("Jan 12 2017 12:23:45 UTC", "2017-01-12T12:23:45Z"),
            ("Jan 02 2017 12:23:45.250 GMT+01:00", "2017-01-02T11:23:45.25Z"),
            ("Dec 31 23:59:59 UTC", "2023-12-31T23:59:59Z"),
            ("Jan  1 00:00:01 UTC", "2024-01-01T00:00:01Z"),
            ("2017-01-12T12:23:45Z", "2017-01-12T12:23:45Z"),
        ];
        for (text, expected) in cases {
            let now = || "2024-01-01T00:00:00Z".parse().unwrap();
            assert_eq!(Typing::default().moment(text, now), expected.parse().ok(), "{text}");
        }
    }
}
