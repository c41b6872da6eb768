//! What requests carry.

use std::fmt::Write;
use std::io::{self, Read};

/// A request's content. It can be read again, for a redirect, a challenge or a connection that proved stale.
pub trait Body {
    fn size(&self) -> u64;
    fn open(&self) -> io::Result<Box<dyn Read + '_>>;
}

impl<T: AsRef<[u8]>> Body for T {
    fn size(&self) -> u64 {
        self.as_ref().len() as u64
    }

    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.as_ref()))
    }
}

/// A `multipart/form-data` body: fields of text, then at most one file, which is streamed.
pub struct Form<'a> {
    boundary: String,
    before: String,
    file: &'a dyn Body,
    after: String,
}

/// The file of a [`Form`].
pub struct FormFile<'a, 'body> {
    pub name: &'a str,
    pub filename: Option<&'a str>,
    pub content_type: &'a str,
    pub content: &'body dyn Body,
}

impl<'a> Form<'a> {
    pub fn new(fields: &[(&str, String)], file: Option<FormFile<'_, 'a>>) -> Self {
        let boundary = format!("{:032x}", fastrand::u128(..));
        let start = |name| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"", quoted(name));
        let mut before = String::new();
        for (name, value) in fields {
            let _ = write!(before, "{}\r\n\r\n{value}\r\n", start(name));
        }
        let mut after = format!("--{boundary}--\r\n");
        if let Some(file) = &file {
            let filename = file.filename.map(|name| format!("; filename=\"{}\"", quoted(name))).unwrap_or_default();
            let content_type = file.content_type.replace(['\r', '\n'], " ");
            let _ = write!(before, "{}{filename}\r\nContent-Type: {content_type}\r\n\r\n", start(file.name));
            after.insert_str(0, "\r\n");
        }
        Self { boundary, before, file: file.map_or(&"", |file| file.content), after }
    }

    pub fn content_type(&self) -> String {
        format!("multipart/form-data; boundary={}", self.boundary)
    }
}

impl Body for Form<'_> {
    fn size(&self) -> u64 {
        self.before.size() + self.file.size() + self.after.size()
    }

    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.before.as_bytes().chain(self.file.open()?).chain(self.after.as_bytes())))
    }
}

fn quoted(text: &str) -> String {
    text.replace('"', "%22").replace('\\', "%5C").replace('\r', "%0D").replace('\n', "%0A")
}
