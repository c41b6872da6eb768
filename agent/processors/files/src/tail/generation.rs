//! One file in the life of a log, and how far it was read.
//!
//! Every read starts a little before the cursor and checks those bytes again, so a file that was truncated and has
//! grown back is noticed with no further system call.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use weir_api::{Content, Contents};

use super::body::{Body, Identity, Key, SAMPLE, Sample};
use super::cut::{After, Rules};
use crate::watch::{Watch, Writer};

/// An unfinished line up to this size is kept in memory, and so outlives a truncation.
const KEPT_PARTIAL_LINE: usize = 2048;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const NUL_RETRY: Duration = Duration::from_secs(1);

/// What is stored of a generation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cursor {
    pub identity: Identity,
    /// Where the file was last seen.
    pub place: OsString,
    pub offset: u64,
    /// The length that the file was last seen to have.
    pub size: u64,
    /// The first bytes, whether or not they were read yet.
    pub head: Sample,
    /// The bytes just before `offset`.
    tail: Sample,
    /// Whether another file, or none, has taken the log's name.
    pub rotated: bool,
    /// After a truncation, a writer that does not append carries on at its old offset, behind a hole of NULs.
    pub hollow: bool,
}

impl Cursor {
    /// Whether `body` has the content that this cursor has seen.
    pub fn fits(&self, body: &mut Body) -> io::Result<bool> {
        Ok(body.holds(0, self.head)? && body.holds(self.offset - self.tail.length as u64, self.tail)?)
    }

    /// Whether any content was seen by which the file could be recognised.
    pub fn has_fingerprint(&self) -> bool {
        self.head.length + self.tail.length > 0
    }
}

/// What was taken from a file, starting at the given offset.
pub enum Taken {
    /// Lines or messages, with the end of each.
    Records { offset: u64, bytes: Bytes, ends: Vec<usize> },
    /// One item that took several reads.
    Whole { offset: u64, content: Content },
}

/// The usable part of one read. Without ends it is the middle of a line.
#[derive(Default)]
struct Piece {
    bytes: Bytes,
    ends: Vec<usize>,
    /// Whether the file has more than this read could hold.
    more: bool,
}

impl Piece {
    fn is_inside_line(&self) -> bool {
        self.ends.is_empty() && !self.bytes.is_empty()
    }
}

pub struct Generation {
    pub cursor: Cursor,
    /// `None` while the content has to be looked for: after a restart, or after a truncation.
    pub body: Option<Body>,
    pub watch: Option<Watch>,
    pub writer: Writer,
    /// Whether the file may have changed since [`inspect`](Self::inspect).
    pub stale: bool,
    /// When it last grew or was rotated.
    pub active_at: Instant,
    /// Whether it has a name that is tailed, under which it would pass for new if it were forgotten.
    pub selected: bool,
    /// When to read again although nothing changes.
    pub retry_at: Option<Instant>,
    /// No line ends between the cursor and this offset.
    searched: u64,
    /// The size at which all that is left was found to be unfinished.
    exhausted_at: Option<u64>,
    partial: Vec<u8>,
}

impl Generation {
    pub fn restored(cursor: Cursor) -> Self {
        Self {
            cursor,
            body: None,
            watch: None,
            writer: Writer::Unknown,
            stale: true,
            active_at: Instant::now(),
            selected: false,
            retry_at: None,
            searched: 0,
            exhausted_at: None,
            partial: Vec::new(),
        }
    }

    /// A file of which nothing was read.
    pub fn new(body: Body, place: &Path, rotated: bool) -> Self {
        let (identity, head, tail) = (Identity::of(&body), Sample::default(), Sample::default());
        let cursor = Cursor { identity, place: place.into(), offset: 0, size: 0, head, tail, rotated, hollow: false };
        let mut new = Self::restored(cursor);
        new.attach(body, place);
        new
    }

    /// Carries on in `body`, which fits the cursor.
    pub fn attach(&mut self, mut body: Body, place: &Path) {
        let age = body.modified().elapsed().unwrap_or_default();
        self.active_at = Instant::now().checked_sub(age).unwrap_or_else(Instant::now);
        self.cursor.identity = Identity::of(&body);
        self.cursor.place = place.into();
        self.cursor.size = body.size().unwrap_or(self.cursor.offset);
        body.rest();
        (self.body, self.watch, self.writer, self.stale) = (Some(body), None, Writer::Unknown, true);
    }

