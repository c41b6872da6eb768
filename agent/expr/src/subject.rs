//! What an expression reads from: a FlowFile's attributes at run time, and a flow's settings at parse time.

use std::borrow::Cow;
use std::collections::BTreeMap;

/// The thing that an expression is evaluated against, usually a FlowFile.
pub trait Subject {
    /// The value of an attribute. `fileSize`, `entryDate` and their like come through here too.
    fn attribute(&self, name: &str) -> Option<Cow<'_, str>>;

    /// Visits each attribute's name and value.
    fn for_each_attribute(&self, visit: &mut dyn FnMut(&str, &str));

    /// A value of the processor's state, for `getStateValue`.
    fn state(&self, _name: &str) -> Option<Cow<'_, str>> {
        None
    }
}

/// The subject of an expression that is evaluated without a FlowFile.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoAttributes;

impl Subject for NoAttributes {
    fn attribute(&self, _name: &str) -> Option<Cow<'_, str>> {
        None
    }

    fn for_each_attribute(&self, _visit: &mut dyn FnMut(&str, &str)) {}
}

impl Subject for BTreeMap<String, String> {
    fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        self.get(name).map(Cow::from)
    }

    fn for_each_attribute(&self, visit: &mut dyn FnMut(&str, &str)) {
        self.iter().for_each(|(name, value)| visit(name, value));
    }
}

/// The names that a flow defines for its expressions.
#[derive(Clone, Default, Debug)]
pub struct Scope {
    /// Values for `#{name}` where it is an operand inside `${...}`.
    pub parameters: BTreeMap<String, String>,
    /// The first fall-back for a missing attribute.
    pub variables: BTreeMap<String, String>,
    /// Whether environment variables are the second fall-back.
    pub environment: bool,
    /// Whether `now` and `toDate` give milliseconds since 1970, as in MiNiFi C++, and not a date.
    pub dates_as_numbers: bool,
}

impl Scope {
    pub(crate) fn without_parameters(&self) -> Self {
        Self { parameters: BTreeMap::new(), variables: self.variables.clone(), ..*self }
    }

    /// What `name` stands for when the subject has no such attribute.
    pub(crate) fn fallback(&self, name: &str) -> Option<String> {
        self.variables.get(name).cloned().or_else(|| self.environment.then(|| weir_policy::variable(name))?)
    }
}
