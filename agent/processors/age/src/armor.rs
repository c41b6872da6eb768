//! The text form: Base64 in lines of 64 columns, between two marks.

use std::io::{self, BufRead, Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;

const BEGIN: &str = "-----BEGIN AGE ENCRYPTED FILE-----";
const END: &str = "-----END AGE ENCRYPTED FILE-----";
const BYTES_IN_LINE: usize = 48;
const LONGEST_LINE: u64 = 1024;

pub struct Armoring<'a> {
    out: &'a mut dyn Write,
    waiting: Vec<u8>,
    text: String,
}

impl<'a> Armoring<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, waiting: Vec::new(), text: format!("{BEGIN}\n") }
    }

    fn emit(&mut self, count: usize) -> io::Result<()> {
        for line in self.waiting[..count].chunks(BYTES_IN_LINE) {
            BASE64.encode_string(line, &mut self.text);
            self.text.push('\n');
        }
        self.waiting.drain(..count);
        self.out.write_all(self.text.as_bytes()).map(|()| self.text.clear())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.emit(self.waiting.len())?;
        writeln!(self.out, "{END}")
    }
}

impl Write for Armoring<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.waiting.extend_from_slice(bytes);
        self.emit(self.waiting.len() / BYTES_IN_LINE * BYTES_IN_LINE).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

pub fn is_armored(start: &[u8]) -> bool {
    without_margin(start).starts_with(BEGIN.as_bytes())
}

fn without_margin(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

/// Reads what [`is_armored`].
pub struct Unarmoring<'a> {
    input: &'a mut dyn BufRead,
    line: Vec<u8>,
    decoded: Vec<u8>,
    taken: usize,
    marks_seen: u8,
}

impl<'a> Unarmoring<'a> {
    pub fn new(input: &'a mut dyn BufRead) -> Self {
        Self { input, line: Vec::new(), decoded: Vec::new(), taken: 0, marks_seen: 0 }
    }
}

impl BufRead for Unarmoring<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let invalid = |cause| io::Error::new(io::ErrorKind::InvalidData, format!("the armor {cause}"));
        while self.taken == self.decoded.len() {
            self.line.clear();
            if self.input.take(LONGEST_LINE).read_until(b'\n', &mut self.line)? == 0 {
                return if self.marks_seen == 2 { Ok(&[]) } else { Err(invalid("is cut off")) };
            }
            match (self.marks_seen, without_margin(&self.line)) {
                (_, []) => {}
                (0, line) if line == BEGIN.as_bytes() => self.marks_seen = 1,
                (1, line) if line == END.as_bytes() => self.marks_seen = 2,
                (1, line) => {
                    self.decoded.clear();
                    self.taken = 0;
                    BASE64.decode_vec(line, &mut self.decoded).map_err(|_| invalid("has a line that is not Base64"))?;
                }
                _ => return Err(invalid("has text outside its marks")),
            }
        }
        Ok(&self.decoded[self.taken..])
    }

    fn consume(&mut self, count: usize) {
        self.taken += count;
    }
}

impl Read for Unarmoring<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
