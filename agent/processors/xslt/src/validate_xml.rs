//! ValidateXml.

use std::io::{self, BufReader, Read};

use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_processors_xml::Input;
use xslt2::xsd_schema::validation::{
    SchemaValidator, ValidationError, ValidationFlags, ValidationSink, ValidationWarning, drive_quick_xml,
};
use xslt2::xsd_schema::{EmbeddedLoader, SchemaError, SchemaLoader, SchemaResult, SchemaSet, SchemaSetBuilder};

use crate::apart::{Apart, Desk};
use crate::{MAX_NAMES, source};

/// Checks XML against an XML Schema 1.0, or only that it is well-formed.
///
/// The schema may include and import other files, but nothing from a server. Schema locations in the content are not
/// followed, a DOCTYPE is passed over, and any entity but XML's own five is an error. The content may have any size,
/// but one text at most 16 MiB, and 256 levels. Keys and IDs are kept in memory.
///
/// Tested against xmllint.
#[derive(Processor)]
#[route(valid, "The XML is valid.")]
#[route(invalid, "It is not, or it is not XML.")]
#[writes("validatexml.invalid.error", "On `invalid`: the first fault.")]
pub struct ValidateXml {
    /// The path or `file:` URL of the schema. Without it, any well-formed XML is valid.
    #[property(expand)]
    schema_file: Option<String>,
    /// The attribute to check instead of the content.
    #[property(name = "XML Source Attribute", expand)]
    source_attribute: Option<String>,
}

impl Build for ValidateXml {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        Apart::start(false, move |desk| self.shift(desk))
    }
}

impl ValidateXml {
    fn shift(&self, desk: &mut Desk) -> Result<()> {
        let schemas = self.schema_file.as_deref().map_or(Ok(SchemaSet::new()), compile).or_blame("Schema File")?;
        let flags = ValidationFlags::default() & !ValidationFlags::BUILD_PSVI_TYPED_VALUES;
        let (validator, own_names) = (SchemaValidator::new(&schemas, flags), schemas.name_table.len());
        let apply = |item: &mut Item| match self.validate(item, &validator, &schemas) {
            Err(error) if error.kind() == ErrorKind::Invalid => {
                item.set("validatexml.invalid.error", format!("{:.1000}", error.to_string()));
                Ok(Self::INVALID)
            }
            other => other.map(|()| Self::VALID),
        };
        while desk.serve(apply) && schemas.name_table.len() < own_names + MAX_NAMES {}
        Ok(())
    }

    fn validate(&self, item: &Item, validator: &SchemaValidator<'_>, schemas: &SchemaSet) -> Result<()> {
        let input = match &self.source_attribute {
            Some(name) => {
                let text = item.get(name).ok_or_else(|| Error::invalid(format!("there is no attribute `{name}`")))?;
                Input::open(&text.into_owned().into(), Some(Charset::UTF_8))?
            }
            None => Input::open(&item.content(), None)?,
        };
        let (mut stream, mut first) = (Stream(input), None);
        let mut run = validator.start_run(FirstFault(&mut first));
        run.set_parse_limits(source::limits());
        let parsed = drive_quick_xml(BufReader::new(&mut stream), &mut run, schemas);
        drop(run);
        stream.0.fault.map_or(Ok(()), Err)?;
        parsed.map_err(Error::invalid)?;
        first.filter(|_| self.schema_file.is_some()).map_or(Ok(()), Err)
    }
}

fn compile(location: &str) -> Result<SchemaSet> {
    let path = source::locate(location)?;
    let text = source::text(&source::read(&path)?, true)?;
    let builder = SchemaSetBuilder::with_loader(Box::new(Files)).add_source(&text, &path.to_string_lossy());
    let compiled = builder.and_then(SchemaSetBuilder::compile).map_err(Error::invalid)?;
    match compiled.directive_failures() {
        [] => Ok(compiled.into_schema_set()),
        [failure, ..] => Err(Error::invalid(failure)),
    }
}

#[derive(Debug)]
struct Files;

impl SchemaLoader for Files {
    fn load(&self, location: &str) -> SchemaResult<String> {
        if location.starts_with("embedded://") {
            return EmbeddedLoader::new().load(location);
        }
        let text = source::locate(location).and_then(|path| source::text(&source::read(&path)?, true));
        text.map_err(|error| SchemaError::resolution(error.to_string()))
    }

    fn can_load(&self, _: &str) -> bool {
        true
    }
}

/// The input without its limit on a record, in whose place the parser has limits of its own.
struct Stream(Input);

impl Read for Stream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.taken = 0;
        self.0.read(into)
    }
}

struct FirstFault<'a>(&'a mut Option<Error>);

impl ValidationSink for FirstFault<'_> {
    fn on_error(&mut self, error: ValidationError) {
        self.0.get_or_insert_with(|| match error.instance_path() {
            Some(path) => Error::invalid(&error).context(path.to_string().replace("Q{}", "")),
            None => Error::invalid(&error),
        });
    }

    fn on_warning(&mut self, _: ValidationWarning) {}
}
