//! EvaluateXPath.

use weir_api::prelude::*;
use weir_processors_attributes::Destination;
use xslt2::NameTable;
use xslt2::bumpalo::Bump;
use xslt2::xsd_schema::document::{BufferDocumentBuilder, SerializeOptions, serialize};
use xslt2::xsd_schema::namespace::NamespaceContextSnapshot;
use xslt2::xsd_schema::xpath::{DomNavigator, DomNodeType, XPathContext, XPathExpr, XmlItem, atomize};

use crate::{MAX_NAMES, source};

const PREFIXES: [(&str, &str); 4] = [
    ("fn", "http://www.w3.org/2005/xpath-functions"),
    ("xml", "http://www.w3.org/XML/1998/namespace"),
    ("xs", "http://www.w3.org/2001/XMLSchema"),
    ("xsi", "http://www.w3.org/2001/XMLSchema-instance"),
];

/// Copies values out of XML content, by XPath 2.0.
///
/// Write a name in a namespace as `*:name`; only the prefixes `fn`, `xml`, `xs` and `xsi` are known. What XPath 3 added
/// is refused, and no other document can be read. The content may have 16 MiB and 256 levels. Any entity but XML's own
/// five is an error. Where NiFi puts an XML declaration before a text node, this gives only the text.
///
/// Tested against Saxon-HE 12.
#[derive(Processor)]
#[route(matched, "The values were copied.")]
#[route(unmatched, "A path of the type `nodeset` found nothing. The item is unchanged.")]
#[route(failure, "The content is not XML, or a path of the type `nodeset` found several nodes.")]
#[writes("<name>", "The value of the path, if the destination is an attribute.")]
pub struct EvaluateXPath {
    /// Where the values go. The content takes exactly one path, whose name does not matter.
    #[property(default = "flowfile-content")]
    destination: Destination,
    /// What is written of a result.
    #[property(default = "auto-detect")]
    return_type: ReturnType,
    /// Whether the content may have a DOCTYPE. It is passed over, and one that gives attributes defaults is an error.
    /// NiFi 1.9 allowed one by default.
    #[property(name = "Allow DTD", alias = "Validate DTD", default = "false")]
    allows_doctype: bool,
    /// The name of an attribute, and the path of its value.
    #[property(dynamic)]
    paths: Dynamic<String>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum ReturnType {
    /// `string` for attributes, `nodeset` for the content.
    #[choice(name = "auto-detect")]
    Auto,
    /// The only node found. An element is written as an indented document.
    #[choice(name = "nodeset")]
    Node,
    /// The text of the first thing found, or the empty text.
    #[choice(name = "string")]
    Text,
}

impl Build for EvaluateXPath {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        let to_content = self.destination == Destination::Content;
        if to_content && self.paths.len() != 1 {
            return Err(Error::property("Destination", "the content takes one XPath; for more use flowfile-attribute"));
        }
        if self.return_type == ReturnType::Auto {
            self.return_type = if to_content { ReturnType::Node } else { ReturnType::Text };
        }
        if self.return_type == ReturnType::Text && !self.paths.is_empty() {
            setup.remove_route(Self::UNMATCHED);
        }
        let (names, paths) = self.compile()?;
        Ok(Task::transform(Evaluator { settings: self, names, paths, arena: Bump::new() }))
    }
}

impl EvaluateXPath {
    fn compile(&self) -> Result<(NameTable, Vec<XPathExpr>)> {
        let names = NameTable::new();
        let compile = |(name, path): &(String, String)| XPathExpr::compile(path, &context(&names)).or_blame(name);
        let paths = self.paths.iter().map(compile).collect::<Result<_>>()?;
        Ok((names, paths))
    }
}

fn context(names: &NameTable) -> XPathContext<'_> {
    let bindings = PREFIXES.iter().map(|(prefix, uri)| (names.add(prefix), names.add(uri))).collect();
    XPathContext::new(names).with_namespaces(NamespaceContextSnapshot { default_ns: None, bindings })
}

struct Evaluator {
    settings: EvaluateXPath,
    names: NameTable,
    paths: Vec<XPathExpr>,
    arena: Bump,
}

impl Transform for Evaluator {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let values = self.evaluate(item);
        if self.arena.allocated_bytes() > 1 << 20 {
            self.arena = Bump::new();
        }
        self.arena.reset();
        if self.names.len() > MAX_NAMES {
            (self.names, self.paths) = self.settings.compile()?;
        }
        let Some(values) = values?.filter(|values| !values.is_empty()) else { return Ok(EvaluateXPath::UNMATCHED) };
        for ((name, _), value) in self.settings.paths.iter().zip(values) {
            match self.settings.destination {
                Destination::Attribute => item.set(name, value),
                Destination::Content => item.set_bytes(value.as_bytes()),
            }
        }
        Ok(EvaluateXPath::MATCHED)
    }
}

impl Evaluator {
    /// The value of each path, unless one that needs a node finds none.
    fn evaluate(&self, item: &Item) -> Result<Option<Vec<String>>> {
        let text = source::text(&item.content(), self.settings.allows_doctype)?;
        let builder = BufferDocumentBuilder::new(&self.arena, &self.names, None, Default::default());
        let document = builder.and_then(|it| it.with_parse_limits(source::limits()).build(text.as_bytes()));
        let (document, context) = (document.or_invalid("the XML is malformed")?, context(&self.names));
        let (mut values, wants_node) = (Vec::new(), self.settings.return_type == ReturnType::Node);
        for path in &self.paths {
            let found = path.evaluator(&context).run_with_node(document.create_navigator());
            values.push(match &found.or_invalid(path.source())?.into_vec()[..] {
                [] if wants_node => return Ok(None),
                [] => String::new(),
                several @ [_, _, ..] if wants_node => {
                    return Err(Error::invalid(format!("`{}` finds {} nodes, not one", path.source(), several.len())));
                }
                [XmlItem::Node(node)]
                    if wants_node && matches!(node.node_type(), DomNodeType::Root | DomNodeType::Element) =>
                {
                    let options = SerializeOptions { xml_declaration: false, standalone: None, indent: Some(3) };
                    let markup = serialize::to_string(node, &options).map_err(Error::invalid)?;
                    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{markup}\n")
                }
                [XmlItem::Node(node), ..] => node.value(),
                [XmlItem::Atomic(value), ..] => atomize::string_value(value),
            });
        }
        Ok(Some(values))
    }
}
