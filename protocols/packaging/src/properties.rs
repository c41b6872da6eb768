//! Attributes as the XML of `java.util.Properties`.

use std::io::{self, Write};

use quick_xml::XmlVersion::Implicit1_0;
use quick_xml::events::Event;

use crate::invalid;

/// Java insists on this document type, and never fetches it.
pub const START: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
    <!DOCTYPE properties SYSTEM \"http://java.sun.com/dtd/properties.dtd\">\n<properties>\n";
pub const END: &str = "</properties>\n";

pub fn write_entry(name: &str, value: &str, out: &mut Vec<u8>) -> io::Result<()> {
    for (markup, text) in [("<entry key=\"", name), ("\">", value)] {
        out.extend(markup.as_bytes());
        for character in text.chars() {
            match character {
                '\0' => return Err(invalid("version 1 cannot hold an attribute with a NUL character")),
                // A reader would change line ends and tabs. Java's takes the highest characters only as two halves.
                ..' ' | '<' | '>' | '&' | '"' | '\u{10000}'.. => {
                    character.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "&#x{unit:x};"))?;
                }
                _ => out.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
    }
    out.write_all(b"</entry>\n")
}

pub fn read(xml: &[u8], add: &mut dyn FnMut(&str, &str)) -> Result<(), Box<dyn std::error::Error>> {
    let xml = join_halves(str::from_utf8(xml)?);
    let mut reader = quick_xml::Reader::from_str(&xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut name, mut value) = (None, String::new());
    loop {
        match reader.read_event()? {
            Event::Start(element) if element.name().as_ref() == "entry" => {
                let key = element.try_get_attribute("key")?.ok_or("an entry has no key")?;
                name = Some(key.normalized_value(Implicit1_0)?.into_owned());
                value.clear();
            }
            Event::Text(text) => value += &text.xml10_content(),
            Event::CData(text) => value += &text.xml10_content(),
            Event::GeneralRef(reference) => value += &quick_xml::escape::unescape(&format!("&{};", &*reference))?,
            Event::End(element) if element.name().as_ref() == "properties" => return Ok(()),
            Event::End(_) => name.take().into_iter().for_each(|name| add(&name, &value)),
            Event::Eof => return Err("the document ends early".into()),
            _ => {}
        }
    }
}

/// Replaces each pair such as `&#xd83d;&#xde00;`, which is not valid XML, with its character.
fn join_halves(mut rest: &str) -> String {
    const HALF: usize = "&#xd83d;".len();
    let unit = |text: &str, at: usize| {
        u16::from_str_radix(text.get(at..at + HALF)?.strip_prefix("&#x")?.strip_suffix(';')?, 16).ok()
    };
    let mut joined = String::with_capacity(rest.len());
    while let Some(at) = rest.find("&#xd") {
        let pair = unit(rest, at).zip(unit(rest, at + HALF));
        let character = pair.and_then(|pair| char::decode_utf16([pair.0, pair.1]).next()?.ok());
        let character = character.filter(|character| character.len_utf16() == 2);
        joined += &rest[..at];
        joined.push(character.unwrap_or('&'));
        rest = &rest[at + if character.is_some() { 2 * HALF } else { 1 }..];
    }
    joined + rest
}
