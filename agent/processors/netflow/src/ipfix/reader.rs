//! IPFIXReader.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use weir_api::prelude::*;
use weir_api::{Seekable, Subject};
use weir_record::{Decoder, Field, Formats, ReaderService, Record, Schema, Schemas, Text, Type, Value};

use super::elements::Elements;
use super::memory::{MAX_WEIGHT, Memory, weight};
use super::template::{Specifiers, Template, read_specifiers, take, take_u16};
use crate::packet::{next_packet, unsigned};

const HEADER_SIZE: usize = 16;
const TEMPLATES: u16 = 2;
const OPTIONS_TEMPLATES: u16 = 3;

/// Reads IPFIX messages (RFC 7011), and gives a record for each data record, those of options too.
///
/// The fields are `_exportTime`, `_sequenceNumber`, `_observationDomainId` and `_templateId`, and those of the templates
/// that the item uses, under IANA's names (up to element 433). A repeated element gets `_2`, and the reverse elements of
/// RFC 5103 are named like `reverseOctetDeltaCount`. Any other is named like `element_9_12235`, unless a dynamic
/// property defines it. Such values, octet arrays and the lists of RFC 6313 are hexadecimal text.
///
/// Templates are remembered between items, for each exporter and observation domain, until they are announced anew;
/// withdrawals are ignored, as they must be over UDP. They are not stored, so after a restart an item fails, unchanged,
/// if its template has not come again yet. A template may have 512 fields; past about 4,000 usual ones, those that were
/// announced longest ago are forgotten. Line feeds between messages are skipped.
///
/// Cloudera's reader of this name has no public source, so the properties and fields are weir's own. It is tested against
/// softflowd and python-ipfix.
#[derive(Service)]
#[service(name = "IPFIXReader", short = "ipfix")]
pub struct IpfixReader {
    /// What tells exporters apart, since each numbers its templates for itself.
    #[property(default = "${udp.sender}${tcp.sender}")]
    exporter: Expr,
    /// The name is a field's. The value is its enterprise, number and type of RFC 7012, like `9/12235 string`.
    #[property(dynamic)]
    elements: Dynamic<String>,
}

struct Shared {
    exporter: Expr,
    elements: Elements,
    memory: Mutex<Memory>,
}

impl Provide for IpfixReader {
    type Service = ReaderService;

    fn provide(self, _: &mut Setup<'_>) -> Result<ReaderService> {
        let mut elements = Elements::registered();
        for (name, definition) in &self.elements {
            let wrong = || Error::property(name, "give an enterprise, a number and a type, like `9/12235 unsigned32`");
            elements.define(name, definition).ok_or_else(wrong)?;
        }
        let shared = Arc::new(Shared { exporter: self.exporter, elements, memory: Mutex::default() });
        Ok(ReaderService::of_format(Schemas::Stated, Formats::default(), move || IpfixDecoder {
            shared: Arc::clone(&shared),
            state: State::default(),
        }))
    }
}

/// Each item is passed over twice: to learn its templates and find its schema, and to read its records.
struct IpfixDecoder {
    shared: Arc<Shared>,
    state: State,
}

/// An observation domain and a template's id.
type Name = (u32, u16);

#[derive(Default)]
struct State {
    exporter: Text,
    input: Option<Box<dyn Seekable>>,
    message: Vec<u8>,
    /// Of the current message: its export time, sequence number and observation domain.
    header: [u32; 3],
    /// What is left of the current set. The next one follows it.
    set: Range<usize>,
    /// What the item has announced so far in this pass.
    announced: HashMap<Name, Arc<Template>>,
    /// What it needed from earlier items. The memory may have changed by the second pass.
    inherited: HashMap<Name, Arc<Template>>,
    /// The templates of its data sets, and those from which `schema` was made.
    used: Vec<Arc<Template>>,
    described: Vec<Arc<Template>>,
    schema: Arc<Schema>,
    current: Option<(u16, Arc<Template>)>,
    places: Vec<usize>,
    specifiers: Specifiers,
}

impl State {
    fn rewind(&mut self, content: &Content) -> Result<()> {
        self.message.clear();
        self.announced.clear();
        (self.input, self.set, self.current) = (Some(content.seekable()?), 0..0, None);
        Ok(())
    }

    /// Moves to the next data set and returns its id, taking in the templates on the way.
    fn next_data_set(&mut self, shared: &Shared, learns: bool) -> Result<Option<u16>> {
        loop {
            if self.set.end == self.message.len() {
                let Some(input) = &mut self.input else { return Ok(None) };
                if !next_packet(input, 10, |size| size.max(HEADER_SIZE as u64), &mut self.message)? {
                    self.set = 0..0;
                    return Ok(None);
                }
                self.header = [4, 8, 12].map(|at| unsigned(&self.message[at..at + 4]) as u32);
                self.set = HEADER_SIZE..HEADER_SIZE;
                continue;
            }
            let mut rest = &self.message[self.set.end..];
            let (id, size) = (take_u16(&mut rest)?, usize::from(take_u16(&mut rest)?));
            take(&mut rest, size.checked_sub(4).ok_or_else(|| Error::invalid("a set is shorter than its header"))?)?;
            self.set = self.set.end + 4..self.set.end + size;
            match id {
                TEMPLATES | OPTIONS_TEMPLATES => self.take_templates(shared, id == OPTIONS_TEMPLATES, learns)?,
                ..256 => return Err(Error::invalid(format!("a set has the reserved id {id}"))),
                _ => return Ok(Some(id)),
            }
        }
    }

