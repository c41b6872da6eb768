//! A set of characters, in the form in which the scanner crosses a run of them.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use crate::words::{TOP_BITS, below, count_until};

#[derive(Clone, Debug)]
pub(super) struct Members {
    /// True for the bytes beyond ASCII only if every such character is a member.
    bytes: [bool; 256],
    /// The members beyond ASCII, if they are some but not all.
    wide: Vec<ClassUnicodeRange>,
    stops: Stops,
}

/// The bytes that may end a run, by the quickest way to find one.
#[derive(Clone, Copy, Debug)]
enum Stops {
    One(u8),
    Two(u8, u8),
    /// As for `\S` and the dot: those below `limit`, and those with one of `top_bits`.
    Low {
        limit: u8,
        top_bits: u64,
    },
    Many,
}

impl Members {
    pub fn new(members: &ClassUnicode) -> Self {
        let mut wide = ClassUnicode::new([ClassUnicodeRange::new('\u{80}', char::MAX)]);
        let everything = wide.clone();
        wide.intersect(members);
        let all_wide = wide == everything;
        let bytes: [bool; 256] = std::array::from_fn(|byte| match byte as u8 {
            ascii @ ..0x80 => holds(members.ranges(), ascii.into()),
            _ => all_wide,
        });
        let top_bits = if all_wide { 0 } else { TOP_BITS };
        let stops = match (0..0x80).filter(|&byte| !bytes[usize::from(byte)]).collect::<Vec<u8>>()[..] {
            [only] if all_wide => Stops::One(only),
            [first, second] if all_wide => Stops::Two(first, second),
            [] => Stops::Low { limit: 0, top_bits },
            [.., last @ ..=b'"'] => Stops::Low { limit: last + 1, top_bits },
            _ => Stops::Many,
        };
        Self { bytes, wide: if all_wide { Vec::new() } else { wide.ranges().to_vec() }, stops }
    }

    /// Whether a member may start with this byte.
    pub fn may_start_with(&self, byte: u8) -> bool {
        self.bytes[usize::from(byte)] || !byte.is_ascii() && !self.wide.is_empty()
    }

    /// The position after the character at `at`, if that is a member.
    #[inline]
    pub fn step(&self, text: &str, at: usize) -> Option<usize> {
        let byte = *text.as_bytes().get(at)?;
        let listed = self.bytes[usize::from(byte)];
        if byte.is_ascii() {
            return listed.then_some(at + 1);
        }
        let next = text[at..].chars().next()?;
        (listed || holds(&self.wide, next)).then_some(at + next.len_utf8())
    }

    /// Where the longest run from `at` ends.
    #[inline(always)]
    pub fn run_end(&self, text: &str, mut at: usize) -> usize {
        loop {
            let rest = &text.as_bytes()[at..];
            at += match self.stops {
                Stops::One(only) => return at + memchr::memchr(only, rest).unwrap_or(rest.len()),
                Stops::Two(first, second) => return at + memchr::memchr2(first, second, rest).unwrap_or(rest.len()),
                Stops::Low { limit, top_bits } => count_until(rest, |word| below(word, limit) | word & top_bits),
                Stops::Many => rest.iter().take_while(|&&byte| self.bytes[usize::from(byte)]).count(),
            };
            match self.step(text, at) {
                Some(further) => at = further,
                None => return at,
            }
        }
    }
}

fn holds(ranges: &[ClassUnicodeRange], wanted: char) -> bool {
    ranges.get(ranges.partition_point(|range| range.end() < wanted)).is_some_and(|range| range.start() <= wanted)
}
