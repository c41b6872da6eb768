//! The types that a property can have. A field's type parses and validates its value.

use std::any::TypeId;
use std::borrow::Cow;
use std::fmt;
use std::num::{NonZeroU16, NonZeroU32, NonZeroU64, NonZeroUsize};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use weir_expr::{Expression, Regex, Scope, Subject};

use crate::descriptor::answers_to;
use crate::host::Given;
use crate::{ChoiceInfo, Error, Result, ValueInfo, ValueKind};

/// A type that a property can have. For a type of your own, give `INFO` and `parse`; for an enum, derive `Choice`.
pub trait Property: Sized {
    const INFO: ValueInfo;

    /// The error says what is wrong with the text. The property's name and line are added to it.
    fn parse(text: &str) -> Result<Self, String>;

    fn read(given: &Given, _scope: &Scope) -> Result<Self, String> {
        Self::parse(&given.text)
    }

    /// The value when the flow gives none and there is no default. `None` makes the property required.
    fn absent() -> Option<Self> {
        None
    }
}

macro_rules! property {
    ($kind:ident, $($type:ty),+ => |$text:ident| $parse:expr) => {$(
        impl Property for $type {
            const INFO: ValueInfo = ValueInfo::of(ValueKind::$kind);

            fn parse($text: &str) -> Result<Self, String> {
                $parse
            }
        }
    )+};
}

property!(Text, String => |text| Ok(text.to_owned()));
property!(Path, PathBuf => |text| {
    let allowed = weir_policy::check(text.as_ref(), weir_policy::Access::Tls);
    allowed.map(|()| text.into()).map_err(|refusal| refusal.to_string())
});
property!(Text, Program => |text| {
    weir_policy::check_programs().map(|()| Program(text.to_owned())).map_err(|refusal| refusal.to_string())
});
property!(Duration, Duration => |text| weir_flow::parse_duration(text));
property!(Size, Size => |text| weir_flow::parse_size(text).map(Size));
property!(Regex, Regex => |text| Regex::new(text).map_err(|error| error.to_string()));
property!(Number, f64 => |text| text.trim().parse().map_err(|_| format!("`{text}` is not a number")));
property!(Integer, u8, u16, u32, u64, usize, i32, i64, NonZeroU16, NonZeroU32, NonZeroU64, NonZeroUsize => |text| {
    text.trim().parse().map_err(|_| format!("`{text}` is not a whole number from {} to {}", Self::MIN, Self::MAX))
});
property!(Boolean, bool => |text| match text.trim().to_ascii_lowercase().as_str() {
    "true" | "yes" | "on" => Ok(true),
    "false" | "no" | "off" => Ok(false),
    _ => Err(format!("`{text}` is neither true nor false")),
});
property!(Text, Charset => |text| {
    encoding_rs::Encoding::for_label_no_replacement(text.as_bytes())
        .map(Charset)
        .ok_or_else(|| format!("`{text}` is not a known character set"))
});

impl<T: Property> Property for Option<T> {
    const INFO: ValueInfo = ValueInfo { optional: true, ..T::INFO };

    fn parse(text: &str) -> Result<Self, String> {
        T::parse(text).map(Some)
    }

    fn read(given: &Given, scope: &Scope) -> Result<Self, String> {
        T::read(given, scope).map(Some)
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

/// A list separated by commas. Spaces around the members and empty members are dropped; unset, it is empty.
impl<T: Property> Property for Vec<T> {
    const INFO: ValueInfo = ValueInfo { optional: true, ..ValueInfo::of(ValueKind::Text) };

    fn parse(text: &str) -> Result<Self, String> {
        text.split(',').map(str::trim).filter(|member| !member.is_empty()).map(T::parse).collect()
    }

    fn absent() -> Option<Self> {
        Some(Vec::new())
    }
}

/// A command to run. A managed agent refuses a flow that gives one, unless its policy allows programs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program(pub String);

/// A number of bytes, written like `10 MB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl Size {
    /// The size, or as much of it as this machine can address.
    pub fn as_usize(self) -> usize {
        self.0.try_into().unwrap_or(usize::MAX)
    }
}

/// A character set, by any of its usual names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charset(&'static encoding_rs::Encoding);

impl Charset {
    pub const UTF_8: Self = Self(encoding_rs::UTF_8);

    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// For a file that comes in pieces. A byte order mark is obeyed and left out.
    pub fn decoder(self) -> encoding_rs::Decoder {
        self.0.new_decoder()
    }

