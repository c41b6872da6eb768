//! PropertiesFileLookupService.

use std::fs::File;
use std::path::PathBuf;

use weir_api::prelude::*;
use weir_flow::java_properties::{SPACES, ends_in_escape, split, unescape};
use weir_record::{LookupService, TextInput};

use crate::KEY;
use crate::table::{Table, TableBuilder};
use crate::watched::{FileLookup, Format, Watched};

/// Looks up the coordinate `key` in a Java properties file.
///
/// Of two lines with one key the later counts, where NiFi gives a list. `include` is a key like any other. The file is
/// [reloaded when it changes](../lookups.md#files).
#[derive(Service)]
pub struct PropertiesFileLookupService {
    /// The file.
    #[property(expand)]
    configuration_file: PathBuf,
    /// Its encoding, unless it has a byte order mark. Not in NiFi.
    #[property(default = "ISO-8859-1", native_default = "UTF-8")]
    character_set: Charset,
}

impl Provide for PropertiesFileLookupService {
    type Service = LookupService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<LookupService> {
        let file =
            Watched::new(JavaProperties(self.character_set), self.configuration_file, "Configuration File", setup);
        Ok(Box::new(FileLookup(file?, KEY)))
    }
}

struct JavaProperties(Charset);

impl JavaProperties {
    fn open(&self, file: File) -> Result<TextInput> {
        let mut input = TextInput::new(self.0, true);
        input.open_stream(Box::new(file)).map(|()| input)
    }
}

impl Format for JavaProperties {
    type Loaded = Table;

    const IS_LINES: bool = true;

    fn check(&self, file: File) -> Result<()> {
        next_entry(&mut self.open(file)?, &mut String::new()).map(drop)
    }

    fn load(&self, file: File, disk: Option<&Contents>) -> Result<Table> {
        let (mut input, mut table, mut entry) = (self.open(file)?, TableBuilder::new(disk), String::new());
        while next_entry(&mut input, &mut entry)? {
            let (key, value) = split(&entry);
            let [key, value] = [key, value].map(|text| unescape(text).ok_or_else(|| bad_escape(text)));
            table.push(&key?, [Some(&*value?)])?;
        }
        Ok(table.finish(None)?.0)
    }

    fn is_slow(table: &Table) -> bool {
        table.is_on_disk()
    }
}

fn bad_escape(text: &str) -> Error {
    Error::invalid(format!("`{text:.60}` has `\\u` without four digits"))
}

/// Skips comments, and joins lines that end in a backslash.
fn next_entry(input: &mut TextInput, entry: &mut String) -> Result<bool> {
    entry.clear();
    while let Some(line) = next_line(input)? {
        let line = line.trim_start_matches(SPACES).trim_end_matches(['\r', '\n']);
        if entry.is_empty() && (line.is_empty() || line.starts_with(['#', '!'])) {
            continue;
        }
        entry.push_str(line);
        if !ends_in_escape(line) {
            break;
        }
        entry.pop();
    }
    Ok(!entry.is_empty())
}

fn next_line(input: &mut TextInput) -> Result<Option<&str>> {
    loop {
        let text = input.text();
        // One more byte shows whether a line feed follows a carriage return.
        let length = match text.find(['\r', '\n']) {
            Some(end) if end + 1 < text.len() => end + 1 + usize::from(text[end..].starts_with("\r\n")),
            _ if input.is_all() => text.len(),
            _ => {
                input.extend()?;
                continue;
            }
        };
        return Ok((length > 0).then(|| input.take(length)));
    }
}