    fn take_templates(&mut self, shared: &Shared, has_options: bool, learns: bool) -> Result<()> {
        let (mut bytes, [time, _, domain]) = (&self.message[self.set.clone()], self.header);
        while bytes.len() >= 4 {
            let id = read_specifiers(&mut bytes, has_options, &mut self.specifiers)?;
            if self.specifiers.is_empty() {
                continue;
            }
            let (key, mut memory) = ((self.exporter.clone(), domain, id), shared.memory.lock());
            let known = memory.get(&key, time).filter(|known| known.specifiers == self.specifiers);
            let template = known.unwrap_or_else(|| Arc::new(Template::new(self.specifiers.clone(), &shared.elements)));
            if learns {
                memory.learn(&key, &template, time);
            }
            if self.announced.insert((domain, id), template).is_none() {
                check_weight(self.announced.len(), &mut self.announced.values())?;
            }
        }
        Ok(())
    }

    fn template(&mut self, shared: &Shared, id: u16) -> Result<Arc<Template>> {
        let [time, _, domain] = self.header;
        if let Some(template) = self.announced.get(&(domain, id)).or_else(|| self.inherited.get(&(domain, id))) {
            return Ok(Arc::clone(template));
        }
        let template = shared.memory.lock().get(&(self.exporter.clone(), domain, id), time);
        let unknown = || Error::invalid(format!("template {id} of observation domain {domain} has not been announced"));
        Ok(Arc::clone(self.inherited.entry((domain, id)).or_insert(template.ok_or_else(unknown)?)))
    }

    /// The first pass. It goes on after a set without a template, so that the later templates are still learnt.
    fn survey(&mut self, shared: &Shared) -> Result<()> {
        let mut outcome = Ok(());
        while let Some(id) = self.next_data_set(shared, true)? {
            match self.template(shared, id) {
                Ok(template) if self.used.iter().any(|used| used.specifiers == template.specifiers) => {}
                Ok(template) => {
                    self.used.push(template);
                    check_weight(self.used.len(), &mut self.used.iter())?;
                }
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
        outcome
    }

    fn describe(&mut self) -> Result<()> {
        if !self.used.is_empty() && self.used.iter().map(Arc::as_ptr).eq(self.described.iter().map(Arc::as_ptr)) {
            return Ok(());
        }
        let mut fields = vec![Field::new("_exportTime", Type::Timestamp)];
        fields.extend(["_sequenceNumber", "_observationDomainId", "_templateId"].map(|it| Field::new(it, Type::Long)));
        let mut places = HashMap::new();
        for (field, _) in self.used.iter().flat_map(|template| &template.fields) {
            match *places.entry(&field.name).or_insert(fields.len()) {
                place if place == fields.len() => fields.push(field.clone()),
                // Another template has the same counter in more bytes.
                place if matches!(field.kind, Type::Choice(_)) => fields[place].kind = field.kind.clone(),
                _ => {}
            }
        }
        self.schema = Arc::new(Schema::new(fields)?);
        self.described.clone_from(&self.used);
        Ok(())
    }
}

/// Weighs the templates of one item, at every 64th.
fn check_weight(count: usize, templates: &mut dyn Iterator<Item = &Arc<Template>>) -> Result<()> {
    if count.is_multiple_of(64) && templates.map(|template| weight(template)).sum::<usize>() > MAX_WEIGHT {
        return Err(Error::invalid("the item has more templates than can be remembered"));
    }
    Ok(())
}

impl Decoder for IpfixDecoder {
    const IS_TEXTUAL: bool = false;

    fn open(&mut self, content: &Content, item: &dyn Subject, _: Option<&Arc<Schema>>) -> Result<Option<Arc<Schema>>> {
        let state = &mut self.state;
        state.exporter = self.shared.exporter.text(item)?.as_ref().into();
        state.inherited.clear();
        state.used.clear();
        state.rewind(content)?;
        state.survey(&self.shared)?;
        state.describe()?;
        state.rewind(content)?;
        Ok(Some(Arc::clone(&state.schema)))
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        let state = &mut self.state;
        loop {
            if let Some((id, template)) = state.current.as_ref().filter(|(_, it)| state.set.len() >= it.least_size) {
                let (values, [time, sequence, domain]) = (record.reuse(&state.schema), state.header.map(i64::from));
                values[4..].fill_with(|| Value::Missing);
                values[0] = Timestamp::from_second(time).map_or(Value::Null, Value::Timestamp);
                [values[1], values[2], values[3]] = [sequence, domain, i64::from(*id)].map(Value::Int);
                let mut bytes = &state.message[state.set.clone()];
                template.read(&mut bytes, &state.places, values)?;
                state.set.start = state.set.end - bytes.len();
                return Ok(true);
            }
            let Some(id) = state.next_data_set(&self.shared, false)? else { return Ok(false) };
            let template = state.template(&self.shared, id)?;
            state.places.clear();
            state.places.extend(template.fields.iter().filter_map(|(field, _)| state.schema.position(&field.name)));
            state.current = Some((id, template));
        }
    }

    fn close(&mut self) {
        self.state.input = None;
    }
}
