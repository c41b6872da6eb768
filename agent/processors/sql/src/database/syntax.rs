//! Names, literals and the little of SQL's grammar that is needed.

use std::fmt::Write;

use weir_api::{Error, Result};
use weir_record::Value;

use super::Flavor;

pub fn first_word(sql: &str) -> &str {
    sql.trim_start().split(|it: char| !it.is_ascii_alphabetic()).next().unwrap_or_default()
}

/// Cuts at each semicolon that has no backslash in front.
pub fn statements(script: &str) -> Vec<String> {
    let (mut all, mut open) = (Vec::new(), String::new());
    for piece in script.split(';') {
        match piece.strip_suffix('\\') {
            Some(start) => open.extend([start, ";"]),
            None => all.push(std::mem::take(&mut open) + piece),
        }
    }
    all.push(open);
    all.retain(|statement| !statement.trim().is_empty());
    all
}

fn is_word(it: char) -> bool {
    it.is_alphanumeric() || it == '_'
}

/// The length of the PostgreSQL token at the start of `sql`, inside which a `?` is only text.
fn token_length(sql: &str) -> usize {
    let through = |start: usize, end: &str| sql[start..].find(end).map_or(sql.len(), |at| start + at + end.len());
    match sql.as_bytes() {
        [b'\'' | b'"', ..] => through(1, &sql[..1]),
        [b'-', b'-', ..] => through(2, "\n"),
        [b'/', b'*', ..] => through(2, "*/"),
        [b'e' | b'E', b'\'', ..] => {
            let mut end = 2;
            loop {
                match sql.as_bytes().get(end..) {
                    Some([b'\\', ..] | [b'\'', b'\'', ..]) => end += 2,
                    Some([b'\'', ..]) => break end + 1,
                    Some([_, ..]) => end += 1,
                    _ => break sql.len(),
                }
            }
        }
        [b'$', ..] => match sql[1..].find(|it| !is_word(it)).filter(|&at| sql[1 + at..].starts_with('$')) {
            Some(at) => through(at + 2, &sql[..at + 2]),
            None => 1,
        },
        _ => sql.find(|it| !is_word(it) && it != '$').unwrap_or(sql.len()).max(sql.ceil_char_boundary(1)),
    }
}

/// Turns each `?` into PostgreSQL's `$n` and counts them. As in JDBC, `??` is the operator `?`.
pub fn number_places(mut sql: &str) -> (String, usize) {
    let (mut numbered, mut places) = (String::with_capacity(sql.len() + 16), 0);
    while !sql.is_empty() {
        let token;
        (token, sql) = sql.split_at(if sql.starts_with("??") { 2 } else { token_length(sql) });
        match token {
            "??" => numbered.push('?'),
            "?" => {
                places += 1;
                let _ = write!(numbered, "${places}");
            }
            other => numbered.push_str(other),
        }
    }
    (numbered, places)
}

impl Flavor {
    /// The name as it is, whatever it holds. SQLite takes an unknown name in double quotes for text.
    pub fn quote(self, name: &str) -> String {
        match self {
            Self::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
            Self::MySql | Self::Sqlite => format!("`{}`", name.replace('`', "``")),
        }
    }

    /// The parts of a name as a user writes it, such as `plant."Line 1"`. Unless it `is_exact`, a plain word means
    /// what it would in SQL, where PostgreSQL reads it in lower case.
    pub fn parts(self, written: &str, is_exact: bool) -> Result<Vec<String>> {
        let (mut parts, mut rest) = (Vec::new(), written.trim());
        loop {
            let quoted = [('"', '"'), ('`', '`'), ('[', ']')].into_iter().find_map(|(open, close)| {
                let inner = rest.strip_prefix(open)?;
                let end = inner.find(&format!("{close}.")).or_else(|| inner.strip_suffix(close).map(str::len))?;
                Some((inner[..end].replace(&format!("{close}{close}"), &close.to_string()), end + 2))
            });
            let (part, length) = quoted.unwrap_or_else(|| {
                let word = rest.split('.').next().unwrap_or_default();
                let folds = self == Self::Postgres && !is_exact && word.chars().all(is_word);
                (if folds { word.to_ascii_lowercase() } else { word.to_owned() }, word.len())
            });
            if part.is_empty() || part.contains('\0') {
                return Err(Error::invalid(format!("{written:?} is not the name of a table or column")));
            }
            parts.push(part);
            match rest.get(length + 1..) {
                Some(more) => rest = more,
                None => return Ok(parts),
            }
        }
    }

    pub fn join(self, parts: &[String]) -> String {
        parts.iter().map(|part| self.quote(part)).collect::<Vec<_>>().join(".")
    }

    /// Quotes a name as a user writes it.
    pub fn name(self, written: &str) -> Result<String> {
        self.parts(written, false).map(|parts| self.join(&parts))
    }

    /// Quotes names that commas separate.
    pub fn names(self, list: &str) -> Result<Vec<String>> {
        list.split(',').filter(|name| !name.trim().is_empty()).map(|name| self.name(name)).collect()
    }

    /// For a statement that is handed on as text. It means the same whatever the server makes of backslashes.
    pub fn literal(self, value: &Value) -> String {
        match (self, value) {
            (_, Value::Null | Value::Missing) => "NULL".into(),
            (_, Value::Int(_)) | (Self::MySql | Self::Sqlite, Value::Number(_)) => value.to_text().into_owned(),
            (Self::MySql | Self::Sqlite, Value::Double(double)) => format!("{double:e}"),
            (Self::Postgres, Value::Bytes(bytes)) => format!("decode('{}', 'hex')", hex::encode(bytes)),
            (_, Value::Bytes(bytes)) => format!("X'{}'", hex::encode(bytes)),
            _ => {
                let text = value.to_text();
                let doubled = text.replace('\'', "''");
                match (self, text.contains('\\')) {
                    (Self::Postgres, true) => format!("E'{}'", doubled.replace('\\', "\\\\")),
                    (Self::MySql, true) => format!("_utf8mb4 X'{}'", hex::encode(&*text)),
                    _ => format!("'{doubled}'"),
                }
            }
        }
    }
}
