//! Templates, which say what the records of a data set hold.

use weir_api::{Error, Result};
use weir_record::{Field, Value};

use super::elements::{Elements, Id, Kind};
use crate::packet::unsigned;

const MAX_FIELDS: u16 = 512;
const VARIABLE: u16 = u16::MAX;
const PADDING: Id = (0, 210);

pub fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8]> {
    bytes.split_off(..count).ok_or_else(|| Error::invalid("a set or a field is longer than what holds it"))
}

pub fn take_u16(bytes: &mut &[u8]) -> Result<u16> {
    take(bytes, 2).map(|bytes| unsigned(bytes) as u16)
}

/// The element and the length of each field.
pub type Specifiers = Vec<(Id, u16)>;

/// Reads a record of a template set and returns its id. A withdrawal has no fields.
pub fn read_specifiers(bytes: &mut &[u8], has_options: bool, specifiers: &mut Specifiers) -> Result<u16> {
    let (id, count) = (take_u16(bytes)?, take_u16(bytes)?);
    if count > MAX_FIELDS {
        return Err(Error::invalid(format!("template {id} has {count} fields, and the limit is {MAX_FIELDS}")));
    }
    // The fields of the scope are read like the others.
    take(bytes, if has_options && count > 0 { 2 } else { 0 })?;
    specifiers.clear();
    for _ in 0..count {
        let (number, length) = (take_u16(bytes)?, take_u16(bytes)?);
        let enterprise = unsigned(take(bytes, if number & 0x8000 == 0 { 0 } else { 4 })?) as u32;
        specifiers.push(((enterprise, number & 0x7fff), length));
    }
    if count > 0 && (id < 256 || specifiers.iter().all(|(_, length)| *length == 0)) {
        return Err(Error::invalid(format!("template {id} has a reserved id or empty records")));
    }
    Ok(id)
}

pub struct Template {
    pub specifiers: Specifiers,
    /// One for each specifier that is not padding.
    pub fields: Vec<(Field, Kind)>,
    /// Less than this at the end of a set is padding.
    pub least_size: usize,
}

impl Template {
    pub fn new(specifiers: Specifiers, elements: &Elements) -> Self {
        let mut fields = Vec::new();
        for (index, &(id, length)) in specifiers.iter().enumerate().filter(|(_, (id, _))| *id != PADDING) {
            let (mut name, kind) = elements.describe(id);
            let earlier = specifiers[..index].iter().filter(|(other, _)| *other == id).count();
            if earlier > 0 {
                name = format!("{name}_{}", earlier + 1);
            }
            fields.push((Field::new(name, kind.record_type(length)), kind));
        }
        let least_size = specifiers.iter().map(|&(_, length)| if length == VARIABLE { 1 } else { length.into() }).sum();
        Self { specifiers, fields, least_size }
    }

    /// Reads a record. `places` says which of the values each field is.
    pub fn read(&self, bytes: &mut &[u8], places: &[usize], values: &mut [Value]) -> Result<()> {
        let mut fields = self.fields.iter().zip(places);
        for &(id, length) in &self.specifiers {
            let length = match length {
                VARIABLE => match take(bytes, 1)?[0] {
                    u8::MAX => take_u16(bytes)?,
                    short => short.into(),
                },
                fixed => fixed,
            };
            let bytes = take(bytes, length.into())?;
            if id != PADDING
                && let Some(((field, kind), &place)) = fields.next()
                && kind.read(bytes, &mut values[place]).is_none()
            {
                return Err(Error::invalid(format!("the {length} bytes of `{}` are no value of its type", field.name)));
            }
        }
        Ok(())
    }
}
