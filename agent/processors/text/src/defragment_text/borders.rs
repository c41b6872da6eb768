//! Finds where the last match of a pattern puts the border between two messages.

use std::io::Read;
use std::ops::Range;

use weir_api::{Regex, Result};
use weir_expr::regex::Captures;

use super::Location;
use crate::encoding::searchable;

const WINDOW: usize = 1024 * 1024;
/// A match that starts this near a cut in the text may be due to the cut. It is left to the neighbouring window.
const MARGIN: usize = 32 * 1024;

#[derive(Clone)]
pub(super) struct Borders {
    pattern: Regex,
    location: Location,
    masked: String,
    captures: Captures,
}

impl Borders {
    pub fn new(pattern: Regex, location: Location) -> Self {
        Self { pattern, location, masked: String::new(), captures: Captures::default() }
    }

    pub fn last_in(&mut self, bytes: &[u8]) -> Result<Option<u64>> {
        self.last_starting(bytes, 0..usize::MAX)
    }

    pub fn last_in_stream(&mut self, source: &mut dyn Read) -> Result<Option<u64>> {
        let (mut window, mut position, mut last) = (Vec::with_capacity(WINDOW + 1), 0, None);
        loop {
            source.take((WINDOW + 1 - window.len()) as u64).read_to_end(&mut window)?;
            let is_last = window.len() <= WINDOW;
            let starts = if position == 0 { 0 } else { MARGIN }..if is_last { usize::MAX } else { WINDOW - MARGIN };
            last = self.last_starting(&window, starts)?.map(|border| position + border).or(last);
            if is_last {
                return Ok(last);
            }
            position += window.drain(..WINDOW - 2 * MARGIN).len() as u64;
        }
    }

    fn last_starting(&mut self, bytes: &[u8], starts: Range<usize>) -> Result<Option<u64>> {
        let Self { pattern, location, masked, captures } = self;
        let text = searchable(bytes, masked);
        let (mut last, mut is_found) = (None, pattern.find(text, captures)?);
        while is_found {
            last = captures.get(0).filter(|found| starts.contains(&found.start)).or(last);
            is_found = pattern.find_next(text, captures)?;
        }
        Ok(last.map(|found| if *location == Location::Start { found.start } else { found.end } as u64))
    }
}
