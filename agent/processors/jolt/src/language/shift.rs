//! `shift`: walks the input beside the specification, and copies what matches into a new document.

use std::cell::Cell;
use std::cmp::Reverse;

use weir_api::{Error, Result};
use weir_expr::json::Json;

use super::keys::{self, Pattern, masked, unescaped};
use super::output::Output;
use super::path::{KeyReference, Lookup, Path, Template, Trail, as_key};
use super::tree::{self, Budget, Text, index_key};

#[derive(Default)]
pub struct Rules {
    /// These run once for the level, whatever keys it has.
    specials: Vec<(Special, Action)>,
    literals: Vec<(String, Action)>,
    /// In the order in which they are tried.
    computed: Vec<(Computed, Action)>,
    /// Whether a literal's key may match a computed one too. Keys are then taken in the input's order.
    overlap: bool,
}

#[derive(PartialEq)]
enum Special {
    Whole,
    Key(KeyReference),
    Constant(String),
    Lookup(Lookup),
}

#[derive(PartialEq)]
enum Computed {
    Template(Template),
    Pattern(Pattern),
}

enum Action {
    Write(Vec<Path>),
    Descend(Rules),
}

struct Level<'w, 'a> {
    parent: Option<&'w Level<'w, 'a>>,
    value: &'w Json<'a>,
    key: &'w Text<'a>,
    pattern: Option<&'w Pattern>,
    matches: &'w Cell<usize>,
}

impl Level<'_, '_> {
    #[inline]
    fn up(&self, levels: usize) -> Option<&Self> {
        (0..levels).try_fold(self, |level, _| level.parent)
    }
}

impl<'a> Trail<'a> for Level<'_, 'a> {
    fn key(&self, up: usize) -> Option<(&Text<'a>, Option<&Pattern>)> {
        self.up(up).map(|level| (level.key, level.pattern))
    }

    fn value(&self, up: usize) -> Option<&Json<'a>> {
        self.up(up).map(|level| level.value)
    }

    fn matches(&self, up: usize) -> Option<usize> {
        self.up(up).map(|level| level.matches.get())
    }
}

fn add<K: PartialEq>(rules: &mut Vec<(K, Action)>, key: K, action: Action) -> Result<()> {
    if rules.iter().any(|(known, _)| *known == key) {
        return Err(Error::invalid("another key means the same"));
    }
    rules.push((key, action));
    Ok(())
}

impl Rules {
    pub fn new(spec: &Json<'_>) -> Result<Self> {
        let (mut rules, entries) = (Self::default(), tree::entries(spec)?);
        if entries.is_empty() {
            return Err(Error::invalid("an empty object shifts nothing; to leave a value out, write null"));
        }
        for (alternatives, rule) in entries {
            for key in keys::split(alternatives, '|') {
                tree::under(key, Action::new(rule).and_then(|action| rules.add(key, action)))?;
            }
        }
        rules.computed.sort_by_cached_key(|(key, _)| match key {
            Computed::Template(it) => (Reverse(usize::MAX), Reverse(it.spelling().len()), it.spelling()),
            Computed::Pattern(pattern) => pattern.rank(),
        });
        rules.overlap = rules.computed.iter().any(|(computed, _)| match computed {
            Computed::Template(_) => true,
            Computed::Pattern(pattern) => rules.literals.iter().any(|(literal, _)| pattern.matches(literal)),
        });
        Ok(rules)
    }

    fn add(&mut self, key: &str, action: Action) -> Result<()> {
        let mask = masked(key);
        let special = match mask.as_bytes() {
            [b'@'] | [b'$', ..] if matches!(action, Action::Descend(_)) => {
                return Err(Error::invalid("this key takes a path, not an object"));
            }
            [b'@'] => Special::Whole,
            [b'@', ..] => Special::Lookup(Lookup::parse(&key[1..])?),
            [b'$', ..] => Special::Key(KeyReference::parse(&key[1..])?),
            [b'#', b'(', .., b')'] => Special::Constant(unescaped(&key[2..key.len() - 1])),
            [b'#', _, ..] => Special::Constant(unescaped(&key[1..])),
            _ if mask.contains(['@', '$', '[']) => {
                return Err(Error::invalid("inside a key, `@`, `$` and `[` need a backslash"));
            }
            _ if mask.contains('&') && mask.contains('*') => {
                return Err(Error::invalid("a key cannot mix `*` and `&`"));
            }
            _ if mask.contains('&') => {
                return add(&mut self.computed, Computed::Template(Template::parse(key)?), action);
            }
            _ if mask.contains('*') => {
                return add(&mut self.computed, Computed::Pattern(Pattern::with_escapes(key)), action);
            }
            _ => return add(&mut self.literals, unescaped(key), action),
        };
        add(&mut self.specials, special, action)
    }

