//! Downloads that stream, and go on where an outage cut them.

use std::io::{Read, Write};

use weir_api::prelude::*;
use weir_api::{ContentWriter, ErrorKind, ItemId};
use weir_http::Headers;
use weir_http::client::Response;

const PIECE: usize = 64 * 1024;

/// The part of an object to fetch.
#[derive(Properties)]
pub struct Span {
    /// Where to start reading, such as `1 MB`. Unset, at the beginning.
    #[property(alias = "gcs-object-range-start")]
    range_start: Option<Expr<Size>>,
    /// How much to read. Unset, all the rest.
    #[property(alias = "gcs-object-range-length")]
    range_length: Option<Expr<Size>>,
}

fn bytes(property: &Option<Expr<Size>>, item: &Item) -> Result<Option<u64>> {
    match property {
        Some(size) if !size.text(item)?.is_empty() => Ok(Some(size.get(item)?.0)),
        _ => Ok(None),
    }
}

pub struct Download {
    span: Span,
    contents: Contents,
    unfinished: Option<Unfinished>,
    piece: Vec<u8>,
}

struct Unfinished {
    item: ItemId,
    etag: String,
    writer: ContentWriter,
}

impl Download {
    pub fn new(span: Span, setup: &Setup<'_>) -> Self {
        Self { span, contents: setup.contents(), unfinished: None, piece: vec![0; PIECE] }
    }

    /// Replaces the item's content, and returns the headers that came with it. `get` makes the request.
    pub fn fetch(&mut self, item: &mut Item, get: &mut dyn FnMut(Headers) -> Result<Response>) -> Result<Headers> {
        let (start, length) =
            (bytes(&self.span.range_start, item)?.unwrap_or(0), bytes(&self.span.range_length, item)?);
        let last = match length {
            Some(0) => return Err(Error::invalid("the range's length is zero")),
            length => length.map(|length| start.saturating_add(length - 1).to_string()).unwrap_or_default(),
        };
        let mut get_from = |first: u64| {
            let (mut headers, is_partial) = (Headers::default(), first > 0 || length.is_some());
            // Named here, it brings the bytes as they are stored, and the client leaves them so.
            headers.add("Accept-Encoding", "gzip");
            if is_partial {
                headers.add("Range", format!("bytes={first}-{last}"));
            }
            match get(headers)? {
                response if is_partial && response.status != 206 => Err(Error::invalid("the range was not honoured")),
                response => Ok(response),
            }
        };
        let mut resumed = None;
        if let Some(earlier) = self.unfinished.take().filter(|earlier| earlier.item == item.id()) {
            match get_from(start + earlier.writer.len()) {
                Ok(rest) if rest.headers.get("ETag") == Some(&earlier.etag) => resumed = Some((rest, earlier.writer)),
                Err(error) if error.kind() != ErrorKind::Invalid => {
                    self.unfinished = Some(earlier);
                    return Err(error);
                }
                // The object has changed meanwhile.
                _ => {}
            }
        }
        let (mut response, mut writer) = match resumed {
            Some(resumed) => resumed,
            None => (get_from(start)?, self.contents.writer()),
        };
        loop {
            match response.read(&mut self.piece) {
                Ok(0) => break,
                Ok(count) => writer.write_all(&self.piece[..count])?,
                Err(cause) => {
                    let etag = response.headers.get("ETag");
                    self.unfinished = etag.map(|etag| Unfinished { item: item.id(), etag: etag.to_owned(), writer });
                    return Err(Error::unavailable(cause).context("the download was cut short"));
                }
            }
        }
        item.set_content(writer.finish()?);
        Ok(response.headers)
    }
}
