//! Reading records: what a format implements, and what a processor calls.

use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;

use crate::infer::{infer_all, make_text, note_codes};
use crate::{Conformer, Formats, Mode, Record, Schema, SchemaSource, Type, WriterService};

/// Records keep their buffers for the next item, unless this one was larger.
const SMALL_CONTENT: u64 = 64 * 1024;

/// A format. It gives records as the content spells them; [`Typed`] does the rest.
/// One is kept for each task and opened for each item, so it should keep its buffers.
pub trait Decoder: Send + 'static {
    /// Whether every value is text, in which inference looks for numbers and truth values.
    const IS_TEXTUAL: bool;
    /// See [`RecordReader::is_slow`].
    const IS_SLOW: bool = false;

    /// Starts at the beginning of `content`. `schema` is the one that the flow gives, if it does.
    /// Returns the schema that the content or the settings state, such as a header's names.
    fn open(
        &mut self,
        content: &Content,
        item: &dyn Subject,
        schema: Option<&Arc<Schema>>,
    ) -> Result<Option<Arc<Schema>>>;

    /// Overwrites `record` with the next one, through [`Record::reuse`] or [`Record::fill`]. False at the end.
    fn next(&mut self, record: &mut Record) -> Result<bool>;

    /// Where the last record was, such as a sheet and a row, for an error in converting it.
    fn place(&self) -> Option<String> {
        None
    }

    /// Lets go of the content, so that its file can be deleted.
    fn close(&mut self);
}

/// Which schema a format's records get.
#[derive(Clone)]
pub enum Schemas {
    /// Found by a first pass over all the records.
    Inferred,
    /// What the decoder states when it is opened.
    Stated,
    Given(SchemaSource),
}

/// Records with a schema. Formats get this from [`Typed`].
pub trait RecordReader: Send {
    /// With `is_raw`, records come as the content has them, not brought to the schema that is returned.
    fn open(&mut self, content: &Content, item: &dyn Subject, is_raw: bool) -> Result<Arc<Schema>>;
    fn next(&mut self, record: &mut Record) -> Result<bool>;
    fn close(&mut self);

    /// Whether reading even a small item may take long, as a script may.
    fn is_slow(&self) -> bool {
        false
    }
}

/// What a reader's service provides.
pub struct ReaderService(Box<dyn Fn() -> Box<dyn RecordReader> + Send + Sync>);

impl ReaderService {
    pub fn new<R: RecordReader + 'static>(make: impl Fn() -> R + Send + Sync + 'static) -> Self {
        Self(Box::new(move || Box::new(make())))
    }

    pub fn of_format<D: Decoder>(
        schemas: Schemas,
        formats: Formats,
        make: impl Fn() -> D + Send + Sync + 'static,
    ) -> Self {
        Self::new(move || Typed::new(make(), schemas.clone(), formats.clone()))
    }

    /// For a reader that delegates to others.
    pub fn instance(&self) -> Box<dyn RecordReader> {
        self.0()
    }

    /// Make one for each task.
    pub fn reader(&self) -> Reader {
        Reader { inner: self.instance(), record: Record::default(), feeds_slow_writer: false }
    }

    /// A reader that counts as slow also if the writer of its records is.
    pub(crate) fn reader_feeding(&self, writer: &WriterService) -> Reader {
        Reader { feeds_slow_writer: writer.instance().is_slow(), ..self.reader() }
    }
}

/// Reads one item after another.
pub struct Reader {
    inner: Box<dyn RecordReader>,
    record: Record,
    feeds_slow_writer: bool,
}

impl Reader {
    /// Starts on an item's content.
    pub fn open(&mut self, item: &Item) -> Result<Records<'_>> {
        self.open_content(&item.content(), item, false)
    }

    /// See [`RecordReader::open`].
    pub fn open_content(&mut self, content: &Content, item: &dyn Subject, is_raw: bool) -> Result<Records<'_>> {
        let schema = self.inner.open(content, item, is_raw).inspect_err(|_| self.inner.close())?;
        Ok(Records { reader: self, schema, count: 0, is_large: content.len() > SMALL_CONTENT })
    }

    pub fn is_slow(&self) -> bool {
        self.feeds_slow_writer || self.inner.is_slow()
    }
}

/// The records of one item.
pub struct Records<'a> {
    reader: &'a mut Reader,
    pub schema: Arc<Schema>,
    /// How many were read so far.
    pub count: u64,
    is_large: bool,
}

impl Records<'_> {
    /// The next record, which may be changed or taken. An error names its number.
    #[inline]
    #[allow(clippy::should_implement_trait, reason = "each record is lent, which an iterator cannot do")]
    pub fn next(&mut self) -> Result<Option<&mut Record>> {
        let Reader { inner, record, .. } = &mut *self.reader;
        let has_one = inner.next(record).map_err(|error| at_record(error, self.count + 1))?;
        self.count += u64::from(has_one);
        Ok(has_one.then_some(record))
    }

    /// Visits the remaining records. An error of `visit` names the record's number too.
    #[inline]
    pub fn each(&mut self, mut visit: impl FnMut(&mut Record) -> Result<()>) -> Result<()> {
        while let Some(record) = self.next()? {
            visit(record).map_err(|error| at_record(error, self.count))?;
        }
        Ok(())
    }
}

impl Drop for Records<'_> {
    fn drop(&mut self) {
        self.reader.inner.close();
        if self.is_large {
            self.reader.record = Record::default();
        }
    }
}

