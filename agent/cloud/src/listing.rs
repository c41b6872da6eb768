//! Listings that come in pages, each of which names the next.

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use weir_api::prelude::*;
use weir_http::client::Cancel;
use weir_listing::{Entry, Lister, Next, Page};
use weir_record::{Field, Record, Schema, Type, Value};

use crate::sink::Beside;

/// One fact about an object: its attribute and its field in a record. Either name may be empty.
pub struct Column(pub &'static str, pub &'static str, pub Kind);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Number,
    /// In milliseconds since 1970.
    Time,
}

/// A value for each column.
pub type Row = Vec<Option<String>>;

/// From a page's marker, which is empty for the first, to its entries and the next marker, which is empty after the
/// last.
type Pages = dyn FnMut(&str) -> Result<(Vec<Entry<Row>>, String)> + Send;

pub fn describe(columns: &[Column], row: &Row, item: &mut Item) {
    for (Column(attribute, ..), value) in columns.iter().zip(row) {
        if let Some(value) = value.as_ref().filter(|_| !attribute.is_empty()) {
            item.set(attribute, value);
        }
    }
}

pub fn lister(
    cancel: Cancel,
    columns: &'static [Column],
    pages: impl FnMut(&str) -> Result<(Vec<Entry<Row>>, String)> + Send + 'static,
) -> impl Lister {
    let fields = columns.iter().filter(|column| !column.1.is_empty()).map(|&Column(_, name, kind)| match kind {
        Kind::Text => Field::new(name, Type::String),
        Kind::Number => Field::new(name, Type::Long),
        Kind::Time => Field::new(name, Type::Timestamp),
    });
    let schema = Arc::new(Schema::new(fields).expect("the names differ"));
    Paged { beside: Beside { cancel, work: Arc::new(Mutex::new(pages)) }, columns, schema, marker: String::new() }
}

struct Paged {
    beside: Beside<Pages>,
    columns: &'static [Column],
    schema: Arc<Schema>,
    marker: String,
}

impl Lister for Paged {
    type Detail = Row;

    async fn page(&mut self, is_first: bool) -> Result<Page<Row>> {
        let marker = if is_first { String::new() } else { std::mem::take(&mut self.marker) };
        let pages = self.beside.work.clone();
        // There is no item to blame.
        let (entries, marker) = blocking(move || pages.lock()(&marker))
            .await
            .map_err(|error| error.requested_wait().into_iter().fold(Error::unavailable(&error), Error::retry_after))?;
        let next = if marker.is_empty() { Next::End } else { Next::Page };
        self.marker = marker;
        Ok(Page { entries, faults: Vec::new(), next })
    }

    fn describe(&mut self, entry: &Entry<Row>, item: &mut Item) {
        describe(self.columns, &entry.detail, item);
    }

    fn record(&mut self, entry: &Entry<Row>) -> Record {
        let mut record = Record::new(self.schema.clone());
        let cells = self.columns.iter().zip(&entry.detail).filter(|(column, _)| !column.1.is_empty());
        for (value, (Column(.., kind), text)) in record.values_mut().iter_mut().zip(cells) {
            let read = |text: &str| match kind {
                Kind::Text => Some(Value::String(text.into())),
                Kind::Number => text.parse().ok().map(Value::Int),
                Kind::Time => Timestamp::from_millisecond(text.parse().ok()?).ok().map(Value::Timestamp),
            };
            *value = text.as_deref().and_then(read).unwrap_or(Value::Null);
        }
        record
    }
}
