//! `LIKE` and `SIMILAR TO`, as regular expressions.

use weir_api::{Error, Regex, Result};
use weir_record::Value;

use super::{Memo, cast};

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Like,
    LikeInAnyCase,
    Similar,
}

#[derive(Clone, PartialEq)]
pub struct Matcher {
    syntax: Syntax,
    escape: Option<char>,
    compiled: Memo<Regex>,
}

const CLASSES: [(&str, &str); 7] = [
    ("[:ALPHA:]", r"\p{Alpha}"),
    ("[:UPPER:]", r"\p{Upper}"),
    ("[:LOWER:]", r"\p{Lower}"),
    ("[:DIGIT:]", r"\d"),
    ("[:SPACE:]", " "),
    ("[:WHITESPACE:]", r"\s"),
    ("[:ALNUM:]", r"\p{Alnum}"),
];

impl Matcher {
    pub fn new(syntax: Syntax, escape: Option<char>) -> Self {
        Self { syntax, escape, compiled: Memo::new() }
    }

    pub fn test(&self, value: &Value, pattern: &Value) -> Result<Option<bool>> {
        if value.is_null() || pattern.is_null() {
            return Ok(None);
        }
        let pattern = cast::text(pattern);
        let compile = || self.compile(&pattern).map_err(|error| error.context(format_args!("pattern `{pattern}`")));
        self.compiled.with(&pattern, compile, |regex| Ok(Some(regex.matches(&cast::text(value))?)))
    }

    fn compile(&self, pattern: &str) -> Result<Regex> {
        let mut regex = String::from(if self.syntax == Syntax::LikeInAnyCase { "(?siu)" } else { "(?s)" });
        let (mut letters, mut is_in_class) = (pattern.chars(), false);
        let is_similar = self.syntax == Syntax::Similar;
        loop {
            let rest = letters.as_str();
            let starts = |name: &str| rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
            if let Some((name, class)) = CLASSES.iter().find(|(name, _)| is_similar && starts(name)) {
                regex.push_str(class);
                letters = rest[name.len()..].chars();
                continue;
            }
            match letters.next() {
                None => return Ok(Regex::new(&regex)?),
                escape if escape == self.escape => {
                    let letter = letters.next().ok_or_else(|| Error::invalid("it ends with its escape character"))?;
                    push_literal(letter, &mut regex);
                }
                Some('%') if !is_in_class => regex.push_str(".*"),
                Some('_') if !is_in_class => regex.push('.'),
                Some(sign) if is_similar && ("[]()|*+?{},".contains(sign) || is_in_class && "^-".contains(sign)) => {
                    is_in_class = sign == '[' || is_in_class && sign != ']';
                    regex.push(sign);
                }
                Some(letter) => push_literal(letter, &mut regex),
            }
        }
    }
}

fn push_literal(letter: char, regex: &mut String) {
    regex.extend(letter.is_ascii_punctuation().then_some('\\'));
    regex.push(letter);
}
