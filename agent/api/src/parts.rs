//! The items that a [`Splitter`](crate::Splitter) makes. Past a megabyte they wait in a file, so that there may be
//! any number of them.

use std::io::{self, BufReader, Read, Write};

use crate::host::{Origin, Whole};
use crate::{Attributes, Classify, Content, ContentWriter, Contents, Item, ItemId, Result, Route};

const IN_MEMORY: usize = 1024 * 1024;

/// The route, the id, the lineage, the index of large content, the encoded attributes and small content.
type Stored<'a> = (u16, (u64, u64), u64, Option<usize>, &'a [u8], &'a [u8]);

pub struct Parts {
    contents: Contents,
    recent: Vec<(Item, Route)>,
    memory: usize,
    file: Option<ContentWriter>,
    large: Vec<Content>,
    count: u64,
    common: Attributes,
}

impl Parts {
    #[doc(hidden)]
    pub fn new(contents: Contents) -> Self {
        let (recent, memory, file, large, count, common) = Default::default();
        Self { contents, recent, memory, file, large, count, common }
    }

    /// Adds a new item, usually a [`child`](Item::child) of the input.
    #[inline]
    pub fn push(&mut self, item: Item, route: Route) -> Result<()> {
        self.count += 1;
        self.memory += item.footprint();
        self.recent.push((item, route));
        if self.memory > IN_MEMORY { self.spill().or_unavailable("cannot store the parts") } else { Ok(()) }
    }

    pub fn len(&self) -> u64 {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Sets an attribute that is known only at the end, such as `fragment.count`, on every part.
    pub fn set_on_all(&mut self, name: &str, value: &str) {
        self.common.set(name, value);
    }

    /// Forgets all that was pushed.
    pub fn clear(&mut self) {
        self.recent.clear();
        self.common.clear();
        (self.memory, self.file, self.large, self.count) = Default::default();
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = self.file.get_or_insert_with(|| self.contents.writer());
        let (mut head, mut frame) = (Vec::new(), Vec::new());
        for (item, route) in self.recent.drain(..) {
            head.clear();
            frame.clear();
            let Origin { id, lineage, .. } = item.encode(&mut head);
            let large = item.bytes().is_none().then_some(self.large.len());
            self.large.extend(large.map(|_| item.content()));
            let content = Whole(item.bytes().unwrap_or_default());
            let stored = (route.0, (id.run, id.serial), lineage, large, Whole(&head), content);
            postcard::to_io(&stored, &mut frame).map_err(io::Error::other)?;
            file.write_all(&(frame.len() as u64).to_le_bytes())?;
            file.write_all(&frame)?;
            item.recycle();
        }
        self.memory = 0;
        Ok(())
    }
}

/// What only the engine does with parts.
#[doc(hidden)]
impl Parts {
    /// Hands over the parts if they are all in memory, and returns how much that is. If not, returns `None`.
    pub fn drain(&mut self, mut visit: impl FnMut(Item, Route)) -> Option<usize> {
        let memory = self.file.is_none().then_some(self.memory)?;
        for (mut item, route) in self.recent.drain(..) {
            item.set_all(&self.common);
            visit(item, route);
        }
        self.clear();
        Some(memory)
    }

    pub fn replay(&mut self) -> io::Result<Replay> {
        self.spill()?;
        let file = self.file.take().map_or(Ok(Vec::new().into()), ContentWriter::finish)?;
        let (large, common) = (std::mem::take(&mut self.large), std::mem::take(&mut self.common));
        let (reader, count) = (BufReader::new(file.reader()?), self.count);
        self.clear();
        Ok(Replay { file, reader, frame: Vec::new(), large, common, count, left: count })
    }
}

/// Parts that come back from their file.
pub struct Replay {
    file: Content,
    reader: BufReader<Box<dyn Read + Send>>,
    frame: Vec<u8>,
    large: Vec<Content>,
    common: Attributes,
    count: u64,
    left: u64,
}

impl Replay {
    pub fn rewind(&mut self) -> io::Result<()> {
        (self.reader, self.left) = (BufReader::new(self.file.reader()?), self.count);
        Ok(())
    }

    fn read(&mut self) -> io::Result<(Item, Route)> {
        let mut size = [0; 8];
        self.reader.read_exact(&mut size)?;
        self.frame.resize(u64::from_le_bytes(size) as usize, 0);
        self.reader.read_exact(&mut self.frame)?;
        let (route, (run, serial), lineage, large, head, bytes): Stored<'_> =
            postcard::from_bytes(&self.frame).map_err(io::Error::other)?;
        let origin = Origin { id: ItemId { run, serial }, entered: 0, lineage };
        let mut item = Item::decode(origin, head).map_err(io::Error::other)?;
        match large {
            Some(index) => item.set_content(self.large[index].clone()),
            None => item.set_bytes(bytes),
        }
        item.set_all(&self.common);
        Ok((item, Route(route)))
    }
}

impl Iterator for Replay {
    type Item = io::Result<(Item, Route)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        Some(self.read())
    }
}
