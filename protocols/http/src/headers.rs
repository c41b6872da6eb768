//! Header lists that keep each name as it was spelt, because names become attribute names.

use std::borrow::Cow;

/// Headers in their order. Look-ups ignore case.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Headers(Vec<(Cow<'static, str>, String)>);

impl Headers {
    /// Adds a header beside any of the same name.
    pub fn add(&mut self, name: impl Into<Cow<'static, str>>, value: impl Into<String>) {
        self.0.push((name.into(), value.into()));
    }

    /// Adds a header in place of any of the same name.
    pub fn set(&mut self, name: impl Into<Cow<'static, str>>, value: impl Into<String>) {
        let name = name.into();
        self.remove(&name);
        self.add(name, value);
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(own, _)| !own.eq_ignore_ascii_case(name));
    }

    /// The first value of `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    /// Every value of `name`.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.iter().filter(move |(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_ref(), value.as_str()))
    }

    /// Each name once, with its values joined by commas.
    pub fn joined(&self) -> impl Iterator<Item = (&str, String)> {
        let is_first = |index, name: &str| !self.iter().take(index).any(|(own, _)| own.eq_ignore_ascii_case(name));
        let names = self.iter().enumerate().filter(move |(index, (name, _))| is_first(*index, name));
        names.map(|(_, (name, _))| (name, self.all(name).collect::<Vec<_>>().join(", ")))
    }
}
