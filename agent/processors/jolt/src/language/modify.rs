//! The three `modify` operations: they compute values in place, and later rules see what earlier ones wrote.

use weir_api::{Error, Result};
use weir_expr::json::Json;

use super::keys::{self, Pattern, masked};
use super::path::Trail;
use super::source::Source;
use super::tree::{self, Budget, Text, index_key};

/// Where a rule may write.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Overwrite,
    /// Where there is no value, or null.
    Default,
    /// Where there is no value.
    Define,
}

#[derive(Default)]
pub struct Rules {
    names: Vec<(String, Rule)>,
    indexes: Vec<(usize, Rule)>,
    /// In the order in which they are tried.
    patterns: Vec<(Pattern, Rule)>,
    /// Whether a pattern leaves alone the elements that an index names.
    is_exclusive: bool,
}

struct Rule {
    mode: Mode,
    /// The key ended in `?`.
    needs_value: bool,
    action: Action,
}

enum Action {
    /// The first that gives a value counts.
    Set(Vec<Source>),
    Descend(Rules),
}

/// A child of a container. It is known by position, since the document changes while it is walked.
struct Child<'a> {
    key: Text<'a>,
    pattern: Option<&'a Pattern>,
    position: Option<usize>,
    /// False for a missing member, and for an element that is only padding.
    is_present: bool,
}

struct Walk<'w, 'a> {
    document: &'w mut Json<'a>,
    trail: Vec<Child<'a>>,
    budget: &'w Budget,
}

impl Rules {
    pub fn new(spec: &Json<'_>, mode: Mode) -> Result<Self> {
        Self::nested(spec, mode, mode)
    }

    fn nested(spec: &Json<'_>, usual: Mode, own: Mode) -> Result<Self> {
        let mut rules = Self::default();
        for (alternatives, rule) in tree::entries(spec)? {
            keys::split(alternatives, '|')
                .into_iter()
                .try_for_each(|key| tree::under(key, rules.add(key, rule, usual)))?;
        }
        if !rules.indexes.is_empty() && rules.wants_object() {
            return Err(Error::invalid("the keys of one level cannot mix indexes and names"));
        }
        rules.patterns.sort_by_cached_key(|(pattern, _)| pattern.rank());
        rules.is_exclusive = own == Mode::Define;
        Ok(rules)
    }

    fn add(&mut self, key: &str, rule: &Json<'_>, usual: Mode) -> Result<()> {
        let (mode, key) = match key.split_at_checked(1) {
            Some(("+", rest)) => (Mode::Overwrite, rest),
            Some(("~", rest)) => (Mode::Default, rest),
            Some(("_", rest)) => (Mode::Define, rest),
            _ => (usual, key),
        };
        let needs_value = key.len() > 1 && masked(key).ends_with('?');
        let key = &key[..key.len() - usize::from(needs_value)];
        let action = match rule {
            Json::Object(members) if !members.is_empty() => Action::Descend(Self::nested(rule, usual, mode)?),
            Json::Array(all) if !all.is_empty() => Action::Set(Source::alternatives(all)?),
            one => Action::Set(vec![Source::new(one)?]),
        };
        let (rule, pattern) = (Rule { mode, needs_value, action }, Pattern::with_escapes(key));
        if let Some(index) = key.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.parse().ok()) {
            self.indexes.push((index, rule));
        } else if masked(key).contains(['@', '$', '&', '[']) {
            return Err(Error::invalid(
                "a key is a name, a pattern or `[index]`; `@`, `$`, `&` and `[` need a backslash",
            ));
        } else if let Some(name) = pattern.literal() {
            self.names.push((name.to_owned(), rule));
        } else {
            self.patterns.push((pattern, rule));
        }
        Ok(())
    }

    fn wants_object(&self) -> bool {
        !self.names.is_empty() || self.patterns.iter().any(|(pattern, _)| !pattern.is_any())
    }

    /// What these rules make where there is nothing.
    fn container(&self) -> Option<Json<'static>> {
        let array = (!self.indexes.is_empty()).then(|| Json::Array(Vec::new()));
        array.or_else(|| self.wants_object().then(|| Json::Object(Vec::new())))
    }

    pub fn apply<'a>(&'a self, document: &mut Json<'a>, budget: &Budget) -> Result<()> {
        Walk { document, trail: Vec::new(), budget }.visit(self)
    }
}

