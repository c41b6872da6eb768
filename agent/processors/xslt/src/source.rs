//! Documents, decoded and within limits.

use std::io::{BufRead, Read};
use std::path::Path;

use quick_xml::events::Event;
use weir_api::policy;
use weir_api::prelude::*;
use weir_processors_xml::Input;
use xslt2::resolver::uri_to_path;
use xslt2::xsd_schema::xml::ParseLimits;

const MAX_SIZE: usize = 16 << 20;

pub fn limits() -> ParseLimits {
    ParseLimits::none().with_max_depth(256).with_max_text_bytes(MAX_SIZE).with_max_attribute_value_bytes(MAX_SIZE)
}

/// A whole document as UTF-8.
pub fn text(content: &Content, allows_doctype: bool) -> Result<String> {
    if content.len() > MAX_SIZE as u64 {
        return Err(Error::invalid(format!("the document is larger than {} MiB", MAX_SIZE >> 20)));
    }
    let (mut input, mut text) = (Input::open(content, None)?, Vec::new());
    while let Ok(piece @ [_, ..]) = input.fill_buf() {
        let length = piece.len();
        text.extend_from_slice(piece);
        input.consume(length);
        input.taken = 0;
    }
    input.fault.map_or(Ok(()), Err)?;
    let text = String::from_utf8(text).map_err(Error::invalid)?;
    check_doctype(&text, allows_doctype).map(|()| text)
}

fn check_doctype(text: &str, is_allowed: bool) -> Result<()> {
    let mut parser = quick_xml::Reader::from_str(text);
    loop {
        match parser.read_event() {
            Ok(Event::DocType(_)) if !is_allowed => {
                return Err(Error::invalid("the document has a DOCTYPE, which the settings do not allow"));
            }
            Ok(Event::DocType(declaration)) if declaration.split("<!ATTLIST").skip(1).any(has_default) => {
                return Err(Error::invalid("the DOCTYPE gives attributes default values, which are not supported"));
            }
            Ok(Event::Start(_) | Event::Empty(_) | Event::Eof) | Err(_) => return Ok(()),
            Ok(_) => {}
        }
    }
}

fn has_default(attribute_list: &str) -> bool {
    attribute_list.chars().take_while(|&mark| mark != '>').any(|mark| matches!(mark, '"' | '\''))
}

/// The file of a path or a `file:` URL.
pub fn locate(location: &str) -> Result<std::path::PathBuf> {
    let path = match location.split_once(':') {
        Some(("file", _)) => uri_to_path(location),
        Some((_, rest)) if rest.starts_with("//") => None,
        _ => Some(location.into()),
    };
    let path = path.ok_or_else(|| Error::invalid(format!("{location} is not a file, and nothing is fetched")))?;
    std::path::absolute(path).or_invalid(location)
}

/// Opens a file that the policy allows, and reads a byte more than a document may have.
pub fn read(path: &Path) -> Result<Content> {
    let mut bytes = Vec::new();
    let read = policy::open(path).and_then(|file| file.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes));
    read.or_invalid(format_args!("cannot read {}", path.display()))?;
    Ok(bytes.into())
}
