use weir_api::Property;
use weir_api::prelude::*;
use weir_record::path::{Location, RecordPath, Selected};
use weir_record::{Record, RecordIo, Schema, Text, Type, Value};

use crate::editor::{self, Numbered, Target};

/// Sets fields of each record, and adds those that are not there.
#[derive(Processor)]
#[route(success, "The records were updated.")]
#[route(failure, "A record cannot be read, updated or written. The content is unchanged.")]
#[writes("mime.type", "The writer's media type.")]
#[writes("record.count", "The number of records.")]
#[writes("record.error.message", "On failure, the record's number and the cause.")]
pub struct UpdateRecord {
    #[property(flatten)]
    io: RecordIo,
    /// What the values of the dynamic properties are.
    #[property(default = "literal-value")]
    replacement_value_strategy: Strategy,
    /// The name is a RecordPath, and the value is what the selected fields get. They are applied in order.
    #[property(dynamic)]
    updates: Dynamic<Expr>,
}

#[derive(Choice, Clone, Copy)]
enum Strategy {
    /// Text, which may use `${field.name}`, `${field.value}`, `${field.type}` and `${record.index}`, counted from 1. The
    /// field becomes a string, unless the writer's schema gives it another type.
    #[choice(name = "literal-value", alias = "literal")]
    Literal,
    /// A RecordPath, in which `.` is the field that is being set. Its value keeps its type. If it selects several
    /// fields they make a record, and if none, a null. The name `/` replaces the whole record.
    #[choice(name = "record-path-value", alias = "record-path")]
    Path,
}

impl Build for UpdateRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let rules =
            self.updates.into_iter().map(|(name, value)| Target::new(&name).map(|target| (name, (target, value))));
        let rules: Dynamic<_> = rules.collect::<Result<_>>()?;
        if let Strategy::Literal = self.replacement_value_strategy {
            return editor::task(&self.io, setup, Self::SUCCESS, rules, set_text);
        }
        let compile = |(name, (target, source)): (String, (Target, Expr))| {
            let fixed = source.constant().map(|text| RecordPath::new(text)).transpose().or_blame(&name)?;
            Ok((name, (target, source, fixed)))
        };
        editor::task(
            &self.io,
            setup,
            Self::SUCCESS,
            rules.into_iter().map(compile).collect::<Result<_>>()?,
            set_from_path,
        )
    }
}

fn set_text((target, text): &(Target, Expr), record: &mut Record, subject: &Numbered<'_>) -> Result<()> {
    for location in target.locate(record)?.iter() {
        match text.constant() {
            Some(text) => location.entry(record)?.set_str(text),
            None => {
                let text = location.visit(record, |field| text.text(&field.variables(subject)).map(Text::from))?;
                *location.entry(record)? = text.into();
            }
        }
    }
    Ok(())
}

fn set_from_path(
    (target, source, fixed): &(Target, Expr, Option<RecordPath>),
    record: &mut Record,
    subject: &Numbered<'_>,
) -> Result<()> {
    let compiled;
    let source = match fixed {
        Some(path) => path,
        None => {
            compiled = RecordPath::parse(&source.text(subject)?).map_err(Error::invalid)?;
            &compiled
        }
    };
    let evaluate = |location: &Location| location.visit(record, |field| replacement(source, field, location.is_root()));
    let locations = target.locate(record)?;
    if let [only] = &*locations {
        return evaluate(only).and_then(|value| only.set(record, value));
    }
    // All values come from the record as it was, so no field sees another's update.
    let values = match locations.first() {
        Some(first) if source.is_absolute() => vec![evaluate(first)?; locations.len()],
        _ => locations.iter().map(evaluate).collect::<Result<_>>()?,
    };
    locations.iter().zip(values).try_for_each(|(location, value)| location.set(record, value))
}

fn replacement(source: &RecordPath, field: Selected<'_>, is_root: bool) -> Result<Value> {
    let (mut first, mut others) = (None, Vec::new());
    source.each_from(field, |selected| {
        let value = if selected.is_null() { Value::Null } else { selected.value().into_owned() };
        let pair = (Text::from(selected.name()), value);
        if first.is_none() {
            first = Some(pair)
        } else {
            others.push(pair)
        }
        Ok(())
    })?;
    match first {
        None => Ok(if is_root { field.value().into_owned() } else { Value::Null }),
        Some((_, value)) if others.is_empty() && (!is_root || matches!(value, Value::Record(_) | Value::Map(_))) => {
            Ok(value)
        }
        Some(first) => {
            others.insert(0, first);
            let record = Record::from_pairs(others.iter_mut().map(|(name, value)| (&*name, std::mem::take(value))))?;
            if record.values().len() < others.len() {
                // It names the field that comes twice.
                Schema::of_names(others.iter().map(|(name, _)| name), &Type::Any)?;
            }
            Ok(record.into())
        }
    }
}
