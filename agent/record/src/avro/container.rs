//! The framing of Avro files: a header, then blocks that each end in the header's marker.

use std::io::{self, BufRead, Read};

use weir_api::{Error, Result};

use super::varint;
use crate::MAX_RECORD_SIZE;

pub const MAGIC: &[u8] = b"Obj\x01";
pub const MIME_TYPE: &str = "application/avro-binary";
/// The most bytes of a block, packed or unpacked.
pub const MAX_BLOCK_SIZE: usize = 4 * MAX_RECORD_SIZE;
const MAX_HEADER_SIZE: usize = 4 * 1024 * 1024;
const MAX_METADATA: usize = 10_000;
const SCHEMA: &str = "avro.schema";
const CODEC: &str = "avro.codec";

#[derive(Clone, Default)]
pub struct Header {
    pub schema: String,
    /// Absent means `null`.
    codec: Option<String>,
    /// All but the schema and the codec.
    pub metadata: Vec<(String, Vec<u8>)>,
    marker: [u8; 16],
}

fn cut_short(error: io::Error) -> Error {
    if error.kind() == io::ErrorKind::UnexpectedEof {
        Error::invalid("the Avro file is cut short")
    } else {
        error.into()
    }
}

fn damaged(what: &str) -> Error {
    Error::invalid(format!("the Avro file is damaged: {what}"))
}

fn read_integer(input: &mut dyn BufRead) -> Result<i64> {
    let mut bytes = [0; varint::MAX_SIZE];
    for byte in &mut bytes {
        input.read_exact(std::slice::from_mut(byte)).map_err(cut_short)?;
        if *byte < 0x80 {
            break;
        }
    }
    varint::take(&mut &bytes[..]).ok_or_else(|| damaged("a number is too long"))
}

/// Memory is taken only for bytes that are really there.
fn read_bytes(input: &mut dyn BufRead, what: &str, limit: usize, out: &mut Vec<u8>) -> Result<()> {
    let size = u64::try_from(read_integer(input)?).map_err(|_| damaged("a length is negative"))?;
    out.clear();
    if size > limit as u64 {
        return Err(Error::invalid(format!(
            "an Avro {what} is damaged, or larger than {} MiB",
            limit.div_ceil(1 << 20)
        )));
    }
    let count = Read::take(input, size).read_to_end(out)?;
    if count as u64 == size { Ok(()) } else { Err(cut_short(io::ErrorKind::UnexpectedEof.into())) }
}

impl Header {
    pub fn new(schema: String, codec: &str) -> Self {
        Self { schema, codec: Some(codec.to_owned()), metadata: Vec::new(), marker: fastrand::u128(..).to_le_bytes() }
    }

    pub fn codec(&self) -> &str {
        self.codec.as_deref().unwrap_or("null")
    }

    /// Every key and value.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let own =
            [(SCHEMA, self.schema.as_bytes())].into_iter().chain(self.codec.iter().map(|it| (CODEC, it.as_bytes())));
        own.chain(self.metadata.iter().map(|(key, value)| (key.as_str(), value.as_slice())))
    }

    pub fn read(input: &mut dyn BufRead) -> Result<Self> {
        let mut magic = Vec::new();
        Read::take(&mut *input, MAGIC.len() as u64).read_to_end(&mut magic)?;
        if magic != MAGIC {
            return Err(Error::invalid("the content is not an Avro file: it does not start with `Obj` and a 1"));
        }
        let (mut header, mut room, mut entries) = (Self::default(), MAX_HEADER_SIZE, 0);
        let text = |bytes| String::from_utf8(bytes).map_err(|_| damaged("its header is not valid UTF-8"));
        while let count @ (..=-1 | 1..) = read_integer(input)? {
            if count < 0 {
                read_integer(input)?;
            }
            for _ in 0..count.unsigned_abs() {
                let (mut key, mut value) = (Vec::new(), Vec::new());
                for part in [&mut key, &mut value] {
                    read_bytes(input, "header", room, part)?;
                    room -= part.len();
                }
                match text(key)? {
                    key if key == SCHEMA => header.schema = text(value)?,
                    key if key == CODEC => header.codec = Some(text(value)?),
                    key => header.metadata.push((key, value)),
                }
                entries += 1;
                if entries > MAX_METADATA {
                    return Err(Error::invalid(format!("an Avro header has more than {MAX_METADATA} entries")));
                }
            }
        }
        input.read_exact(&mut header.marker).map_err(cut_short)?;
        if header.schema.is_empty() { Err(damaged("its header has no schema")) } else { Ok(header) }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(MAGIC);
        varint::put(self.entries().count() as i64, out);
        for (key, value) in self.entries() {
            varint::put_bytes(key.as_bytes(), out);
            varint::put_bytes(value, out);
        }
        out.push(0);
        out.extend_from_slice(&self.marker);
    }

    /// Reads the next block into `packed`, and returns how many records it has. `None` at the end.
    pub fn read_block(&self, input: &mut dyn BufRead, packed: &mut Vec<u8>) -> Result<Option<u64>> {
        if input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let count = u64::try_from(read_integer(input)?).map_err(|_| damaged("a count is negative"))?;
        read_bytes(input, "block", MAX_BLOCK_SIZE, packed)?;
        let mut marker = [0; 16];
        input.read_exact(&mut marker).map_err(cut_short)?;
        if marker == self.marker { Ok(Some(count)) } else { Err(damaged("a block does not end in the file's marker")) }
    }

    pub fn write_block(&self, count: u64, packed: &[u8], out: &mut Vec<u8>) {
        varint::put(count as i64, out);
        varint::put_bytes(packed, out);
        out.extend_from_slice(&self.marker);
    }
}
