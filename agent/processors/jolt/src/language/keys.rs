//! The keys of a specification: escapes, alternatives and wildcards.

use std::cmp::Reverse;
use std::ops::Range;

/// The text with each backslash, and what it escapes, blanked. Positions stay, so syntax is searched for in this.
pub fn masked(text: &str) -> String {
    let (mut mask, mut is_escaped) = (String::with_capacity(text.len()), false);
    for letter in text.chars() {
        if is_escaped || letter == '\\' {
            mask.extend(std::iter::repeat_n('_', letter.len_utf8()));
        } else {
            mask.push(letter);
        }
        is_escaped = !is_escaped && letter == '\\';
    }
    mask
}

pub fn unescaped(text: &str) -> String {
    let mut letters = text.chars();
    std::iter::from_fn(|| letters.next().and_then(|it| if it == '\\' { letters.next() } else { Some(it) })).collect()
}

/// Splits at each `separator` that is not escaped.
pub fn split(text: &str, separator: char) -> Vec<&str> {
    let mut start = 0;
    let piece = |mask: &str| {
        let piece = &text[start..start + mask.len()];
        start += mask.len() + 1;
        piece
    };
    masked(text).split(separator).map(piece).collect()
}

/// A key in which each `*` stands for one character or more, and as few as possible. Alone it matches any key.
#[derive(Clone, PartialEq)]
pub struct Pattern {
    /// What lies around the stars.
    pieces: Vec<String>,
}

impl Pattern {
    pub fn with_escapes(key: &str) -> Self {
        Self { pieces: split(key, '*').into_iter().map(unescaped).collect() }
    }

    pub fn without_escapes(key: &str) -> Self {
        Self { pieces: key.split('*').map(str::to_owned).collect() }
    }

    #[inline]
    pub fn literal(&self) -> Option<&str> {
        if let [only] = &*self.pieces { Some(only) } else { None }
    }

    #[inline]
    pub fn is_any(&self) -> bool {
        matches!(&*self.pieces, [before, after] if before.is_empty() && after.is_empty())
    }

    #[inline]
    pub fn matches(&self, key: &str) -> bool {
        self.literal().map_or_else(|| self.is_any() || self.capture(key, 1).is_some(), |literal| literal == key)
    }

    /// What the star with this number, counted from 1, stands for in a key that matches.
    pub fn capture(&self, key: &str, star: usize) -> Option<Range<usize>> {
        let [prefix, between @ .., suffix] = &*self.pieces else { return None };
        let inner = key.strip_suffix(suffix.as_str()).filter(|inner| inner.starts_with(prefix.as_str()))?;
        let (mut start, mut found) = (prefix.len(), None);
        for (piece, number) in between.iter().zip(1..) {
            let earliest = start + inner[start..].chars().next()?.len_utf8();
            let end = earliest + inner[earliest..].find(piece.as_str())?;
            found = found.or((number == star).then_some(start..end));
            start = end + piece.len();
        }
        let last = (star == between.len() + 1).then_some(start..inner.len());
        found.or(last).filter(|_| start < inner.len())
    }

    /// Of the patterns that match a key the lowest wins: the one with more stars, then the longer.
    pub fn rank(&self) -> (Reverse<usize>, Reverse<usize>, String) {
        let text = self.pieces.join("*");
        (Reverse(self.pieces.len().min(4)), Reverse(text.len()), text)
    }
}
