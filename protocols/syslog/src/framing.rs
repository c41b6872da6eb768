//! Cuts a stream into messages. Each message is either counted (`11 <13>1 - - x`) or ends in a delimiter.

use std::ops::Range;

use memchr::memmem::Finder;

/// A longer run of digits is text, not a length.
const MAX_COUNT_DIGITS: usize = 10;

/// What the stream holds next. Ranges index the buffer that was given to the [`Framer`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Frame {
    /// A whole message, without its count or delimiter.
    Message(Range<usize>),
    /// A message over the limit starts here. It is skipped as its bytes arrive.
    Oversized,
    /// The stream ended inside a counted message, of which this is the start.
    Truncated(Range<usize>),
}

/// The framing state of one connection.
#[derive(Debug, Clone)]
pub struct Framer {
    delimiter: Finder<'static>,
    limit: usize,
    skip: Skip,
    /// How much of the unfinished message holds no delimiter, so that a slow sender is not searched again and again.
    searched: usize,
    /// Whether the last message was counted.
    counting: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Skip {
    Nothing,
    Bytes(u64),
    ToDelimiter,
}

enum Prefix {
    Count { header: usize, length: u64 },
    Text,
    Undecided,
}

impl Framer {
    /// Accepts messages of up to `limit` bytes. With `\n` as the delimiter, `\r\n` ends a message too.
    ///
    /// # Panics
    /// If the delimiter is empty.
    pub fn new(delimiter: &[u8], limit: usize) -> Self {
        assert!(!delimiter.is_empty(), "a delimiter has at least one byte");
        let delimiter = Finder::new(delimiter).into_owned();
        Self { delimiter, limit, skip: Skip::Nothing, searched: 0, counting: false }
    }

    /// Returns the next frame of `buffer[*position..]` and moves `position` past all that is dealt with.
    ///
    /// `None` asks for more bytes: call again with those from `position` on, followed by the new ones. What must
    /// be kept never exceeds the limit by more than a count and a delimiter. Empty messages are passed over.
    pub fn next(&mut self, buffer: &[u8], position: &mut usize) -> Option<Frame> {
        loop {
            if self.skip != Skip::Nothing {
                *position += self.discard(&buffer[*position..]);
                if self.skip != Skip::Nothing {
                    return None;
                }
            }
            let frame = match self.prefix(&buffer[*position..]) {
                Prefix::Undecided => None,
                Prefix::Count { header, length } => self.counted(buffer, position, header, length),
                Prefix::Text => self.delimited(buffer, position),
            };
            if !matches!(&frame, Some(Frame::Message(range)) if range.is_empty()) {
                return frame;
            }
        }
    }

    /// What is left when the stream ends, after [`next`](Self::next) returned `None`: the last message needs no
    /// delimiter.
    pub fn finish(&self, buffer: &[u8], position: usize) -> Option<Frame> {
        let rest = &buffer[position..];
        if rest.is_empty() || self.skip != Skip::Nothing {
            return None;
        }
        Some(match self.prefix(rest) {
            Prefix::Count { header, .. } => Frame::Truncated(position + header..buffer.len()),
            _ if rest.len() > self.limit => Frame::Oversized,
            _ => Frame::Message(position..buffer.len()),
        })
    }

    /// A line may start with a number too, so digits are a count only before a `<` or after another counted message.
    fn prefix(&self, rest: &[u8]) -> Prefix {
        match rest.first() {
            None => return Prefix::Undecided,
            Some(b'1'..=b'9') => {}
            Some(_) => return Prefix::Text,
        }
        let digits = rest.iter().take(MAX_COUNT_DIGITS).take_while(|byte| byte.is_ascii_digit()).count();
        match rest[digits..] {
            [] | [b' '] => Prefix::Undecided,
            [b' ', first, ..] if first == b'<' || self.counting => {
                let length = rest[..digits].iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
                Prefix::Count { header: digits + 1, length }
            }
            _ => Prefix::Text,
        }
    }

    fn counted(&mut self, buffer: &[u8], position: &mut usize, header: usize, length: u64) -> Option<Frame> {
        self.counting = true;
        let start = *position + header;
        match usize::try_from(length) {
            Ok(length) if length <= self.limit => (buffer.len() - start >= length).then(|| {
                *position = start + length;
                Frame::Message(start..*position)
            }),
            _ => {
                *position = start;
                self.skip = Skip::Bytes(length);
                Some(Frame::Oversized)
            }
        }
    }

    fn delimited(&mut self, buffer: &[u8], position: &mut usize) -> Option<Frame> {
        let start = *position;
        let rest = &buffer[start..];
        let Some(found) = self.delimiter.find(&rest[self.searched..]) else {
            self.searched = self.without_partial_delimiter(rest);
            if self.length_of(&rest[..self.searched]) <= self.limit {
                return None;
            }
            (self.searched, self.counting, self.skip) = (0, false, Skip::ToDelimiter);
            return Some(Frame::Oversized);
        };
        let end = std::mem::take(&mut self.searched) + found;
        *position += end + self.delimiter.needle().len();
        let length = self.length_of(&rest[..end]);
        // Some senders put a line ending after each counted message.
        self.counting &= length == 0;
        Some(if length > self.limit { Frame::Oversized } else { Frame::Message(start..start + length) })
    }