    pub fn is_utf8(self) -> bool {
        self.0 == encoding_rs::UTF_8
    }

    /// Bytes that are not valid in this set become U+FFFD.
    #[inline]
    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        self.0.decode_without_bom_handling(bytes).0
    }

    /// Like [`decode`](Self::decode), for the start of a file: a byte order mark is obeyed and left out.
    #[inline]
    pub fn decode_file(self, bytes: &[u8]) -> Cow<'_, str> {
        self.0.decode(bytes).0
    }

    pub fn encode(self, text: &str) -> Cow<'_, [u8]> {
        // The library follows the web, where nothing is ever encoded as UTF-16.
        if self.0 == encoding_rs::UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.0 == encoding_rs::UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            self.0.encode(text).0
        }
    }
}

/// Text that never appears in logs, status or errors.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl Property for Secret {
    const INFO: ValueInfo = ValueInfo { secret: true, ..String::INFO };

    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

/// A value that takes Expression Language, evaluated for each item. A constant one is checked at load.
#[derive(Clone, Debug)]
pub struct Expr<T = String> {
    expression: Expression,
    constant: Option<T>,
}

impl<T: Property + Clone> Expr<T> {
    /// The value for this item. If there is no valid one, the item is invalid.
    pub fn get(&self, item: &dyn Subject) -> Result<Cow<'_, T>> {
        match &self.constant {
            Some(value) => Ok(Cow::Borrowed(value)),
            None => T::parse(&self.text(item)?).map(Cow::Owned).map_err(Error::invalid),
        }
    }

    /// The value as text, borrowed from the item or the flow where it can be.
    #[inline]
    pub fn text<'a>(&'a self, item: &'a dyn Subject) -> Result<Cow<'a, str>> {
        Ok(self.expression.evaluate(item)?)
    }

    /// The value, if it is the same for every item.
    pub fn constant(&self) -> Option<&T> {
        self.constant.as_ref()
    }

    pub fn expression(&self) -> &Expression {
        &self.expression
    }

    fn compile(text: &str, scope: &Scope) -> Result<Self, String> {
        let expression = Expression::parse(text, scope).map_err(|error| error.to_string())?;
        let constant = expression.constant().map(T::parse).transpose()?;
        Ok(Self { expression, constant })
    }
}

impl<T: Property + Clone> Property for Expr<T> {
    const INFO: ValueInfo = ValueInfo { expression: true, ..T::INFO };

    fn parse(text: &str) -> Result<Self, String> {
        Self::compile(text, &Scope::default())
    }

    fn read(given: &Given, scope: &Scope) -> Result<Self, String> {
        Self::compile(&given.text, scope)
    }

    fn absent() -> Option<Self> {
        Some(Self { expression: Expression::literal(""), constant: Some(T::absent()?) })
    }
}

/// A controller service that provides a `T`. It is built once and shared.
pub struct Service<T>(Arc<T>);

impl<T> Service<T> {
    pub fn shared(&self) -> Arc<T> {
        Arc::clone(&self.0)
    }
}

impl<T> Clone for Service<T> {
    fn clone(&self) -> Self {
        Self(self.shared())
    }
}

impl<T> Deref for Service<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Send + Sync + 'static> Property for Service<T> {
    const INFO: ValueInfo = ValueInfo::of(ValueKind::Service(TypeId::of::<T>));

    fn parse(text: &str) -> Result<Self, String> {
        Err(format!("there is no service `{text}`"))
    }

    fn read(given: &Given, _scope: &Scope) -> Result<Self, String> {
        let Some(service) = given.service.clone() else { return Self::parse(&given.text) };
        service.downcast().map(Self).map_err(|_| format!("the service `{}` is of another kind", given.text))
    }
}

/// The properties that the user names, in the order of the flow.
pub type Dynamic<T> = Vec<(String, T)>;

/// The index of the choice that `text` names. The `Choice` derive calls this.
#[doc(hidden)]
pub fn parse_choice(choices: &[ChoiceInfo], text: &str) -> Result<usize, String> {
    let exact = choices.iter().position(|choice| choice.name == text);
    exact.or_else(|| choices.iter().position(|choice| answers_to(choice.name, choice.aliases, text))).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| choice.name).collect();
        format!("`{text}` is not one of: {}", names.join(", "))
    })
}
