//! Cuts a connection's bytes into pieces that a reader can take. A reader needs content that ends, and may read it twice.

use std::io;
use std::time::Instant;

use weir_api::prelude::*;
use weir_listening::Replies;
use weir_listening::tcp::Conversation;
use weir_record::{Recoder, RecordSet};

use crate::ListenTcpRecord;

/// Each line of a header is read again with every later one.
const MOST_HEADER_LINES: usize = 64;

pub struct Reading {
    pub recoder: Recoder,
    pub batch_size: usize,
    pub timeout: Duration,
    pub keeps_good_lines: bool,
    /// The largest line or document.
    pub limit: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// This many lines have come, and none was a record.
    Unknown(usize),
    /// The first record was a line.
    Lines,
    /// The first line could not be read alone. The next try comes at this size, which doubles so that all tries
    /// together cost little.
    Document(usize),
}

pub struct RecordStream<'a> {
    reading: &'a Reading,
    intake: Intake,
    attributes: Attributes,
    shape: Shape,
    /// The lines before the first record, which go in front of every piece.
    header: Vec<u8>,
    unread: Vec<u8>,
}

impl Conversation for RecordStream<'_> {
    fn take(&mut self, bytes: &[u8], _: &mut Replies) -> io::Result<()> {
        self.unread.extend_from_slice(bytes);
        if bytes.contains(&b'\n') {
            self.learn_shape();
            match self.shape {
                Shape::Unknown(_) => {}
                Shape::Lines => self.read_complete_lines(),
                Shape::Document(size) => self.try_document(size),
            }
        }
        let is_too_large = self.unread.len() > self.reading.limit;
        let cause = "a line or document is larger than the Maximum Document Size";
        if is_too_large {
            self.reject_unread(Error::invalid(cause));
        }
        self.commit();
        if is_too_large { Err(io::Error::other(cause)) } else { Ok(()) }
    }

    fn rest(&mut self) -> Option<Instant> {
        self.unread.shrink_to(2 * self.unread.len());
        Instant::now()
            .checked_add(self.reading.timeout)
            .filter(|_| self.shape != Shape::Lines && !self.unread.is_empty())
    }

    fn time_out(&mut self, _: &mut Replies) {
        self.finish(true);
    }

    fn finish(&mut self, sender_closed: bool) {
        if !self.unread.trim_ascii().is_empty() {
            let is_whole = sender_closed || matches!(self.shape, Shape::Document(_));
            let cut_off = || Err(Error::invalid("the connection ended in the middle of a line"));
            if let Err(error) = if is_whole { self.read(&self.unread).map(|items| self.push(items)) } else { cut_off() }
            {
                self.reject_unread(error);
            }
        }
        (self.unread, self.shape) = (Vec::new(), Shape::Unknown(0));
        self.commit();
    }
}

impl<'a> RecordStream<'a> {
    pub fn new(reading: &'a Reading, intake: Intake, attributes: Attributes) -> Self {
        Self { reading, intake, attributes, shape: Shape::Unknown(0), header: Vec::new(), unread: Vec::new() }
    }

    fn learn_shape(&mut self) {
        while let Shape::Unknown(lines) = self.shape
            && let Some(end) = self.unread.iter().position(|&byte| byte == b'\n')
        {
            let piece = self.piece(&self.unread[..=end]);
            self.shape =
                match self.reading.recoder.now(|reader, _| Result::<_>::Ok(reader.open(&piece)?.next()?.is_some())) {
                    Ok(false) if lines < MOST_HEADER_LINES && piece.len() < self.reading.limit as u64 => {
                        self.header.extend(self.unread.drain(..=end));
                        Shape::Unknown(lines + 1)
                    }
                    Ok(_) => Shape::Lines,
                    Err(_) => Shape::Document(0),
                };
        }
    }

    fn read_complete_lines(&mut self) {
        let unread = std::mem::take(&mut self.unread);
        let end = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        self.read_lines(&unread[..end]);
        self.unread = unread;
        self.unread.drain(..end);
    }

    /// Halves what cannot be read until the bad lines are alone.
    fn read_lines(&mut self, lines: &[u8]) {
        let Err(error) = self.read(lines).map(|items| self.push(items)) else { return };
        let ends = Vec::from_iter((1..lines.len()).filter(|&at| lines[at - 1] == b'\n'));
        match ends.get(ends.len() / 2).filter(|_| self.reading.keeps_good_lines) {
            Some(&middle) => {
                self.read_lines(&lines[..middle]);
                self.read_lines(&lines[middle..]);
            }
            None => self.intake.reject(self.piece(lines), Error::invalid(error)),
        }
    }

    fn try_document(&mut self, size: usize) {
        if self.unread.len() >= size && self.unread.ends_with(b"\n") {
            if let Ok(items) = self.read(&self.unread) {
                self.push(items);
                self.unread.clear();
            }
            self.shape = Shape::Document(2 * self.unread.len());
        }
    }

    fn piece(&self, bytes: &[u8]) -> Item {
        let mut piece = Item::from_content([&self.header, bytes].concat());
        piece.set_all(&self.attributes);
        piece
    }

    fn read(&self, bytes: &[u8]) -> Result<Vec<Item>> {
        let (piece, size) = (self.piece(bytes), self.reading.batch_size as u64);
        self.reading.recoder.now(|reader, writer| {
            writer.attempt(|| {
                let mut items = Vec::new();
                let finish = |set: RecordSet<'_>| {
                    let mut item = Item::new();
                    item.set_all(&self.attributes);
                    set.finish(&mut item).map(|()| items.push(item))
                };
                reader.open(&piece)?.in_sets(size, |schema| writer.begin(&piece, schema), finish)?;
                Ok(items)
            })
        })
    }

    fn push(&mut self, items: Vec<Item>) {
        items.into_iter().for_each(|item| self.intake.push(item, ListenTcpRecord::SUCCESS));
    }

    fn reject_unread(&mut self, error: Error) {
        let unread = std::mem::take(&mut self.unread);
        self.intake.reject(self.piece(&unread), Error::invalid(error));
    }

    fn commit(&mut self) {
        if !self.intake.is_empty() {
            self.intake.commit();
        }
    }
}
