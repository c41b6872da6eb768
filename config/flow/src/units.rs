//! Durations and sizes as NiFi and MiNiFi spell them.

use std::time::Duration;

const NANOS_PER_SECOND: u128 = 1_000_000_000;
const NANOS_PER_DAY: u128 = 86_400 * NANOS_PER_SECOND;

/// Reads a duration such as `250 ms`, `1.5h` or `30 seconds`. Only zero may go without a unit.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let unknown = || "expected a duration such as `500 ms`, `30 sec` or `2 hours`".to_owned();
    let quantity = Quantity::read(text).ok_or_else(unknown)?;
    let nanos_per_unit = match quantity.unit.as_str() {
        "" if quantity.digits == 0 => 1,
        "ns" | "nano" | "nanos" | "nanosecond" | "nanoseconds" => 1,
        "us" | "micro" | "micros" | "microsecond" | "microseconds" => 1_000,
        "ms" | "msec" | "msecs" | "milli" | "millis" | "millisecond" | "milliseconds" => 1_000_000,
        "s" | "sec" | "secs" | "second" | "seconds" => NANOS_PER_SECOND,
        "m" | "min" | "mins" | "minute" | "minutes" => 60 * NANOS_PER_SECOND,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3_600 * NANOS_PER_SECOND,
        "d" | "day" | "days" => NANOS_PER_DAY,
        "w" | "wk" | "wks" | "week" | "weeks" => 7 * NANOS_PER_DAY,
        // The averages of the Gregorian calendar, as in MiNiFi C++.
        "month" | "months" => 2_629_746 * NANOS_PER_SECOND,
        "y" | "year" | "years" => 31_556_952 * NANOS_PER_SECOND,
        _ => return Err(unknown()),
    };
    quantity.times(nanos_per_unit).map(Duration::from_nanos).ok_or_else(|| "the duration is over 584 years".to_owned())
}

/// Reads a size such as `512`, `64 KB` or `1.5 GiB`. `KB` and `KiB` are 1024 bytes; a bare `K` is 1000.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let unknown = || "expected a size such as `512 B`, `64 KB` or `1 GB`".to_owned();
    let quantity = Quantity::read(text).ok_or_else(unknown)?;
    let bytes_per_unit = match quantity.unit.as_bytes() {
        b"" | b"b" => 1,
        [prefix, suffix @ ..] => {
            let (_, power) = b"kmgtp".iter().zip(1..).find(|(known, _)| *known == prefix).ok_or_else(unknown)?;
            match suffix {
                b"" => 1000_u128.pow(power),
                b"b" | b"ib" => 1024_u128.pow(power),
                _ => return Err(unknown()),
            }
        }
    };
    quantity.times(bytes_per_unit).ok_or_else(|| "the size is over 16,384 PB".to_owned())
}

/// Writes a duration in the largest unit that keeps it exact.
pub fn format_duration(duration: Duration) -> String {
    let units = [("ns", 1000), ("us", 1000), ("ms", 1000), ("sec", 60), ("min", 60), ("hours", 24)];
    if duration.is_zero() { "0 sec".to_owned() } else { largest_unit(duration.as_nanos(), &units, "days") }
}

/// Writes a size in the largest unit that keeps it exact.
pub fn format_size(bytes: u64) -> String {
    largest_unit(bytes.into(), &[("B", 1024), ("KB", 1024), ("MB", 1024), ("GB", 1024)], "TB")
}

/// `units` has each unit with how many of it make the next.
fn largest_unit(mut number: u128, units: &[(&str, u128)], last: &str) -> String {
    for (unit, next) in units {
        if number == 0 || !number.is_multiple_of(*next) {
            return format!("{number} {unit}");
        }
        number /= next;
    }
    format!("{number} {last}")
}

/// A decimal number, kept exact, and its unit in lower case.
struct Quantity {
    digits: u128,
    divisor: u128,
    unit: String,
}

impl Quantity {
    fn read(text: &str) -> Option<Self> {
        let text = text.trim();
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        Some(Self {
            digits: [whole, fraction].concat().parse().ok()?,
            divisor: 10_u128.checked_pow(fraction.len().try_into().ok()?)?,
            unit: unit.trim_start().to_ascii_lowercase(),
        })
    }

    fn times(&self, factor: u128) -> Option<u64> {
        (self.digits.checked_mul(factor)? / self.divisor).try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations() {
        for (text, millis) in [("0", 0), ("250ms", 250), (" 1.5 SEC ", 1500), ("2 mins", 120_000), (".5 s", 500)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "5", "sec", "-1 sec", "1.2.3 s", "1 fortnight", "600 years", "1 s 2 ms"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes() {
        for (text, bytes) in [("7", 7), ("0 MB", 0), ("1kB", 1024), ("1.5 KiB", 1536), ("2 M", 2_000_000)] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
        for text in ["", "MB", "-1 B", "1 XB", "1 é", "20000 PB"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
