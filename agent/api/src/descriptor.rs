//! A component's declaration, as constant data. The derives write it; validation, the catalog, the reference
//! pages and the JSON Schema read it.

use std::any::{Any, TypeId};
use std::marker::PhantomData;
use std::sync::Arc;

use crate::{Dialect, Dynamic, Property, Setup, Task, normalize};

/// An output of a processor: an index into its declared routes, followed by those added while building.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Route(pub u16);

/// What a route means, and so what happens when a native flow leaves it unconnected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Carries data onward. It must be connected or listed under `drop`.
    Main,
    /// Carries what has served its purpose, such as a delivered item or the parts of a merge. Unconnected, it ends here.
    Done,
    /// Carries invalid items. Unconnected, they go to the dead-letter queue.
    Failure,
    /// Carries items whose destination is unavailable. Unconnected, the processor pauses and retries in place.
    Retry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Required,
    Optional,
    Forbidden,
}

pub type AnyService = Arc<dyn Any + Send + Sync>;

/// How a component is made. `None` means that the problems were noted in the [`Setup`].
#[derive(Clone, Copy, Debug)]
pub enum Factory {
    Processor(fn(&mut Setup<'_>) -> Option<Task>),
    /// A property may give one of `short_names` in place of a declared service, to get the type's defaults.
    Service {
        short_names: &'static [&'static str],
        provides: fn() -> TypeId,
        build: fn(&mut Setup<'_>) -> Option<AnyService>,
    },
}

#[derive(Debug)]
pub struct Descriptor {
    pub name: &'static str,
    /// Former names. A Java package before any name is ignored.
    pub aliases: &'static [&'static str],
    pub doc: &'static str,
    pub input: Input,
    /// Whether more than one concurrent task would be wrong, or would have nothing to do.
    pub serial: bool,
    pub fields: &'static [Field],
    pub routes: &'static [RouteInfo],
    /// The attributes that it sets, with their meaning.
    pub writes: &'static [(&'static str, &'static str)],
    pub differences: &'static [Difference],
    pub factory: Factory,
}

/// One way in which NiFi's two agents behave differently, beyond names and defaults.
#[derive(Debug)]
pub struct Difference {
    pub java: &'static str,
    pub cpp: &'static str,
}

#[derive(Debug)]
pub enum Field {
    Property(PropertyInfo),
    Group(&'static [Field]),
    /// The properties that the user names.
    Dynamic {
        doc: &'static str,
        value: ValueInfo,
    },
    Unsupported(Unsupported),
}

#[derive(Debug)]
pub struct PropertyInfo {
    pub name: &'static str,
    /// Former names, display names and MiNiFi C++'s name.
    pub aliases: &'static [&'static str],
    pub doc: &'static str,
    pub value: ValueInfo,
    /// The default of native, Java and C++ flows, in that order.
    pub defaults: [Option<&'static str>; 3],
    /// The agent that it comes from, if only one has it; `Native` for our own. It works in every dialect.
    pub only: Option<Dialect>,
    /// The unit of a bare number.
    pub unit: Option<&'static str>,
    /// Whether Expression Language in the value is evaluated once, at load, without attributes.
    pub expand: bool,
}

/// An upstream property that this component does not act on.
#[derive(Debug)]
pub struct Unsupported {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub reason: &'static str,
    /// It only tunes upstream's internals, so any value is accepted with a note. Otherwise it is refused.
    pub inert: bool,
    /// Values that ask for nothing, and are accepted silently: exported flows spell out every default.
    pub harmless: &'static [&'static str],
}

#[derive(Clone, Copy, Debug)]
pub struct ValueInfo {
    pub kind: ValueKind,
    pub optional: bool,
    /// Expression Language is evaluated for each item.
    pub expression: bool,
    pub secret: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum ValueKind {
    Text,
    Boolean,
    Integer,
    Number,
    Duration,
    Size,
    Path,
    Regex,
    Choice(&'static [ChoiceInfo]),
    /// The name of a service that provides this type.
    Service(fn() -> TypeId),
}

#[derive(Debug)]
pub struct ChoiceInfo {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub doc: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub struct RouteInfo {
    pub name: &'static str,
    /// Two routes may share an alias, where another agent has one relationship for both.
    pub aliases: &'static [&'static str],
    pub doc: &'static str,
    pub role: Role,
    /// The agent that has it, if only one does. The other's flows need not mention it.
    pub only: Option<Dialect>,
}

pub(crate) fn answers_to(name: &str, aliases: &[&str], written: &str) -> bool {
    let written = normalize(written);
    normalize(name) == written || aliases.iter().any(|alias| normalize(alias) == written)
}

impl Descriptor {
    /// Whether `written`, with or without a Java package, names this component.
    pub fn answers_to(&self, written: &str) -> bool {
        answers_to(self.name, self.aliases, written.rsplit('.').next().unwrap_or(written))
    }

    pub fn short_names(&self) -> &'static [&'static str] {
        if let Factory::Service { short_names, .. } = self.factory { short_names } else { &[] }
    }

    /// Every field, with groups opened.
    pub fn all_fields(&self) -> Vec<&'static Field> {
        fn open(fields: &'static [Field], all: &mut Vec<&'static Field>) {
            for field in fields {
                match field {
                    Field::Group(members) => open(members, all),
                    other => all.push(other),
                }
            }
        }
        let mut all = Vec::new();
        open(self.fields, &mut all);
        all
    }

    pub fn properties(&self) -> impl Iterator<Item = &'static PropertyInfo> + use<> {
        self.all_fields().into_iter().filter_map(|field| match field {
            Field::Property(property) => Some(property),
            _ => None,
        })
    }

    /// The property or unsupported property that `written` names.
    pub fn field(&self, written: &str) -> Option<&'static Field> {
        self.all_fields().into_iter().find(|field| match field {
            Field::Property(PropertyInfo { name, aliases, .. })
            | Field::Unsupported(Unsupported { name, aliases, .. }) => answers_to(name, aliases, written),
            _ => false,
        })
    }

    /// The meaning and type of dynamic properties, if the component takes any.
    pub fn dynamic(&self) -> Option<(&'static str, ValueInfo)> {
        self.all_fields().into_iter().find_map(|field| match field {
            Field::Dynamic { doc, value } => Some((*doc, *value)),
            _ => None,
        })
    }
}

impl Field {
    #[doc(hidden)]
    pub const fn dynamic<T: Property>(doc: &'static str, _: PhantomData<Dynamic<T>>) -> Self {
        Self::Dynamic { doc, value: T::INFO }
    }
}

impl PropertyInfo {
    pub fn default(&self, dialect: Dialect) -> Option<&'static str> {
        let [native, java, cpp] = self.defaults;
        match dialect {
            Dialect::Native => native,
            Dialect::Java => java,
            Dialect::Cpp => cpp,
        }
    }
}

impl RouteInfo {
    pub fn answers_to(&self, written: &str) -> bool {
        answers_to(self.name, self.aliases, written)
    }
}

impl ValueInfo {
    pub const fn of(kind: ValueKind) -> Self {
        Self { kind, optional: false, expression: false, secret: false }
    }
}
