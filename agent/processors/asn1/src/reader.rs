//! JASN1Reader.

use std::path::PathBuf;
use std::sync::Arc;

use weir_api::prelude::*;
use weir_api::{Subject, policy};
use weir_record::{Decoder, Field, Formats, ReaderService, Record, Schema, Schemas, Type, Value};

use crate::ber::Element;
use crate::decode::Walk;
use crate::model::Model;
use crate::parser;
use crate::stream::{Stream, Way};
use crate::syntax::Module;

/// Reads values in ASN.1's Basic Encoding Rules, and so also in DER and CER, by the modules that define their type.
///
/// Values follow one another, perhaps with bytes of 00 or FF between them. Each is a record, or if it is a list, each of
/// its elements is. What is not a SEQUENCE, SET or CHOICE stands in a field `value`. Fields are named as in NiFi, so
/// `call-type` is `callType`. An OCTET STRING is hexadecimal text, one of a type `TBCD-STRING` is its digits, a BIT STRING
/// is zeros and ones, an ENUMERATED is its number, a NULL is true, and UTCTime and GeneralizedTime are text. ANY and the
/// fields of information object classes are the hexadecimal text of their element.
///
/// The modules are read when the flow is loaded; nothing is compiled. Constraints are not checked, unknown extensions are
/// skipped, and types as parameters, EXTERNAL and EMBEDDED PDV are not known. Unlike in NiFi, an absent field has its
/// DEFAULT if that is a number, a truth value, a string or a name of its type. A record may have 16 MiB, a million values
/// and 64 levels; what surrounds it may have any size. It is tested against asn1tools.
#[derive(Service)]
#[service(name = "JASN1Reader")]
#[refused("Iterator Provider Class Name", "Java classes cannot be loaded")]
#[inert("Schema Preparation Strategy", "modules are read as they are")]
#[inert("Schema Preparation Directory", "modules are read as they are")]
pub struct Jasn1Reader {
    /// The files of the modules.
    #[property(name = "ASN.1 Files", alias = "asn-files", expand)]
    files: Vec<PathBuf>,
    /// The type of the values: `MODULE-NAME.Type`, or only `Type`.
    #[property]
    root_model_name: Option<Expr>,
    /// The same by the name of NiFi's Java class, such as `module.name.Type`.
    #[property]
    root_model_class_name: Option<Expr>,
    /// A field of that type, or a path such as `batch.events`, whose value or elements are the records instead.
    #[property]
    record_field: Option<Expr>,
}

struct Settings {
    modules: Vec<Module>,
    root: Expr,
    field: Option<Expr>,
}

/// What is worked out once for a root and a field.
struct Plan {
    root: String,
    field: String,
    model: Model,
    way: Way,
    schema: Arc<Schema>,
    is_wrapped: bool,
}

impl Plan {
    fn new(modules: &[Module], root: &str, field: &str) -> Result<Self> {
        let model = Model::new(modules, root).map_err(|cause| Error::property("Root Model Name", cause))?;
        let way = Way::new(&model, field).map_err(|cause| Error::property("Record Field", cause))?;
        let (schema, is_wrapped) = match &model.types[way.target] {
            Type::Record(schema) => (Arc::clone(schema), false),
            kind => (Arc::new(Schema::new([Field::new("value", kind.clone())])?), true),
        };
        Ok(Self { root: root.into(), field: field.into(), model, way, schema, is_wrapped })
    }
}

impl Provide for Jasn1Reader {
    type Service = ReaderService;

    fn provide(self, _: &mut Setup<'_>) -> Result<ReaderService> {
        let ((Some(root), None) | (None, Some(root))) = (self.root_model_name, self.root_model_class_name) else {
            return Err(Error::property("Root Model Name", "give either this or Root Model Class Name"));
        };
        let mut modules = Vec::new();
        for path in &self.files {
            let bytes = policy::read(path).map_err(|error| error.to_string());
            let parsed = bytes.and_then(|bytes| parser::modules(&Charset::UTF_8.decode_file(&bytes)));
            modules.extend(
                parsed.map_err(|cause| Error::property("ASN.1 Files", format!("{}: {cause}", path.display())))?,
            );
        }
        if modules.is_empty() {
            return Err(Error::property(
                "ASN.1 Files",
                "give the files of the modules; compiled classes cannot be loaded",
            ));
        }
        let field = self.record_field.as_ref().and_then(Expr::constant).map_or("", String::as_str);
        let plan = root.constant().map(|root| Plan::new(&modules, root, field).map(Arc::new)).transpose()?;
        let settings = Arc::new(Settings { modules, root, field: self.record_field });
        Ok(ReaderService::of_format(Schemas::Stated, Formats::default(), move || BerDecoder {
            settings: Arc::clone(&settings),
            plans: plan.iter().cloned().collect(),
            reading: None,
            element: Vec::new(),
            text: String::new(),
            holder: Value::Missing,
        }))
    }
}

struct BerDecoder {
    settings: Arc<Settings>,
    /// The last few.
    plans: Vec<Arc<Plan>>,
    reading: Option<(Arc<Plan>, Stream)>,
    element: Vec<u8>,
    text: String,
    /// Holds the caller's record while it is filled.
    holder: Value,
}

impl Decoder for BerDecoder {
    const IS_TEXTUAL: bool = false;

    fn open(&mut self, content: &Content, item: &dyn Subject, _: Option<&Arc<Schema>>) -> Result<Option<Arc<Schema>>> {
        let root = self.settings.root.text(item)?;
        let field = self.settings.field.as_ref().map(|field| field.text(item)).transpose()?.unwrap_or_default();
        let plan = match self.plans.iter().find(|plan| plan.root == root && plan.field == field) {
            Some(plan) => Arc::clone(plan),
            None => {
                let plan = Arc::new(Plan::new(&self.settings.modules, &root, &field).map_err(Error::invalid)?);
                self.plans.truncate(15);
                self.plans.insert(0, Arc::clone(&plan));
                plan
            }
        };
        let schema = Arc::clone(&plan.schema);
        self.reading = Some((plan, Stream::new(content.seekable()?)));
        Ok(Some(schema))
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        let Some((plan, stream)) = &mut self.reading else { return Ok(false) };
        if !stream.next(&plan.way, &mut self.element)? {
            return Ok(false);
        }
        let element = Element::take(&mut self.element.as_slice(), 0)?;
        let mut walk = Walk { model: &plan.model, text: &mut self.text, values: 0 };
        if plan.is_wrapped {
            walk.value(plan.way.target, element, &mut record.reuse(&plan.schema)[0], 0)?;
        } else {
            std::mem::swap(record, self.holder.make_record());
            let walked = walk.value(plan.way.target, element, &mut self.holder, 0);
            std::mem::swap(record, self.holder.make_record());
            walked?;
        }
        Ok(true)
    }

    fn close(&mut self) {
        self.reading = None;
        self.element.shrink_to(64 * 1024);
    }
}
