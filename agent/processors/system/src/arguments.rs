//! Cuts the text of a property into arguments.

use weir_api::{Error, Result};

pub fn delimiter(text: &str) -> Result<char> {
    text.parse().map_err(|_| Error::property("Argument Delimiter", "it must be one character"))
}

/// Cuts at the delimiter, tabs and line breaks, except between double quotes, which are left out. Where two blanks
/// meet there is no empty argument. With `has_expressions`, each `${...}` stays whole.
pub fn split(text: &str, delimiter: char, has_expressions: bool) -> Result<Vec<String>> {
    let (mut arguments, mut next, mut rest) = (Vec::new(), None::<String>, text.trim_end_matches(['\r', '\n']));
    let (mut is_quoted, mut follows_mark) = (false, false);
    while let Some(character) = rest.chars().next() {
        let size = if has_expressions && rest.starts_with("${") { expression_size(rest) } else { character.len_utf8() };
        if character == '"' {
            is_quoted = !is_quoted;
            next.get_or_insert_default();
        } else if is_quoted || !(character == delimiter || matches!(character, '\t' | '\r' | '\n')) {
            next.get_or_insert_default().push_str(&rest[..size]);
        } else {
            follows_mark = !character.is_whitespace();
            arguments.extend(next.take().or(follows_mark.then(String::new)));
        }
        rest = &rest[size..];
    }
    if is_quoted {
        return Err(Error::property("Command Arguments", "a double quote is not closed"));
    }
    arguments.extend(next.or(follows_mark.then(String::new)));
    Ok(arguments)
}

/// The length of the expression that `text` starts with.
fn expression_size(text: &str) -> usize {
    let (mut depth, mut quote, mut bytes) = (0, None, text.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => _ = bytes.next(),
            (Some(open), _) if open == byte => quote = None,
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'{') => depth += 1,
            (None, b'}') if depth == 1 => return at + 1,
            (None, b'}') => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

#[test]
fn splits() {
    assert_eq!(split(" -c  \"a b\" \"\"\n", ' ', false).unwrap(), ["-c", "a b", ""]);
    assert_eq!(split("a;;b c;", ';', false).unwrap(), ["a", "", "b c", ""]);
    let nested = r#"-x${a:replace(";", '}\''):append(${b})}"#;
    assert_eq!(split(&format!("{nested};é"), ';', true).unwrap(), [nested, "é"]);
    assert!(split("", ';', true).unwrap().is_empty() && split("\"a", ' ', false).is_err());
}