#[cold]
fn at_record(error: Error, number: u64) -> Error {
    error.context(format_args!("record {number}"))
}

/// Gives a decoder's records their schema.
pub struct Typed<D> {
    decoder: D,
    schemas: Schemas,
    formats: Formats,
    schema: Arc<Schema>,
    is_raw: bool,
    /// Where inference reads. If `first` is the only record, it is kept, and the content is read just once.
    first: Record,
    later: Record,
    state: Position,
    /// The fields that hold codes such as `007`, so that their other numbers are text too.
    codes: Vec<Arc<str>>,
}

#[derive(PartialEq, Eq)]
enum Position {
    Decoding,
    AtOnlyRecord,
    AtEnd,
}

impl<D: Decoder> Typed<D> {
    pub fn new(decoder: D, schemas: Schemas, formats: Formats) -> Self {
        let (schema, first, later) = Default::default();
        Self {
            decoder,
            schemas,
            formats,
            schema,
            is_raw: false,
            first,
            later,
            state: Position::AtEnd,
            codes: Vec::new(),
        }
    }

    fn infer(&mut self, content: &Content, item: &dyn Subject) -> Result<()> {
        let stated = self.decoder.open(content, item, None)?;
        let mut schema =
            stated.map(|stated| crate::shapes::untyped(&stated).cloned().unwrap_or(stated)).unwrap_or_default();
        let mut count = 0;
        self.codes.clear();
        loop {
            let record = if count == 0 { &mut self.first } else { &mut self.later };
            let has_one = next_inferred(&mut self.decoder, record, &self.formats).and_then(|has_one| {
                // A stream of like messages then builds no schema for each.
                if has_one && count == 0 && schema.fields().is_empty() && self.schema.is_inferred_from(record) {
                    schema = Arc::clone(&self.schema);
                }
                if has_one && D::IS_TEXTUAL {
                    note_codes(record, &mut self.codes);
                }
                if has_one { Schema::widen(&mut schema, record).map(|()| true) } else { Ok(false) }
            });
            if !has_one.map_err(|error| at_record(error, count + 1))? {
                break;
            }
            count += 1;
        }
        if content.len() > SMALL_CONTENT && count != 1 {
            (self.first, self.later) = Default::default();
        }
        self.codes.retain(|name| make_text(&mut schema, name));
        // What was derived from the last schema serves again.
        if self.schema != schema {
            self.schema = schema;
        }
        self.state = match count {
            0 => Position::AtEnd,
            1 => Position::AtOnlyRecord,
            _ => self.decoder.open(content, item, None).map(|_| Position::Decoding)?,
        };
        Ok(())
    }
}

#[inline]
fn next_inferred<D: Decoder>(decoder: &mut D, record: &mut Record, formats: &Formats) -> Result<bool> {
    let has_one = decoder.next(record)?;
    if has_one && (D::IS_TEXTUAL || !formats.is_empty()) {
        record.values.iter_mut().for_each(|value| infer_all(value, D::IS_TEXTUAL, formats));
    }
    Ok(has_one)
}

impl<D: Decoder> RecordReader for Typed<D> {
    fn open(&mut self, content: &Content, item: &dyn Subject, is_raw: bool) -> Result<Arc<Schema>> {
        (self.is_raw, self.state) = (is_raw, Position::Decoding);
        match &self.schemas {
            Schemas::Inferred => self.infer(content, item)?,
            Schemas::Stated => self.schema = self.decoder.open(content, item, None)?.unwrap_or_default(),
            Schemas::Given(source) => {
                let rest;
                (self.schema, rest) = source.open(content, item)?;
                self.decoder.open(rest.as_ref().unwrap_or(content), item, Some(&self.schema))?;
            }
        }
        Ok(Arc::clone(&self.schema))
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        let is_inferred = matches!(self.schemas, Schemas::Inferred);
        let has_one = match self.state {
            Position::Decoding if is_inferred => next_inferred(&mut self.decoder, record, &self.formats)?,
            Position::Decoding => self.decoder.next(record)?,
            Position::AtOnlyRecord => {
                std::mem::swap(record, &mut self.first);
                self.state = Position::AtEnd;
                true
            }
            Position::AtEnd => false,
        };
        for name in self.codes.iter().filter(|_| has_one) {
            if let Some(value) = record.schema.position(name).map(|index| &mut record.values[index])
                && value.is_number()
            {
                *value = value.to_text().as_ref().into();
            }
        }
        if has_one && self.is_raw && !is_inferred {
            // The schema still gives the types that the format has no spelling for.
            let is_unspelt = |kind: &Type| D::IS_TEXTUAL || matches!(kind, Type::Date | Type::Time | Type::Timestamp);
            Conformer { formats: &self.formats, mode: Mode::Convert }.where_possible(record, &self.schema, is_unspelt);
        } else if has_one && !self.is_raw {
            let mode = if is_inferred { Mode::Arrange } else { Mode::Convert };
            let located = |error| self.decoder.place().into_iter().fold(error, Error::context);
            Conformer { formats: &self.formats, mode }.record(record, &self.schema).map_err(located)?;
        }
        Ok(has_one)
    }

    fn close(&mut self) {
        self.decoder.close();
    }

    fn is_slow(&self) -> bool {
        D::IS_SLOW || matches!(&self.schemas, Schemas::Given(source) if source.is_slow())
    }
}