impl<'a> Walk<'_, 'a> {
    /// The value at the end of the trail, which must be there.
    fn container(&mut self) -> &mut Json<'a> {
        self.trail.iter().fold(self.document, |value, child| match (value, child.position) {
            (Json::Object(members), Some(position)) => &mut members[position].1,
            (Json::Array(elements), Some(position)) => &mut elements[position],
            _ => unreachable!("rules descend only into containers"),
        })
    }

    fn visit(&mut self, rules: &'a Rules) -> Result<()> {
        match self.container() {
            Json::Object(_) if rules.indexes.is_empty() => self.visit_object(rules),
            Json::Array(elements) if !rules.wants_object() => {
                let length = elements.len();
                self.visit_array(rules, length)
            }
            _ => Ok(()),
        }
    }

    fn visit_object(&mut self, rules: &'a Rules) -> Result<()> {
        for (name, rule) in &rules.names {
            let Json::Object(members) = self.container() else { break };
            let position = tree::position(members, name);
            self.run(
                rule,
                Child { key: name.as_str().into(), pattern: None, position, is_present: position.is_some() },
            )?;
        }
        for position in (0..).take_while(|_| !rules.patterns.is_empty()) {
            let Json::Object(members) = self.container() else { break };
            let Some((key, _)) = members.get(position) else { break };
            if let Some((pattern, rule)) = rules.patterns.iter().find(|(pattern, _)| pattern.matches(key)) {
                let child =
                    Child { key: key.clone(), pattern: Some(pattern), position: Some(position), is_present: true };
                self.run(rule, child)?;
            }
        }
        Ok(())
    }

    fn visit_array(&mut self, rules: &'a Rules, original_length: usize) -> Result<()> {
        let (budget, mut length) = (self.budget, original_length);
        let highest = rules.indexes.iter().filter(|(_, rule)| !rule.needs_value).map(|(index, _)| *index).max();
        if let (Some(highest), Json::Array(elements)) = (highest, self.container()) {
            budget.reach(elements, highest)?;
            length = elements.len();
        }
        let named = rules.indexes.iter().filter(|(index, _)| *index < length).map(|(index, rule)| (*index, rule));
        let is_taken = |index: usize| rules.is_exclusive && rules.indexes.iter().any(|(named, _)| *named == index);
        let all = rules.patterns.iter().take(1).flat_map(|(_, rule)| (0..length).map(move |index| (index, rule)));
        for (index, rule) in named.chain(all.filter(|(index, _)| !is_taken(*index))) {
            let is_filled = matches!(self.container(), Json::Array(all) if all[index] != Json::Null);
            let is_present = index < original_length || is_filled;
            self.run(rule, Child { key: index_key(index), pattern: None, position: Some(index), is_present })?;
        }
        Ok(())
    }

    fn run(&mut self, rule: &'a Rule, child: Child<'a>) -> Result<()> {
        let is_present = child.is_present;
        if rule.needs_value && !is_present {
            return Ok(());
        }
        self.trail.push(child);
        let is_null = matches!(self.value(0), Some(Json::Null));
        let may_write = match rule.mode {
            Mode::Overwrite => true,
            Mode::Default => is_null,
            Mode::Define => !is_present,
        };
        match &rule.action {
            Action::Set(sources) if may_write => {
                let mut values = sources.iter().map(|source| source.evaluate(self, is_present, self.budget));
                if let Some(value) = values.find_map(Result::transpose).transpose()? {
                    self.set(value)?;
                }
            }
            Action::Descend(rules) if !is_null => self.visit(rules)?,
            Action::Descend(rules) if may_write => {
                if let Some(container) = rules.container() {
                    self.set(container)?;
                    self.visit(rules)?;
                }
            }
            _ => {}
        }
        self.trail.pop();
        Ok(())
    }

    /// Replaces or adds the value at the end of the trail.
    fn set(&mut self, value: Json<'a>) -> Result<()> {
        self.budget.admit(&value, self.trail.len())?;
        match self.trail.pop_if(|child| child.position.is_none()) {
            None => *self.container() = value,
            Some(mut child) => {
                if let Json::Object(members) = self.container() {
                    child.position = Some(members.len());
                    members.push((child.key.clone(), value));
                }
                self.trail.push(child);
            }
        }
        Ok(())
    }
}

/// Past the trail lies the top of the document, which Jolt counts twice.
impl<'a> Trail<'a> for Walk<'_, 'a> {
    fn key(&self, up: usize) -> Option<(&Text<'a>, Option<&Pattern>)> {
        static ROOT: Text<'static> = Text::Borrowed("root");
        let child = self.trail.iter().rev().nth(up).map(|child| (&child.key, child.pattern));
        child.or((up <= self.trail.len() + 1).then_some((&ROOT, None)))
    }

    fn value(&self, up: usize) -> Option<&Json<'a>> {
        let depth = (self.trail.len() + 1).checked_sub(up)?.saturating_sub(1);
        Some(self.trail[..depth].iter().fold(&*self.document, |value, child| match (value, child.position) {
            (Json::Object(members), Some(position)) => &members[position].1,
            (Json::Array(elements), Some(position)) => &elements[position],
            _ => &Json::Null,
        }))
    }

    fn matches(&self, _up: usize) -> Option<usize> {
        None
    }
}
