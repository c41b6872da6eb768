use std::sync::Arc;

use weir_api::prelude::*;
use weir_record::{Schema, SchemaRegistry, Type};

/// Avro schemas by name, for the readers and writers of every format.
#[derive(Service)]
pub struct AvroSchemaRegistry {
    /// Whether names must follow Avro's rules. A default must suit its field's type in any case.
    #[property(default = "VALIDATE")]
    validation_strategy: Validation,
    /// The former way to choose: false means `NONE`.
    #[property(alias = "avro-reg-validated-field-names", default = "true")]
    validate_field_names: bool,
    /// A schema's name, and its text.
    #[property(dynamic)]
    schemas: Dynamic<String>,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Validation {
    /// Names have only letters, digits and `_`, and do not start with a digit.
    #[choice(name = "VALIDATE")]
    Validate,
    /// Any name will do.
    #[choice(name = "NONE")]
    None,
}

impl Provide for AvroSchemaRegistry {
    type Service = SchemaRegistry;

    fn provide(self, _: &mut Setup<'_>) -> Result<SchemaRegistry> {
        let is_strict = self.validate_field_names && self.validation_strategy == Validation::Validate;
        let read = |(name, text): (String, String)| {
            let mut schema = Schema::from_avro(&text).or_blame(&name)?;
            if let Some(bad) = is_strict.then(|| bad_name(&schema)).flatten() {
                let cause = format!("Avro does not allow the name `{bad}`; `validation_strategy: none` does");
                return Err(Error::property(&name, cause));
            }
            Arc::make_mut(&mut schema).registered_as = Some(name.clone());
            Ok((name, schema))
        };
        self.schemas.into_iter().map(read).collect::<Result<_>>().map(SchemaRegistry::Local)
    }
}

fn bad_name(schema: &Schema) -> Option<&str> {
    fn within(kind: &Type) -> Option<&str> {
        kind.options().iter().find_map(|option| match option {
            Type::Record(schema) => bad_name(schema),
            Type::Array(inner) | Type::Map(inner) => within(inner),
            _ => None,
        })
    }
    let is_good = |name: &str| {
        name.starts_with(|first: char| !first.is_numeric()) && name.chars().all(|it| it.is_alphanumeric() || it == '_')
    };
    let own = schema.name.iter().flat_map(|name| name.split('.'));
    let bad = own.chain(schema.fields().iter().map(|field| &*field.name)).find(|name| !is_good(name));
    bad.or_else(|| schema.fields().iter().find_map(|field| within(&field.kind)))
}
