//! The types that a flow may name.

use weir_api::{Descriptor, Factory};
use weir_flow::{Component, Findings, Kind, PROCESSOR_KEYS, normalize, suggest, without_package};

/// The components of this build, and those that another build could have.
#[derive(Clone, Default)]
pub struct Catalog {
    pub components: Vec<&'static Descriptor>,
    pub left_out: Vec<LeftOut>,
}

/// A type whose Cargo feature is off.
#[derive(Clone, Debug)]
pub struct LeftOut {
    pub name: &'static str,
    pub aliases: Vec<&'static str>,
    pub is_service: bool,
    pub feature: &'static str,
}

impl LeftOut {
    pub fn answers_to(&self, written: &str) -> bool {
        let written = normalize(without_package(written));
        self.aliases.iter().chain([&self.name]).any(|name| normalize(name) == written)
    }
}

impl Catalog {
    pub fn new(components: impl IntoIterator<Item = &'static Descriptor>) -> Self {
        Self { components: components.into_iter().collect(), left_out: Vec::new() }
    }

    pub fn find(&self, written: &str) -> Option<&'static Descriptor> {
        self.components.iter().copied().find(|descriptor| descriptor.answers_to(without_package(written)))
    }

    /// Why [`find`](Self::find) has nothing for `written`, and what to do.
    pub fn explain_absence(&self, written: &str) -> String {
        let short = without_package(written);
        if let Some(LeftOut { name, feature, .. }) = self.left_out.iter().find(|it| it.answers_to(written)) {
            return format!("`{name}` is left out of this build; build weir with `--features {feature}`");
        }
        match suggest(short, self.components.iter().map(|descriptor| descriptor.name)) {
            Some(likely) => format!("weir has no type `{short}`; did you mean `{likely}`?"),
            None => format!("weir has no type `{short}`; `weir catalog` lists the types"),
        }
    }

    /// The type of a component that is listed as a service, or as a processor.
    pub(super) fn resolve(
        &self,
        component: &Component,
        as_service: bool,
        findings: &mut Findings,
    ) -> Option<&'static Descriptor> {
        let message = match self.find(&component.type_name) {
            Some(descriptor) if is_service(descriptor) == as_service => return Some(descriptor),
            Some(descriptor) if as_service => format!("`{}` is a processor; list it with those", descriptor.name),
            Some(descriptor) => format!("`{}` is a service; list it with those", descriptor.name),
            None if component.type_name.is_empty() => return None,
            None => self.explain_absence(&component.type_name),
        };
        findings.error(Kind::UnknownType, component.place().at(component.type_line), message);
        None
    }
}

pub fn is_service(descriptor: &Descriptor) -> bool {
    matches!(descriptor.factory, Factory::Service { .. })
}

/// A property's key in a native flow. One that would be a key of the flow itself keeps its capitals.
pub fn native_key(name: &str) -> String {
    Some(native_name(name)).filter(|key| !PROCESSOR_KEYS.contains(&key.as_str())).unwrap_or_else(|| name.to_owned())
}

/// How native flows usually spell a property or relationship: `HTTP URL` is `http_url`.
pub fn native_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}
