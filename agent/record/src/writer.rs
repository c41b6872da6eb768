//! Writing records: what a format implements, and what a processor calls.

use std::io::Write;
use std::sync::Arc;

use parking_lot::Mutex;
use weir_api::prelude::*;
use weir_api::{ContentWriter, Subject};

use crate::access::Announcement;
use crate::{
    ConfluentEncoding, Conformer, Field, Formats, Mode, Reader, ReaderService, Recoder, Record, Records, Schema,
    SchemaSource,
};

/// Output moves on to the content in pieces of this size.
const PIECE: usize = 64 * 1024;
const SPARE_WRITERS: usize = 8;

/// A format. It appends to `out`, of which any part may be taken away between calls. One is used for set after set.
pub trait Encoder: Send + 'static {
    /// Whether it must know every field before the first record, as a header does. If so, each record has just the
    /// fields of the set's schema, in order; a value may still be of a narrower type, such as `Int` for a double.
    /// If not, each record has its own fields.
    const NEEDS_SCHEMA: bool;
    const CAN_EMBED_SCHEMA: bool = false;
    /// See [`RecordWriter::is_slow`].
    const IS_SLOW: bool = false;

    fn mime_type(&self) -> &str;
    /// Says before `begin` whether the set is one record that stands alone, which JSON writes without an array.
    fn set_lone(&mut self, _is_lone: bool) {}
    fn begin(&mut self, schema: &Arc<Schema>, item: &dyn Subject, out: &mut Vec<u8>) -> Result<()>;
    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()>;
    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()>;
}

/// Which schema a set is written with.
pub enum Layout {
    /// Each record with its own.
    Free,
    /// One that describes all the records.
    Inherited,
    /// This one, to which the records are converted.
    Given(Arc<Schema>, Arc<Formats>),
}

/// An encoder with its schema settings. Formats get this from [`WriteSchema::service`](crate::WriteSchema::service).
pub trait RecordWriter: Send {
    /// Comes before each `begin`.
    fn prepare(&mut self, item: &dyn Subject) -> Result<Layout>;
    /// Comes after `prepare`; see [`Encoder::set_lone`].
    fn set_lone(&mut self, _is_lone: bool) {}
    fn begin(&mut self, schema: &Arc<Schema>, item: &dyn Subject, out: &mut Vec<u8>) -> Result<()>;
    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()>;
    /// Also sets `mime.type` and what else describes the content.
    fn finish(&mut self, schema: &Schema, out: &mut Vec<u8>, item: &mut Item) -> Result<()>;

    /// Whether writing even a few records may take long, as a script may.
    fn is_slow(&self) -> bool {
        false
    }
}

struct Format<E> {
    encoder: E,
    source: Option<SchemaSource>,
    announcement: Announcement,
    formats: Arc<Formats>,
}

impl<E: Encoder> RecordWriter for Format<E> {
    fn is_slow(&self) -> bool {
        E::IS_SLOW || self.source.as_ref().is_some_and(SchemaSource::is_slow)
    }

    fn prepare(&mut self, item: &dyn Subject) -> Result<Layout> {
        Ok(match &self.source {
            Some(source) => Layout::Given(source.get(item)?, Arc::clone(&self.formats)),
            None if E::NEEDS_SCHEMA || matches!(self.announcement, Announcement::Text | Announcement::Confluent) => {
                Layout::Inherited
            }
            None => Layout::Free,
        })
    }

    fn set_lone(&mut self, is_lone: bool) {
        self.encoder.set_lone(is_lone);
    }

