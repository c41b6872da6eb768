//! Where schemas come from, and what is said about them beside the content: NiFi's access and write strategies.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use weir_api::prelude::*;
use weir_api::{Property, Subject};

use crate::{ConfluentEncoding, Encoder, Formats, MAX_RECORD_SIZE, Schema, SchemaRegistry, Type, WriterService};

/// How many schemas that came in attributes are kept parsed.
const PARSED_SCHEMAS: usize = 64;

/// The properties that give a reader or writer its schema. Each type has its own `Schema Access Strategy` beside them.
#[derive(Clone, Properties)]
#[inert("Schema Inference Cache", "inference keeps no cache")]
#[inert("Schema Cache", "inference keeps no cache")]
#[refused("Schema Branch", "a registry of Avro schemas has no branches")]
pub struct GivenSchema {
    /// The registry that has the schema named by `Schema Name`.
    #[property]
    schema_registry: Option<Service<SchemaRegistry>>,
    /// The schema's name in the registry. In a native flow, giving a registry selects the strategy `schema-name`.
    #[property(default = "${schema.name}")]
    schema_name: Expr,
    /// An Avro schema. In a native flow, giving one selects the strategy `schema-text-property`.
    #[property(default = "${avro.schema}")]
    schema_text: Expr,
    /// The version of the named schema, in a registry that has several. The default is the latest.
    #[property]
    schema_version: Option<Expr>,
    /// Says that the strategy `schema-reference-reader` means Confluent's encoding, which is the only one.
    #[property(name = "Schema Reference Reader")]
    _reference_reader: Option<Service<ConfluentEncoding>>,
}

/// The strategies that [`GivenSchema`] serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    Name,
    Text,
    /// The id at the start of the content.
    Reference,
}

/// The strategies of a reader that has none of its own.
#[derive(Choice, Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadStrategy {
    /// The types are inferred from all the records.
    #[choice(name = "infer-schema", alias = "infer")]
    Infer,
    /// `Schema Name` is looked up in `Schema Registry`.
    #[choice(name = "schema-name", alias = "Use 'Schema Name' Property")]
    Name,
    /// `Schema Text` is the schema.
    #[choice(name = "schema-text-property", alias = "Use 'Schema Text' Property")]
    Text,
    /// The content starts with the id of a schema in `Schema Registry`, a ConfluentSchemaRegistry.
    #[choice(name = "confluent-encoded", alias = "schema-reference-reader")]
    Confluent,
}

impl ReadStrategy {
    pub fn by(self) -> Option<By> {
        match self {
            Self::Infer => None,
            Self::Name => Some(By::Name),
            Self::Text => Some(By::Text),
            Self::Confluent => Some(By::Reference),
        }
    }
}

impl GivenSchema {
    /// The registry, for content that names its schema by id.
    pub fn registry_of_ids(self) -> Result<Service<SchemaRegistry>> {
        let registry = self.schema_registry.filter(|registry| registry.is_remote());
        registry.ok_or("this strategy needs a ConfluentSchemaRegistry").or_blame("Schema Registry")
    }

    /// `by` is what the strategy says; `None` if it has another source, which is then the result too.
    pub fn source(self, by: Option<By>, setup: &Setup<'_>) -> Result<Option<SchemaSource>> {
        let is_open = setup.dialect() == Dialect::Native && !setup.is_set("Schema Access Strategy");
        let implied = [("Schema Text", By::Text), ("Schema Registry", By::Name), ("Schema Name", By::Name)];
        let implied = implied.into_iter().find(|(property, _)| is_open && setup.is_set(property)).map(|(_, by)| by);
        let (property, expression, origin) = match implied.or(by) {
            None => return Ok(None),
            Some(By::Text) => ("Schema Text", self.schema_text, Origin::Text(Arc::default())),
            Some(By::Reference) => {
                let (expression, origin) = (self.schema_name.clone(), Origin::Reference(self.registry_of_ids()?));
                ("Schema Registry", expression, origin)
            }
            Some(By::Name) => {
                let registry = self.schema_registry.ok_or("the strategy `schema-name` needs one");
                let registry = registry.or_blame("Schema Registry")?;
                let version = self.schema_version.filter(|version| !version.expression().source().is_empty());
                if version.is_some() && !registry.is_remote() {
                    return Err(Error::property("Schema Version", "this registry has one version of each schema"));
                }
                ("Schema Name", self.schema_name, Origin::Registry(registry, version))
            }
        };
        let mut source = SchemaSource { expression, origin, part: None };
        if source.expression.constant().is_some() && !source.is_slow() {
            source.origin = Origin::Constant(source.get(&NoAttributes).or_blame(property)?);
        }
        Ok(Some(source))
    }
}

