//! Collects lines for many items at once. Past a megabyte in all they wait in one scratch file.

use std::fs::File;
use std::os::unix::fs::FileExt;

use weir_api::prelude::*;
use weir_pieces::Draft;

use crate::encoding::Encoding;

const IN_MEMORY: usize = 1024 * 1024;
const MOST_BINS: usize = 4096;
const LONGEST_GROUP: usize = 1024;
const KEPT_BINS: usize = 16;
const KEPT_BUFFER: usize = 8 * 1024;

#[derive(Default)]
struct Bin {
    output: usize,
    group: String,
    /// The places and lengths of earlier lines in the file.
    stored: Vec<(u64, usize)>,
    recent: Vec<u8>,
}

pub struct Bins {
    encoding: Encoding,
    contents: Contents,
    /// In the order of their first lines. Those past the length of `sorted` are spare.
    bins: Vec<Bin>,
    sorted: Vec<usize>,
    memory: usize,
    file: Option<(File, u64)>,
    draft: Draft,
}

impl Bins {
    pub fn new(encoding: Encoding, contents: Contents) -> Self {
        let (bins, sorted, memory, file) = Default::default();
        Self { encoding, draft: Draft::new(contents.clone()), contents, bins, sorted, memory, file }
    }

    pub fn clear(&mut self) {
        self.bins.truncate(KEPT_BINS);
        for bin in &mut self.bins {
            bin.stored.clear();
            bin.recent.clear();
            bin.recent.shrink_to(KEPT_BUFFER);
        }
        self.sorted.clear();
        self.draft.clear();
        (self.memory, self.file) = (0, None);
    }

    pub fn add(&mut self, output: usize, group: &str, line: &[u8]) -> Result<()> {
        let key = |&index: &usize| (self.bins[index].output, self.bins[index].group.as_str());
        let index = match self.sorted.binary_search_by_key(&(output, group), key) {
            Ok(place) => self.sorted[place],
            Err(_) if self.sorted.len() == MOST_BINS => return Err(Error::invalid("there are more than 4,096 groups")),
            Err(_) if group.len() > LONGEST_GROUP => return Err(Error::invalid("a group has more than 1,024 bytes")),
            Err(place) => {
                let index = self.sorted.len();
                self.sorted.insert(place, index);
                self.bins.resize_with(self.bins.len().max(index + 1), Bin::default);
                self.bins[index].output = output;
                group.clone_into(&mut self.bins[index].group);
                index
            }
        };
        self.bins[index].recent.extend_from_slice(line);
        self.memory += line.len();
        if self.memory > IN_MEMORY { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> Result<()> {
        let (file, size) = match &mut self.file {
            Some(open) => open,
            empty => empty.insert((self.contents.scratch_file()?, 0)),
        };
        for bin in self.bins.iter_mut().filter(|bin| !bin.recent.is_empty()) {
            let lines = std::mem::take(&mut bin.recent);
            file.write_all_at(&lines, *size)?;
            bin.stored.push((*size, lines.len()));
            *size += lines.len() as u64;
        }
        self.memory = 0;
        Ok(())
    }

    /// Makes a child of `input` from each bin, and visits it with its output and group.
    pub fn empty(&mut self, input: &Item, mut visit: impl FnMut(Item, usize, &str) -> Result<()>) -> Result<()> {
        let mut lines = Vec::new();
        for bin in &self.bins[..self.sorted.len()] {
            for (&(place, length), (file, _)) in bin.stored.iter().zip(self.file.iter().cycle()) {
                lines.resize(length, 0);
                file.read_exact_at(&mut lines, place)?;
                self.encoding.write(&lines, &mut self.draft)?;
            }
            self.encoding.write(&bin.recent, &mut self.draft)?;
            let mut part = input.child();
            self.draft.finish(&mut part)?;
            visit(part, bin.output, &bin.group)?;
        }
        self.clear();
        Ok(())
    }
}