    fn begin(&mut self, schema: &Arc<Schema>, item: &dyn Subject, out: &mut Vec<u8>) -> Result<()> {
        if self.announcement == Announcement::Confluent {
            ConfluentEncoding::write(schema, out)?;
        }
        self.encoder.begin(schema, item, out)
    }

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        self.encoder.write(record, out)
    }

    fn finish(&mut self, schema: &Schema, out: &mut Vec<u8>, item: &mut Item) -> Result<()> {
        self.encoder.finish(out)?;
        match (self.announcement, &schema.registered_as) {
            (Announcement::Name, None) => return Err(Error::invalid("the schema has no name in a registry to write")),
            (Announcement::Name, Some(name)) => item.set("schema.name", name),
            (Announcement::Text, _) => item.set("avro.schema", schema.to_avro()),
            (Announcement::Nothing | Announcement::Embedded | Announcement::Confluent, _) => {}
        }
        item.set("mime.type", self.encoder.mime_type());
        Ok(())
    }
}

/// What a writer's service provides.
#[derive(Clone)]
pub struct WriterService(Arc<dyn Fn() -> Box<dyn RecordWriter> + Send + Sync>);

impl WriterService {
    pub fn new<W: RecordWriter + 'static>(make: impl Fn() -> W + Send + Sync + 'static) -> Self {
        Self(Arc::new(move || Box::new(make())))
    }

    /// For a format without schema properties: it inherits the schema, and says nothing about it.
    pub fn inheriting<E: Encoder>(make: impl Fn() -> E + Send + Sync + 'static) -> Self {
        Self::of_format(None, Announcement::Nothing, Formats::default(), make)
    }

    pub(crate) fn of_format<E: Encoder>(
        source: Option<SchemaSource>,
        announcement: Announcement,
        formats: Formats,
        make: impl Fn() -> E + Send + Sync + 'static,
    ) -> Self {
        let formats = Arc::new(formats);
        Self::new(move || Format {
            encoder: make(),
            source: source.clone(),
            announcement,
            formats: Arc::clone(&formats),
        })
    }

    /// For a writer that delegates to others.
    pub fn instance(&self) -> Box<dyn RecordWriter> {
        self.0()
    }

    /// Make one for each task.
    pub fn writer(&self, contents: Contents) -> Writer {
        Writer { service: self.clone(), contents, memory: Mutex::default() }
    }
}

/// Writes sets of records, any number at a time.
pub struct Writer {
    service: WriterService,
    contents: Contents,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    spare: Vec<(Box<dyn RecordWriter>, Vec<u8>)>,
    /// Present during an attempt: the schemas that sets began with, and the wider ones that they turned out to need.
    outgrown: Option<Vec<(Arc<Schema>, Arc<Schema>)>>,
    must_repeat: bool,
}

impl Writer {
    /// Starts a set. `item` serves the writer's expressions, and `schema` a set that stays empty.
    pub fn begin<'a>(&'a self, item: &Item, schema: &Arc<Schema>) -> Result<RecordSet<'a>> {
        let spare = self.memory.lock().spare.pop();
        let (mut inner, out) = spare.unwrap_or_else(|| (self.service.instance(), Vec::new()));
        let layout = inner.prepare(item)?;
        inner.set_lone(false);
        let schema = Arc::clone(if let Layout::Given(given, _) = &layout { given } else { schema });
        let item = Some(item.clone());
        Ok(RecordSet {
            writer: self,
            inner,
            layout,
            schema,
            item,
            out,
            content: None,
            count: 0,
            first: None,
            is_outgrown: false,
        })
    }

    /// Starts a set of exactly one record, which stands alone.
    pub fn begin_lone<'a>(&'a self, item: &Item, schema: &Arc<Schema>) -> Result<RecordSet<'a>> {
        let mut set = self.begin(item, schema)?;
        set.inner.set_lone(true);
        Ok(set)
    }

    /// Starts a set with `schema`, whichever the writer has itself, and widens that where a record does not fit.
    pub fn begin_lossless<'a>(&'a self, item: &Item, schema: &Arc<Schema>) -> Result<RecordSet<'a>> {
        let mut set = self.begin(item, schema)?;
        if let Layout::Given(..) = set.layout {
            set.layout = Layout::Inherited;
        }
        (set.schema, set.first) = (Arc::clone(schema), Some(Arc::clone(schema)));
        Ok(set)
    }

    /// Runs `write`, and again if a set with a header met a record with a field or type that the header lacks. The
    /// second time the header has it. So `write` must start by discarding what it made before.
    /// Outside an attempt, such a set fails.
    pub fn attempt<T>(&self, mut write: impl FnMut() -> Result<T>) -> Result<T> {
        let mut run = |outgrown| {
            self.memory.lock().outgrown = Some(outgrown);
            let result = write();
            let mut memory = self.memory.lock();
            (result, memory.outgrown.take().filter(|_| std::mem::take(&mut memory.must_repeat)))
        };
        match run(Vec::new()) {
            (Ok(_), Some(outgrown)) => match run(outgrown) {
                (Ok(_), Some(_)) => Err(Error::invalid("the fields of the records differ each time they are made")),
                (result, _) => result,
            },
            (result, _) => result,
        }
    }
}