    pub fn apply<'a>(&'a self, input: &Json<'a>, budget: &Budget) -> Result<Json<'a>> {
        // Jolt counts the top twice, and specifications rely on it.
        let top = Level { parent: None, value: input, key: &"root".into(), pattern: None, matches: &Cell::new(0) };
        let mut output = Output::new(budget);
        self.walk(&Level { parent: Some(&top), matches: &Cell::new(0), ..top }, &mut output)?;
        Ok(output.document)
    }

    fn walk<'a>(&'a self, level: &Level<'_, 'a>, output: &mut Output<'a, '_>) -> Result<()> {
        for (special, action) in &self.specials {
            special.run(action, level, output)?;
        }
        if !self.overlap && !level.value.is_scalar() {
            for (key, action) in &self.literals {
                let child = match level.value {
                    Json::Array(elements) => key.parse().ok().and_then(|index: usize| elements.get(index)),
                    object => object.get(key),
                };
                child.map_or(Ok(()), |child| action.run(level, &key.as_str().into(), None, child, output))?;
            }
            if self.computed.is_empty() {
                return Ok(());
            }
        }
        let mut offer = |key: &Text<'a>, value: &Json<'a>| {
            let literals = if self.overlap || level.value.is_scalar() { &*self.literals } else { &[] };
            if let Some((_, action)) = literals.iter().find(|(literal, _)| literal == key) {
                return action.run(level, key, None, value, output);
            }
            for (computed, action) in &self.computed {
                match computed {
                    Computed::Template(it) if it.evaluate(level)? == *key => {
                        return action.run(level, key, None, value, output);
                    }
                    Computed::Pattern(it) if it.matches(key) => return action.run(level, key, Some(it), value, output),
                    _ => {}
                }
            }
            Ok(())
        };
        match level.value {
            Json::Object(members) => members.iter().try_for_each(|(key, value)| offer(key, value)),
            Json::Array(elements) => elements.iter().enumerate().try_for_each(|(at, it)| offer(&index_key(at), it)),
            scalar => as_key(scalar).map_or(Ok(()), |key| offer(&key, &Json::Null)),
        }
    }
}

impl Special {
    fn run<'a>(&'a self, action: &'a Action, level: &Level<'_, 'a>, output: &mut Output<'a, '_>) -> Result<()> {
        let again = Level { parent: Some(level), ..*level };
        let key = match self {
            Self::Whole => return action.perform(&again, level.value, output),
            Self::Lookup(lookup) => {
                let Some(found) = lookup.find(level)? else { return Ok(()) };
                let value = if let Action::Descend(_) = action { found } else { level.value };
                return action.perform(&Level { value, ..again }, found, output);
            }
            Self::Key(reference) => reference.evaluate(level)?,
            Self::Constant(text) => text.as_str().into(),
        };
        let own = Level { key: &key, pattern: None, matches: &Cell::new(0), ..again };
        action.perform(&own, &Json::String(key.clone()), output)
    }
}

impl Action {
    fn new(rule: &Json<'_>) -> Result<Self> {
        let path = |path: &Json<'_>| match path {
            Json::String(text) => Path::parse(if text.trim().is_empty() { "" } else { text }),
            _ => Err(Error::invalid("a rule is an object, a path, a list of paths or null")),
        };
        Ok(match rule {
            Json::Object(_) => Self::Descend(Rules::new(rule)?),
            Json::Null => Self::Write(Vec::new()),
            Json::Array(paths) => Self::Write(paths.iter().map(path).collect::<Result<_>>()?),
            one => Self::Write(vec![path(one)?]),
        })
    }

    /// Runs for a child of `parent` that has matched.
    #[inline]
    fn run<'a>(
        &'a self,
        parent: &Level<'_, 'a>,
        key: &Text<'a>,
        pattern: Option<&Pattern>,
        value: &Json<'a>,
        output: &mut Output<'a, '_>,
    ) -> Result<()> {
        self.perform(&Level { parent: Some(parent), value, key, pattern, matches: &Cell::new(0) }, value, output)?;
        if let Self::Write(_) = self {
            parent.matches.update(|count| count + 1);
        }
        Ok(())
    }

    fn perform<'a>(&'a self, level: &Level<'_, 'a>, written: &Json<'a>, output: &mut Output<'a, '_>) -> Result<()> {
        match self {
            Self::Write(paths) => paths.iter().try_for_each(|path| output.write(path, written, level)),
            Self::Descend(rules) => {
                rules.walk(level, output)?;
                level.parent.inspect(|parent| parent.matches.update(|count| count + 1));
                Ok(())
            }
        }
    }
}
