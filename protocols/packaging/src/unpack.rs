//! Reads a package.

use std::io::{self, BufRead, ErrorKind, Read};

use crate::{
    ATTRIBUTES_FILE, CONTENT_FILE, LARGEST_HEAD, MAGIC, MOST_ATTRIBUTES, TAR_BLOCK, Version, invalid, padding,
    past_limits, properties,
};

/// Goes from entry to entry, and reads as the content of the current one. A package that is at fault gives errors of
/// the kind `InvalidData`.
pub struct Unpacker<R> {
    version: Version,
    source: R,
    content_left: u64,
    padding: usize,
    text: Vec<u8>,
}

impl<R: BufRead> Unpacker<R> {
    pub fn new(version: Version, source: R) -> Self {
        Self { version, source, content_left: 0, padding: 0, text: Vec::new() }
    }

    /// Gives the next entry's attributes to `add`, and returns the size of its content; or `None` at the end.
    pub fn next_entry(&mut self, add: &mut dyn FnMut(&str, &str)) -> io::Result<Option<u64>> {
        if self.version == Version::V1 {
            return self.next_archive(add);
        }
        self.skip_content()?;
        if self.source.fill_buf()?.is_empty() {
            return Ok(None);
        }
        if self.version == Version::V3 && self.array()? != *MAGIC {
            return Err(invalid("an entry does not start with NiFiFF3"));
        }
        let (count, mut room) = (self.length()?, LARGEST_HEAD);
        if !(1..=MOST_ATTRIBUTES).contains(&count) {
            return Err(past_limits());
        }
        for _ in 0..count {
            self.text.clear();
            let name_size = self.read_text(&mut room)?;
            self.read_text(&mut room)?;
            let (name, value) = self.text.split_at(name_size);
            add(&String::from_utf8_lossy(name), &String::from_utf8_lossy(value));
        }
        self.content_left = u64::from_be_bytes(self.array()?);
        Ok(Some(self.content_left))
    }

    /// NiFi writes one archive after another, though it reads only the first.
    fn next_archive(&mut self, add: &mut dyn FnMut(&str, &str)) -> io::Result<Option<u64>> {
        let Some(size) = self.next_file(ATTRIBUTES_FILE)? else { return Ok(None) };
        if size > LARGEST_HEAD as u64 {
            return Err(past_limits());
        }
        let (mut xml, mut count) = (Vec::new(), 0);
        self.read_to_end(&mut xml)?;
        let read = properties::read(&xml, &mut |name, value| {
            count += 1;
            if count <= MOST_ATTRIBUTES {
                add(name, value);
            }
        });
        read.map_err(|error| invalid(format_args!("{ATTRIBUTES_FILE} is not valid: {error}")))?;
        if count > MOST_ATTRIBUTES {
            return Err(past_limits());
        }
        self.next_file(CONTENT_FILE)?.ok_or_else(cut_short).map(Some)
    }

    fn next_file(&mut self, name: &str) -> io::Result<Option<u64>> {
        loop {
            self.skip_content()?;
            if self.source.fill_buf()?.is_empty() {
                return Ok(None);
            }
            let block = self.array::<TAR_BLOCK>()?;
            if block == [0; TAR_BLOCK] {
                continue;
            }
            let header = tar::Header::from_byte_slice(&block);
            let is_wanted = *header.path_bytes() == *name.as_bytes();
            let size = header.entry_size().ok().filter(|_| is_wanted || header.entry_type().is_pax_local_extensions());
            self.content_left = size.ok_or_else(|| invalid(format_args!("the TAR entry {name} is missing")))?;
            self.padding = padding(self.content_left);
            if is_wanted {
                return Ok(size);
            }
        }
    }

    fn skip_content(&mut self) -> io::Result<()> {
        self.content_left = self.content_left.saturating_add(std::mem::take(&mut self.padding) as u64);
        while self.content_left > 0 {
            let count = self.available()?.len();
            self.pass(count);
        }
        Ok(())
    }

    /// The next bytes of the content, which are none only at its end.
    fn available(&mut self) -> io::Result<&[u8]> {
        match (self.content_left, self.source.fill_buf()?) {
            (1.., []) => Err(cut_short()),
            (left, bytes) => Ok(&bytes[..left.min(bytes.len() as u64) as usize]),
        }
    }

    fn pass(&mut self, count: usize) {
        self.source.consume(count);
        self.content_left -= count as u64;
    }

    fn read_text(&mut self, room: &mut usize) -> io::Result<usize> {
        let (length, start) = (self.length()?, self.text.len());
        *room = room.checked_sub(length).ok_or_else(past_limits)?;
        self.text.resize(start + length, 0);
        fill(&mut self.source, &mut self.text[start..]).map(|()| length)
    }

    fn length(&mut self) -> io::Result<usize> {
        Ok(match u16::from_be_bytes(self.array()?) {
            u16::MAX => u32::from_be_bytes(self.array()?) as usize,
            short => short.into(),
        })
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        fill(&mut self.source, &mut bytes).map(|()| bytes)
    }
}

impl<R: BufRead> Read for Unpacker<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.available()?.read(buffer).inspect(|&count| self.pass(count))
    }
}

fn fill(source: &mut impl Read, bytes: &mut [u8]) -> io::Result<()> {
    source.read_exact(bytes).map_err(|error| if error.kind() == ErrorKind::UnexpectedEof { cut_short() } else { error })
}

fn cut_short() -> io::Error {
    invalid("the package ends within an entry")
}
