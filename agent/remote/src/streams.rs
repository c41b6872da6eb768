//! Moves content between a connection and the store, whose files are touched only beside the actors.

use std::io::{self, Read, Write};

use weir_api::{Content, ContentWriter, Contents, LARGE_CONTENT, blocking};

const PIECE: usize = 256 * 1024;

pub struct Download {
    contents: Contents,
    writer: Option<ContentWriter>,
    pending: Vec<u8>,
    len: u64,
}

impl Download {
    pub fn new(contents: &Contents) -> Self {
        Self { contents: contents.clone(), writer: None, pending: Vec::new(), len: 0 }
    }

    pub fn size(&self) -> u64 {
        self.len
    }

    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.len += bytes.len() as u64;
        self.pending.extend_from_slice(bytes);
        if self.pending.len() <= LARGE_CONTENT {
            return Ok(());
        }
        let mut writer = self.writer.take().unwrap_or_else(|| self.contents.writer());
        let pending = std::mem::take(&mut self.pending);
        let (writer, pending) = blocking(move || writer.write_all(&pending).map(|()| (writer, pending))).await?;
        (self.writer, self.pending) = (Some(writer), pending);
        self.pending.clear();
        Ok(())
    }

    pub async fn finish(self) -> io::Result<Content> {
        let Self { writer: Some(mut writer), pending, .. } = self else { return Ok(self.pending.into()) };
        blocking(move || writer.write_all(&pending).and_then(|()| writer.finish())).await
    }
}

pub struct Upload {
    content: Content,
    reader: Option<Box<dyn Read + Send>>,
    piece: Vec<u8>,
    is_done: bool,
}

impl Upload {
    pub(crate) fn new(content: Content) -> Self {
        Self { content, reader: None, piece: Vec::new(), is_done: false }
    }

    pub fn size(&self) -> u64 {
        self.content.len()
    }

    pub async fn next_piece(&mut self) -> io::Result<Option<&[u8]>> {
        if self.is_done {
            return Ok(None);
        }
        if let Content::Memory(bytes) = &self.content {
            self.is_done = true;
            return Ok(Some(bytes));
        }
        let (content, reader, mut piece) = (self.content.clone(), self.reader.take(), std::mem::take(&mut self.piece));
        let read = move || {
            let mut reader = reader.map_or_else(|| content.reader(), Ok)?;
            piece.clear();
            reader.by_ref().take(PIECE as u64).read_to_end(&mut piece).map(|_| (Some(reader), piece))
        };
        (self.reader, self.piece) = blocking(read).await?;
        self.is_done = self.piece.len() < PIECE;
        Ok(Some(&self.piece))
    }
}
