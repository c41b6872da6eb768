//! Content as the `parquet` crate reads it, with limits on what its lengths may ask for.

use std::io::{self, Read, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use parking_lot::Mutex;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::ReaderProperties;
use parquet::file::reader::{ChunkReader, Length, SerializedPageReader};
use weir_api::Seekable;
use weir_api::prelude::*;
use weir_record::avro::varint;

/// The most bytes of the footer, or of a page, packed or unpacked.
const MAX_PART: usize = 64 << 20;
/// The most elements of lists and maps in the pages that one column reads for a batch of rows.
const MAX_LEVELS: usize = 16 << 20;

#[derive(Clone)]
pub struct Source {
    content: Content,
    shared: Arc<Mutex<Shared>>,
}

struct Shared {
    input: Box<dyn Seekable>,
    /// The library would blur the kind of this error.
    fault: Option<Error>,
}

impl Source {
    pub fn new(content: &Content) -> Result<Self> {
        let shared = Shared { input: content.seekable()?, fault: None };
        Ok(Self { content: content.clone(), shared: Arc::new(Mutex::new(shared)) })
    }

    /// Runs a call into the library, which panics on some kinds of damage.
    pub fn call<T>(&self, call: impl FnOnce() -> ParquetResult<T>) -> Result<T> {
        let result = catch_unwind(AssertUnwindSafe(call));
        let result = result.unwrap_or_else(|_| Err(ParquetError::General("it cannot be decoded".into())));
        result.map_err(|error| {
            let cause = || error.to_string().replace("Parquet error: ", "");
            self.shared.lock().fault.take().unwrap_or_else(|| damaged(cause()))
        })
    }

    fn fail(&self, error: Error) -> io::Error {
        io::Error::other(self.shared.lock().fault.insert(error).clone())
    }

    fn read_at(&self, start: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut shared = self.shared.lock();
        let read = shared.input.seek(SeekFrom::Start(start)).and_then(|_| shared.input.read_exact(buffer));
        drop(shared);
        read.map_err(|error| self.fail(error.into()))
    }

    fn check_size(&self, size: u64) -> io::Result<()> {
        let message = || format!("a Parquet page or footer is damaged, or larger than {} MiB", MAX_PART >> 20);
        if size > MAX_PART as u64 { Err(self.fail(Error::invalid(message()))) } else { Ok(()) }
    }
}

pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the Parquet file is damaged: {cause}"))
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.content.len()
    }
}

impl ChunkReader for Source {
    type T = HeaderReader;

    fn get_read(&self, start: u64) -> ParquetResult<HeaderReader> {
        Ok(HeaderReader { source: self.clone(), start, next: start, buffered: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        self.check_size(length as u64)?;
        if start.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::General("a part of it lies past its end".into()));
        }
        if let Content::Memory(bytes) = &self.content {
            return Ok(bytes.slice(start as usize..start as usize + length));
        }
        let mut bytes = vec![0; length];
        self.read_at(start, &mut bytes)?;
        Ok(bytes.into())
    }
}

/// The library streams only the headers of pages, and the last eight bytes.
pub struct HeaderReader {
    source: Source,
    start: u64,
    next: u64,
    buffered: Bytes,
}

impl Read for HeaderReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.buffered.is_empty() {
            let length = self.source.len().saturating_sub(self.next).min(256);
            self.buffered = self.source.get_bytes(self.next, length as usize)?;
            // In Thrift a header starts with its type and then its unpacked size, which the library allocates unseen.
            if let [0x15, _, 0x15, size @ ..] = &self.buffered[..]
                && self.next == self.start
            {
                self.source.check_size(varint::take(&mut &*size).unwrap_or(0).unsigned_abs())?;
            }
            self.next += length;
        }
        let count = buffer.len().min(self.buffered.len());
        bytes::Buf::copy_to_slice(&mut self.buffered, &mut buffer[..count]);
        Ok(count)
    }
}

/// Refuses pages that claim more values than should be in memory.
pub struct Pages {
    inner: SerializedPageReader<Source>,
    /// The library would unpack gzip to any size, so it is told that there is none.
    is_gzip: bool,
    /// For a column inside a list or map: the count for the current batch.
    pub levels: Option<Arc<AtomicUsize>>,
}

impl Pages {
    pub fn new(source: &Source, chunk: &ColumnChunkMetaData, rows: u64) -> ParquetResult<Self> {
        let is_gzip = matches!(chunk.compression(), Compression::GZIP(_));
        let compression = if is_gzip { Compression::UNCOMPRESSED } else { chunk.compression() };
        let chunk = chunk.clone().into_builder().set_compression(compression).build()?;
        // It would do the same with LZ4 frames, which it tries when a page is not in Hadoop's.
        let properties = ReaderProperties::builder().set_backward_compatible_lz4(false).build().into();
        let inner =
            SerializedPageReader::new_with_properties(source.clone().into(), &chunk, rows as usize, None, properties)?;
        Ok(Self { inner, is_gzip, levels: (chunk.column_descr().max_rep_level() > 0).then(Arc::default) })
    }
}

fn gunzip(page: &mut Page) -> ParquetResult<()> {
    let (buffer, levels) = match page {
        Page::DataPageV2 { is_compressed: false, .. } => return Ok(()),
        Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
            (buf, def_levels_byte_len.saturating_add(*rep_levels_byte_len) as usize)
        }
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
    };
    if let Some((levels, packed @ [_, ..])) = buffer.split_at_checked(levels) {
        let mut raw = levels.to_vec();
        if MultiGzDecoder::new(packed).take(MAX_PART as u64 + 1).read_to_end(&mut raw)? > MAX_PART {
            return Err(ParquetError::General("a page unpacks to more than it claims".into()));
        }
        *buffer = raw.into();
    }
    Ok(())
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        let Some(mut page) = self.inner.get_next_page()? else { return Ok(None) };
        if self.is_gzip {
            gunzip(&mut page)?;
        }
        let count = page.num_values() as usize;
        let is_excessive = match &self.levels {
            _ if page.is_dictionary_page() => count > page.buffer().len().max(1),
            Some(levels) => levels.fetch_add(count, Relaxed) + count > MAX_LEVELS,
            None => false,
        };
        if is_excessive { Err(ParquetError::General(format!("a page claims {count} values"))) } else { Ok(Some(page)) }
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        self.inner.peek_next_page()
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.inner.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> ParquetResult<bool> {
        self.inner.at_record_boundary()
    }
}

impl Iterator for Pages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
