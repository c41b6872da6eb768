//! Text for terminals and scripts.

use std::io::{self, Write};

/// One line that cannot steer a terminal or pass for two.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for next in text.chars() {
        if can_steer(next) {
            line.extend(next.escape_default());
        } else {
            line.push(next);
        }
    }
    line
}

fn can_steer(next: char) -> bool {
    let is_layout = matches!(next, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    is_layout || (next.is_control() && next != '\t')
}

pub fn size(bytes: u64) -> String {
    let units = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|(_, unit)| bytes >= *unit) {
        Some((name, unit)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} B"),
    }
}

/// From milliseconds since 1970.
pub fn timestamp(millis: u64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(millis.cast_signed()).unwrap_or_default()
}

/// Writes rows in aligned columns.
pub fn table<const N: usize>(out: &mut dyn Write, rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| printable(&cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    rows.iter().try_for_each(|row| {
        let pad = |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count());
        writeln!(out, "{}", row.iter().zip(widths).map(pad).collect::<String>().trim_end())
    })
}

/// JSON on one line. It also escapes what JSON allows but a terminal would act on.
pub fn json_line(out: &mut dyn Write, value: &impl serde::Serialize) -> io::Result<()> {
    for next in serde_json::to_string(value)?.chars() {
        if can_steer(next) { write!(out, "\\u{:04x}", u32::from(next)) } else { write!(out, "{next}") }?;
    }
    writeln!(out)
}

pub fn json(out: &mut dyn Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}