    pub fn key(&self) -> Option<Key> {
        self.body.as_ref().map(Body::key)
    }

    pub fn is_gzipped(&self) -> bool {
        self.body.as_ref().is_some_and(|body| body.gzipped)
    }

    pub fn is_deleted(&self) -> bool {
        self.body.as_ref().is_some_and(|body| body.metadata.nlink() == 0)
    }

    pub fn unread(&self) -> u64 {
        self.cursor.size.saturating_sub(self.cursor.offset)
    }

    /// Learns the size, and lets go of a file that no longer has the content that was seen.
    pub fn inspect(&mut self) -> io::Result<()> {
        let Some(body) = self.body.as_mut().filter(|body| !body.gzipped) else { return Ok(()) };
        body.refresh()?;
        // Read before the check, so that the new head cannot be that of the content after a truncation.
        let head = if self.cursor.head.length < SAMPLE { Some(body.read_at(0, SAMPLE)?) } else { None };
        if !self.cursor.fits(body)? {
            self.body = None;
            return Ok(());
        }
        if let Some(head) = head {
            // NULs may be space that is filled later.
            let head = &head[..memchr::memchr(0, &head).unwrap_or(head.len())];
            if head.len() > self.cursor.head.length {
                self.cursor.head = Sample::of(head);
            }
        }
        let size = body.size()?;
        if size != self.cursor.size {
            self.active_at = Instant::now();
        }
        (self.cursor.size, self.stale) = (size, false);
        Ok(())
    }

    /// Moves the cursor past all that the file holds.
    pub fn skip_to_end(&mut self) -> io::Result<()> {
        let Some(body) = &mut self.body else { return Ok(()) };
        let start = self.cursor.size.saturating_sub(SAMPLE as u64);
        let tail = body.read_at(start, (self.cursor.size - start) as usize)?;
        (self.cursor.offset, self.cursor.tail) = (start + tail.len() as u64, Sample::of(&tail));
        Ok(())
    }

    /// Gives up on a file that is nowhere to be found, and returns the unfinished line that was seen of it.
    pub fn abandon(&mut self) -> Option<Taken> {
        let (offset, length) = (self.cursor.offset, self.partial.len());
        self.cursor.offset += length as u64;
        let bytes = std::mem::take(&mut self.partial).into();
        (length > 0).then(|| Taken::Records { offset, bytes, ends: vec![length] })
    }

    /// Reads on. If the file is `finished`, its last line needs no ending. The cursor moves only past what is returned.
    pub fn take(&mut self, rules: &Rules, finished: bool, contents: &Contents) -> io::Result<Option<Taken>> {
        let Cursor { offset, tail, .. } = self.cursor;
        let Some(piece) = self.read(rules, finished, false)? else { return Ok(None) };
        if !(piece.is_inside_line() || piece.more && rules.join_up_to > 0) {
            return Ok(Some(Taken::Records { offset, bytes: piece.bytes, ends: piece.ends }));
        }
        let content = self.stream(piece, rules, finished, contents);
        if !matches!(content, Ok(Some(_))) {
            (self.cursor.offset, self.cursor.tail, self.exhausted_at) = (offset, tail, None);
        }
        Ok(content?.map(|content| Taken::Whole { offset, content }))
    }

    /// Writes the item that starts with `piece`, unless the file changes under its last line.
    fn stream(
        &mut self,
        mut piece: Piece,
        rules: &Rules,
        finished: bool,
        to: &Contents,
    ) -> io::Result<Option<Content>> {
        let mut writer = to.writer();
        loop {
            let inside_line = piece.is_inside_line();
            writer.write_all(if rules.strip && !inside_line {
                rules.ending.strip(&piece.bytes)
            } else {
                &piece.bytes
            })?;
            if !(inside_line || piece.more && writer.len() < rules.join_up_to) {
                break;
            }
            match self.read(rules, finished, inside_line)? {
                Some(next) => piece = next,
                None if inside_line => return Ok(None),
                None => break,
            }
        }
        writer.finish().map(Some)
    }

