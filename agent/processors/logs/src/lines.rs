//! The lines of content, one at a time.

use weir_api::prelude::*;
use weir_record::TextInput;

/// A line ends at LF, CRLF or CR, and may be as long as a record. One stray byte should not cost a whole batch of
/// log lines, so it becomes U+FFFD.
pub struct Lines {
    input: TextInput,
    /// The length of the current line, without and with its ending.
    length: usize,
    full_length: usize,
}

impl Lines {
    pub fn new(charset: Charset) -> Self {
        Self { input: TextInput::new(charset, false), length: 0, full_length: 0 }
    }

    pub fn open(&mut self, content: &Content) -> Result<()> {
        (self.length, self.full_length) = (0, 0);
        self.input.open(content)
    }

    pub fn close(&mut self) {
        self.input.close();
    }

    #[inline]
    pub fn line(&self) -> &str {
        &self.input.text()[..self.length]
    }

    #[inline]
    pub fn is_blank(&self) -> bool {
        self.line().trim_ascii_start().is_empty()
    }

    /// Moves to the next line. False at the end.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        self.input.take(std::mem::take(&mut self.full_length));
        loop {
            let bytes = self.input.text().as_bytes();
            let length = memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
            let ending = match &bytes[length..] {
                [] | [b'\r'] if !self.input.is_all() => {
                    self.input.extend()?;
                    continue;
                }
                [] => 0,
                [b'\r', b'\n', ..] => 2,
                _ => 1,
            };
            (self.length, self.full_length) = (length, length + ending);
            return Ok(self.full_length > 0);
        }
    }

    /// Moves to the next line that is not blank.
    #[inline]
    pub fn next_filled(&mut self) -> Result<Option<&str>> {
        while self.advance()? {
            if !self.is_blank() {
                return Ok(Some(self.line()));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_come_whole_across_the_edges_of_the_window() {
        for seed in 0..8 {
            let mut random = fastrand::Rng::with_seed(seed);
            let expected: Vec<_> = (0..20_000).map(|_| "水x".repeat(random.usize(1..4))).collect();
            let text: String =
                expected.iter().flat_map(|line| [line, ["\n", "\r\n", "\r"][random.usize(..3)]]).collect();
            let mut lines = Lines::new(Charset::UTF_8);
            lines.open(&text.into()).unwrap();
            for line in expected {
                assert!(lines.advance().unwrap());
                assert_eq!(lines.line(), line);
            }
            assert!(!lines.advance().unwrap());
        }
    }

    #[test]
    fn a_stray_byte_is_replaced_and_an_endless_line_refused() {
        let mut lines = Lines::new(Charset::UTF_8);
        lines.open(&[b"a\xffb\n".to_vec(), vec![b'x'; 17 << 20]].concat().into()).unwrap();
        assert_eq!(lines.next_filled().unwrap(), Some("a\u{fffd}b"));
        assert_eq!(lines.advance().unwrap_err().to_string(), "it does not end within 16 MiB");
    }
}
