//! Reads content line by line. A line ends in LF, CR or CRLF.

use weir_api::prelude::*;

use crate::encoding::Encoding;

/// The most text that is held at once where no property says.
pub const LONGEST_TEXT: usize = 16 * 1024 * 1024;
const KEPT_BUFFER: usize = 64 * 1024;

#[derive(Default)]
pub struct Lines {
    /// A line that began in an earlier piece.
    begun: Vec<u8>,
}

impl Lines {
    /// Visits each line as UTF-8, with its ending, and says whether it is the last.
    pub fn read(
        &mut self,
        item: &Item,
        encoding: Encoding,
        limit: usize,
        mut visit: impl FnMut(&[u8], bool) -> Result<()>,
    ) -> Result<()> {
        self.begun.clear();
        encoding.read(item, |piece| self.feed(piece, limit, &mut |line| visit(line, false)))?;
        if !self.begun.is_empty() {
            visit(&self.begun, true)?;
        }
        self.begun.clear();
        self.begun.shrink_to(KEPT_BUFFER);
        Ok(())
    }

    /// Visits the lines that something is known to follow.
    #[inline]
    fn feed(&mut self, mut piece: &[u8], limit: usize, visit: &mut impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        while let Some(&first) = piece.first() {
            let end = match (self.begun.last(), first) {
                (Some(b'\r'), b'\n') => 1,
                (Some(b'\r' | b'\n'), _) => 0,
                _ => memchr::memchr2(b'\n', b'\r', piece)
                    .map_or(piece.len(), |at| at + if piece[at..].starts_with(b"\r\n") { 2 } else { 1 }),
            };
            if self.begun.len() + end > limit {
                return Err(Error::invalid(format!("a line has more than {limit} bytes")));
            }
            let line;
            (line, piece) = piece.split_at(end);
            if piece.is_empty() {
                self.begun.extend_from_slice(line);
            } else if self.begun.is_empty() {
                visit(line)?;
            } else {
                self.begun.extend_from_slice(line);
                visit(&self.begun)?;
                self.begun.clear();
            }
        }
        Ok(())
    }
}

/// The text of a line, and its ending.
#[inline]
pub fn chomp(line: &[u8]) -> (&[u8], &[u8]) {
    let text = line.strip_suffix(b"\n").unwrap_or(line);
    line.split_at(text.strip_suffix(b"\r").unwrap_or(text).len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_do_not_depend_on_the_pieces() {
        let mut random = fastrand::Rng::with_seed(3);
        let split = |text: &[u8], size: usize| {
            let (mut lines, mut found) = (Lines::default(), Vec::new());
            let mut keep = |line: &[u8]| {
                found.push(line.to_vec());
                Ok(())
            };
            text.chunks(size).for_each(|piece| lines.feed(piece, 99, &mut keep).unwrap());
            found.push(lines.begun);
            found
        };
        assert_eq!(split(b"a\r\n\rb\n\n", 99), [&b"a\r\n"[..], b"\r", b"b\n", b"\n"]);
        for _ in 0..500 {
            let text: Vec<u8> = (0..20).map(|_| b"a\r\n"[random.usize(..3)]).collect();
            assert_eq!(split(&text, random.usize(1..6)), split(&text, 99));
        }
    }
}
