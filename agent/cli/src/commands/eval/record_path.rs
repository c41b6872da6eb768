//! RecordPath for `weir eval`.

use weir_api::{Error, Result};
use weir_record::{Formats, RecordPath, Value, json};

fn select(path: &str, record: &Value) -> Result<Vec<Value>> {
    let Value::Record(record) = record else { return Err(Error::invalid("the record must be a JSON object")) };
    RecordPath::new(path)?.values(record)
}

/// Each selected value as JSON, on a line of its own.
pub fn evaluate(path: &str, record: &str) -> Result<String, String> {
    let record = json::parse(record).map_err(|error| error.context("the record").to_string())?;
    let values = select(path, &record).map_err(|error| error.to_string())?;
    Ok(values.iter().map(|value| json::to_string(value, &Formats::default()) + "\n").collect())
}

pub fn answer(line: &[u8]) -> Result<String, String> {
    let mut line = json::parse(&String::from_utf8_lossy(line)).map_err(|error| error.to_string())?;
    let line = line.make_record();
    let values = select(&line.get("path").to_text(), line.get("record")).map_err(|error| error.to_string())?;
    Ok(json::to_string(&values.into(), &Formats::default()))
}
