//! The seeded input of a case.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use serde_json::{Value, json};

use super::Run;
use crate::inputs::Input;

const SMALL_ITEMS: usize = 100;

/// A directory with a file for each item.
pub struct Items {
    pub dir: PathBuf,
    pub count: u64,
    pub(super) attributes: Value,
}

impl Items {
    /// Sets attributes on every item. The values may be expressions.
    pub fn with(self, attributes: Value) -> Self {
        Self { attributes, ..self }
    }
}

impl Run<'_> {
    /// A hundred small items or one large one. `make` should give about [`item_size`](Self::item_size) bytes.
    pub fn items(&self, mut make: impl FnMut(&mut Rng) -> Vec<u8>) -> Items {
        let dir = self.new_dir();
        let mut rng = Rng::with_seed(self.options.seed);
        let count = if self.is_large { 1 } else { SMALL_ITEMS };
        for number in 0..count {
            let mut file = File::create(dir.join(format!("{number:04}"))).expect("the input is created");
            file.write_all(&make(&mut rng)).expect("the input is written");
            // GetFile waits for a fresh file to settle.
            file.set_modified(SystemTime::now() - Duration::from_secs(3600)).expect("the input is dated");
        }
        Items { dir, count: count as u64, attributes: json!({}) }
    }

    /// Items of as many records as fill them, at least one. `record` is given a running number.
    pub fn records<T: AsRef<[u8]>>(
        &self,
        [head, separator, tail]: [&str; 3],
        mut record: impl FnMut(&mut Rng, usize) -> T,
    ) -> Items {
        let mut numbers = 0..;
        self.items(|rng| {
            let mut content = head.as_bytes().to_vec();
            for number in &mut numbers {
                let record = record(rng, number);
                content.extend(record.as_ref());
                if content.len() + record.as_ref().len() / 2 >= self.item_size() {
                    break;
                }
                content.extend(separator.bytes());
            }
            content.extend(tail.bytes());
            content
        })
    }

    /// Lines of a web server's log.
    pub fn text(&self) -> Items {
        // More than any compressor's window, except the largest of xz and zstd.
        let log = Input::access_log(self.options.seed, (self.item_size() / 180).clamp(SMALL_ITEMS, 100_000)).text;
        let lines: Vec<_> = log.lines().collect();
        self.records(["", "\n", "\n"], |_, number| lines[number % lines.len()])
    }

    /// What comes out of `output` when the items pass through a processor. This is not timed.
    pub fn converted(&self, items: &Items, processor: Value, output: &str) -> Items {
        let dir = self.new_dir();
        self.save(items, processor, output, &dir);
        let count = fs::read_dir(&dir).expect("the directory is there").count() as u64;
        Items { dir, count, attributes: items.attributes.clone() }
    }
}
