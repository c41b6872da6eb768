//! Compares two outputs record by record, and sorts the differences into kinds.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

/// How often each kind was seen, and its first example.
type Differences = BTreeMap<String, (usize, String)>;

/// The lines of all the files.
pub fn load(dir: &Path) -> Vec<String> {
    let texts = super::files(dir).into_iter().map(|file| fs::read(file).expect("the output is readable"));
    texts.flat_map(|text| String::from_utf8_lossy(&text).lines().map(str::to_owned).collect::<Vec<_>>()).collect()
}

/// Records are paired in the order of their field `id`, or else as they come. Unequal counts are an error.
pub fn verdict(mut ours: Vec<String>, mut theirs: Vec<String>) -> Result<String, String> {
    if ours.len() != theirs.len() {
        return Err(format!("{} records against NiFi's {}", ours.len(), theirs.len()));
    }
    for lines in [&mut ours, &mut theirs] {
        lines.sort_by_cached_key(|line| line.split_once("\"id\":")?.1.split([',', '}']).next()?.parse::<u64>().ok());
    }
    let mut differences = Differences::new();
    for (ours, theirs) in ours.iter().zip(&theirs).filter(|(ours, theirs)| ours != theirs) {
        let parse = |line: &str| serde_json::from_str(line).unwrap_or_else(|_| Value::from(line));
        compare("", Some(&parse(ours)), Some(&parse(theirs)), &mut differences);
    }
    let kinds = differences.iter().map(|(kind, (count, example))| format!("{kind} in {count}, as {example}"));
    Ok(match kinds.collect::<Vec<_>>() {
        _ if ours == theirs => "identical".to_owned(),
        kinds if kinds.is_empty() => "equal but for the order of fields or the spelling of values".to_owned(),
        kinds => kinds.join("; ").replace('|', "\\|"),
    })
}

fn compare(path: &str, ours: Option<&Value>, theirs: Option<&Value>, differences: &mut Differences) {
    let kind = match (ours, theirs) {
        (Some(Value::Object(ours)), Some(Value::Object(theirs))) => {
            for name in ours.keys().chain(theirs.keys().filter(|name| !ours.contains_key(*name))) {
                compare(&format!("{path}/{name}"), ours.get(name), theirs.get(name), differences);
            }
            return;
        }
        (Some(Value::Array(ours)), Some(Value::Array(theirs))) => {
            for index in 0..ours.len().max(theirs.len()) {
                compare(path, ours.get(index), theirs.get(index), differences);
            }
            return;
        }
        (Some(Value::Number(ours)), Some(Value::Number(theirs))) if ours.as_f64() == theirs.as_f64() => return,
        _ if ours == theirs => return,
        (None, _) => "is missing",
        (_, None) => "is extra",
        _ if ours.map(std::mem::discriminant) == theirs.map(std::mem::discriminant) => "has another value",
        _ => "has another type",
    };
    let show =
        |value: Option<&Value>| value.map_or("nothing".to_owned(), |value| format!("`{:.200}`", value.to_string()));
    let subject = if path.is_empty() { "the line" } else { path };
    let entry = differences.entry(format!("{subject} {kind}"));
    entry.or_insert_with(|| (0, format!("{} for {}", show(ours), show(theirs)))).0 += 1;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_the_kinds_of_difference_apart() {
        let verdict = |ours: &str, theirs: &str| {
            let lines = |text: &str| text.split(' ').map(str::to_owned).collect();
            verdict(lines(ours), lines(theirs))
        };
        assert_eq!(verdict(r#"{"id":1} {"id":2}"#, r#"{"id":2} {"id":1}"#).unwrap(), "identical");
        assert!(verdict(r#"{"a":1.50,"b":2}"#, r#"{"b":2.0,"a":1.5}"#).unwrap().starts_with("equal but"));
        assert_eq!(
            verdict(r#"{"a":[1],"b":"2"}"#, r#"{"a":[3],"b":2,"c":null}"#).unwrap(),
            "/a has another value in 1, as `1` for `3`; /b has another type in 1, as `\"2\"` for `2`; \
             /c is missing in 1, as nothing for `null`"
        );
        assert!(verdict("a b", "a").is_err());
    }
}
