//! From rows to records.

use std::sync::Arc;

use weir_api::{Error, Result};
use weir_record::avro::TimeUnit;
use weir_record::{Field, Formats, Record, Schema, Type, Value};

use crate::database::Column;

#[derive(Clone, Copy, Default)]
pub struct Typing {
    /// Otherwise decimals are text.
    pub has_exact_decimals: bool,
    /// Otherwise dates and times are text.
    pub has_moments: bool,
    pub has_avro_names: bool,
}

#[derive(Default)]
pub struct Shape {
    pub schema: Arc<Schema>,
    typing: Typing,
}

impl Shape {
    pub fn new(columns: &[Column], typing: Typing, name: Option<&str>) -> Result<Self> {
        let mut fields: Vec<Field> = Vec::new();
        for column in columns {
            let kind = match column.kind {
                Type::Decimal { precision, .. } if precision == 0 || !typing.has_exact_decimals => Type::String,
                Type::Date | Type::Time | Type::Timestamp if !typing.has_moments => Type::String,
                _ => column.kind.clone(),
            };
            let wanted = if typing.has_avro_names { avro_name(&column.name) } else { column.name.clone() };
            // A join may return two columns of one name.
            let mut names = std::iter::once(wanted.clone()).chain((2..).map(|number| format!("{wanted}_{number}")));
            let name = names.find(|name| fields.iter().all(|field| *field.name != **name));
            fields.push(Field::new(name.unwrap_or_default(), kind));
        }
        let mut schema = Schema::new(fields)?;
        (schema.name, schema.time_unit) = (name.map(|name| format!("any.data.{}", avro_name(name))), TimeUnit::Micros);
        Ok(Self { schema: Arc::new(schema), typing })
    }

    /// Swaps the values into the record. If it `is_free` to differ from its schema, all exact decimals stay numbers.
    pub fn fill(&self, record: &mut Record, values: &mut [Value], is_free: bool) -> Result<()> {
        let keeps_numbers = is_free && self.typing.has_exact_decimals;
        for ((field, own), value) in self.schema.fields().iter().zip(record.reuse(&self.schema)).zip(values) {
            std::mem::swap(own, value);
            match (&field.kind, &*own) {
                (Type::String, Value::Number(_) | Value::Int(_)) if !keeps_numbers => *own = (*own.to_text()).into(),
                // MySQL's way to say that there is no date.
                (Type::Date | Type::Timestamp, Value::String(text)) if text.starts_with("0000-00-00") => {
                    *own = Value::Null
                }
                (Type::Date | Type::Time | Type::Timestamp, Value::String(text)) => {
                    *own = Formats::default().parse(text, &field.kind).map_err(|_| {
                        let (name, kind) = (&field.name, &field.kind);
                        Error::invalid(format!(
                            "`{text}` in column `{name}` is no {kind}; without logical types it passes"
                        ))
                    })?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn avro_name(name: &str) -> String {
    let start = if name.starts_with(|it: char| it.is_ascii_digit()) { "_" } else { "" };
    start.to_owned() + &name.replace(|it: char| !it.is_ascii_alphanumeric(), "_")
}
