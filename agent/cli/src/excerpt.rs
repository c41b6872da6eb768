//! The source line of a finding, fit to be pasted into a ticket.
//!
//! A faulty line may hold a password under a misspelt key, or in YAML that does not parse. So a value is hidden
//! unless it is known to be harmless: its key is (nearly) that of a plain setting, or the message quotes it anyway.

use weir_engine::check::Catalog;
use weir_flow::{Finding, PARAMETERS, PROCESSOR_KEYS, normalize, suggest};

const HIDDEN: &str = "<hidden>";
const LONGEST: usize = 400;
const SECRET_WORDS: &[&str] = &["pass", "pwd", "secret", "token", "key", "credential", "auth", "value"];
/// Keys that shape a flow, beyond a native processor's.
const STRUCTURE: &str = "output, priority, expiration, max count, max size, prioritizers, cron, relationships, count, \
    backoff, max backoff, name, dialect, quota, dead letter quota, threads, stop timeout, id, class, \
    scheduling strategy, scheduling period, source id, source name, destination id, destination name, \
    source relationship names, flowfile expiration, auto-terminated relationships list";

pub struct Excerpts<'a> {
    lines: Vec<&'a str>,
    /// The names of settings, and whether each is a secret.
    names: Vec<(&'static str, bool)>,
}

impl<'a> Excerpts<'a> {
    pub fn new(source: &'a str, catalog: &Catalog) -> Self {
        let structure = PROCESSOR_KEYS.iter().copied().chain(STRUCTURE.split(", "));
        let mut names: Vec<_> = structure.map(|key| (key, false)).collect();
        for property in catalog.components.iter().flat_map(|descriptor| descriptor.properties()) {
            names.extend(property.aliases.iter().chain([&property.name]).map(|name| (*name, property.value.secret)));
        }
        Self { lines: source.lines().collect(), names }
    }

    pub fn of(&self, finding: &Finding) -> Option<String> {
        let line = self.lines.get(finding.line?.checked_sub(1)?)?.trim_end();
        let (mut rest, is_cut) = (&line[..line.floor_char_boundary(LONGEST)], line.len() > LONGEST);
        let (mut shown, mut key, mut depth) = (String::new(), None, 0_usize);
        // In a block, all that follows a key's colon is one value, however it looks.
        let mut expects_value = false;
        while let Some(first) = rest.chars().next().filter(|first| *first != '#') {
            let is_bullet = !expects_value && rest.starts_with("- ");
            let length = if first.is_whitespace() || is_bullet || "{[]},:".contains(first) {
                match first {
                    '{' | '[' => (depth, expects_value) = (depth + 1, false),
                    '}' | ']' => (depth, key) = (depth.saturating_sub(1), None),
                    ',' if depth > 0 => expects_value = false,
                    _ => {}
                }
                shown.push(first);
                first.len_utf8()
            } else {
                let (scalar, after) = rest.split_at(scalar_length(rest, depth > 0, expects_value));
                let is_key = !expects_value && after.trim_start().starts_with(':');
                if is_key {
                    (key, expects_value) = (Some(scalar), true);
                }
                shown += if is_key || self.may_show(key, scalar, finding) { scalar } else { HIDDEN };
                scalar.len()
            };
            rest = &rest[length..];
        }
        Some(shown.trim_end().to_owned() + if is_cut { " ..." } else { "" }).filter(|shown| !shown.is_empty())
    }

    fn may_show(&self, key: Option<&str>, value: &str, finding: &Finding) -> bool {
        let is_quoted = finding.message.contains(&format!("`{}`", value.trim_matches(['"', '\''])));
        // A URL may carry credentials before its host or in its query, and a stray `key: value` may be anything.
        let is_simple = !value.contains(['@', '?', '=']) && !value.contains(": ") && !has_secret_word(value);
        let is_parameter = finding.component.as_deref() == Some(PARAMETERS);
        is_quoted
            || matches!(key, Some("env" | "file") if !is_parameter)
            || (is_simple && !is_parameter && key.is_some_and(|key| self.is_plain(key)))
    }

    fn is_plain(&self, key: &str) -> bool {
        let likely = suggest(key, self.names.iter().map(|(name, _)| *name)).map(normalize);
        let is_secret = |likely: &str| self.names.iter().any(|(name, secret)| *secret && normalize(name) == likely);
        !has_secret_word(key) && likely.is_some_and(|likely| !is_secret(&likely))
    }
}

fn has_secret_word(text: &str) -> bool {
    let text = normalize(text);
    SECRET_WORDS.iter().any(|word| text.contains(word))
}

/// The length of the key or value that `text` starts with. It is never zero.
fn scalar_length(text: &str, is_in_brackets: bool, is_value: bool) -> usize {
    let mut quote = text.chars().next().filter(|first| matches!(first, '"' | '\''));
    let mut characters = text.char_indices().skip(1);
    while let Some((at, next)) = characters.next() {
        let ends_key = next == ':' && !is_value && text[at + 1..].chars().next().is_none_or(char::is_whitespace);
        match quote {
            Some('"') if next == '\\' => drop(characters.next()),
            Some('\'') if text[at..].starts_with("''") => drop(characters.next()),
            Some(mark) => quote = quote.filter(|_| next != mark),
            None if ends_key || text[at..].starts_with(" #") || (is_in_brackets && ",]}".contains(next)) => {
                return text[..at].trim_end().len();
            }
            None => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use weir_flow::{Kind, Severity};

    use super::*;

    fn excerpt(line: &str, component: &str) -> String {
        let mut excerpts = Excerpts::new(line, &Catalog::default());
        excerpts.names.extend([("HTTP Method", false), ("HTTP URL", false), ("Shared Phrase", true)]);
        let (component, message) = (Some(component.to_owned()), "`soon` is no duration".to_owned());
        let finding = Finding { line: Some(1), severity: Severity::Error, kind: Kind::Syntax, component, message };
        excerpts.of(&finding).unwrap_or_default()
    }

    #[test]
    fn harmless_values_are_shown() {
        for line in ["  http_mehtod: POST", "a: { type: X, from: [b.c, 'd'], wait: soon }", "- http_url: http://a/b"] {
            assert_eq!(excerpt(line, "a"), line);
        }
    }

    #[test]
    fn anything_else_is_hidden() {
        for (line, expected) in [
            ("shared_phrse: hunter2 # was hunter1", "shared_phrse: <hidden>"),
            ("password: hunter2, type: hunter3", "password: <hidden>"),
            ("a: { pw: \"x\\\", type: y\", type: Z }", "a: { pw: <hidden>, type: Z }"),
            ("a: { pw: 'x'', type: y", "a: { pw: <hidden>"),
            ("a: { http_method: POST pw: hunter2 }", "a: { http_method: <hidden> }"),
            ("http_url: https://me:hunter2@host/", "http_url: <hidden>"),
            ("  MIIEvQIBADANBg", "  <hidden>"),
        ] {
            assert_eq!(excerpt(line, "a"), expected);
        }
        assert_eq!(excerpt("name: hunter2", PARAMETERS), "name: <hidden>");
    }
}