/// The content of one item, while it is being written.
pub struct RecordSet<'a> {
    writer: &'a Writer,
    inner: Box<dyn RecordWriter>,
    layout: Layout,
    schema: Arc<Schema>,
    /// Present until the encoder has begun.
    item: Option<Item>,
    out: Vec<u8>,
    content: Option<ContentWriter>,
    count: u64,
    /// What an inherited schema was at the first record. Before that, the one to start from instead of the record's.
    first: Option<Arc<Schema>>,
    is_outgrown: bool,
}

impl RecordSet<'_> {
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Before the first record: adds fields to a schema that the writer was given, unless it has them.
    pub(crate) fn with_fields(mut self, fields: Vec<Field>) -> Result<Self> {
        if let Layout::Given(given, _) = &mut self.layout {
            for field in fields {
                if given.position(&field.name).is_none() {
                    Arc::make_mut(given).push(field)?;
                }
            }
            self.schema = Arc::clone(given);
        }
        Ok(self)
    }

    /// The bytes written so far.
    pub fn size(&self) -> u64 {
        self.out.len() as u64 + self.content.as_ref().map_or(0, ContentWriter::len)
    }

    /// Whether [`write`](Self::write) may change the record that it is given.
    pub fn changes_records(&self) -> bool {
        !matches!(self.layout, Layout::Free)
    }

    /// The record may be changed to suit the set's schema. Pass a copy if it is needed afterwards.
    #[inline]
    pub fn write(&mut self, record: &mut Record) -> Result<()> {
        if self.item.is_some() {
            self.start(Some(record))?;
        }
        self.count += 1;
        match &self.layout {
            Layout::Free => {}
            Layout::Given(schema, formats) => Conformer { formats, mode: Mode::Convert }.record(record, schema)?,
            Layout::Inherited if self.is_outgrown || !self.schema.describes(record) => return self.outgrow(record),
            Layout::Inherited => {
                Conformer { formats: &Formats::default(), mode: Mode::Arrange }.record(record, &self.schema)?;
            }
        }
        self.inner.write(record, &mut self.out)?;
        if self.out.len() >= PIECE {
            self.content.get_or_insert_with(|| self.writer.contents.writer()).write_all(&self.out)?;
            self.out.clear();
        }
        Ok(())
    }

    /// Gives `item` the content, `record.count`, `mime.type` and any attribute of the schema.
    pub fn finish(mut self, item: &mut Item) -> Result<()> {
        if self.is_outgrown {
            self.writer.memory.lock().must_repeat = true;
            return Ok(());
        }
        self.start(None)?;
        self.inner.finish(&self.schema, &mut self.out, item)?;
        item.set("record.count", itoa::Buffer::new().format(self.count));
        if self.content.is_none() && self.out.len() <= weir_api::LARGE_CONTENT {
            item.set_bytes(&self.out);
        } else {
            let mut content = self.content.unwrap_or_else(|| self.writer.contents.writer());
            content.write_all(&self.out)?;
            item.set_content(content.finish()?);
        }
        let mut memory = self.writer.memory.lock();
        if memory.spare.len() < SPARE_WRITERS && self.out.capacity() <= 4 * PIECE {
            self.out.clear();
            memory.spare.push((self.inner, self.out));
        }
        Ok(())
    }

    fn start(&mut self, record: Option<&Record>) -> Result<()> {
        let Some(item) = self.item.take() else { return Ok(()) };
        if let (Layout::Inherited, Some(record)) = (&self.layout, record) {
            let base = self.first.take();
            let mut first = Arc::clone(base.as_ref().unwrap_or(record.schema()));
            Schema::widen(&mut first, record)?;
            let memory = self.writer.memory.lock();
            let wider = memory.outgrown.iter().flatten().find(|(began, _)| *began == first);
            self.schema = Arc::clone(wider.map_or(&first, |(_, wider)| wider));
            self.first = Some(first);
            if let Some(base) = base.filter(|base| base.registered_as != self.schema.registered_as) {
                Arc::make_mut(&mut self.schema).registered_as.clone_from(&base.registered_as);
            }
        }
        self.inner.begin(&self.schema, &item, &mut self.out)
    }

    /// From here on the set only learns what its schema should have been. Sets that began alike share the result.
    #[cold]
    fn outgrow(&mut self, record: &Record) -> Result<()> {
        let mut memory = self.writer.memory.lock();
        let (Some(outgrown), Some(first)) = (&mut memory.outgrown, &self.first) else {
            let (schema, own) = (&self.schema, record.schema());
            return Err(Error::invalid(format!("its fields {own:?} do not fit {schema:?}, which was already written")));
        };
        self.is_outgrown = true;
        let index = outgrown.iter().position(|(began, _)| began == first).unwrap_or(outgrown.len());
        if index == outgrown.len() {
            outgrown.push((Arc::clone(first), Arc::clone(&self.schema)));
        }
        Schema::widen(&mut outgrown[index].1, record)
    }
}

