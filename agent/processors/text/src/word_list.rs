//! Something made from a file of words, and made again when the file has changed.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use weir_api::prelude::*;

const LARGEST_FILE: u64 = 4 * 1024 * 1024;
/// A file that changed more recently may still be being written.
const SETTLED_AFTER: Duration = Duration::from_secs(2);

type Parse<T> = Box<dyn Fn(&[u8]) -> Result<T> + Send>;

pub struct WordList<T> {
    current: T,
    file: Option<Watch<T>>,
}

struct Watch<T> {
    path: PathBuf,
    parse: Parse<T>,
    component: String,
    interval: Duration,
    looked: Instant,
    version: Option<(SystemTime, u64)>,
}

impl<T> WordList<T> {
    pub fn fixed(current: T) -> Self {
        Self { current, file: None }
    }

    /// The file is looked at when an item needs it, at most once in `interval`.
    pub fn open(
        path: &Path,
        interval: Duration,
        setup: &Setup<'_>,
        parse: impl Fn(&[u8]) -> Result<T> + Send + 'static,
    ) -> Result<Self> {
        let (component, looked, version) = (setup.name().to_owned(), Instant::now(), version(path));
        let watch = Watch { path: path.to_owned(), parse: Box::new(parse), component, interval, looked, version };
        Ok(Self { current: watch.load()?, file: Some(watch) })
    }

    /// What was made from the latest good version.
    pub fn current(&mut self) -> &T {
        if let Some(watch) = self.file.as_mut().filter(|watch| watch.looked.elapsed() >= watch.interval) {
            watch.looked = Instant::now();
            let version = version(&watch.path);
            let is_fresh = version.is_some_and(|(modified, _)| modified.elapsed().is_ok_and(|age| age < SETTLED_AFTER));
            if version != watch.version && !is_fresh {
                watch.version = version;
                match watch.load() {
                    Ok(loaded) => self.current = loaded,
                    Err(error) => log::warn!(target: &watch.component, "keeping the earlier version of {error}"),
                }
            }
        }
        &self.current
    }
}

impl<T> Watch<T> {
    fn load(&self) -> Result<T> {
        let load = || {
            let mut bytes = Vec::new();
            if weir_api::policy::open(&self.path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE
            {
                return Err(Error::invalid("the file has more than 4 MiB"));
            }
            (self.parse)(&bytes)
        };
        load().map_err(|error| error.context(self.path.display()))
    }
}

fn version(path: &Path) -> Option<(SystemTime, u64)> {
    fs::metadata(path).and_then(|file| Ok((file.modified()?, file.len()))).ok()
}

/// The lines of a file that are not blank. It is UTF-8, unless a byte order mark says otherwise.
pub fn entries(file: &[u8]) -> Result<Vec<String>> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(file);
    if is_damaged {
        return Err(Error::invalid("the file is not valid UTF-8"));
    }
    Ok(text.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).map(str::to_owned).collect())
}

/// The text between the double quotes that `line` starts with, in which `""` is one, and what follows them.
pub fn leading_quoted(line: &str) -> Option<(String, &str)> {
    let (mut text, mut rest) = (String::new(), line.strip_prefix('"')?);
    loop {
        let (run, after) = rest.split_once('"')?;
        text += run;
        let Some(more) = after.strip_prefix('"') else { return Some((text, after)) };
        text.push('"');
        rest = more;
    }
}

/// What a person who wrote this line meant: no spaces around it, and no quotes.
pub fn bare_term(line: &str) -> String {
    let line = line.trim();
    let quoted = leading_quoted(line).filter(|(text, rest)| rest.is_empty() && !text.is_empty());
    quoted.map_or_else(|| line.to_owned(), |(text, _)| text)
}

#[cfg(test)]
pub fn file_of(content: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    file
}