/// Finds the schema of an item.
#[derive(Clone)]
pub struct SchemaSource {
    expression: Expr,
    origin: Origin,
    /// The field whose records are meant, if the schema describes a document around them.
    part: Option<Arc<str>>,
}

#[derive(Clone)]
enum Origin {
    Constant(Arc<Schema>),
    /// With the version.
    Registry(Service<SchemaRegistry>, Option<Expr>),
    Reference(Service<SchemaRegistry>),
    Text(Arc<Mutex<HashMap<String, Arc<Schema>>>>),
}

impl SchemaSource {
    pub fn constant(schema: Arc<Schema>) -> Self {
        let expression = Expr::parse("").expect("the empty text is an expression");
        Self { expression, origin: Origin::Constant(schema), part: None }
    }

    /// Whether [`get`](Self::get) may ask a server.
    pub fn is_slow(&self) -> bool {
        matches!(&self.origin, Origin::Registry(registry, _) | Origin::Reference(registry) if registry.is_remote())
    }

    /// Gives the schema of the records in the outermost field of this name, in place of the whole.
    pub fn narrowed_to(mut self, field: &str) -> Result<Self> {
        self.part = Some(field.into());
        if let Origin::Constant(_) = self.origin { self.get(&NoAttributes).map(Self::constant) } else { Ok(self) }
    }

    pub fn get(&self, attributes: &dyn Subject) -> Result<Arc<Schema>> {
        self.narrow(self.whole(attributes)?)
    }

    /// The schema, and what follows the reference to it if the content starts with one.
    pub(crate) fn open(&self, content: &Content, attributes: &dyn Subject) -> Result<(Arc<Schema>, Option<Content>)> {
        let Origin::Reference(registry) = &self.origin else { return Ok((self.get(attributes)?, None)) };
        if content.len() > MAX_RECORD_SIZE as u64 {
            return Err(Error::invalid("content that starts with the id of its schema may have 16 MiB"));
        }
        let (mut reader, mut rest) = (content.reader()?, Vec::new());
        let schema = self.narrow(registry.referred_to(&mut reader)?)?;
        reader.read_to_end(&mut rest)?;
        Ok((schema, Some(rest.into())))
    }

    fn narrow(&self, whole: Arc<Schema>) -> Result<Arc<Schema>> {
        let Some(part) = &self.part else { return Ok(whole) };
        let mut pending = VecDeque::from([&whole]);
        while let Some(schema) = pending.pop_front() {
            if let Some(found) = schema.field(part).and_then(|field| records_in(&field.kind)) {
                return Ok(Arc::clone(found));
            }
            pending.extend(schema.fields().iter().filter_map(|field| records_in(&field.kind)));
        }
        Err(Error::invalid(format!("the schema has no field `{part}` that holds records")))
    }

    fn whole(&self, attributes: &dyn Subject) -> Result<Arc<Schema>> {
        let text = || match self.expression.text(attributes)? {
            empty if empty.trim().is_empty() => {
                Err(Error::invalid(format!("there is no schema: `{}` is empty", self.expression.expression().source())))
            }
            text => Ok(text),
        };
        match &self.origin {
            Origin::Constant(schema) => Ok(Arc::clone(schema)),
            Origin::Registry(registry, version) => {
                let version = version.as_ref().map(|version| version.text(attributes)).transpose()?;
                registry.named(&text()?, version.as_deref().map(str::trim).filter(|version| !version.is_empty()))
            }
            Origin::Reference(_) => Err(Error::invalid("only the content can say which schema it has")),
            Origin::Text(parsed) => {
                let (text, mut parsed) = (text()?, parsed.lock());
                if let Some(schema) = parsed.get(&*text) {
                    return Ok(Arc::clone(schema));
                }
                if parsed.len() == PARSED_SCHEMAS {
                    parsed.clear();
                }
                let schema = Schema::from_avro(&text)?;
                Ok(Arc::clone(parsed.entry(text.into_owned()).or_insert(schema)))
            }
        }
    }
}

