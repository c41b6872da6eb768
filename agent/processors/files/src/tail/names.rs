//! The names that rotation gives to the older files of a log.

use std::ffi::OsStr;

/// The name without its last extension, and that extension with its dot.
pub fn split_extension(name: &str) -> (&str, &str) {
    name.rfind('.').filter(|&dot| dot > 0).map_or((name, ""), |dot| name.split_at(dot))
}

/// Whether `name` is what the usual tools make of `log`: `a.log.1`, `a.log-20240203.gz`, `a.log.old`, `a.1.log`,
/// `a-2024-02-03.log`. But `a-1.log` is more likely another program's log.
pub fn is_rotated(log: &str, name: &str) -> bool {
    let name = name.strip_suffix(".gz").unwrap_or(name);
    let digits = |stamp: &str| {
        let plain = |byte: u8| byte.is_ascii_digit() || b".-_:+TZ".contains(&byte);
        let fits = stamp.starts_with(['.', '-', '_']) && stamp.bytes().all(plain);
        if fits { stamp.bytes().filter(u8::is_ascii_digit).count() } else { 0 }
    };
    let is_stamp = |stamp: &str| digits(stamp) >= if stamp.starts_with('.') { 1 } else { 6 };
    let (stem, extension) = split_extension(log);
    name.strip_prefix(log).is_some_and(|suffix| matches!(suffix, "" | ".old") || is_stamp(suffix))
        || name.strip_prefix(stem).and_then(|rest| rest.strip_suffix(extension)).is_some_and(is_stamp)
}

/// Orders files with the same modification time, oldest first: counters run down to the present, dates up.
pub fn age_order(name: &OsStr) -> i128 {
    let name = name.to_string_lossy();
    let mut numbers = name.split(|letter: char| !letter.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let all: String = numbers.clone().collect();
    if numbers.clone().any(|digits| digits.len() >= 4) {
        return all.parse().unwrap_or(0);
    }
    -numbers.next_back().and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

/// A `Rolling Filename Pattern`: `*`, `?`, `[a-z]`, `{one,other}` and `${filename}`.
#[derive(Clone, Debug)]
pub struct RollingPattern(Vec<String>);

impl RollingPattern {
    /// Stands for `${filename}`, and cannot be part of a name.
    const STEM: &str = "/";

    pub fn new(pattern: &str) -> Self {
        let (mut open, mut alternatives) = (vec![pattern.replace("${filename}", Self::STEM)], Vec::new());
        while let Some(pattern) = open.pop() {
            let group = pattern.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
            match group {
                Some((before, (choices, after))) => {
                    open.extend(choices.split(',').map(|choice| format!("{before}{choice}{after}")));
                }
                None => alternatives.push(pattern),
            }
        }
        Self(alternatives)
    }

    /// The test for the rotated names of `log`.
    pub fn of(&self, log: &str) -> impl Fn(&str) -> bool + use<> {
        let stem = glob::Pattern::escape(split_extension(log).0);
        let patterns = self.0.iter().filter_map(|pattern| glob::Pattern::new(&pattern.replace(Self::STEM, &stem)).ok());
        let patterns: Vec<_> = patterns.collect();
        move |name| patterns.iter().any(|pattern| pattern.matches(name))
    }

    pub fn check(&self) -> Result<(), glob::PatternError> {
        self.0.iter().try_for_each(|pattern| glob::Pattern::new(pattern).map(drop))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_rotated_names_from_those_of_neighbours() {
        for name in ["a.log.1", "a.log.12.gz", "a.log-20240203", "a.log.old", "a.2.log", "a-2024-02-03.0.log.gz"] {
            assert!(is_rotated("a.log", name), "{name}");
        }
        for name in ["a-1.log", "a2.log", "a.err", "a.log.lock", "a.log.1.xz", "ab.log.1", "a.error.log"] {
            assert!(!is_rotated("a.log", name), "{name}");
        }
    }

    #[test]
    fn a_pattern_takes_the_stem_literally() {
        let matches = RollingPattern::new("${filename}.{bak,v[0-9]}*").of("a[1].log");
        assert_eq!(["a[1].bak", "a[1].v2.gz", "a1.bak", "a[1].log"].map(matches), [true, true, false, false]);
    }
}
