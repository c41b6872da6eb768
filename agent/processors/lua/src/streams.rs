//! The streams through which a script reads and writes content.

use std::io::{self, BufRead, BufReader, Read, Write};

use mlua::{Lua, LuaString, UserData, UserDataMethods};
use parking_lot::Mutex;
use weir_api::{Content, Error};

use crate::engine::out_of_memory;

/// A fault of the disk keeps its kind, and so is not blamed on the item.
pub fn of_disk(error: io::Error) -> mlua::Error {
    mlua::Error::external(Error::from(error))
}

pub struct InputStream {
    /// Lua wants its objects to be `Sync`, and this makes them so without ever being locked.
    reader: Mutex<BufReader<Box<dyn Read + Send>>>,
    memory_limit: u64,
}

impl InputStream {
    pub fn new(content: &Content, memory_limit: usize) -> mlua::Result<Self> {
        let reader =
            BufReader::with_capacity(content.len().clamp(1, 8192) as usize, content.reader().map_err(of_disk)?);
        Ok(Self { reader: Mutex::new(reader), memory_limit: memory_limit as u64 })
    }

    fn read(&mut self, lua: &Lua, length: Option<u64>) -> mlua::Result<LuaString> {
        let (length, mut bytes) = (length.filter(|&length| length > 0).unwrap_or(u64::MAX), Vec::new());
        self.reader.get_mut().take(length.min(self.memory_limit)).read_to_end(&mut bytes).map_err(of_disk)?;
        self.string(lua, &bytes, bytes.len())
    }

    fn read_line(&mut self, lua: &Lua) -> mlua::Result<Option<LuaString>> {
        let mut bytes = Vec::new();
        let count = self.reader.get_mut().take(self.memory_limit).read_until(b'\n', &mut bytes).map_err(of_disk)?;
        let line = bytes.strip_suffix(b"\n").map_or(&bytes[..], |line| line.strip_suffix(b"\r").unwrap_or(line));
        (count > 0).then(|| self.string(lua, line, count)).transpose()
    }

    fn string(&self, lua: &Lua, bytes: &[u8], count: usize) -> mlua::Result<LuaString> {
        if count as u64 == self.memory_limit { Err(out_of_memory()) } else { lua.create_string(bytes) }
    }
}

impl UserData for InputStream {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("read", |lua, stream, length| stream.read(lua, length));
        methods.add_method_mut("readLine", |lua, stream, ()| stream.read_line(lua));
    }
}

/// What it writes to, and how many more bytes that takes.
pub struct OutputStream<W>(pub Mutex<W>, pub u64);

impl<W: Write + 'static> UserData for OutputStream<W> {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("write", |_, Self(writer, room), text: LuaString| {
            let bytes = text.as_bytes();
            *room = room.checked_sub(bytes.len() as u64).ok_or_else(out_of_memory)?;
            writer.get_mut().write_all(&bytes).map(|()| bytes.len()).map_err(of_disk)
        });
    }
}
