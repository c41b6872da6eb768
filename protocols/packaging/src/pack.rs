//! Writes a package.

use std::io::{self, Write};

use crate::{
    ATTRIBUTES_FILE, CONTENT_FILE, LARGEST_HEAD, MAGIC, MOST_ATTRIBUTES, TAR_BLOCK, Version, padding, past_limits,
    properties,
};

/// For each entry, call [`describe`](Self::describe) and then [`write`](Self::write).
pub struct Packer {
    version: Version,
    count: usize,
    attributes: Vec<u8>,
}

impl Packer {
    pub fn new(version: Version) -> Self {
        Self { version, count: 0, attributes: Vec::new() }
    }

    /// Takes the attributes that `list` adds. After an error the package can go on with another entry.
    pub fn describe(&mut self, list: impl FnOnce(&mut dyn FnMut(&str, &str))) -> io::Result<()> {
        let Self { version, count, attributes } = self;
        let mut outcome = Ok(());
        attributes.clear();
        *count = 0;
        list(&mut |name, value| {
            *count += 1;
            let written = match version {
                Version::V1 => properties::write_entry(name, value, attributes),
                Version::V2 | Version::V3 => [name, value].into_iter().try_for_each(|text| {
                    write_length(text.len(), attributes).and_then(|()| attributes.write_all(text.as_bytes()))
                }),
            };
            if written.is_err() {
                outcome = written;
            }
        });
        if (1..=MOST_ATTRIBUTES).contains(count) && self.document_size() <= LARGEST_HEAD {
            outcome
        } else {
            Err(past_limits())
        }
    }

    /// Writes the entry. `content` must write `size` bytes.
    pub fn write<W: Write>(
        &self,
        out: &mut W,
        size: u64,
        content: impl FnOnce(&mut W) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.version == Version::V1 {
            let document = [properties::START.as_bytes(), &self.attributes, properties::END.as_bytes()];
            let write_document = |out: &mut W| document.into_iter().try_for_each(|part| out.write_all(part));
            write_file(out, ATTRIBUTES_FILE, self.document_size() as u64, write_document)?;
            write_file(out, CONTENT_FILE, size, content)?;
            return out.write_all(&[0; 2 * TAR_BLOCK]);
        }
        if self.version == Version::V3 {
            out.write_all(MAGIC)?;
        }
        write_length(self.count, out)?;
        out.write_all(&self.attributes)?;
        out.write_all(&size.to_be_bytes())?;
        content(out)
    }

    fn document_size(&self) -> usize {
        properties::START.len() + self.attributes.len() + properties::END.len()
    }
}

fn write_length(length: usize, out: &mut impl Write) -> io::Result<()> {
    let short = u16::try_from(length).unwrap_or(u16::MAX);
    out.write_all(&short.to_be_bytes())?;
    if short == u16::MAX { out.write_all(&(length as u32).to_be_bytes()) } else { Ok(()) }
}

fn write_file<W: Write>(
    out: &mut W,
    name: &str,
    size: u64,
    content: impl FnOnce(&mut W) -> io::Result<()>,
) -> io::Result<()> {
    let mut header = tar::Header::new_ustar();
    header.set_path(name)?;
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(size);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_cksum();
    out.write_all(header.as_bytes())?;
    content(out)?;
    out.write_all(&[0; TAR_BLOCK][..padding(size)])
}
