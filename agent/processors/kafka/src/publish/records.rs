//! A message for each record.

use weir_api::prelude::*;
use weir_kafka::{HeadersBuilder, Message, Placement};
use weir_record::{Reader, Record, RecordPath, Value, Writer};

use super::messages::{Envelope, Spool, Spooled, java_hash};

pub struct RecordMessages {
    pub key_field: Option<Expr>,
    pub key_writer: Option<Writer>,
    pub is_slow: bool,
    pub is_wrapper: bool,
    pub has_metadata: bool,
    /// Selects what is hashed for the partition.
    pub path: Option<RecordPath>,
}

impl RecordMessages {
    pub fn spool(
        &self,
        item: &Item,
        envelope: &Envelope<'_>,
        (reader, writer): (&mut Reader, &Writer),
        spool: &mut Spool,
    ) -> Result<()> {
        let key_field = self.key_field.as_ref().map(|field| field.text(item)).transpose()?;
        let key_field = if self.is_wrapper { Some("key") } else { key_field.as_deref() };
        let (mut key, mut value, mut headers) = (Item::new(), Item::new(), HeadersBuilder::default());
        reader.open(item)?.each(|record| {
            let mut spooled =
                Spooled { topic: &envelope.topic, placement: envelope.placement, message: envelope.around(None) };
            if let Some(path) = &self.path {
                let sum = path.values(record)?.iter().map(hash).fold(0, i32::wrapping_add);
                spooled.placement = Placement::Hashed(sum.unsigned_abs());
            }
            let has_key = key_field.map(|name| encode(record.get(name), self.key_writer.as_ref(), item, &mut key));
            let has_value = match self.is_wrapper {
                true => encode(record.get("value"), Some(writer), item, &mut value)?,
                false => write(record, writer, item, &mut value).map(|()| true)?,
            };
            if self.is_wrapper {
                headers.clear();
                for (name, value) in members(record.get("headers")) {
                    headers.add(name, (!value.is_null()).then(|| value.to_text()).as_deref().map(str::as_bytes));
                }
                spooled.message.headers = headers.headers();
                for member in members(record.get("metadata")).filter(|(_, it)| self.has_metadata && !it.is_null()) {
                    match member {
                        ("topic", topic) => spooled.topic = topic.as_str().unwrap_or_default(),
                        ("partition", index) => {
                            let index = index.to_text().parse().or_invalid("the partition is no number")?;
                            spooled.placement = Placement::Exact(index);
                        }
                        _ => {}
                    }
                }
            }
            let (has_key, key, value) = (has_key.transpose()?, key.read()?, value.read()?);
            let key = has_key.map_or(spooled.message.key, |has_key| has_key.then_some(&*key));
            let message = Message { key, value: has_value.then_some(&*value), ..spooled.message };
            spool.add(Spooled { message, ..spooled })
        })
    }
}

fn write(record: &mut Record, writer: &Writer, item: &Item, out: &mut Item) -> Result<()> {
    let mut set = writer.begin_lone(item, record.schema())?;
    set.write(record)?;
    set.finish(out)
}

/// Makes a field the content of `out`. False for a null.
fn encode(field: &Value, writer: Option<&Writer>, item: &Item, out: &mut Item) -> Result<bool> {
    // Text formats have no other way to spell bytes.
    let as_byte = |value: &Value| value.as_i64().filter(|number| (-128..256).contains(number)).map(|it| it as u8);
    match (field, writer) {
        (Value::Null | Value::Missing, _) => return Ok(false),
        (Value::Bytes(bytes), _) => out.set_bytes(bytes),
        (Value::Array(numbers), _) if numbers.iter().all(|number| as_byte(number).is_some()) => {
            out.write_content(|out| out.extend(numbers.iter().filter_map(as_byte)));
        }
        (Value::Record(record), Some(writer)) => write(&mut record.clone(), writer, item, out)?,
        (other, _) => out.set_bytes(other.to_text().as_bytes()),
    }
    Ok(true)
}

fn members(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let (record, entries) = match value {
        Value::Record(record) => (Some(record), &[][..]),
        Value::Map(entries) => (None, &entries[..]),
        _ => (None, &[][..]),
    };
    let fields = record.into_iter().flat_map(Record::iter).filter(|(_, value)| **value != Value::Missing);
    fields.chain(entries.iter().map(|(name, value)| (name.as_str(), value)))
}

/// Java's, for text, whole numbers and truth values.
fn hash(value: &Value) -> i32 {
    match value {
        Value::Int(whole) => i32::try_from(*whole).unwrap_or((whole ^ (whole >> 32)) as i32),
        Value::Bool(true) => 1231,
        Value::Bool(false) => 1237,
        other => java_hash(&other.to_text()),
    }
}
