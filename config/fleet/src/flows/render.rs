//! Writing parameters into the text of a flow, for stock agents, which can be sent nothing beside it.
//! A value is always written as a quoted string, so that it cannot change the shape of the document.

use std::collections::BTreeMap;

use saphyr_parser::{Event, Parser, ScalarStyle};
use weir_c2::Asset;

use crate::error::{Error, Result};

/// MiNiFi C++ fetches a resource only if its id is new, so the id changes with the content.
pub fn resource_id(asset: &Asset) -> String {
    format!("{}-{}", asset.id, &asset.sha256[..16])
}

pub fn for_minifi(text: &str, values: &BTreeMap<String, String>, assets: &[Asset]) -> Result<String> {
    let text = assets.iter().fold(text.to_owned(), |text, asset| {
        text.replace(&format!("@{{asset-id:{}}}", asset.id), &format!("@{{asset-id:{}}}", resource_id(asset)))
    });
    if values.is_empty() {
        return Ok(text);
    }
    let characters: Vec<_> = text.chars().collect();
    let (mut rendered, mut copied) = (String::new(), 0);
    for event in Parser::new_from_str(&text) {
        let (event, span) = event.map_err(|error| Error::invalid(format_args!("the flow is not YAML: {error}")))?;
        let Event::Scalar(value, style, ..) = event else { continue };
        let (filled, start) = (fill(&value, values), span.start.index());
        if filled == value {
            continue;
        }
        let written = &characters[start..span.end.index().min(characters.len())];
        let (start, length) = match style {
            ScalarStyle::Literal | ScalarStyle::Folded => {
                let header = characters[copied..start].iter().rposition(|c| "|>".contains(*c));
                let start_of_header = header.map_or(start, |offset| copied + offset);
                let blank = written.iter().rev().take_while(|c| c.is_whitespace()).count();
                (start_of_header, start - start_of_header + written.len() - blank)
            }
            ScalarStyle::Plain => (start, written.len()),
            ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted => (start, quoted_length(written)),
        };
        rendered.extend(&characters[copied..start]);
        rendered += &serde_json::Value::from(filled).to_string();
        copied = start + length;
    }
    rendered.extend(&characters[copied..]);
    Ok(rendered)
}

/// The span of a quoted scalar may go on over a comment.
fn quoted_length(written: &[char]) -> usize {
    let (quote, mut at) = (written[0], 1);
    while let Some(&c) = written.get(at) {
        let is_escape = if quote == '"' { c == '\\' } else { c == quote && written.get(at + 1) == Some(&quote) };
        if c == quote && !is_escape {
            return at + 1;
        }
        at += if is_escape { 2 } else { 1 };
    }
    written.len()
}

/// Replaces the references to `values`, and leaves others and escaped ones to the agent.
fn fill(text: &str, values: &BTreeMap<String, String>) -> String {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("#{") {
        let is_escaped = (before.len() - before.trim_end_matches('#').len()) % 2 == 1;
        let reference = after.split_once('}').filter(|_| !is_escaped);
        filled += before;
        match reference.and_then(|(name, tail)| Some((values.get(name.trim().trim_matches('\''))?, tail))) {
            Some((value, tail)) => (filled, rest) = (filled + &value.replace("#{", "##{"), tail),
            None => (filled, rest) = (filled + "#{", after),
        }
    }
    filled + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_one_string_in_every_style() {
        let values = [("p".to_owned(), "a\"\nb: 'c".to_owned())].into();
        let text = "é: x#{p}  # n\nb: '#{p}''s' # it's\nc: \"\\\"#{'p'}\"\nd: |\n  #{p}\n  z\n\ne: '##{p} #{other}'\n";
        let expected = r###"é: "xa\"\nb: 'c"  # n
b: "a\"\nb: 'c's" # it's
c: "\"a\"\nb: 'c"
d: "a\"\nb: 'c\nz\n"

e: '##{p} #{other}'
"###;
        assert_eq!(for_minifi(text, &values, &[]).unwrap(), expected);
        let json = for_minifi(r##"{"a": {"b": "#{p}"}, "c": 1}"##, &values, &[]).unwrap();
        assert_eq!(json, r#"{"a": {"b": "a\"\nb: 'c"}, "c": 1}"#);
    }
}
