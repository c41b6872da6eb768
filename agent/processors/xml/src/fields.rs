//! Turns an element into a record: its attributes and children are the fields, and those that repeat are arrays.

use weir_api::prelude::*;
use weir_record::{Record, Schema, Type, Value};

use crate::tree::Node;

#[derive(Clone, Copy)]
pub struct Mapping<'a> {
    /// The field for text beside attributes or children. If it is empty, that text is dropped.
    pub content_field: &'a str,
    pub attribute_prefix: &'a str,
}

impl Mapping<'_> {
    pub fn record(self, element: Node<'_>, schema: Option<&Schema>, record: &mut Record) -> Result<()> {
        self.fill(element, Expected::Record(schema), record)
    }

    fn fill(self, element: Node<'_>, expected: Expected<'_>, record: &mut Record) -> Result<()> {
        let mut filler = record.fill();
        for (index, child) in element.children().filter(|child| !child.is_repeat()).enumerate() {
            let (name, kind) = match expected {
                Expected::Map(_) if child.is_attribute() => continue,
                Expected::Map(kind) => (child.name(), kind),
                Expected::Record(None) => (child.name(), &Type::Any),
                Expected::Record(Some(schema)) => self.field(child, schema, index),
            };
            match child.has_namesake() {
                true => self.array(child, kind, filler.field(name))?,
                false => self.value(child, kind, filler.field(name))?,
            }
        }
        let field = self.content_field;
        if !element.text().is_empty() && !field.is_empty() {
            if element.child(field).is_some() {
                let name = element.name();
                let advice = "give the text another name with `field_name_for_content`";
                return Err(Error::invalid(format!("<{name}> has both text and a `{field}`; {advice}")));
            }
            filler.field(field).set_str(element.text());
        }
        filler.finish()
    }

    /// A schema may name an attribute with or without its prefix.
    fn field<'a>(self, child: Node<'a>, schema: &'a Schema, likely: usize) -> (&'a str, &'a Type) {
        if let Some(field) = schema.fields().get(likely).filter(|field| *field.name == *child.name()) {
            return (child.name(), &field.kind);
        }
        let bare = child.name().strip_prefix(self.attribute_prefix).filter(|_| child.is_attribute());
        let known = |name| schema.field(name).map(|field| (name, &field.kind));
        known(child.name()).or_else(|| known(bare?)).unwrap_or((child.name(), &Type::Any))
    }

    fn array(self, first: Node<'_>, kind: &Type, value: &mut Value) -> Result<()> {
        if !matches!(kind, Type::Any | Type::Array(_) | Type::Choice(_)) {
            return Err(Error::invalid(format!("<{}> repeats, but the schema has no array there", first.name())));
        }
        let elements = value.make_array();
        elements.resize(first.namesakes().count(), Value::Missing);
        first.namesakes().zip(elements).try_for_each(|(node, element)| self.value(node, kind, element))
    }

    #[inline]
    fn value(self, node: Node<'_>, kind: &Type, value: &mut Value) -> Result<()> {
        let text = node.text();
        let is_empty = text.is_empty() && !node.is_attribute();
        match kind {
            _ if is_empty && !node.has_children() => *value = Value::Null,
            Type::Array(element) => return self.value(node, element, value),
            Type::Record(schema) => return self.record(node, Some(schema), value.make_record()),
            Type::Map(kind) => return self.fill(node, Expected::Map(kind), value.make_record()),
            Type::Any | Type::Choice(_) if node.has_children() => return self.record(node, None, value.make_record()),
            Type::Any if text.trim_ascii().len() < text.len() && text.trim_ascii().parse::<f64>().is_ok() => {
                value.set_str(text.trim_ascii());
            }
            _ if is_empty => *value = Value::Null,
            _ => value.set_str(text),
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Expected<'a> {
    Record(Option<&'a Schema>),
    Map(&'a Type),
}
