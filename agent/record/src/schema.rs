//! NiFi's types, and the schemas made of them.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use weir_api::{Error, Result};

use crate::Value;
use crate::avro::{AvroSchema, TimeUnit};

/// The most fields of one record, at one level.
pub const MAX_FIELDS: usize = 20_000;
/// Up to this many fields a scan beats a hash.
const SCANNED: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Type {
    /// Not known: nothing but nulls was seen, or the schema refers to itself here. Any value conforms to it.
    #[default]
    Any,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    BigInt,
    Float,
    Double,
    Decimal {
        precision: u32,
        scale: u32,
    },
    Char,
    String,
    Uuid,
    Enum(Arc<[String]>),
    Bytes,
    Date,
    Time,
    Timestamp,
    Array(Box<Type>),
    Map(Box<Type>),
    Record(Arc<Schema>),
    /// Two or more types, none of them a choice.
    Choice(Vec<Type>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: Arc<str>,
    pub kind: Type,
    pub is_nullable: bool,
    pub default: Option<Box<Value>>,
    pub aliases: Vec<String>,
}

/// Fields in order, no name twice. Two schemas are equal if their fields are.
#[derive(Clone, Default)]
pub struct Schema {
    fields: Vec<Field>,
    /// Empty while there are few fields.
    positions: HashMap<Arc<str>, usize>,
    /// With its namespace.
    pub name: Option<String>,
    /// Its name in the registry that it came from.
    pub registered_as: Option<String>,
    /// Its id there, if the registry gives ids.
    pub registered_id: Option<u32>,
    /// The Avro text that it was read from, which says more than `fields` can.
    pub(crate) source: Option<Arc<str>>,
    /// Whether a type in `source` contains itself.
    pub(crate) is_recursive: bool,
    /// How finely its times and timestamps are stored, where `source` does not say.
    pub time_unit: TimeUnit,
    pub(crate) derived: Derived,
}

/// What is computed from the fields once, and forgotten when they change.
#[derive(Clone, Default)]
pub(crate) struct Derived {
    /// The same names without types; `None` if this schema is such a one.
    pub untyped: OnceLock<Option<Arc<Schema>>>,
    /// Each name as it stands in JSON, between a comma and a colon.
    pub json_keys: OnceLock<Vec<Vec<u8>>>,
    pub avro: OnceLock<Result<Arc<AvroSchema>>>,
}

impl Field {
    /// A field that may be null.
    pub fn new(name: impl Into<Arc<str>>, kind: Type) -> Self {
        Self { name: name.into(), kind, is_nullable: true, default: None, aliases: Vec::new() }
    }
}

impl Schema {
    /// Fails if a name comes twice, or there are more than [`MAX_FIELDS`].
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Result<Self> {
        let mut schema = Self::default();
        for field in fields {
            if schema.position(&field.name).is_some() {
                return Err(Error::invalid(format!("there are two fields named `{}`", field.name)));
            }
            schema.push(field)?;
        }
        Ok(schema)
    }

    /// Fields that may be null, all of one type.
    pub fn of_names<N: AsRef<str>>(names: impl IntoIterator<Item = N>, kind: &Type) -> Result<Arc<Self>> {
        Self::new(names.into_iter().map(|name| Field::new(name.as_ref(), kind.clone()))).map(Arc::new)
    }

    #[inline]
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    #[inline]
    pub fn position(&self, name: &str) -> Option<usize> {
        if self.fields.len() <= SCANNED {
            self.fields.iter().position(|field| *field.name == *name)
        } else {
            self.positions.get(name).copied()
        }
    }

    /// The position of the field with this name, or else this alias.
    pub fn resolve(&self, name: &str) -> Option<usize> {
        self.position(name).or_else(|| self.fields.iter().position(|field| field.aliases.iter().any(|it| it == name)))
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.resolve(name).map(|index| &self.fields[index])
    }

    #[inline]
    pub fn has_names_of(&self, other: &Self) -> bool {
        let is_same = |(one, other): (&Field, &Field)| Arc::ptr_eq(&one.name, &other.name) || one.name == other.name;
        self.fields.len() == other.fields.len() && self.fields.iter().zip(&other.fields).all(is_same)
    }

    /// Adds a field whose name is new.
    pub(crate) fn push(&mut self, field: Field) -> Result<()> {
        if self.fields.len() == MAX_FIELDS {
            return Err(Error::invalid(format!("there are more than {MAX_FIELDS} different field names")));
        }
        self.fields_mut().push(field);
        if self.fields.len() > SCANNED {
            let unlisted = self.fields.iter().enumerate().skip(self.positions.len());
            self.positions.extend(unlisted.map(|(index, field)| (Arc::clone(&field.name), index)));
        }
        Ok(())
    }

    /// Changes anything of a field but its name.
    pub(crate) fn field_mut(&mut self, index: usize) -> &mut Field {
        &mut self.fields_mut()[index]
    }

    fn fields_mut(&mut self) -> &mut Vec<Field> {
        (self.source, self.is_recursive, self.registered_as, self.registered_id, self.derived) = Default::default();
        &mut self.fields
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.fields == other.fields
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.fields.iter().map(|field| format!("{}: {}", field.name, field.kind));
        write!(f, "{{{}}}", fields.collect::<Vec<_>>().join(", "))
    }
}

impl Type {
    /// The types of a choice, or this one.
    pub fn options(&self) -> &[Type] {
        match self {
            Self::Choice(options) => options,
            one => std::slice::from_ref(one),
        }
    }

    /// No type, one, or a choice of them.
    pub fn one_of(mut options: Vec<Type>) -> Self {
        if options.len() > 1 { Self::Choice(options) } else { options.pop().unwrap_or_default() }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(f, "decimal({precision}, {scale})"),
            Self::Enum(symbols) => write!(f, "enum({})", symbols.join(", ")),
            Self::Array(element) => write!(f, "array of {element}"),
            Self::Map(value) => write!(f, "map of {value}"),
            Self::Record(schema) => write!(f, "record {schema:?}"),
            Self::Choice(options) => f.write_str(&options.iter().map(Self::to_string).collect::<Vec<_>>().join(" or ")),
            simple => f.write_str(&format!("{simple:?}").to_lowercase()),
        }
    }
}
