//! WindowsEventLogReader.

use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Decoder, Formats, ReaderService, Record, Schema, Schemas, Value, infer_from_text};

use crate::document::{Document, Options};
use crate::fields::Mapping;
use crate::tree::Node;

/// Reads Windows events in XML: one or more `<Event>`, with or without `<Events>` around them.
///
/// A record has `System`, with NiFi's fields, and `EventData`, with a field for each `<Data>`. Those without a name are
/// `param1` and so on. Unlike NiFi, this keeps the user in `Security`, the activity in `Correlation`, other attributes
/// such as `Qualifiers`, and other parts such as `UserData`. The limits are those of XMLReader.
#[derive(Service)]
#[service(short = "windows-event")]
pub struct WindowsEventLogReader {
    /// Overrides the encoding that the document declares, which by default is UTF-8. Not in NiFi.
    #[property]
    character_set: Option<Charset>,
}

enum Part {
    Text,
    Number,
    Attribute(&'static str),
    Texts([&'static str; 2]),
    Numbers([&'static str; 2]),
    Time,
}

const SYSTEM: [(&str, Part); 14] = [
    ("Provider", Part::Texts(["Guid", "Name"])),
    ("EventID", Part::Number),
    ("Version", Part::Number),
    ("Level", Part::Number),
    ("Task", Part::Number),
    ("Opcode", Part::Number),
    ("Keywords", Part::Text),
    ("TimeCreated", Part::Time),
    ("EventRecordID", Part::Number),
    ("Correlation", Part::Attribute("ActivityID")),
    ("Execution", Part::Numbers(["ThreadID", "ProcessID"])),
    ("Channel", Part::Text),
    ("Computer", Part::Text),
    ("Security", Part::Attribute("UserID")),
];

const OTHER_PARTS: Mapping<'_> = Mapping { content_field: "value", attribute_prefix: "" };

impl Provide for WindowsEventLogReader {
    type Service = ReaderService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<ReaderService> {
        let is_native = setup.dialect() == Dialect::Native;
        let options = Options { charset: self.character_set, tidies: is_native, ..Options::default() };
        Ok(ReaderService::of_format(Schemas::Inferred, Formats::default(), move || EventDecoder {
            document: Document::new(options.clone()),
            names_binary_by_data: !is_native,
        }))
    }
}

struct EventDecoder {
    document: Document,
    /// NiFi takes the text of a `<Data>` without a name as the name of the `<Binary>` after it.
    names_binary_by_data: bool,
}

impl Decoder for EventDecoder {
    const IS_TEXTUAL: bool = false;

    fn open(&mut self, content: &Content, _: &dyn Subject, _: Option<&Arc<Schema>>) -> Result<Option<Arc<Schema>>> {
        self.document.open(content).map(|()| None)
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        while self.document.next_element()? {
            match self.document.tree.node(0).name() {
                "Events" => {}
                "Event" => {
                    self.document.finish_element()?;
                    return self.event(self.document.tree.node(0), record).map(|()| true);
                }
                other => return Err(Error::invalid(format!("<{other:.60}> is neither <Event> nor <Events>"))),
            }
        }
        Ok(false)
    }

    fn close(&mut self) {
        self.document.close();
    }
}

impl EventDecoder {
    fn event(&self, event: Node<'_>, record: &mut Record) -> Result<()> {
        let mut filler = record.fill();
        let header = event.child("System").ok_or_else(|| Error::invalid("the event has no <System>"))?;
        system(header, filler.field("System").make_record())?;
        self.data(event.child("EventData"), filler.field("EventData").make_record())?;
        for part in event.children().filter(|part| !matches!(part.name(), "System" | "EventData")) {
            OTHER_PARTS.record(part, None, filler.field(part.name()).make_record())?;
        }
        filler.finish()
    }

    fn data(&self, data: Option<Node<'_>>, record: &mut Record) -> Result<()> {
        let mut filler = record.fill();
        let mut children = data.into_iter().flat_map(Node::children).peekable();
        let mut position = 0;
        while let Some(child) = children.next() {
            position += usize::from(child.name() == "Data");
            let is_its_binary = |next: &Node<'_>| self.names_binary_by_data && next.name() == "Binary";
            if child.name() != "Data" {
                set(filler.field(child.name()), Some(child), false);
            } else if let Some(name) = child.child("Name") {
                set(filler.field(name.text()), Some(child), true);
            } else if let Some(binary) = children.next_if(is_its_binary) {
                set(filler.field(child.text()), Some(binary), false);
            } else {
                set(filler.field(&format!("param{position}")), Some(child), true);
            }
        }
        filler.finish()
    }
}

fn system(system: Node<'_>, record: &mut Record) -> Result<()> {
    let mut filler = record.fill();
    for (name, part) in &SYSTEM {
        let (element, value) = (system.child(name), filler.field(name));
        let attribute = |name| element.and_then(|element| element.child(name));
        let known: &[&str] = match part {
            Part::Text | Part::Number => &[],
            Part::Attribute(name) => std::slice::from_ref(name),
            Part::Texts(names) | Part::Numbers(names) => names,
            Part::Time => &["SystemTime"],
        };
        match part {
            Part::Text | Part::Number => set(value, element, matches!(part, Part::Number)),
            Part::Attribute(name) => set(value, attribute(name).or(element), false),
            Part::Texts(_) | Part::Numbers(_) | Part::Time => {
                let mut inner = value.make_record().fill();
                known.iter().for_each(|name| set(inner.field(name), attribute(name), matches!(part, Part::Numbers(_))));
                inner.finish()?;
            }
        }
        for other in element.into_iter().flat_map(Node::children).filter(|other| !known.contains(&other.name())) {
            set(filler.field(other.name()), Some(other), true);
        }
    }
    filler.finish()
}

fn set(value: &mut Value, node: Option<Node<'_>>, infers: bool) {
    match node.map(Node::text) {
        None | Some("") => *value = Value::Null,
        Some(text) => value.set_str(text),
    }
    if infers {
        infer_from_text(value);
    }
}
