//! Reads the bytes of one record by its layout.

use weir_api::{Error, Result};
use weir_record::{Record, Value};

use crate::code_page::CodePage;
use crate::layout::{Group, Item, Shape};

pub struct Walk<'a> {
    pub bytes: &'a [u8],
    pub page: &'a CodePage,
    /// The last value of each field that could be a count.
    pub counts: &'a mut [Option<usize>],
    pub text: &'a mut String,
}

/// Each function returns where its item ends. Of items that share bytes only one is meant, so the others are read
/// leniently: what makes no sense is null.
impl Walk<'_> {
    pub fn group(&mut self, group: &Group, at: usize, record: &mut Record, is_lenient: bool) -> Result<usize> {
        let (values, mut start, mut end) = (record.reuse(&group.schema), at, at);
        for item in &group.items {
            if !item.redefines {
                start = end + item.slack;
            }
            let is_lenient = is_lenient || item.is_overlaid;
            end = end.max(match item.place {
                Some(place) => self
                    .item(item, start, &mut values[place], is_lenient)
                    .map_err(|error| error.context(format_args!("field `{}`", group.schema.fields()[place].name)))?,
                None => self.item(item, start, &mut Value::Null, true)?,
            });
        }
        Ok(end)
    }

    fn item(&mut self, item: &Item, at: usize, value: &mut Value, is_lenient: bool) -> Result<usize> {
        let Some(occurs) = item.occurs else { return self.one(&item.shape, at, value, is_lenient) };
        let count = occurs.counter.map_or(Some(occurs.most), |counter| self.counts[counter]);
        let count = match count.filter(|count| (occurs.least..=occurs.most).contains(count)) {
            Some(count) => count,
            None if is_lenient => 0,
            None => return Err(Error::invalid(format!("its count is not from {} to {}", occurs.least, occurs.most))),
        };
        let elements = value.make_array();
        elements.resize(count, Value::Null);
        elements.iter_mut().try_fold(at, |at, element| self.one(&item.shape, at, element, is_lenient))
    }

    fn one(&mut self, shape: &Shape, at: usize, value: &mut Value, is_lenient: bool) -> Result<usize> {
        let (picture, number) = match shape {
            Shape::Group(group) => return self.group(group, at, value.make_record(), is_lenient),
            Shape::Field(picture, number) => (picture, *number),
        };
        match self.bytes.get(at..at + picture.size) {
            Some(bytes) if picture.read(bytes, self.page, value, self.text).is_some() => {}
            _ if is_lenient => *value = Value::Null,
            Some(bytes) => {
                let cause =
                    format!("the bytes {bytes:02X?} at offset {at} are no number; do the copybook and the format fit?");
                return Err(Error::invalid(cause));
            }
            None => return Err(Error::invalid(format!("the record ends before it, after {} bytes", self.bytes.len()))),
        }
        self.counts[number] = if let Value::Int(count) = *value { count.try_into().ok() } else { None };
        Ok(at + picture.size)
    }
}
