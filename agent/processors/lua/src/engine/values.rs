//! Records to Lua tables and back.
//!
//! Lua has fewer types than a record, and its numbers have no spelling. So on the way back each value is compared with
//! what was sent in its place, and if the script left it alone, the original is kept.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::Arc;

use mlua::{Function, Lua, LuaString, Table, Value as LuaValue};
use parking_lot::Mutex;
use weir_record::{Record, Schema, Text, Value};

const MAX_DEPTH: usize = 128;
const REMEMBERED_SHAPES: usize = 32;

/// How the fractions of this call were spelt, by their bits.
type Spellings = Arc<Mutex<HashMap<u64, Text>>>;

/// The link to `records.lua`.
pub struct Tables {
    make_shape: Function,
    names_of: Function,
    shapes: Mutex<Vec<(Arc<Schema>, Table)>>,
    spellings: Spellings,
}

impl Tables {
    pub fn install(lua: &Lua) -> mlua::Result<Self> {
        let spellings = Spellings::default();
        let (for_reading, for_adding) = (Arc::clone(&spellings), Arc::clone(&spellings));
        let spelling_of =
            move |_: &Lua, number: f64| Ok(for_reading.lock().get(&number.to_bits()).map(Text::to_string));
        let spelt = move |_: &Lua, text: LuaString| match weir_record::json::parse(&text.to_str()?) {
            Ok(Value::Int(whole)) => Ok(LuaValue::Integer(whole)),
            Ok(Value::Number(spelling)) => Ok(note_spelling(&for_adding, &spelling)),
            _ => Ok(LuaValue::Nil),
        };
        lua.globals().set("null", LuaValue::NULL)?;
        let helpers = (lua.create_function(spelling_of)?, lua.create_function(spelt)?);
        let (make_shape, names_of) = lua.load(include_str!("records.lua")).set_name("=records").call(helpers)?;
        Ok(Self { make_shape, names_of, shapes: Mutex::default(), spellings })
    }

    fn shape_of(&self, schema: &Arc<Schema>) -> mlua::Result<Table> {
        let mut shapes = self.shapes.lock();
        if let Some((_, shape)) = shapes.iter().find(|(known, _)| known.has_names_of(schema)) {
            return Ok(shape.clone());
        }
        let shape: Table =
            self.make_shape.call(schema.fields().iter().map(|field| &*field.name).collect::<Vec<_>>())?;
        if shapes.len() == REMEMBERED_SHAPES {
            shapes.clear();
        }
        shapes.push((Arc::clone(schema), shape.clone()));
        Ok(shape)
    }
}

