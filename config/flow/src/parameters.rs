//! Replacing `#{name}` in values.

use crate::{Parameters, Source, Value, advice};

pub const MAX_VALUE_BYTES: usize = 8 << 20;

impl Value {
    pub(crate) fn plain(text: &str) -> Self {
        let source = Source::Text(text.to_owned());
        Self { text: text.to_owned(), expression: text.to_owned(), source, ..Self::default() }
    }

    /// The value of a property, in which `#{` refers to nothing.
    pub(crate) fn literal(text: &str) -> Self {
        if text.contains("#{") { Self::secret(text) } else { Self::plain(text) }
    }

    pub(crate) fn secret(text: &str) -> Self {
        let escape = |piece: &str| match piece.strip_suffix('{') {
            Some(before) => format!("{before}{}{{", &before[before.trim_end_matches('$').len()..]),
            None => piece.to_owned(),
        };
        let (expression, source) = (text.split_inclusive('{').map(escape).collect(), Source::Secret(text.to_owned()));
        Self { text: text.to_owned(), expression, secret: true, source, fault: None }
    }

    fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.expression.push_str(text);
    }
}

/// Replaces the references in `source`. One inside `${...}` stays for the expression to read as an operand,
/// unless `paste_everywhere` asks for the way of MiNiFi C++.
pub fn substitute(source: &str, parameters: &Parameters, paste_everywhere: bool) -> Result<Value, String> {
    let mut value = Value::default();
    let mut position = ExpressionTracker::default();
    let mut rest = source;
    while let Some(start) = rest.find('#') {
        let (before, run) = rest.split_at(start);
        position.advance(before);
        value.push(before);
        let after = run.trim_start_matches('#');
        let hashes = &run[..run.len() - after.len()];
        let Some((name, tail)) = reference(after) else {
            value.push(hashes);
            rest = after;
            continue;
        };
        let (written, braces) = (&run[..run.len() - tail.len()], &after[..after.len() - tail.len()]);
        let parameter = (hashes.len() % 2 == 1).then(|| look_up(name, parameters)).transpose()?;
        let is_operand = position.depth > 0 && !paste_everywhere;
        value.secret |= parameter.is_some_and(|parameter| parameter.secret);
        if is_operand {
            value.push(written);
        } else {
            value.push(&hashes[..hashes.len() / 2]);
            value.text.push_str(parameter.map_or(braces, |parameter| &parameter.text));
            value.expression.push_str(parameter.map_or(braces, |parameter| &parameter.expression));
        }
        if value.text.len() > MAX_VALUE_BYTES {
            return Err(format!("with its parameters it is over {} MiB; shorten it", MAX_VALUE_BYTES >> 20));
        }
        rest = tail;
    }
    value.push(rest);
    Ok(value)
}

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || " ._-".contains(c)
}

/// The names that `text` may refer to.
pub fn references(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("#{").filter_map(|(at, _)| Some(reference(&text[at + 1..])?.0))
}

/// The name that `text` refers to, if it is nothing but one reference.
pub fn sole_reference(text: &str) -> Option<&str> {
    reference(text.strip_prefix('#')?).filter(|(_, tail)| tail.is_empty()).map(|(name, _)| name)
}

/// The name in a leading `{name}` or `{'name'}`, and what follows it.
fn reference(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('{')?;
    let (name, tail) = inside.split_at(inside.find(|c| !is_name_character(c) && c != '\'')?);
    let name = name.trim().trim_matches('\'');
    (!name.is_empty()).then_some((name, tail.strip_prefix('}')?))
}

fn look_up<'a>(name: &str, parameters: &'a Parameters) -> Result<&'a Value, String> {
    let parameter = parameters.get(name).ok_or_else(|| {
        let fallback = "declare it, or write `##{` for a literal `#{`";
        format!("there is no parameter `{name}`; {}", advice(name, parameters.keys().map(String::as_str), fallback))
    })?;
    parameter.fault.as_ref().map_or(Ok(parameter), |fault| Err(format!("the parameter `{name}` {fault}")))
}

/// Follows text to know whether it is inside `${...}`.
#[derive(Default)]
struct ExpressionTracker {
    depth: usize,
    quote: Option<char>,
}

impl ExpressionTracker {
    fn advance(&mut self, text: &str) {
        let (mut after_dollar, mut escaped) = (false, false);
        for c in text.chars() {
            match (self.quote, c) {
                (Some(quote), _) if c == quote && !escaped => self.quote = None,
                (Some(_), _) => {}
                (None, '\'' | '"') if self.depth > 0 => self.quote = Some(c),
                (None, '{') if self.depth > 0 || after_dollar => self.depth += 1,
                (None, '}') => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            after_dollar = c == '$' && !after_dollar;
            escaped = c == '\\' && !escaped;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parameters() -> Parameters {
        [("a b".to_owned(), Value::plain("#{x}")), ("key".to_owned(), Value::secret("p${w}$"))].into()
    }

    #[test]
    fn references_follow_nifi() {
        for (source, expected) in [
            ("<#{a b}|#{'a b'}>", "<#{x}|#{x}>"),
            ("##{none} ###{a b} ####{a b}", "#{none} ##{x} ##{a b}"),
            ("plant/# ## #{open", "plant/# ## #{open"),
            ("${#{a b}:equals('}#{a b}')}#{a b}", "${#{a b}:equals('}#{a b}')}#{x}"),
            ("$${#{a b}}", "$${#{x}}"),
        ] {
            assert_eq!(substitute(source, &parameters(), false).unwrap().text, expected);
        }
        assert_eq!(substitute("${#{a b}}", &parameters(), true).unwrap().text, "${#{x}}");
        assert!(substitute("${#{kye}}", &parameters(), false).unwrap_err().contains("did you mean `key`"));
    }

    #[test]
    fn a_secret_never_becomes_an_expression() {
        let value = substitute("${user}:#{key}", &parameters(), false).unwrap();
        assert!(value.secret);
        assert_eq!((value.text.as_str(), value.expression.as_str()), ("${user}:p${w}$", "${user}:p$${w}$"));
    }
}
