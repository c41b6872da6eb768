//! Whether a record follows a schema, and why not.

use std::collections::BTreeSet;
use std::fmt;

use weir_record::{Conformer, Formats, Mode, Record, Schema, Type, Value};

/// For each kind of fault.
const MOST_NAMES: usize = 1000;

#[derive(Clone, Copy)]
enum Fault {
    Missing,
    Extra,
    WrongType,
}

/// The fields at fault, over all the records of an item.
#[derive(Default)]
pub struct Faults {
    count: u64,
    /// By `Fault`.
    paths: [BTreeSet<String>; 3],
}

/// A field, and the fields that it is in.
struct Path<'a>(Option<&'a Path<'a>>, &'a str);

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.map_or(Ok(()), |parent| parent.fmt(f))?;
        write!(f, "/{}", self.1)
    }
}

impl Faults {
    #[cold]
    fn note(&mut self, fault: Fault, path: &Path<'_>) {
        self.count += 1;
        let paths = &mut self.paths[fault as usize];
        if paths.len() < MOST_NAMES {
            paths.insert(path.to_string());
        }
    }
}

/// Flows match on NiFi's wording, so this keeps it.
impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [
            "were missing",
            "were present in the Record but not in the schema",
            "had values whose type did not match the schema",
        ];
        let reasons = kinds.iter().zip(&self.paths).filter(|(_, paths)| !paths.is_empty()).map(|(kind, paths)| {
            format!("The following {} fields {kind}: [{}]", paths.len(), Vec::from_iter(paths.clone()).join(", "))
        });
        let reasons = Vec::from_iter(reasons).join("; ");
        write!(f, "Records in this FlowFile were invalid for the following reasons: {reasons}")
    }
}

#[derive(Clone, Copy)]
pub struct Check {
    pub allows_extra_fields: bool,
    pub is_strict: bool,
}

impl Check {
    pub fn passes(self, record: &Record, schema: &Schema, faults: &mut Faults) -> bool {
        let before = faults.count;
        self.record(record, schema, None, faults);
        faults.count == before
    }

    fn record(self, record: &Record, schema: &Schema, parent: Option<&Path<'_>>, faults: &mut Faults) {
        let is_aligned = schema.has_names_of(record.schema());
        for (index, field) in schema.fields().iter().enumerate() {
            let mut names = std::iter::once(&*field.name).chain(field.aliases.iter().map(String::as_str));
            let value = if is_aligned {
                Some(&record.values()[index]).filter(|value| !value.is_null())
            } else {
                names.find_map(|name| Some(record.get(name)).filter(|value| !value.is_null()))
            };
            let path = Path(parent, &field.name);
            match value {
                Some(value) if value.is_scalar() && field.kind.describes(value) => {}
                Some(value) => self.value(value, &field.kind, &path, faults),
                None if field.is_nullable || field.default.is_some() => {}
                None => faults.note(Fault::Missing, &path),
            }
        }
        if !self.allows_extra_fields && !is_aligned {
            let extra =
                record.iter().filter(|(name, value)| **value != Value::Missing && schema.resolve(name).is_none());
            extra.for_each(|(name, _)| faults.note(Fault::Extra, &Path(parent, name)));
        }
    }

    fn value(self, value: &Value, kind: &Type, path: &Path<'_>, faults: &mut Faults) {
        let mut each = |values: &mut dyn Iterator<Item = &Value>, kind| {
            values.for_each(|value| self.value(value, kind, path, faults));
        };
        match (kind, value) {
            (Type::Any, _) | (_, Value::Missing | Value::Null) => {}
            (Type::Array(kind), Value::Array(values)) => each(&mut values.iter(), kind),
            (Type::Map(kind), Value::Map(entries)) => each(&mut entries.iter().map(|(_, value)| value), kind),
            (Type::Map(kind), Value::Record(record)) => each(&mut record.values().iter(), kind),
            (Type::Record(schema), Value::Record(record)) => self.record(record, schema, Some(path), faults),
            (Type::Choice(options), _) => self.choice(value, options, path, faults),
            _ if self.accepts(value, kind) => {}
            _ => faults.note(Fault::WrongType, path),
        }
    }

    fn choice(self, value: &Value, options: &[Type], path: &Path<'_>, faults: &mut Faults) {
        let fits = |option: &Type| {
            let mut trial = Faults::default();
            self.value(value, option, path, &mut trial);
            trial.count == 0
        };
        let is_plain_match = value.is_scalar() && options.iter().any(|option| option.describes(value));
        if !is_plain_match && !options.iter().any(fits) {
            faults.note(Fault::WrongType, path);
        }
    }

    fn accepts(self, value: &Value, kind: &Type) -> bool {
        let may_convert = match (kind, value) {
            (Type::Array(_) | Type::Map(_) | Type::Record(_), _) => return false,
            (Type::Double, Value::Number(_)) => return true,
            _ if kind.describes(value) => return true,
            // Formats spell numbers and bytes without saying which type they mean.
            (Type::Float | Type::Decimal { .. }, number) if number.is_number() => true,
            (Type::Bytes, Value::Array(_)) => true,
            _ => !self.is_strict,
        };
        may_convert && {
            let mut copy = value.clone();
            let converted = Conformer { formats: &Formats::default(), mode: Mode::Convert }.value(&mut copy, kind);
            converted.is_ok() && !copy.is_null()
        }
    }
}
