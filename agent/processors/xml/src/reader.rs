//! XMLReader.

use std::sync::Arc;

use weir_api::prelude::*;
use weir_api::{Property, Subject};
use weir_record::{Decoder, Formats, GivenSchema, ReadStrategy, ReaderService, Record, Schema, Schemas};

use crate::document::{Document, Options, Step};
use crate::fields::Mapping;
use crate::tree::Node;

const UNUSUALLY_MANY_NODES: usize = 10_000;

/// Reads XML elements as records. Attributes and children are fields, and children of one name are an array.
///
/// An empty element is null, and namespace prefixes are dropped. Documents may follow one another. A DOCTYPE is passed
/// over: nothing is fetched, and an entity that it declares is an error where it is used. A record may have 16 MiB and
/// 500,000 elements and attributes, nested 100 deep.
///
/// A native flow also drops the indentation around text that has a line of its own, `xsi:nil` and schema locations.
#[derive(Service)]
#[service(name = "XMLReader", short = "xml")]
pub struct XmlReader {
    /// Where the schema comes from.
    #[property(default = "infer-schema")]
    schema_access_strategy: ReadStrategy,
    #[property(flatten)]
    given: GivenSchema,
    #[property(flatten)]
    formats: Formats,
    /// `true` if the root is a wrapper whose children are the records, and `false` if it is the one record. `detect`
    /// goes by the names in a given schema. Without one, a root is a wrapper if it holds only elements of one name
    /// that have no text of their own; such rows beside attributes or other elements, or in a second wrapper, are
    /// an error.
    #[property(
        name = "Expect Records as Array",
        alias = "record_format",
        default = "false",
        native_default = "detect"
    )]
    expects_array: Expr,
    /// The records are the elements of this name, however deep, and all else is passed over. It takes the place of
    /// `Expect Records as Array`. Not in NiFi.
    #[property(name = "Name of Record Tag")]
    record_tag: Option<String>,
    /// Whether attributes become fields.
    #[property(name = "Parse XML Attributes", default = "true", cpp_default = "false")]
    parses_attributes: bool,
    /// Goes before the name of each attribute.
    #[property]
    attribute_prefix: Option<Expr>,
    /// The field for the text of an element that also has attributes or children. Without it, that text is dropped.
    #[property(name = "Field Name for Content", alias = "content_field_name", default = "value", java_default = "")]
    content_field: Option<Expr>,
    /// Overrides the encoding that the document declares, which by default is UTF-8. Not in NiFi.
    #[property]
    character_set: Option<Charset>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Root {
    Record,
    Wrapper,
    Detect,
}

fn root(text: &str) -> Result<Root, String> {
    match bool::parse(text) {
        Ok(is_wrapper) => Ok(if is_wrapper { Root::Wrapper } else { Root::Record }),
        Err(_) if text.trim().eq_ignore_ascii_case("detect") => Ok(Root::Detect),
        Err(_) => Err(format!("`{text}` is not `true`, `false` or `detect`")),
    }
}

impl Provide for XmlReader {
    type Service = ReaderService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<ReaderService> {
        let schemas = self.given.source(self.schema_access_strategy.by(), setup)?;
        if let Some(constant) = self.expects_array.constant() {
            root(constant).or_blame("Expect Records as Array")?;
        }
        let options = Options {
            charset: self.character_set,
            skips_attributes: !self.parses_attributes,
            attribute_prefix: String::new(),
            tidies: setup.dialect() == Dialect::Native,
        };
        let settings = Arc::new(Settings {
            expects_array: self.expects_array,
            record_tag: self.record_tag.map(|tag| tag.rsplit(':').next().unwrap_or_default().to_owned()),
            attribute_prefix: self.attribute_prefix,
            content_field: self.content_field,
        });
        Ok(ReaderService::of_format(schemas.map_or(Schemas::Inferred, Schemas::Given), self.formats, move || {
            XmlDecoder {
                settings: Arc::clone(&settings),
                document: Document::new(options.clone()),
                root: Root::Record,
                schema: None,
                content_field: String::new(),
                row_name: String::new(),
                waiting: None,
                has_record: false,
            }
        }))
    }
}

struct Settings {
    expects_array: Expr,
    record_tag: Option<String>,
    attribute_prefix: Option<Expr>,
    content_field: Option<Expr>,
}

struct XmlDecoder {
    settings: Arc<Settings>,
    document: Document,
    root: Root,
    schema: Option<Arc<Schema>>,
    content_field: String,
    /// The name of the rows, if the root was detected as their wrapper.
    row_name: String,
    /// A row that detection has read already.
    waiting: Option<usize>,
    has_record: bool,
}