/// The two properties of most record processors.
#[derive(Properties)]
pub struct RecordIo {
    /// Reads the content. In a native flow a short name such as `json` or `csv` gives that format's defaults.
    #[property]
    record_reader: Service<ReaderService>,
    /// Writes the result. It takes short names too.
    #[property]
    record_writer: Service<WriterService>,
}

impl RecordIo {
    pub fn build(&self, setup: &Setup<'_>) -> (Reader, Writer) {
        (self.record_reader.reader_feeding(&self.record_writer), self.record_writer.writer(setup.contents()))
    }

    pub fn recoder(&self, setup: &Setup<'_>) -> Recoder {
        Recoder::new(&self.record_reader, &self.record_writer, setup)
    }
}

impl Records<'_> {
    /// Writes the remaining records into sets of at most `size`, of which none is empty.
    pub fn in_sets<'a>(
        &mut self,
        size: u64,
        begin: impl Fn(&Arc<Schema>) -> Result<RecordSet<'a>>,
        mut finish: impl FnMut(RecordSet<'a>) -> Result<()>,
    ) -> Result<()> {
        let mut open = None;
        self.each(|record| {
            let set = match &mut open {
                Some(set) => set,
                none => none.insert(begin(record.schema())?),
            };
            set.write(record)?;
            open.take_if(|set| set.count() == size).map_or(Ok(()), &mut finish)
        })?;
        open.map_or(Ok(()), finish)
    }
}

impl Reader {
    /// Replaces an item's content with what `change` writes for each of its records, and returns how many it read.
    /// An invalid item keeps its content, and gets the cause in `record.error.message`.
    pub fn rewrite(
        &mut self,
        writer: &Writer,
        item: &mut Item,
        mut change: impl FnMut(&mut Record, &Item, &mut RecordSet<'_>) -> Result<()>,
    ) -> Result<u64> {
        let input = item.clone();
        let content = input.content();
        let outcome = writer.attempt(|| {
            let mut records = self.open_content(&content, &input, false)?;
            let mut set = writer.begin(&input, &records.schema)?;
            records.each(|record| change(record, &input, &mut set))?;
            set.finish(item).map(|()| records.count)
        });
        outcome.map_err(|error| error.noted_in("record.error.message"))
    }
}