fn records_in(kind: &Type) -> Option<&Arc<Schema>> {
    kind.options().iter().find_map(|option| match option {
        Type::Record(schema) => Some(schema),
        Type::Array(element) => records_in(element),
        _ => None,
    })
}

/// The schema properties of every writer.
#[derive(Clone, Properties)]
#[inert("Schema Protocol Version", "it belongs to strategies that need a Hortonworks registry")]
pub struct WriteSchema {
    /// Which schema the records are written with.
    #[property(default = "inherit-record-schema")]
    schema_access_strategy: WriteAccess,
    #[property(flatten)]
    given: GivenSchema,
    /// What is said about the schema. The default is `avro-embedded` for Avro, and otherwise `no-schema`.
    #[property]
    schema_write_strategy: Option<Announcement>,
    /// Says that the strategy `schema-reference-writer` means Confluent's encoding, which is the only one.
    #[property(name = "Schema Reference Writer")]
    _reference_writer: Option<Service<ConfluentEncoding>>,
}

#[derive(Choice, Clone, Copy)]
enum WriteAccess {
    /// That of the records, with any fields that were added.
    #[choice(name = "inherit-record-schema", alias = "inherit")]
    Inherit,
    /// `Schema Name` is looked up in `Schema Registry`.
    #[choice(name = "schema-name", alias = "Use 'Schema Name' Property")]
    Name,
    /// `Schema Text` is the schema.
    #[choice(name = "schema-text-property", alias = "Use 'Schema Text' Property")]
    Text,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Announcement {
    /// Nothing.
    #[choice(name = "no-schema", alias = "Do Not Write Schema")]
    Nothing,
    /// The attribute `schema.name` gets its name in the registry.
    #[choice(name = "schema-name", alias = "Set 'schema.name' Attribute")]
    Name,
    /// The attribute `avro.schema` gets its text.
    #[choice(name = "full-schema-attribute", alias = "Set 'avro.schema' Attribute")]
    Text,
    /// The content is an Avro file, which has the schema in its header.
    #[choice(name = "avro-embedded", alias = "Embed Avro Schema")]
    Embedded,
    /// The content starts with the schema's id in a ConfluentSchemaRegistry.
    #[choice(
        name = "confluent-encoded",
        alias = "Confluent Schema Registry Reference",
        alias = "schema-reference-writer"
    )]
    Confluent,
}

impl WriteSchema {
    /// For Avro: whether to write a file with its schema, rather than bare records.
    pub fn is_embedded(&self) -> bool {
        self.schema_write_strategy.is_none_or(|strategy| strategy == Announcement::Embedded)
    }

    /// The service of a format. `formats` reads text where a given schema wants a date, and the reverse.
    pub fn service<E: Encoder>(
        self,
        setup: &Setup<'_>,
        formats: Formats,
        encoder: impl Fn() -> E + Send + Sync + 'static,
    ) -> Result<WriterService> {
        if self.schema_write_strategy == Some(Announcement::Embedded) && !E::CAN_EMBED_SCHEMA {
            return Err(Error::property("Schema Write Strategy", "only Avro can embed its schema"));
        }
        let by = match self.schema_access_strategy {
            WriteAccess::Inherit => None,
            WriteAccess::Name => Some(By::Name),
            WriteAccess::Text => Some(By::Text),
        };
        let announcement = self.schema_write_strategy.unwrap_or(Announcement::Nothing);
        Ok(WriterService::of_format(self.given.source(by, setup)?, announcement, formats, encoder))
    }
}
