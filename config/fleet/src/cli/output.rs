//! Printing. Text from a device cannot steer the terminal.

use std::fmt::Display;
use std::io::{self, Write};

use serde_json::Value;

use crate::error::{Error, Result};

const TIMES: [&str; 7] = ["at", "created", "changed", "enrolled", "expires", "lastSeen", "certificateExpires"];

fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn say(message: impl Display) {
    drop(writeln!(io::stderr(), "{}", printable(&message.to_string())));
}

pub fn write(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::internal(error)),
        _ => Ok(()),
    }
}

pub fn json(value: &Value) -> Result<()> {
    write(format!("{value:#}\n").as_bytes())
}

/// The member `name`, which may be a path with slashes.
pub fn cell(row: &Value, name: &str) -> String {
    let value = row.pointer(&format!("/{name}")).unwrap_or(&Value::Null);
    let time = value.as_i64().filter(|_| TIMES.contains(&name)).and_then(|it| jiff::Timestamp::from_second(it).ok());
    printable(&match value {
        _ if let Some(time) = time => time.to_string(),
        Value::Null => "-".to_owned(),
        Value::String(text) => text.clone(),
        Value::Bool(holds) => if *holds { "yes" } else { "no" }.to_owned(),
        Value::Object(map) => map.keys().map(|key| format!("{key}={}", cell(value, key))).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    })
}

pub fn table(rows: &[Value], columns: &[&str]) -> Result<()> {
    let head = columns.iter().map(|name| name.rsplit('/').next().unwrap_or(name).to_uppercase()).collect();
    let body = rows.iter().map(|row| columns.iter().map(|name| cell(row, name)).collect());
    aligned(&[head].into_iter().chain(body).collect::<Vec<_>>())
}

pub fn members(record: &Value) -> Result<()> {
    let names = record.as_object().into_iter().flat_map(|map| map.keys());
    aligned(&names.map(|name| vec![name.clone(), cell(record, name)]).collect::<Vec<_>>())
}

fn aligned(lines: &[Vec<String>]) -> Result<()> {
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..lines.first().map_or(0, Vec::len)).map(width).collect();
    let line = |cells: &Vec<String>| {
        let padded: String = cells.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", padded.trim_end())
    };
    write(lines.iter().map(line).collect::<String>().as_bytes())
}
