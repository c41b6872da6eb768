//! ParseEvtx.

use std::io::Write;

use weir_api::prelude::*;

use crate::binxml::Renderer;
use crate::file::{self, Chunks};

const START: &str = "<?xml version=\"1.0\" ?><Events>";
const END: &str = "</Events>";

/// Turns a Windows event log (`.evtx`) into XML: an element `Events` with an `Event` for each record.
///
/// The file is streamed in its chunks of 64 KiB, whose checksums are verified. The XML of one chunk may have 8 MiB and 64
/// levels. Times are in UTC, bytes are in Base64, and a character that XML does not allow becomes U+FFFD. It is tested
/// against python-evtx.
///
/// Unlike in NiFi, a damaged chunk gives no partial XML but goes whole to `bad chunk`, a file that is cut off or is no
/// event log goes unchanged to `failure`, and chunks that the header of an open log does not count yet are read too.
#[derive(Processor)]
#[route(success, "The XML.")]
#[route(failure, "The content is not a whole event log.")]
#[route(bad_chunk, "The bytes of each chunk that cannot be read.", name = "bad chunk", role = failure)]
#[route(original, "The log that was read.")]
#[writes(
    "filename",
    "The log's name, with `-chunk1` and `-record7` as the granularity has them, and `.xml` or `.evtx`."
)]
#[writes("mime.type", "`application/xml; charset=utf-8`, or `application/octet-stream` on a bad chunk.")]
#[writes("evtx.error", "Why a bad chunk cannot be read.")]
pub struct ParseEvtx {
    /// What becomes one item.
    #[property(default = "Chunk")]
    granularity: Granularity,
    contents: Contents,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Granularity {
    /// Each event.
    Record,
    /// The events of each chunk.
    Chunk,
    /// All events.
    File,
}

impl Build for ParseEvtx {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::splitter(Self { contents: setup.contents(), ..self }))
    }
}

/// Writes the events of a chunk, and returns the number of each and where it ends.
fn render(chunk: &[u8], xml: &mut String) -> Result<Vec<(u64, usize)>> {
    xml.clear();
    let (mut records, mut renderer, mut ends) = (file::records(chunk)?, Renderer::new(chunk, xml), Vec::new());
    while !records.rest().is_empty() {
        let (number, body) = file::next_record(&mut records)?;
        renderer.event(body).map_err(|error| error.context(format_args!("record {number}")))?;
        ends.push((number, renderer.out.len()));
    }
    Ok(ends)
}

impl Splitter for ParseEvtx {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let filename = input.get("filename").unwrap_or_default();
        let stem = filename.strip_suffix(".evtx").unwrap_or(&filename);
        let child = |place: std::fmt::Arguments<'_>, content: Content| {
            let mut child = input.child();
            child.set("filename", format!("{stem}{place}.xml"));
            child.set("mime.type", "application/xml; charset=utf-8");
            child.set_content(content);
            child
        };
        let document = |events: &str| self.contents.copy([START, events, END].concat().as_bytes());
        let (mut chunks, mut chunk, mut xml) = (Chunks::open(input.reader()?)?, Vec::new(), String::new());
        let mut whole = self.contents.writer();
        whole.write_all(START.as_bytes())?;
        while chunks.next(&mut chunk)? {
            let number = chunks.number;
            match (render(&chunk, &mut xml), self.granularity) {
                (Ok(_), Granularity::File) => whole.write_all(xml.as_bytes())?,
                (Ok(_), Granularity::Chunk) => {
                    parts.push(child(format_args!("-chunk{number}"), document(&xml)?), Self::SUCCESS)?
                }
                (Ok(ends), Granularity::Record) => {
                    let mut start = 0;
                    for (record, end) in ends {
                        let content = document(&xml[std::mem::replace(&mut start, end)..end])?;
                        parts.push(child(format_args!("-chunk{number}-record{record}"), content), Self::SUCCESS)?;
                    }
                }
                (Err(error), _) => {
                    let mut bad = input.child();
                    bad.set("filename", format!("{stem}-chunk{number}.evtx"));
                    bad.set("mime.type", "application/octet-stream");
                    bad.set("evtx.error", error.to_string());
                    bad.set_bytes(&chunk);
                    parts.push(bad, Self::BAD_CHUNK)?;
                }
            }
        }
        if self.granularity == Granularity::File {
            whole.write_all(END.as_bytes())?;
            parts.push(child(format_args!(""), whole.finish()?), Self::SUCCESS)?;
        }
        Ok(Some(Self::ORIGINAL))
    }

    /// A small log may have megabytes of XML, which go to a file.
    fn is_slow(&self) -> bool {
        true
    }
}
