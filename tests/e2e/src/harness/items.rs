//! Numbered items whose every byte can be checked on arrival.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use weir_rig::wait_until;

/// One line of `width` bytes, which compresses to about half.
fn wide_item(number: u64, width: usize) -> String {
    let mut rng = Rng::with_seed(number);
    let mut text = format!("{number} {width} ");
    while text.len() < width {
        write!(text, "{:016x}", rng.u64(..)).unwrap();
    }
    text.truncate(width);
    text
}

pub fn item(number: u64) -> String {
    wide_item(number, 100)
}

pub fn lines(numbers: Range<u64>, width: usize) -> String {
    numbers.map(|number| wide_item(number, width) + "\n").collect()
}

pub fn append(path: &Path, text: &str) {
    File::options().create(true).append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

/// Follows a destination's log, and fails on any item that was changed on its way.
pub struct Arrivals {
    log: BufReader<File>,
    entry: String,
    /// Turns an entry of the log into the items that it stands for, one a line.
    items_of: fn(&str) -> String,
    numbers: Vec<u64>,
    seen: HashSet<u64>,
}

impl Arrivals {
    pub fn new(log: &Path, items_of: fn(&str) -> String) -> Self {
        append(log, "");
        let log = BufReader::new(File::open(log).unwrap());
        Self { log, entry: String::new(), items_of, numbers: Vec::new(), seen: HashSet::new() }
    }

    /// In order of arrival, repeats included.
    pub fn numbers(&mut self) -> &[u64] {
        while self.log.read_line(&mut self.entry).unwrap() > 0 && self.entry.ends_with('\n') {
            for line in (self.items_of)(&self.entry).lines().filter(|line| !line.is_empty()) {
                let number = intact(line).unwrap_or_else(|| panic!("this arrived but was never sent: {line:?}"));
                self.numbers.push(number);
                self.seen.insert(number);
            }
            self.entry.clear();
        }
        &self.numbers
    }

    #[track_caller]
    pub fn wait_for(&mut self, numbers: Range<u64>) {
        for number in numbers.clone() {
            if !self.seen.contains(&number) {
                wait_until(&format!("item {number} of {numbers:?} arrives"), || {
                    self.numbers();
                    self.seen.contains(&number)
                });
            }
        }
    }

    /// Items `0..count` have arrived in order, each once, and nothing else.
    #[track_caller]
    pub fn assert_exactly(&mut self, count: u64) {
        self.wait_for(0..count);
        let stray = self.numbers().iter().zip(0..).find(|&(&number, place)| number != place);
        assert_eq!(stray, None, "an item, and the place where it arrived");
    }
}

fn intact(line: &str) -> Option<u64> {
    let mut words = line.split(' ');
    let (number, width) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
    (line == wide_item(number, width)).then_some(number)
}
