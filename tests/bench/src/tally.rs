//! Checks that what arrives is what was sent, whatever the order of events and fields.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

#[derive(Clone, Default)]
pub struct Tally {
    /// How many more events of each digest are due.
    due: HashMap<u64, u32>,
    missing: usize,
    pub repeated: usize,
}

impl Tally {
    pub fn expect(&mut self, event: &Value) {
        *self.due.entry(digest(event)).or_default() += 1;
        self.missing += 1;
    }

    pub fn missing(&self) -> usize {
        self.missing
    }

    /// Counts JSON lines as arrived. The error is the first line that was never sent.
    pub fn check(&mut self, lines: &[u8]) -> Result<(), String> {
        for line in lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            let event = serde_json::from_slice(line).ok();
            match event.and_then(|event| self.due.get_mut(&digest(&event))) {
                None => return Err(String::from_utf8_lossy(line).into_owned()),
                Some(0) => self.repeated += 1,
                Some(due) => {
                    *due -= 1;
                    self.missing -= 1;
                }
            }
        }
        Ok(())
    }
}

/// Forgives Fluent Bit three things: it adds the MQTT topic, has no dots in names, and changes the last digits of
/// a fraction.
fn digest(event: &Value) -> u64 {
    let fields = event.as_object().into_iter().flatten().filter(|(name, _)| *name != "topic");
    fields.fold(0, |sum: u64, (name, value)| {
        let mut hasher = DefaultHasher::new();
        name.replace('.', "_").hash(&mut hasher);
        match value.as_f64() {
            Some(number) => ((number * 1e6).round() as i64).hash(&mut hasher),
            None => value.hash(&mut hasher),
        }
        sum.wrapping_add(hasher.finish())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tells_missing_repeated_and_changed_events_apart() {
        let mut tally = Tally::default();
        tally.expect(&json!({ "a": "x", "b": 994.44 }));
        tally.expect(&json!({ "a": "y", "b": 1 }));

        tally.check(b"{\"b\":994.44000000000005,\"a\":\"x\"}\n{\"a\":\"x\",\"b\":994.44}").unwrap();
        assert_eq!((tally.missing(), tally.repeated), (1, 1));
        for changed in [r#"{"a":"y","b":1.01}"#, r#"{"a":"y"}"#, r#"{"a":"y","b":1,"c":2}"#, r#"{"a":"y","#] {
            assert_eq!(tally.check(changed.as_bytes()), Err(changed.to_owned()));
        }
    }
}
