//! Text for terminals and scripts.

use std::io::{self, Write};

/// One line that cannot steer a terminal or pass for two.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for next in text.chars() {
        let is_layout = matches!(next, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if is_layout || (next.is_control() && next != '\t') {
            line.extend(next.escape_default());
        } else {
            line.push(next);
        }
    }
    line
}

pub fn size(bytes: u64) -> String {
    let units = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|(_, unit)| bytes >= *unit) {
        Some((name, unit)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} B"),
    }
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

pub fn json(out: &mut dyn Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}
