//! Makes an item of a variable's value.

use jiff::Timestamp;
use jiff::tz::Offset;
use weir_api::prelude::*;
use weir_opcua::{Child, DataValue, Identifier, Scalar, Variant};

pub struct Variable {
    pub node: Child,
    pub path: String,
}

/// As MiNiFi writes it, in UTC.
fn time_text(time: Timestamp) -> String {
    let time = Offset::UTC.to_datetime(time);
    let (date, clock) =
        ((time.day(), time.month(), time.year()), (time.hour(), time.minute(), time.second(), time.millisecond()));
    format!("{:02}-{:02}-{:04} {:02}:{:02}:{:02}.{:03}", date.0, date.1, date.2, clock.0, clock.1, clock.2, clock.3)
}

fn text(scalar: &Scalar) -> Option<String> {
    Some(match scalar {
        Scalar::Bool(truth) => if *truth { "True" } else { "False" }.to_owned(),
        Scalar::Signed(number) => number.to_string(),
        Scalar::Unsigned(number) => number.to_string(),
        Scalar::Float(number) => number.to_string(),
        Scalar::Double(number) => number.to_string(),
        Scalar::Text(text) => text.clone(),
        Scalar::Time(time) => time_text(*time),
        Scalar::Bytes(_) | Scalar::Opaque => return None,
    })
}

fn json(scalar: &Scalar) -> Option<String> {
    match scalar {
        Scalar::Bool(truth) => Some(truth.to_string()),
        Scalar::Float(number) if !number.is_finite() => Some("null".to_owned()),
        Scalar::Double(number) if !number.is_finite() => Some("null".to_owned()),
        Scalar::Text(_) | Scalar::Time(_) => serde_json::to_string(&text(scalar)?).ok(),
        _ => text(scalar),
    }
}

/// `None` for a value that has no plain form.
pub fn content(value: &Variant) -> Option<Vec<u8>> {
    match &value.elements[..] {
        all if value.is_array => {
            Some(format!("[{}]", all.iter().map(json).collect::<Option<Vec<_>>>()?.join(",")).into())
        }
        [Scalar::Bytes(bytes)] => Some(bytes.clone()),
        all => text(all.first()?).map(String::into_bytes),
    }
}

impl Variable {
    pub fn item(&self, data: &DataValue, content: &[u8]) -> Item {
        let (mut item, identifier) = (Item::from_bytes(content), &self.node.id.identifier);
        let kind = match identifier {
            Identifier::Numeric(_) => "numeric",
            Identifier::String(_) => "string",
            Identifier::Guid(_) => "guid",
            Identifier::Bytes(_) => "bytestring",
        };
        item.set("NodeID", identifier.to_string());
        item.set("NodeID type", kind);
        item.set("Browsename", &self.node.name);
        item.set("Full path", &self.path);
        data.time.inspect(|time| item.set("Sourcetimestamp", time_text(*time)));
        item.set("Typename", data.value.type_name());
        item.set(
            "Datasize",
            Some(data.value.element_size()).filter(|size| *size > 0).unwrap_or(content.len()).to_string(),
        );
        item
    }
}