    fn read(&mut self, rules: &Rules, finished: bool, inside_line: bool) -> io::Result<Option<Piece>> {
        self.retry_at = None;
        if self.unread() == 0 || (self.exhausted_at == Some(self.cursor.size) && !finished) {
            return Ok(None);
        }
        let Some(window) = self.window(rules.chunk)? else { return Ok(None) };
        let start = self.cursor.tail.length;
        let mut bytes = &window[start..];
        let filler = self.filler(bytes, rules);
        if filler > 0 {
            self.advance(&window[..start + filler], filler);
            // The empty piece ends this turn, since a hole can be as large as the log once was.
            return Ok(Some(Piece::default()));
        }

        let mut after = match (bytes.len() as u64 == self.unread(), finished) {
            (false, _) => After::More,
            (true, true) => After::End,
            (true, false) => After::Unwritten,
        };
        if let Some(nul) = (rules.wait_at_nul && !self.is_gzipped()).then(|| memchr::memchr(0, bytes)).flatten() {
            (bytes, after) = (&bytes[..nul], After::Unwritten);
            self.retry_at = Some(Instant::now() + NUL_RETRY);
        }
        let ends = if inside_line {
            Vec::from_iter(rules.ending.first(bytes).or((after == After::End).then_some(bytes.len())))
        } else {
            rules.ends(bytes, after)
        };
        let length = match ends.last() {
            Some(&end) => end,
            // A CR is left for the next read, which knows whether it is part of the ending.
            None if after == After::More && (finished || inside_line || self.line_ends_ahead(rules)?) => {
                bytes.len() - usize::from(bytes.ends_with(b"\r"))
            }
            None => {
                self.exhausted_at = self.retry_at.is_none().then_some(self.cursor.size);
                self.partial = if bytes.len() <= KEPT_PARTIAL_LINE { bytes.to_vec() } else { Vec::new() };
                return Ok(None);
            }
        };
        self.advance(&window[..start + length], length);
        Ok(Some(Piece { bytes: Bytes::from(window).slice(start..start + length), ends, more: after == After::More }))
    }

    /// How many of `bytes` come before the file's first line.
    fn filler(&mut self, bytes: &[u8], rules: &Rules) -> usize {
        if self.cursor.offset == 0 && rules.skip_byte_order_mark && bytes.starts_with(BYTE_ORDER_MARK) {
            return BYTE_ORDER_MARK.len();
        }
        let hole = if self.cursor.hollow { bytes.iter().take_while(|&&byte| byte == 0).count() } else { 0 };
        self.cursor.hollow &= hole == bytes.len();
        hole
    }

    /// The tail sample's bytes and up to `chunk` new ones, unless the file has changed under the cursor.
    fn window(&mut self, chunk: usize) -> io::Result<Option<Vec<u8>>> {
        let Cursor { offset, head, tail, .. } = self.cursor;
        let length = tail.length + self.unread().min(chunk as u64) as usize;
        let Some(body) = &mut self.body else { return Ok(None) };
        let start = offset - tail.length as u64;
        let window = body.read_at(start, length)?;
        let has = |sample: Sample| window.get(..sample.length).is_none_or(|bytes| Sample::of(bytes) == sample);
        if window.len() == length && has(tail) && (start > 0 || has(head)) {
            return Ok(Some(window));
        }
        self.body.take_if(|body| body.gzipped);
        self.retry_at = Some(Instant::now());
        self.inspect().map(|()| None)
    }

    /// A line longer than a read is begun only once its end is written, so that it holds up no other file.
    fn line_ends_ahead(&mut self, &Rules { ending, chunk, .. }: &Rules) -> io::Result<bool> {
        let Some(body) = &mut self.body else { return Ok(false) };
        loop {
            // One byte back, for a CR that waited to see what follows it.
            let start = self.cursor.offset.max(self.searched.saturating_sub(1));
            let bytes = body.read_at(start, chunk)?;
            if ending.first(&bytes).is_some() {
                return Ok(true);
            }
            self.searched = start + bytes.len() as u64;
            if bytes.len() < chunk {
                return Ok(false);
            }
        }
    }

    /// Moves the cursor by `length`, to the end of `window`.
    fn advance(&mut self, window: &[u8], length: usize) {
        self.cursor.offset += length as u64;
        self.cursor.tail = Sample::of(&window[window.len().saturating_sub(SAMPLE)..]);
        self.partial = Vec::new();
        if let Some(body) = self.body.as_mut().filter(|_| self.cursor.offset >= self.cursor.size) {
            body.rest();
        }
    }
}
