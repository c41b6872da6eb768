//! systemd's Journal Export Format. An empty line ends an entry. A field is `NAME=text` and a line feed, or its name, a
//! line feed, a length in eight little-endian bytes, the value and a line feed.

use std::ops::Range;

const LARGEST_FIELD: usize = 1024 * 1024;
/// Past this, an entry's further fields keep only their start.
const LARGEST_ENTRY: usize = 4 * LARGEST_FIELD;
const START_OF_FIELD: usize = 256;

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Name,
    Text,
    Length {
        read: u8,
        length: u64,
    },
    Binary {
        left: u64,
    },
    /// The last entry is complete, and can be read.
    End,
}

/// Takes a stream in pieces of any size, and keeps one entry.
#[derive(Default)]
pub struct Parser {
    place: Place,
    bytes: Vec<u8>,
    /// Where each name starts, and its value.
    fields: Vec<(usize, Range<usize>)>,
    name_start: usize,
    value_start: usize,
    pub is_truncated: bool,
}

impl Parser {
    /// Consumes `input` up to the end of an entry, and says whether it got there.
    pub fn advance(&mut self, input: &mut &[u8]) -> bool {
        while let Some(&first) = input.first() {
            match self.place {
                Place::End => {
                    self.bytes.clear();
                    self.bytes.shrink_to(64 * 1024);
                    self.fields.clear();
                    (self.place, self.name_start, self.value_start, self.is_truncated) = Default::default();
                }
                Place::Name if first == b'\n' && self.bytes.len() == self.name_start => {
                    (self.place, *input) = (Place::End, &input[1..]);
                    return true;
                }
                Place::Name => {
                    if let Some(end) = self.keep_until(memchr::memchr2(b'=', b'\n', input), input) {
                        self.value_start = self.bytes.len();
                        self.place = if end == b'=' { Place::Text } else { Place::Length { read: 0, length: 0 } };
                    }
                }
                Place::Length { read, length } => {
                    let length = length | u64::from(first) << (8 * read);
                    *input = &input[1..];
                    self.place = if read == 7 {
                        Place::Binary { left: length }
                    } else {
                        Place::Length { read: read + 1, length }
                    };
                }
                Place::Text => {
                    if self.keep_until(memchr::memchr(b'\n', input), input).is_some() {
                        self.end_field();
                    }
                }
                Place::Binary { left } => {
                    self.place = Place::Binary { left: left.saturating_sub(input.len() as u64) };
                    if self.keep_until((left < input.len() as u64).then_some(left as usize), input).is_some() {
                        self.end_field();
                    }
                }
            }
        }
        false
    }

    pub fn fields(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.fields.iter().map(|(start, value)| (&self.bytes[*start..value.start], &self.bytes[value.clone()]))
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.fields().find_map(|(other, value)| (other == name.as_bytes()).then_some(value))
    }

    /// Keeps what is before `end`, or all, and returns the byte there.
    fn keep_until(&mut self, end: Option<usize>, input: &mut &[u8]) -> Option<u8> {
        let (piece, rest) = input.split_at(end.unwrap_or(input.len()));
        let most = if self.value_start < LARGEST_ENTRY { LARGEST_FIELD } else { START_OF_FIELD };
        let room = most.saturating_sub(self.bytes.len() - self.value_start);
        self.is_truncated |= piece.len() > room;
        self.bytes.extend_from_slice(&piece[..piece.len().min(room)]);
        *input = rest;
        input.split_off_first().copied()
    }

    fn end_field(&mut self) {
        let end = self.bytes.len();
        self.fields.push((self.name_start, self.value_start..end));
        (self.place, self.name_start, self.value_start) = (Place::Name, end, end);
    }
}

#[test]
fn pieces_of_any_size_give_the_same_entries() {
    let stream = b"A=1=2\nB\n\x03\0\0\0\0\0\0\0\n\n=\nC=\nD\n\0\0\0\0\0\0\0\0\n\nE=5\n\n";
    for size in 1..=stream.len() {
        let (mut parser, mut seen) = (Parser::default(), Vec::new());
        for mut piece in stream.chunks(size) {
            while parser.advance(&mut piece) {
                seen.extend(parser.fields().flat_map(|(name, value)| [name, b":", value, b","].concat()).chain(*b"|"));
            }
        }
        assert_eq!(seen, b"A:1=2,B:\n\n=,C:,D:,|E:5,|");
    }
}
