//! Reads Hadoop's configuration files.

use std::io::Read;
use std::path::Path;

use roxmltree::{Document, Node};

/// `core-default.xml`, with every key and its description, has about 130 KiB.
const LARGEST_FILE: u64 = 4 * 1024 * 1024;

pub struct Entry {
    pub key: String,
    pub value: String,
    /// Later files cannot change the value.
    pub is_final: bool,
}

pub fn read(path: &Path) -> Result<Vec<Entry>, String> {
    let path = if path.is_dir() { &path.join("hbase-site.xml") } else { path };
    let blame = |cause: String| format!("cannot read {}: {cause}", path.display());
    let mut bytes = Vec::new();
    let length = weir_api::policy::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    if length.map_err(|error| blame(error.to_string()))? as u64 > LARGEST_FILE {
        return Err(blame(format!("it has more than {LARGEST_FILE} bytes")));
    }
    parse(&String::from_utf8_lossy(&bytes)).map_err(blame)
}

fn parse(text: &str) -> Result<Vec<Entry>, String> {
    let document = Document::parse(text.trim_start()).map_err(|error| error.to_string())?;
    let root = document.root_element();
    if !root.has_tag_name("configuration") {
        return Err(format!("it starts with <{}>, not <configuration>", root.tag_name().name()));
    }
    if root.descendants().any(|node| node.has_tag_name("include")) {
        return Err("XInclude is not supported: list the included file beside this one".to_owned());
    }
    let entry = |property| {
        let is_final = field(property, "final").is_some_and(|text| text == "true");
        Some(Entry { key: field(property, "name")?, value: field(property, "value")?, is_final })
    };
    Ok(root.descendants().filter(|node| node.has_tag_name("property")).filter_map(entry).collect())
}

/// Hadoop takes a child element or an attribute.
fn field(property: Node<'_, '_>, name: &str) -> Option<String> {
    let text: String = match property.children().find(|child| child.has_tag_name(name)) {
        Some(child) => child.children().filter(Node::is_text).filter_map(|text| text.text()).collect(),
        None => property.attribute(name)?.to_owned(),
    };
    Some(text.trim().to_owned())
}
