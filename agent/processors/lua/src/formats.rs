//! ScriptedReader and ScriptedRecordSetWriter.

use std::sync::Arc;

use mlua::{AnyUserData, Function, ObjectLike, Table};
use parking_lot::Mutex;
use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Decoder, Encoder, Formats, ReaderService, Record, Schema, Schemas, Value, WriterService};

use crate::engine::{Engine, attribute_table, into_record};
use crate::script::{Interpreter, ScriptProperties, call_if_defined, method};
use crate::streams::{InputStream, OutputStream};

/// Reads records with a Lua script.
///
/// The script sets the global `reader` to a table. See [Scripting](../scripting.md#readers-and-writers). It reads an
/// item twice, the first time for the schema, and may give at most 1,000 records and 10 more for each byte.
#[derive(Service)]
pub struct ScriptedReader {
    #[property(flatten)]
    script: ScriptProperties,
}

/// Writes records with a Lua script.
///
/// The script sets the global `writer` to a table. See [Scripting](../scripting.md#readers-and-writers).
#[derive(Service)]
pub struct ScriptedRecordSetWriter {
    #[property(flatten)]
    script: ScriptProperties,
}

/// Checks that the script's table has the function `factory`.
fn interpreter(script: ScriptProperties, name: &str, factory: &str, setup: &Setup<'_>) -> Result<Arc<Interpreter>> {
    let script = script.compile(setup)?;
    script.inspect(name, |_, object| method(&object, factory).map(drop))?;
    Ok(Arc::new(Interpreter::new(script)))
}

impl Provide for ScriptedReader {
    type Service = ReaderService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<ReaderService> {
        let interpreter = interpreter(self.script, "reader", "createRecordReader", setup)?;
        let decoder = move || ScriptDecoder { interpreter: Arc::clone(&interpreter), open: None, records_left: 0 };
        Ok(ReaderService::of_format(Schemas::Inferred, Formats::default(), decoder))
    }
}

impl Provide for ScriptedRecordSetWriter {
    type Service = WriterService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<WriterService> {
        let interpreter = interpreter(self.script, "writer", "createWriter", setup)?;
        Ok(WriterService::inheriting(move || ScriptEncoder {
            interpreter: Arc::clone(&interpreter),
            open: None,
            mime_type: None,
        }))
    }
}

struct ScriptDecoder {
    interpreter: Arc<Interpreter>,
    open: Option<Reading>,
    /// Each record has its own time limit, so a script that never gives `nil` needs another.
    records_left: u64,
}

struct Reading {
    reader: Table,
    next_record: Function,
    stream: AnyUserData,
    engine: Arc<Engine>,
}

impl Decoder for ScriptDecoder {
    const IS_TEXTUAL: bool = false;
    const IS_SLOW: bool = true;

    fn open(&mut self, content: &Content, item: &dyn Subject, _: Option<&Arc<Schema>>) -> Result<Option<Arc<Schema>>> {
        self.close();
        let (engine, factory) = self.interpreter.service("reader")?;
        self.open = Some(engine.call(|| {
            let stream = engine.lua.create_userdata(InputStream::new(content, engine.memory_limit())?)?;
            let reader = factory.call_method("createRecordReader", (attribute_table(&engine.lua, item)?, &stream))?;
            Ok(Reading { next_record: method(&reader, "nextRecord")?, reader, stream, engine: Arc::clone(&engine) })
        })?);
        self.records_left = 1000 + 10 * content.len();
        Ok(None)
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        let Some(Reading { reader, next_record, engine, .. }) = &self.open else { return Ok(false) };
        let next = engine.call(|| engine.exchange().receive(&next_record.call(reader)?))?;
        if next == Value::Null {
            return Ok(false);
        }
        let endless =
            || Error::invalid("the script gives records without end; `nextRecord` must return nil after the last");
        self.records_left = self.records_left.checked_sub(1).ok_or_else(endless)?;
        *record = into_record(next)?;
        Ok(true)
    }

    fn close(&mut self) {
        if let Some(Reading { stream, engine, .. }) = self.open.take() {
            // Should this fail, the collector lets go of the content a little later.
            drop(engine.call(|| stream.destroy()));
        }
    }
}

struct ScriptEncoder {
    interpreter: Arc<Interpreter>,
    open: Option<Writing>,
    mime_type: Option<String>,
}

struct Writing {
    writer: Table,
    stream: AnyUserData,
    engine: Arc<Engine>,
}

impl Writing {
    /// Calls the script, and moves what it wrote to `out`.
    fn call<T>(&self, out: &mut Vec<u8>, work: impl FnOnce(&Table) -> mlua::Result<T>) -> Result<T> {
        self.engine.call(|| {
            let result = work(&self.writer)?;
            let OutputStream(written, room) = &mut *self.stream.borrow_mut::<OutputStream<Vec<u8>>>()?;
            out.append(written.get_mut());
            *room = self.engine.memory_limit() as u64;
            Ok(result)
        })
    }
}

impl Encoder for ScriptEncoder {
    const NEEDS_SCHEMA: bool = true;
    const IS_SLOW: bool = true;

    fn mime_type(&self) -> &str {
        self.mime_type.as_deref().unwrap_or("text/plain")
    }

    fn begin(&mut self, schema: &Arc<Schema>, item: &dyn Subject, out: &mut Vec<u8>) -> Result<()> {
        let (engine, factory) = self.interpreter.service("writer")?;
        let writing = self.open.insert(engine.call(|| {
            let stream = OutputStream(Mutex::new(Vec::<u8>::new()), engine.memory_limit() as u64);
            let stream = engine.lua.create_userdata(stream)?;
            let names: Vec<_> = schema.fields().iter().map(|field| &*field.name).collect();
            let writer = factory.call_method("createWriter", (names, &stream, attribute_table(&engine.lua, item)?))?;
            Ok(Writing { writer, stream, engine: Arc::clone(&engine) })
        })?);
        writing.call(out, |writer| call_if_defined::<mlua::Value>(writer, "beginRecordSet", ()).map(drop))
    }

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        let writing = self.open.as_ref().expect("the set has begun");
        writing.call(out, |writer| writer.call_method("write", writing.engine.exchange().send(record)?))
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.mime_type = self.open.take().expect("the set has begun").call(out, |writer| {
            call_if_defined::<mlua::Value>(writer, "finishRecordSet", ())?;
            call_if_defined(writer, "getMimeType", ())
        })?;
        Ok(())
    }
}
