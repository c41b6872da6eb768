use std::cell::Cell;

use weir_api::prelude::*;
use weir_expr::json::{Json, write_string};

use crate::{CORE_ATTRIBUTES, Destination};

/// The core attributes that an item derives only when they are read.
const DERIVED: [&str; 3] = ["uuid", "filename", "path"];

/// The most memory that is kept from one item for the next.
const KEPT_BUFFER: usize = 16 * 1024;

/// Writes attributes as one JSON object.
///
/// The listed attributes come first, in the order of the list, and the others in the order in which they were set.
/// With neither a list nor a regular expression, all are written.
#[derive(Processor)]
#[processor(name = "AttributesToJSON")]
#[route(success, "The JSON was written.")]
#[route(failure, "A value that was to be nested is not valid JSON.", only = java)]
#[writes("JSONAttributes", "The JSON, if the destination is an attribute.")]
#[writes("mime.type", "`application/json`, if the destination is the content.")]
#[difference(java = "Sets `mime.type`.", cpp = "Leaves `mime.type` alone, and counts `flow.id` as a core attribute.")]
pub struct AttributesToJson {
    /// The attributes to write, with commas between them.
    #[property]
    attributes_list: Vec<String>,
    /// Also writes each attribute whose whole name matches.
    #[property(name = "Attributes Regular Expression", alias = "attributes-to-json-regex", expand)]
    pattern: Option<Regex>,
    /// Where the JSON goes.
    #[property(default = "flowfile-attribute")]
    destination: Destination,
    /// Whether writing all attributes includes `uuid`, `filename`, `path`, `absolute.path`, `mime.type`, `priority`,
    /// `discard.reason` and `alternate.identifier`.
    #[property(default = "true")]
    include_core_attributes: bool,
    /// Whether a listed attribute that is missing is `null`. If not, it is `""`.
    #[property(default = "false")]
    null_value: bool,
    /// How a value is written that starts and ends with brackets or braces.
    #[property(name = "JSON Handling Strategy", default = "ESCAPED", only = java)]
    handling: Handling,
    /// Whether the content has a line for each member. It does not apply to an attribute.
    #[property(default = "false", only = java)]
    pretty_print: bool,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Handling {
    /// As a string, like any other.
    #[choice(name = "ESCAPED")]
    Escaped,
    /// As the array or object that it spells.
    #[choice(name = "NESTED")]
    Nested,
}

impl Build for AttributesToJson {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let mut listed: Vec<Listed> = Vec::new();
        for name in &self.attributes_list {
            if listed.iter().all(|known| known.name != *name) {
                let mut key = Vec::new();
                write_key(&mut key, name);
                listed.push(Listed { name: name.clone(), key, place: Cell::new(0) });
            }
        }
        let mut encoder = Encoder {
            settings: self,
            listed,
            is_cpp: setup.dialect() == Dialect::Cpp,
            derives: false,
            buffer: Vec::new(),
        };
        for name in DERIVED {
            encoder.derives |= encoder.adds(name)?;
        }
        Ok(Task::transform(encoder))
    }
}

struct Listed {
    name: String,
    /// Its JSON, up to the colon.
    key: Vec<u8>,
    /// Where the last item had it.
    place: Cell<usize>,
}

struct Encoder {
    settings: AttributesToJson,
    listed: Vec<Listed>,
    is_cpp: bool,
    /// Whether any of the unlisted attributes that it adds is a derived one.
    derives: bool,
    buffer: Vec<u8>,
}

impl Transform for Encoder {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let input = item.snapshot();
        if self.settings.destination == Destination::Attribute || self.settings.pretty_print {
            let mut buffer = std::mem::take(&mut self.buffer);
            self.write(&input, &mut buffer)?;
            let json = str::from_utf8(&buffer).expect("JSON made of text is text");
            match self.settings.destination {
                Destination::Attribute => item.set("JSONAttributes", json),
                Destination::Content => {
                    item.write_content(|out| Json::parse(json).map(|json| json.write_pretty(out)))?
                }
            }
            buffer.clear();
            buffer.shrink_to(KEPT_BUFFER);
            self.buffer = buffer;
        } else {
            item.write_content(|out| self.write(&input, out))?;
        }
        if self.settings.destination == Destination::Content && !self.is_cpp {
            item.set("mime.type", "application/json");
        }
        Ok(AttributesToJson::SUCCESS)
    }
}

impl Encoder {
    /// Whether an attribute is written after the listed ones.
    fn adds(&self, name: &str) -> Result<bool> {
        let is_core = || CORE_ATTRIBUTES.contains(&name) || self.is_cpp && name == "flow.id";
        Ok(match &self.settings.pattern {
            Some(pattern) => pattern.matches(name)? && self.listed.iter().all(|known| known.name != name),
            None => self.listed.is_empty() && (self.settings.include_core_attributes || !is_core()),
        })
    }

