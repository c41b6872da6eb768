//! Text that is written for spreadsheets.

/// Whether a spreadsheet would run a cell with this text.
pub fn is_formula(text: &str) -> bool {
    let is_number = || text.ends_with(|last: char| last.is_ascii_digit()) && text.parse::<f64>().is_ok();
    text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']) && text != "-" && !is_number()
}
