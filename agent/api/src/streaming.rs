//! Content to and from a socket, without blocking the actors' thread on a file.

use std::io::{self, Read, Write};

use bytes::Bytes;

use crate::{Content, ContentWriter, Contents, Item, blocking};

const PIECE: usize = 256 * 1024;

/// Reads content of any size in pieces.
pub struct ContentPieces {
    unopened: Option<Content>,
    reader: Option<Box<dyn Read + Send>>,
}

impl ContentPieces {
    pub fn new(content: Content) -> Self {
        Self { unopened: Some(content), reader: None }
    }

    /// No piece is empty. It is not safe to cancel.
    pub async fn next(&mut self) -> io::Result<Option<Bytes>> {
        let mut reader = match (self.unopened.take(), self.reader.take()) {
            (Some(Content::Memory(bytes)), _) => return Ok(Some(bytes).filter(|bytes| !bytes.is_empty())),
            (Some(large), _) => large.reader()?,
            (None, Some(reader)) => reader,
            (None, None) => return Ok(None),
        };
        let read = move || {
            let mut piece = Vec::with_capacity(PIECE);
            reader.by_ref().take(PIECE as u64).read_to_end(&mut piece).map(|_| (piece, reader))
        };
        let (piece, reader) = blocking(read).await?;
        self.reader = Some(reader);
        Ok((!piece.is_empty()).then(|| piece.into()))
    }
}

/// Collects what arrives in pieces into items of any size, one after another. Drop it after an error or a cancellation.
pub struct Gatherer {
    contents: Contents,
    writer: Option<ContentWriter>,
    pending: Vec<u8>,
}

impl Gatherer {
    pub fn new(contents: Contents) -> Self {
        Self { contents, writer: None, pending: Vec::new() }
    }

    /// The bytes added since the last item.
    pub fn size(&self) -> u64 {
        self.writer.as_ref().map_or(0, ContentWriter::len) + self.pending.len() as u64
    }

    pub async fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.pending.extend_from_slice(bytes);
        if self.pending.len() >= PIECE {
            let mut writer = self.writer.take().unwrap_or_else(|| self.contents.writer());
            let piece = std::mem::take(&mut self.pending);
            self.writer = Some(blocking(move || writer.write_all(&piece).map(|()| writer)).await?);
        }
        Ok(())
    }

    pub async fn finish(&mut self) -> io::Result<Item> {
        let Some(mut writer) = self.writer.take() else {
            let item = Item::from_bytes(&self.pending);
            self.pending.clear();
            self.pending.shrink_to(4096);
            return Ok(item);
        };
        let piece = std::mem::take(&mut self.pending);
        blocking(move || writer.write_all(&piece).and_then(|()| writer.finish())).await.map(Item::from_content)
    }
}
