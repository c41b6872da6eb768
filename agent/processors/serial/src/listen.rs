//! ListenSerial.

use std::path::PathBuf;

use memchr::memmem;
use weir_api::policy::Access;
use weir_api::prelude::*;

use crate::{Line, LineSettings};

const LARGEST_MESSAGE: u64 = 1 << 20;

/// Reads messages from a serial device, such as a scale, a scanner or a GPS receiver.
///
/// A device that is missing or unplugged shows as a fault, and is opened again when it is back. Name a USB adapter by its
/// link in `/dev/serial/by-id`, which stays the same. The first message after opening may lack its beginning.
///
/// A line has no acknowledgements: a power cut can lose the last second, and while the store is full the system keeps
/// only a few kilobytes. A character with a parity error arrives as a zero byte. Not in NiFi.
///
/// Tested against pseudo-terminals of socat, which have no speed or parity.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "A message, without its delimiter. Empty messages are left out.")]
#[route(failure, "A piece of a message that is too long, or that was cut off by unplugging or a stop.")]
#[writes("serial.device", "The device.")]
pub struct ListenSerial {
    /// The device, such as `/dev/ttyUSB0`.
    #[property(expand)]
    device: PathBuf,
    #[property(flatten)]
    line: LineSettings,
    /// What ends a message, in which `\n`, `\r`, `\t`, `\\` and `\x03` stand for bytes. Unset, it is any of CR, LF and
    /// CRLF, unless there is a Message Gap.
    #[property]
    message_delimiter: Option<String>,
    /// A silence of this length ends a message.
    #[property]
    message_gap: Option<Duration>,
    /// The longest message, up to 1 MB.
    #[property(default = "64 KB")]
    maximum_message_size: Size,
}

impl Build for ListenSerial {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        if !(1..=LARGEST_MESSAGE).contains(&self.maximum_message_size.0) {
            return Err(Error::property("Maximum Message Size", "the size must be from 1 B to 1 MB"));
        }
        let ending = match self.message_delimiter.as_deref().filter(|text| !text.is_empty()) {
            Some(text) => Ending::Bytes(unescape(text).or_blame("Message Delimiter")?),
            None if self.message_gap.is_some() => Ending::Silence,
            None => Ending::Line,
        };
        let mut attributes = Attributes::default();
        attributes.set("serial.device", &self.device.to_string_lossy());
        Ok(Task::listener(Receiver { settings: self, ending, attributes, pending: Vec::new(), is_overlong: false }))
    }
}

fn unescape(text: &str) -> Result<Vec<u8>, &'static str> {
    let mut rest = text.bytes();
    let digit = |byte: Option<u8>| char::from(byte?).to_digit(16).map(|digit| digit as u8);
    let next = || {
        let byte = match rest.next()? {
            b'\\' => match rest.next() {
                Some(b'n') => Some(b'\n'),
                Some(b'r') => Some(b'\r'),
                Some(b't') => Some(b'\t'),
                Some(b'x') => digit(rest.next()).zip(digit(rest.next())).map(|(high, low)| high << 4 | low),
                other => other.filter(|byte| *byte == b'\\'),
            },
            plain => Some(plain),
        };
        Some(byte.ok_or("a backslash must be followed by n, r, t, another one, or x and two hex digits"))
    };
    std::iter::from_fn(next).collect()
}

enum Ending {
    Line,
    Bytes(Vec<u8>),
    Silence,
}

impl Ending {
    fn length(&self) -> usize {
        if let Self::Bytes(bytes) = self { bytes.len() } else { 1 }
    }

    fn find(&self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Line => memchr::memchr2(b'\r', b'\n', bytes),
            Self::Bytes(delimiter) => memmem::find(bytes, delimiter),
            Self::Silence => None,
        }
    }
}

struct Receiver {
    settings: ListenSerial,
    ending: Ending,
    attributes: Attributes,
    pending: Vec<u8>,
    /// The beginning of the pending message has been rejected, and so will its rest be.
    is_overlong: bool,
}

impl Listener for Receiver {
    async fn listen(&mut self, mut intake: Intake) -> Result<()> {
        let line = Line::open(&self.settings.device, &self.settings.line, Access::Read)?;
        intake.ready();
        let (stopping, mut buffer) = (intake.stopping(), vec![0; 4096]);
        let outcome = loop {
            let gap = self.settings.message_gap.filter(|_| !self.pending.is_empty() || self.is_overlong);
            tokio::select! {
                biased;
                () = stopping.cancelled() => break Ok(()),
                read = line.read(&mut buffer) => match read {
                    Ok(length) => self.take(&buffer[..length], &mut intake),
                    Err(error) => break Err(error),
                },
                () = tokio::time::sleep(gap.unwrap_or_default()), if gap.is_some() => self.finish(None, &mut intake),
            }
            if !intake.is_empty() {
                intake.commit();
                intake.room_now().await;
            }
        };
        self.finish(Some("the message was cut off"), &mut intake);
        intake.commit();
        outcome.or_unavailable(format_args!("cannot read {}", self.settings.device.display()))
    }
}

impl Receiver {
    fn take(&mut self, bytes: &[u8], intake: &mut Intake) {
        let overlap = self.ending.length() - 1;
        let (mut start, mut searched) = (0, self.pending.len().saturating_sub(overlap));
        self.pending.extend_from_slice(bytes);
        while let Some(offset) = self.ending.find(&self.pending[searched..]) {
            self.emit(&self.pending[start..searched + offset], None, intake);
            self.is_overlong = false;
            start = searched + offset + self.ending.length();
            searched = start;
        }
        let end = self.pending.len().saturating_sub(overlap);
        if end.saturating_sub(start) > self.settings.maximum_message_size.as_usize() {
            self.emit(&self.pending[start..end], None, intake);
            (self.is_overlong, start) = (true, end);
        }
        self.pending.drain(..start);
    }

    fn finish(&mut self, flaw: Option<&str>, intake: &mut Intake) {
        self.emit(&self.pending, flaw, intake);
        self.pending.clear();
        self.is_overlong = false;
    }

    fn emit(&self, message: &[u8], flaw: Option<&str>, intake: &mut Intake) {
        if message.is_empty() {
            return;
        }
        let mut item = Item::from_bytes(message);
        item.set_all(&self.attributes);
        let is_overlong = self.is_overlong || message.len() > self.settings.maximum_message_size.as_usize();
        match is_overlong.then_some("the message is longer than Maximum Message Size").or(flaw) {
            Some(flaw) => intake.reject(item, Error::invalid(flaw)),
            None => intake.push(item, ListenSerial::SUCCESS),
        }
    }
}