    fn length_of(&self, line: &[u8]) -> usize {
        line.len() - usize::from(line.ends_with(b"\r") && self.delimiter.needle() == b"\n")
    }

    /// The length of `rest` without the last bytes, which could be the start of a delimiter.
    fn without_partial_delimiter(&self, rest: &[u8]) -> usize {
        rest.len().saturating_sub(self.delimiter.needle().len() - 1)
    }

    /// Returns how many bytes of `rest` belong to the oversized message.
    fn discard(&mut self, rest: &[u8]) -> usize {
        let end = match self.skip {
            Skip::Bytes(left) => usize::try_from(left).ok().filter(|&left| left <= rest.len()),
            _ => self.delimiter.find(rest).map(|found| found + self.delimiter.needle().len()),
        };
        match (end, &mut self.skip) {
            (Some(end), skip) => {
                *skip = Skip::Nothing;
                end
            }
            (None, Skip::Bytes(left)) => {
                *left -= rest.len() as u64;
                rest.len()
            }
            (None, _) => self.without_partial_delimiter(rest),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 40;

    /// Feeds the stream in pieces, as a connection would, and describes the frames.
    fn frames(stream: &[u8], delimiter: &[u8], mut piece: impl FnMut() -> usize) -> Vec<String> {
        let describe = |frame, buffer: &[u8]| match frame {
            Frame::Message(range) => String::from_utf8_lossy(&buffer[range]).into_owned(),
            Frame::Truncated(range) => format!("truncated {}", String::from_utf8_lossy(&buffer[range])),
            Frame::Oversized => "oversized".to_owned(),
        };
        let mut framer = Framer::new(delimiter, LIMIT);
        let (mut buffer, mut found, mut unsent) = (Vec::new(), Vec::new(), stream);
        while !unsent.is_empty() {
            let (now, later) = unsent.split_at(piece().min(unsent.len()));
            unsent = later;
            buffer.extend_from_slice(now);
            let mut position = 0;
            while let Some(frame) = framer.next(&buffer, &mut position) {
                found.push(describe(frame, &buffer));
            }
            buffer.drain(..position);
            assert!(buffer.len() <= LIMIT + MAX_COUNT_DIGITS + delimiter.len(), "memory stays flat");
        }
        found.extend(framer.finish(&buffer, 0).map(|frame| describe(frame, &buffer)));
        found
    }

    #[test]
    fn cuts_both_framings() {
        let cases: &[(&str, &[&str])] = &[
            ("<1>a\n<2>b\r\n\n\r\n<3>c", &["<1>a", "<2>b", "<3>c"]),
            ("4 <1>a6 <2>b\nc<3>d\n", &["<1>a", "<2>b\nc", "<3>d"]),
            ("4 <1>a\n5 hello4 <2>b", &["<1>a", "hello", "<2>b"]),
            ("404 not found\n12\n0 <1>\n", &["404 not found", "12", "0 <1>"]),
            ("12345678901 <1>\n", &["12345678901 <1>"]),
            ("9999999999 <1>a\n<2>b\n", &["oversized"]),
            ("9 <1>a", &["truncated <1>a"]),
            ("42", &["42"]),
        ];
        for (stream, expected) in cases {
            for piece in [1, 3, 100] {
                assert_eq!(frames(stream.as_bytes(), b"\n", || piece), *expected, "{stream:?} by {piece}");
            }
        }
    }

    #[test]
    fn any_mix_in_any_pieces_gives_the_messages_that_were_sent() {
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let delimiter = random.choice(["\n", "\0", "|#|"]).unwrap();
            let (mut stream, mut expected) = (String::new(), Vec::new());
            for _ in 0..random.usize(1..12) {
                let length = random.choice([0, 5, LIMIT - 4, LIMIT - 3, LIMIT - 2, 300]).unwrap();
                let text: String = (0..length).map(|_| random.choice(['a', '7', ' ', '<']).unwrap()).collect();
                let message = format!("<1>{text}");
                stream += &match random.u8(..3) {
                    0 => format!("{} {message}", message.len()),
                    1 if delimiter == "\n" => format!("{message}\r\n"),
                    _ => format!("{message}{delimiter}"),
                };
                expected.push(if message.len() > LIMIT { "oversized".to_owned() } else { message });
            }
            assert_eq!(frames(stream.as_bytes(), delimiter.as_bytes(), || random.usize(1..90)), expected, "{seed}");
        }
    }

    #[test]
    fn noise_is_cut_the_same_way_whatever_its_pieces() {
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let noise: Vec<u8> = (0..200).map(|_| random.choice(*b"0123  <<ab\r\n").unwrap()).collect();
            assert_eq!(frames(&noise, b"\n", || random.usize(1..9)), frames(&noise, b"\n", || 200), "{seed}");
        }
    }
}
