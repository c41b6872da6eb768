//! Where lines and messages end.

use std::time::Duration;

use weir_api::Regex;

/// What ends a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Byte(u8),
    /// LF, CRLF or a CR alone, as in NiFi.
    AnyNewline,
    /// Bytes are taken as they come.
    Nothing,
}

/// Messages of several lines.
#[derive(Clone, Debug)]
pub struct Messages {
    /// Finds the start of a message's first line.
    pub start: Regex,
    /// A message that has reached this size ends with its current line.
    pub most_bytes: usize,
}

/// How the bytes of a file become items.
#[derive(Clone, Debug)]
pub struct Rules {
    pub ending: Ending,
    pub messages: Option<Messages>,
    /// The size of a read.
    pub chunk: usize,
    /// The most lines or messages that are taken from one read.
    pub most_records: usize,
    /// Further reads extend an item until it has this size or the file has no more.
    pub join_up_to: u64,
    /// Whether an item is one line or message without its ending.
    pub strip: bool,
    pub skip_byte_order_mark: bool,
    pub wait_at_nul: bool,
    /// How long a rotated file must be quiet before its successor is read.
    pub post_rollover: Duration,
}

/// What comes after the bytes that are being cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum After {
    /// Nothing yet.
    Unwritten,
    /// More than one read can hold.
    More,
    /// Nothing, ever.
    End,
}

impl Ending {
    /// The end of the first whole line.
    pub fn first(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Byte(delimiter) => memchr::memchr(delimiter, bytes).map(|at| at + 1),
            Self::AnyNewline => {
                let at = memchr::memchr2(b'\n', b'\r', bytes)?;
                match bytes[at..] {
                    [b'\r'] => None,
                    [b'\r', b'\n', ..] => Some(at + 2),
                    _ => Some(at + 1),
                }
            }
            Self::Nothing => (!bytes.is_empty()).then_some(bytes.len()),
        }
    }

    /// A line without its ending. A CR before an LF counts as part of the ending.
    pub fn strip(self, line: &[u8]) -> &[u8] {
        match (self, line) {
            (Self::Byte(b'\n') | Self::AnyNewline, [text @ .., b'\r', b'\n'] | [text @ .., b'\n']) => text,
            (Self::AnyNewline, [text @ .., b'\r']) => text,
            (Self::Byte(delimiter), [text @ .., last]) if *last == delimiter => text,
            _ => line,
        }
    }
}

impl Rules {
    /// The ends of the lines, or of the messages, that are complete in `bytes`.
    pub fn ends(&self, bytes: &[u8], after: After) -> Vec<usize> {
        let mut ends = Vec::with_capacity((bytes.len() / 64).min(self.most_records));
        let (mut record, mut line) = (0, 0);
        while ends.len() < self.most_records {
            let rest = &bytes[line..];
            let last = (after == After::End && !rest.is_empty()).then_some(rest.len());
            let Some(length) = self.ending.first(rest).or(last) else {
                let overflows = after == After::More && ends.is_empty();
                if line > record && (after == After::End || overflows) {
                    ends.push(line);
                }
                break;
            };
            if let Some(messages) = &self.messages {
                if line > record && messages.begins_with(&rest[..length]) {
                    ends.push(line);
                    record = line;
                    continue;
                }
                if line + length - record < messages.most_bytes {
                    line += length;
                    continue;
                }
            }
            line += length;
            ends.push(line);
            record = line;
        }
        ends
    }
}

impl Messages {
    fn begins_with(&self, line: &[u8]) -> bool {
        // A pattern that gives up on a line leaves it with the message before, so that nothing is lost.
        self.start.is_found_in(&String::from_utf8_lossy(Ending::AnyNewline.strip(line))).unwrap_or(false)
    }
}