fn note_spelling(spellings: &Spellings, spelling: &Text) -> LuaValue {
    let (number, mut spellings) = (spelling.parse::<f64>().unwrap_or(f64::NAN), spellings.lock());
    // These lie outside the script's memory, so they need a bound of their own.
    if spellings.len() < weir_record::MAX_FIELDS {
        spellings.insert(number.to_bits(), spelling.clone());
    }
    LuaValue::Number(number)
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    Record(&'a Record),
    Map(&'a [(Text, Value)]),
    Array(&'a [Value]),
}

pub struct Exchange<'a> {
    lua: &'a Lua,
    tables: &'a Tables,
    /// Holds on to the tables that were sent, so that no other takes their addresses.
    sent: Option<Table>,
    origins: HashMap<*const c_void, Origin<'a>>,
    /// The bytes that may still come back. A table that appears twice in a result is copied twice.
    room: usize,
}

impl<'a> Exchange<'a> {
    pub fn new(lua: &'a Lua, tables: &'a Tables, room: usize) -> Self {
        tables.spellings.lock().clear();
        Self { lua, tables, sent: None, origins: HashMap::new(), room }
    }

    pub fn send(&mut self, record: &'a Record) -> mlua::Result<Table> {
        self.send_fields(record.iter(), self.tables.shape_of(record.schema())?, Origin::Record(record))
    }

    fn send_fields(
        &mut self,
        fields: impl ExactSizeIterator<Item = (&'a str, &'a Value)>,
        shape: Table,
        origin: Origin<'a>,
    ) -> mlua::Result<Table> {
        let table = self.new_table(0, fields.len(), origin)?;
        for (name, value) in fields {
            match value {
                Value::Missing | Value::Null => {}
                Value::String(text) => table.raw_set(name, text.as_str())?,
                other => table.raw_set(name, self.send_value(other)?)?,
            }
        }
        table.set_metatable(Some(shape)).map(|()| table)
    }

    fn new_table(&mut self, elements: usize, fields: usize, origin: Origin<'a>) -> mlua::Result<Table> {
        let table = self.lua.create_table_with_capacity(elements, fields)?;
        match &self.sent {
            Some(sent) => sent.raw_push(&table)?,
            // The caller holds the outermost.
            None if self.origins.is_empty() => {}
            None => self.sent = Some(self.lua.create_sequence_from([&table])?),
        }
        self.origins.insert(table.to_pointer(), origin);
        Ok(table)
    }

    fn send_value(&mut self, value: &'a Value) -> mlua::Result<LuaValue> {
        Ok(match value {
            Value::Missing | Value::Null => LuaValue::NULL,
            Value::Bool(truth) => LuaValue::Boolean(*truth),
            Value::Int(whole) => LuaValue::Integer(*whole),
            Value::Number(spelling) => note_spelling(&self.tables.spellings, spelling),
            Value::Float(_) | Value::Double(_) => LuaValue::Number(value.as_f64().unwrap_or(f64::NAN)),
            Value::Bytes(bytes) => LuaValue::String(self.lua.create_string(bytes)?),
            Value::Record(record) => LuaValue::Table(self.send(record)?),
            Value::Map(entries) => {
                let fields = entries.iter().map(|(key, value)| (key.as_str(), value));
                let shape = self.tables.make_shape.call(fields.clone().map(|(key, _)| key).collect::<Vec<_>>())?;
                LuaValue::Table(self.send_fields(fields, shape, Origin::Map(entries))?)
            }
            Value::Array(elements) => {
                let table = self.new_table(elements.len(), 0, Origin::Array(elements))?;
                elements.iter().try_for_each(|element| table.raw_push(self.send_value(element)?))?;
                LuaValue::Table(table)
            }
            Value::String(_) | Value::Date(_) | Value::Time(_) | Value::Timestamp(_) => {
                LuaValue::String(self.lua.create_string(&*value.to_text())?)
            }
        })
    }

    pub fn receive(&mut self, value: &LuaValue) -> mlua::Result<Value> {
        self.receive_value(value, &Value::Missing, 0)
    }

    fn receive_value(&mut self, value: &LuaValue, original: &Value, depth: usize) -> mlua::Result<Value> {
        self.use_room(size_of::<Value>())?;
        Ok(match value {
            LuaValue::Nil | LuaValue::LightUserData(_) => Value::Null,
            LuaValue::Boolean(truth) => Value::Bool(*truth),
            LuaValue::Integer(whole) => Value::Int(*whole),
            LuaValue::Number(number) if original.as_f64() == Some(*number) => original.clone(),
            LuaValue::Number(number) => {
                let spelling = self.tables.spellings.lock().get(&number.to_bits()).cloned();
                spelling.map_or(Value::Double(*number), Value::Number)
            }
            LuaValue::String(text) => {
                let bytes = text.as_bytes();
                self.use_room(bytes.len())?;
                match (str::from_utf8(&bytes), original) {
                    (Err(_), _) | (_, Value::Bytes(_)) => Value::Bytes(bytes.to_vec()),
                    (Ok(text), Value::Date(_) | Value::Time(_) | Value::Timestamp(_)) if original.to_text() == text => {
                        original.clone()
                    }
                    (Ok(text), _) => text.into(),
                }
            }
            LuaValue::Table(_) if depth == MAX_DEPTH => {
                return Err(fault(format!("the result nests more than {MAX_DEPTH} deep, or contains itself")));
            }
            LuaValue::Table(table) => self.receive_table(table, depth + 1)?,
            other => return Err(fault(format!("a {} cannot be part of a record", other.type_name()))),
        })
    }

    fn receive_table(&mut self, table: &Table, depth: usize) -> mlua::Result<Value> {
        match self.origins.get(&table.to_pointer()).copied() {
            Some(Origin::Record(original)) => self.receive_record(table, original, depth).map(Value::Record),
            Some(Origin::Map(entries)) => self.receive_map(table, entries, depth).map(Value::Map),
            Some(Origin::Array(elements)) => self.receive_array(table, elements, depth),
            None if table.raw_len() > 0 || (table.is_empty() && table.metatable().is_none()) => {
                self.receive_array(table, &[], depth)
            }
            None => self.receive_record(table, &Record::default(), depth).map(Value::Record),
        }
    }

    fn receive_array(&mut self, table: &Table, originals: &[Value], depth: usize) -> mlua::Result<Value> {
        let mut count = 0;
        table.for_each(|_: LuaValue, _: LuaValue| {
            count += 1;
            Ok(())
        })?;
        let element = |index: usize| match table.raw_get(index + 1)? {
            LuaValue::Nil => Err(fault("a list has a gap or a named field; put `null` in a gap")),
            element => self.receive_value(&element, originals.get(index).unwrap_or(&Value::Missing), depth),
        };
        (0..count).map(element).collect::<mlua::Result<_>>().map(Value::Array)
    }

    fn receive_record(&mut self, table: &Table, original: &Record, depth: usize) -> mlua::Result<Record> {
        let (mut record, mut added) = (Record::new(Arc::clone(original.schema())), Vec::new());
        table.for_each(|name: LuaValue, value: LuaValue| {
            let LuaValue::String(name) = name else { return Err(fault("the name of a field must be a string")) };
            let name = name.to_str()?;
            match original.schema().position(&name) {
                Some(at) => record.values_mut()[at] = self.receive_value(&value, &original.values()[at], depth)?,
                None => added.push((Text::from(&*name), self.receive_value(&value, &Value::Missing, depth)?)),
            }
            Ok(())
        })?;
        self.put_in_order(table, &mut added)?;
        for (index, value) in original.values().iter().enumerate().rev() {
            match (&record.values()[index], value) {
                (Value::Missing, Value::Missing | Value::Null) => record.values_mut()[index] = value.clone(),
                (Value::Missing, _) => drop(record.remove_at(index)),
                _ => {}
            }
        }
        if record.values().is_empty() {
            return Record::from_pairs(added).map_err(mlua::Error::external);
        }
        added.into_iter().try_for_each(|(name, value)| record.set(&name, value)).map_err(mlua::Error::external)?;
        Ok(record)
    }

    fn receive_map(
        &mut self,
        table: &Table,
        originals: &[(Text, Value)],
        depth: usize,
    ) -> mlua::Result<Vec<(Text, Value)>> {
        let original = Record::from_pairs(originals.iter().cloned()).map_err(mlua::Error::external)?;
        let record = self.receive_record(table, &original, depth)?;
        Ok(record.iter().map(|(key, value)| (key.into(), value.clone())).collect())
    }

    fn put_in_order(&self, table: &Table, fields: &mut [(Text, Value)]) -> mlua::Result<()> {
        if fields.len() > 1 {
            let ranks: Table = self.tables.names_of.call::<(Table, Table)>(table)?.1;
            fields.sort_by_cached_key(|(name, _)| ranks.raw_get::<usize>(name.as_str()).ok());
        }
        Ok(())
    }

    fn use_room(&mut self, bytes: usize) -> mlua::Result<()> {
        self.room = self.room.checked_sub(bytes).ok_or_else(super::out_of_memory)?;
        Ok(())
    }
}

fn fault(cause: impl std::fmt::Display) -> mlua::Error {
    mlua::Error::runtime(cause)
}

pub fn into_record(result: Value) -> weir_api::Result<Record> {
    match result {
        Value::Record(record) => Ok(record),
        Value::Map(entries) => Record::from_pairs(entries),
        other => Err(weir_api::Error::invalid(format!("the script gave {}, which is no record", other.describe()))),
    }
}
