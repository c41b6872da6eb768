//! The services that choose a reader or a writer for each item.

use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Layout, ReaderService, Record, RecordReader, RecordWriter, Schema, WriterService};

/// Chooses one of several readers for each item.
#[derive(Service)]
pub struct ReaderLookup {
    /// The name of the reader. An item for which there is none is invalid.
    #[property(name = "Service to Use", default = "${recordreader.name}")]
    choice: Expr,
    /// A name, and its reader.
    #[property(dynamic)]
    readers: Dynamic<Service<ReaderService>>,
}

/// Chooses one of several writers for each item.
#[derive(Service)]
pub struct RecordSetWriterLookup {
    /// The name of the writer. An item for which there is none is invalid.
    #[property(name = "Service to Use", default = "${recordsetwriter.name}")]
    choice: Expr,
    /// A name, and its writer.
    #[property(dynamic)]
    writers: Dynamic<Service<WriterService>>,
}

impl Provide for ReaderLookup {
    type Service = ReaderService;

    fn provide(self, _: &mut Setup<'_>) -> Result<ReaderService> {
        Chooser::maker(self.choice, self.readers, ReaderService::instance).map(ReaderService::new)
    }
}

impl Provide for RecordSetWriterLookup {
    type Service = WriterService;

    fn provide(self, _: &mut Setup<'_>) -> Result<WriterService> {
        Chooser::maker(self.choice, self.writers, WriterService::instance).map(WriterService::new)
    }
}

struct Names {
    choice: Expr,
    names: Vec<String>,
}

impl Names {
    fn position(&self, item: &dyn Subject) -> Result<usize> {
        let name = self.choice.text(item)?;
        self.names.iter().position(|known| *known == name).ok_or_else(|| {
            let (source, known) = (self.choice.expression().source(), self.names.join(", "));
            Error::invalid(format!("`{source}` is `{name}`, which is not one of: {known}"))
        })
    }
}

struct Chooser<T> {
    names: Arc<Names>,
    instances: Vec<T>,
    chosen: usize,
}

impl<T> Chooser<T> {
    fn maker<S>(choice: Expr, services: Dynamic<Service<S>>, instance: fn(&S) -> T) -> Result<impl Fn() -> Self> {
        if services.is_empty() {
            return Err(Error::fatal("give at least one service as a dynamic property"));
        }
        let (names, services): (_, Vec<_>) = services.into_iter().unzip();
        let names = Arc::new(Names { choice, names });
        if names.choice.constant().is_some() {
            names.position(&NoAttributes).or_blame("Service to Use")?;
        }
        Ok(move || {
            let instances = services.iter().map(|service| instance(service)).collect();
            Self { names: Arc::clone(&names), instances, chosen: 0 }
        })
    }

    fn choose(&mut self, item: &dyn Subject) -> Result<&mut T> {
        self.chosen = self.names.position(item)?;
        Ok(self.current())
    }

    fn current(&mut self) -> &mut T {
        &mut self.instances[self.chosen]
    }
}

impl RecordReader for Chooser<Box<dyn RecordReader>> {
    fn open(&mut self, content: &Content, item: &dyn Subject, is_raw: bool) -> Result<Arc<Schema>> {
        self.choose(item)?.open(content, item, is_raw)
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        self.current().next(record)
    }

    fn close(&mut self) {
        self.current().close();
    }

    fn is_slow(&self) -> bool {
        self.instances.iter().any(|reader| reader.is_slow())
    }
}

impl RecordWriter for Chooser<Box<dyn RecordWriter>> {
    fn is_slow(&self) -> bool {
        self.instances.iter().any(|writer| writer.is_slow())
    }

    fn prepare(&mut self, item: &dyn Subject) -> Result<Layout> {
        self.choose(item)?.prepare(item)
    }

    fn set_lone(&mut self, is_lone: bool) {
        self.current().set_lone(is_lone);
    }

    fn begin(&mut self, schema: &Arc<Schema>, item: &dyn Subject, out: &mut Vec<u8>) -> Result<()> {
        self.current().begin(schema, item, out)
    }

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        self.current().write(record, out)
    }

    fn finish(&mut self, schema: &Schema, out: &mut Vec<u8>, item: &mut Item) -> Result<()> {
        self.current().finish(schema, out, item)
    }
}