    /// Writes into an empty buffer.
    fn write(&self, item: &Item, out: &mut Vec<u8>) -> Result<()> {
        for Listed { name, key, place } in &self.listed {
            out.extend_from_slice(key);
            if let Some(value) = item.stored_attributes().get_near(name, place) {
                self.write_value(name, value, out)?;
            } else if let Some(derived) = item.get(name) {
                write_string(out, &derived);
            } else {
                out.extend_from_slice(if self.settings.null_value { b"null" } else { b"\"\"" });
            }
        }
        let mut add = |name: &str, value: &str| -> Result<()> {
            if self.adds(name)? {
                write_key(out, name);
                self.write_value(name, value, out)?;
            }
            Ok(())
        };
        if self.derives {
            item.attributes().try_for_each(|(name, value)| add(name, &value))?;
        } else if self.listed.is_empty() || self.settings.pattern.is_some() {
            item.stored_attributes().iter().try_for_each(|(name, value)| add(name, value))?;
        }
        match out.first_mut() {
            Some(first_comma) => *first_comma = b'{',
            None => out.push(b'{'),
        }
        out.push(b'}');
        Ok(())
    }

    #[inline]
    fn write_value(&self, name: &str, value: &str, out: &mut Vec<u8>) -> Result<()> {
        let is_bracketed = || matches!(value.trim_ascii().as_bytes(), [b'{', .., b'}'] | [b'[', .., b']']);
        if self.settings.handling == Handling::Nested && is_bracketed() {
            Json::parse(value).or_invalid(format_args!("cannot nest `{name}`"))?.write(out);
        } else {
            write_string(out, value);
        }
        Ok(())
    }
}

/// Every member starts with a comma; the first one becomes the opening brace.
fn write_key(out: &mut Vec<u8>, name: &str) {
    out.push(b',');
    write_string(out, name);
    out.push(b':');
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::Pairs;

    const LIST: &str = "Attributes List";
    const NESTED: (&str, &str) = ("JSON Handling Strategy", "NESTED");

    fn rig(properties: Pairs<'_>) -> Rig {
        Rig::new(AttributesToJson::DESCRIPTOR).set("Destination", "flowfile-content").set_all(properties)
    }

    #[test]
    fn writes_the_chosen_attributes() {
        let attributes = [("a", "994.440"), ("b\"", "é\\\n\u{1} !#"), ("list", " [1.50, {}] "), ("priority", "1")];
        let rows: &[(Pairs<'_>, &str)] = &[
            (
                &[("Include Core Attributes", "false")],
                r#"{"a":"994.440","b\"":"é\\\n\u0001 !#","list":" [1.50, {}] "}"#,
            ),
            (&[(LIST, "priority, a,a,path,none")], r#"{"priority":"1","a":"994.440","path":"./","none":""}"#),
            (&[(LIST, "none"), ("Null Value", "true")], r#"{"none":null}"#),
            (&[(LIST, "path"), ("attributes-to-json-regex", "p.*")], r#"{"path":"./","priority":"1"}"#),
            (&[("Attributes Regular Expression", "is")], "{}"),
            (&[(LIST, "list,a"), NESTED], r#"{"list":[1.50,{}],"a":"994.440"}"#),
            (&[(LIST, "a,path"), ("Pretty Print", "true")], "{\n  \"a\" : \"994.440\",\n  \"path\" : \"./\"\n}"),
        ];
        for (properties, expected) in rows {
            let out = rig(properties).input_with("old", &attributes).run();
            assert_eq!(out.one("success").text(), *expected);
            assert_eq!(out.one("success").attribute("mime.type"), "application/json");
        }
    }

    #[test]
    fn by_default_all_go_into_an_attribute() {
        let out = Rig::new(AttributesToJson::DESCRIPTOR).input_with("kept", &[("a", "1")]).run();
        let (item, uuid) = (out.one("success"), out.one("success").attribute("uuid"));
        let expected = format!(r#"{{"a":"1","uuid":"{uuid}","filename":"{uuid}","path":"./"}}"#);
        assert_eq!(
            (item.attribute("JSONAttributes"), &*item.text(), item.get("mime.type")),
            (&*expected, "kept", None)
        );
    }

    #[test]
    fn items_may_differ_in_their_attributes() {
        let rig = rig(&[(LIST, "b,c")]).dialect(Dialect::Cpp).input_with("", &[("a", "0"), ("b", "1"), ("c", "2")]);
        let out = rig.input_with("", &[("b", "3"), ("c", "4")]).input_with("", &[("c", "5")]).run();
        assert_eq!(out.texts("success"), [r#"{"b":"1","c":"2"}"#, r#"{"b":"3","c":"4"}"#, r#"{"b":"","c":"5"}"#]);
        assert_eq!(out.on("success")[0].get("mime.type"), None);
    }

    #[test]
    fn a_value_that_cannot_be_nested_fails_its_item_unchanged() {
        let out = rig(&[(LIST, "a"), NESTED]).input_with("old", &[("a", "[x]")]).input_with("", &[("a", "[]")]).run();
        assert_eq!((&*out.one("failure").text(), &*out.one("success").text()), ("old", r#"{"a":[]}"#));
    }
}