impl XmlDecoder {
    /// Reads up to the end of the next record, and returns its index in the tree.
    fn find(&mut self) -> Result<Option<usize>> {
        if let Some(row) = self.waiting.take() {
            return Ok(Some(row));
        }
        let mut has_others = false;
        while self.document.next_element()? {
            let (name, is_root) = (self.document.tree.node(0).name(), self.document.depth() == 1);
            match (&self.settings.record_tag, self.root) {
                (Some(tag), _) if tag != name => {
                    has_others |= !is_root;
                    continue;
                }
                (None, Root::Wrapper) if is_root => continue,
                (None, Root::Detect) if is_root => match self.detect().map_err(|error| self.advised(error))? {
                    None => continue,
                    found => return Ok(found),
                },
                (None, Root::Detect) if name != self.row_name => return Err(ambiguous(&self.row_name)),
                _ => {}
            }
            return self.document.finish_element().map(|()| Some(0));
        }
        match &self.settings.record_tag {
            Some(tag) if has_others && !self.has_record => Err(Error::invalid(format!("there is no element <{tag}>"))),
            _ => Ok(None),
        }
    }

    #[cold]
    fn advised(&self, error: Error) -> Error {
        match self.document.tree.len() > UNUSUALLY_MANY_NODES {
            true => error.context("the root was taken as one record, since `name_of_record_tag` is not set"),
            false => error,
        }
    }

    /// Reads the root until it shows what it is: no further than its second row, if it is a wrapper.
    fn detect(&mut self) -> Result<Option<usize>> {
        let first = self.document.tree.len();
        let names_field = |node: Node<'_>| self.schema.as_ref().is_some_and(|it| it.resolve(node.name()).is_some());
        let mut is_record = (1..first).any(|attribute| names_field(self.document.tree.node(attribute)));
        // A schema that does not name the root's attributes has no use for them.
        let may_wrap = first == 1 || self.schema.is_some();
        let mut last: Option<usize> = None;
        while let Step::Start(index) = self.document.step()? {
            self.document.finish_element()?;
            let (tree, child) = (&self.document.tree, self.document.tree.node(index));
            is_record |= names_field(child);
            let before = last.replace(index).map(|before| tree.node(before));
            let is_pair = |before: &Node<'_>| before.name() == child.name() && is_row(*before) && is_row(child);
            if let Some(before) = before.filter(is_pair).filter(|_| !is_record) {
                if may_wrap && before.index == first {
                    child.name().clone_into(&mut self.row_name);
                    self.waiting = Some(index);
                    return Ok(Some(first));
                } else if child.has_children() {
                    return Err(ambiguous(child.name()));
                }
            }
        }
        let tree = &self.document.tree;
        match last.map(|last| tree.node(last)) {
            _ if is_record || !tree.node(0).text().is_empty() => Ok(Some(0)),
            None if may_wrap => Ok(None),
            Some(only) if only.index == first && is_row(only) && may_wrap => {
                match wrapped_row(only).filter(|_| self.schema.is_none()) {
                    Some(row) => Err(ambiguous(row.name())),
                    None => Ok(Some(first)),
                }
            }
            Some(only) if only.index == first && is_row(only) && only.has_children() => Err(ambiguous(only.name())),
            _ => Ok(Some(0)),
        }
    }
}

fn is_row(element: Node<'_>) -> bool {
    element.text().is_empty()
}

/// The first row, if an element holds nothing but rows, perhaps within further wrappers.
fn wrapped_row(element: Node<'_>) -> Option<Node<'_>> {
    let first = element.children().next()?;
    match element.children().count() {
        1 => wrapped_row(first),
        count => (first.namesakes().filter(|row| is_row(*row) && row.has_children()).count() == count).then_some(first),
    }
}

#[cold]
fn ambiguous(row: &str) -> Error {
    Error::invalid(format!(
        "the root has <{row}> beside or within other things; set `name_of_record_tag: {row}` if each <{row}> \
         is a record, or `expect_records_as_array: false` if the root is one"
    ))
}

impl Decoder for XmlDecoder {
    const IS_TEXTUAL: bool = true;

    fn open(
        &mut self,
        content: &Content,
        item: &dyn Subject,
        given: Option<&Arc<Schema>>,
    ) -> Result<Option<Arc<Schema>>> {
        let settings = &*self.settings;
        self.root = root(&settings.expects_array.text(item)?)
            .map_err(|cause| Error::invalid(cause).context("Expect Records as Array"))?;
        for (expression, text) in [
            (&settings.attribute_prefix, &mut self.document.options.attribute_prefix),
            (&settings.content_field, &mut self.content_field),
        ] {
            if let Some(expression) = expression {
                expression.text(item)?.trim().clone_into(text);
            }
        }
        (self.schema, self.waiting, self.has_record) = (given.cloned(), None, false);
        self.document.open(content).map(|()| None)
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        let Some(index) = self.find()? else { return Ok(false) };
        self.has_record = true;
        let attribute_prefix = &self.document.options.attribute_prefix;
        let mapping = Mapping { content_field: &self.content_field, attribute_prefix };
        mapping.record(self.document.tree.node(index), self.schema.as_deref(), record).map(|()| true)
    }

    fn close(&mut self) {
        self.document.close();
    }
}
