//! Finds the messages between demarcators, in content of any size.

use std::io::{self, Read};

use memchr::memmem::Finder;

const CHUNK: u64 = 32 * 1024;

/// Where a message lies: so many bytes after the end of the one before, and so long.
#[derive(Debug, PartialEq)]
pub struct Piece {
    pub gap: u64,
    pub length: u64,
}

/// As in NiFi, two demarcators in a row enclose an empty message, but one at the very start or end adds none.
pub struct Pieces<'a, R> {
    source: R,
    demarcator: &'a Finder<'a>,
    buffer: Vec<u8>,
    /// How much of the buffer has been searched.
    position: usize,
    gap: u64,
}

impl<'a, R: Read> Pieces<'a, R> {
    pub fn new(source: R, demarcator: &'a Finder<'a>) -> Self {
        Self { source, demarcator, buffer: Vec::new(), position: 0, gap: 0 }
    }

    pub fn next_piece(&mut self) -> io::Result<Option<Piece>> {
        let width = self.demarcator.needle().len();
        let mut length = 0;
        loop {
            let rest = &self.buffer[self.position..];
            if let Some(offset) = self.demarcator.find(rest) {
                self.position += offset + width;
                let piece =
                    Piece { gap: std::mem::replace(&mut self.gap, width as u64), length: length + offset as u64 };
                if piece.gap + piece.length > 0 {
                    return Ok(Some(piece));
                }
                continue;
            }
            // The tail may be the start of a demarcator.
            let passed = rest.len().saturating_sub(width - 1);
            length += passed as u64;
            self.buffer.drain(..std::mem::take(&mut self.position) + passed);
            if self.source.by_ref().take(CHUNK).read_to_end(&mut self.buffer)? == 0 {
                length += self.buffer.drain(..).len() as u64;
                return Ok((length > 0).then_some(Piece { gap: self.gap, length }));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_splitting_a_string() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let demarcator = ["\n", "ab", "aab"][random.usize(..3)];
            let long = "x".repeat(CHUNK as usize - random.usize(..4));
            let parts = ["a", "b", demarcator, demarcator, &long];
            let text: String = (0..random.usize(..12)).map(|_| parts[random.usize(..parts.len())]).collect();
            let expected: Vec<_> =
                text.strip_prefix(demarcator).unwrap_or(&text).split_terminator(demarcator).collect();

            let finder = Finder::new(demarcator);
            let (mut pieces, mut found, mut end) = (Pieces::new(text.as_bytes(), &finder), Vec::new(), 0);
            while let Some(Piece { gap, length }) = pieces.next_piece().unwrap() {
                end += (gap + length) as usize;
                found.push(&text[end - length as usize..end]);
            }
            assert!(found == expected, "seed {seed}");
        }
    }
}
