//! ScriptedTransformRecord and ScriptedPartitionRecord.

use std::sync::Arc;

use mlua::{MultiValue, Table};
use weir_api::prelude::*;
use weir_record::{Reader, Record, RecordIo, RecordSet, Sorter, Value, Writer};

use crate::engine::{Engine, attribute_table, into_record};
use crate::script::{Interpreter, ScriptProperties};

/// Replaces each record with what a Lua script returns for it: a record, a list of records, or `nil` for none.
///
/// The script sees `record`, `recordIndex` and `attributes`. See [Scripting](../scripting.md#records).
#[derive(Processor)]
#[route(success, "The new records.")]
#[route(failure, "The unchanged item, if it cannot be read or written or the script fails.")]
#[writes("mime.type", "The writer's.")]
#[writes("record.count", "The number of records written.")]
pub struct ScriptedTransformRecord {
    #[property(flatten)]
    settings: Settings,
}

/// Makes one item for each value that a Lua script returns, with the records for which it did so.
///
/// The script sees `record`, `recordIndex` and `attributes`. See [Scripting](../scripting.md#records). The items come
/// in the order of their values as text, and there may be any number of them.
#[derive(Processor)]
#[route(success, "The partitions.")]
#[route(original, "The input, once it is partitioned.")]
#[route(failure, "The unchanged item, if it cannot be read or written or the script fails.")]
#[writes("partition", "The value as text, or `<null partition>` for `nil`.")]
#[writes("fragment.index", "The partition's number, from 0.")]
#[writes("fragment.count", "The number of partitions.")]
#[writes("mime.type", "The writer's.")]
#[writes("record.count", "The number of records.")]
pub struct ScriptedPartitionRecord {
    #[property(flatten)]
    settings: Settings,
}

#[derive(Properties)]
struct Settings {
    #[property(flatten)]
    io: RecordIo,
    #[property(flatten)]
    script: ScriptProperties,
}

struct RecordScript {
    interpreter: Interpreter,
    reader: Reader,
    writer: Writer,
    contents: Contents,
}

impl Settings {
    fn build(self, setup: &Setup<'_>) -> Result<RecordScript> {
        let interpreter = Interpreter::new(self.script.compile_body("record, recordIndex, attributes", setup)?);
        let (reader, writer) = self.io.build(setup);
        Ok(RecordScript { interpreter, reader, writer, contents: setup.contents() })
    }
}

impl Build for ScriptedTransformRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.settings.build(setup).map(Task::transform)
    }
}

impl Build for ScriptedPartitionRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.settings.build(setup).map(Task::splitter)
    }
}

/// The script, on one pass over an item.
struct Pass {
    attributes: Table,
    engine: Arc<Engine>,
    index: u64,
}

impl Pass {
    fn new(interpreter: &Interpreter, item: &Item) -> Result<Self> {
        let engine = interpreter.engine()?;
        Ok(Self { attributes: engine.call(|| attribute_table(&engine.lua, item))?, engine, index: 0 })
    }

    fn evaluate(&mut self, record: &Record) -> Result<Value> {
        self.index += 1;
        self.engine.call(|| {
            let mut exchange = self.engine.exchange();
            let table = exchange.send(record)?;
            let results: MultiValue = self.engine.chunk.call((&table, self.index - 1, &self.attributes))?;
            // Taken as `nil`, a forgotten `return` would silently drop every record.
            let result = results.front().ok_or_else(|| mlua::Error::runtime("the script ended without `return`"))?;
            exchange.receive(result)
        })
    }
}

impl Transform for RecordScript {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let input = item.clone();
        self.writer.attempt(|| {
            let (mut pass, mut records) = (Pass::new(&self.interpreter, &input)?, self.reader.open(&input)?);
            let mut set = self.writer.begin(&input, &records.schema)?;
            records.each(|record| match pass.evaluate(record)? {
                Value::Null => Ok(()),
                Value::Array(results) => results.into_iter().try_for_each(|result| write(result, &mut set)),
                result => write(result, &mut set),
            })?;
            set.finish(item)
        })?;
        Ok(ScriptedTransformRecord::SUCCESS)
    }

    fn is_slow(&self) -> bool {
        true
    }
}

fn write(result: Value, set: &mut RecordSet<'_>) -> Result<()> {
    set.write(&mut into_record(result)?)
}

impl Splitter for RecordScript {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        self.writer.attempt(|| {
            parts.clear();
            let (mut pass, mut sorter) = (Pass::new(&self.interpreter, input)?, Sorter::new(self.contents.clone()));
            self.reader.open(input)?.each(|record| match pass.evaluate(record)? {
                Value::Null => sorter.push(b"<null partition>", record),
                partition => sorter.push(partition.to_text().as_bytes(), record),
            })?;
            let mut sorted = sorter.finish()?;
            let mut next = sorted.next()?;
            while let Some((name, first)) = next.take() {
                let (name, mut child) = (name.to_vec(), input.child());
                child.set("partition", String::from_utf8_lossy(&name));
                child.set("fragment.index", parts.len().to_string());
                let mut set = self.writer.begin(&child, first.schema())?;
                set.write(first)?;
                next = loop {
                    match sorted.next()? {
                        Some((same, record)) if same == name => set.write(record)?,
                        other => break other,
                    }
                };
                set.finish(&mut child)?;
                parts.push(child, ScriptedPartitionRecord::SUCCESS)?;
            }
            Ok(())
        })?;
        parts.set_on_all("fragment.count", &parts.len().to_string());
        Ok(Some(ScriptedPartitionRecord::ORIGINAL))
    }

    fn is_slow(&self) -> bool {
        true
    }
}
