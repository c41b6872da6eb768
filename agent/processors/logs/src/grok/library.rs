//! Patterns by name, and the files that they come from.

use std::path::Path;

use weir_api::{Property, ValueInfo};

const STANDARD: &str = include_str!("standard.patterns");
const MAX_FILE_SIZE: u64 = 4 << 20;

/// Text that a property gives in place, or by the path or `file:` URL of a file.
pub struct Resource(pub String);

impl Property for Resource {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let is_word = !text.trim().contains([' ', '\t', '\n', '{', '(']);
        if is_word && (text.starts_with("http://") || text.starts_with("https://")) {
            return Err("it cannot be fetched from a server; give a file, or the text itself".to_owned());
        }
        let in_url = text.strip_prefix("file://").or_else(|| text.strip_prefix("file:"));
        let path = Path::new(in_url.unwrap_or(text).trim());
        if !(path.is_file() || is_word && (in_url.is_some() || text.contains('/'))) {
            return Ok(Self(text.to_owned()));
        }
        let failed = |error| format!("cannot read {}: {error}", path.display());
        if path.metadata().map_err(failed)?.len() > MAX_FILE_SIZE {
            return Err(format!("{} is larger than {} MiB", path.display(), MAX_FILE_SIZE >> 20));
        }
        Ok(Self(weir_api::Charset::UTF_8.decode_file(&weir_api::policy::read(path).map_err(failed)?).into_owned()))
    }
}

/// The standard patterns, and any of the user's, which go before them.
pub struct Library<'a> {
    definitions: Vec<(&'a str, &'a str)>,
}

impl<'a> Library<'a> {
    /// Each line of `own` is a name, white space and a pattern, or else a comment.
    pub fn new(own: &'a str) -> Result<Self, String> {
        let lines = STANDARD.lines().chain(own.split(['\r', '\n'])).map(str::trim_start);
        let define = |line: &'a str| {
            let (name, pattern) =
                line.split_once([' ', '\t']).ok_or(format!("`{line}` is not a name and a pattern"))?;
            Ok((name, pattern.trim_start()))
        };
        let definitions = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(define);
        Ok(Self { definitions: definitions.collect::<Result<_, String>>()? })
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.definitions.iter().rfind(|(known, _)| *known == name).map(|(_, pattern)| *pattern)
    }
}
