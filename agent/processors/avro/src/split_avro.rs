use std::io::Write;
use std::num::NonZeroU64;

use weir_api::Parts;
use weir_api::prelude::*;

use crate::codec::Blocks;
use crate::datums::Datums;

const PIECE: usize = 64 * 1024;

/// Splits an Avro file into smaller ones, or into bare records. The records' bytes, the schema and the codec stay.
///
/// The limits are those of `AvroReader`. It is tested against Apache Avro's Java library.
#[derive(Processor)]
#[route(split, "The parts.")]
#[route(original, "The file that was split.")]
#[route(failure, "The content is not a sound Avro file.")]
#[writes("fragment.identifier", "The same for all parts of one file, and for the original.")]
#[writes("fragment.index", "The part's position, from 0.")]
#[writes("fragment.count", "The number of parts, also on the original.")]
#[writes("segment.original.filename", "The `filename` of the original.")]
#[refused("Split Strategy", "files are split between records", unless = "Record")]
pub struct SplitAvro {
    /// The most records in a part.
    #[property(default = "1")]
    output_size: NonZeroU64,
    /// The form of the parts.
    #[property(default = "Datafile")]
    output_strategy: Output,
    /// Whether parts get the header's metadata: in their own header, or as attributes if they are bare.
    #[property(default = "true")]
    transfer_metadata: bool,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Output {
    /// An Avro file.
    #[choice(name = "Datafile")]
    File,
    /// Records end to end, without a schema.
    #[choice(name = "Bare Record")]
    Bare,
}

impl Build for SplitAvro {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (datums, blocks, out) = Default::default();
        Ok(Task::splitter(Splitting { settings: self, contents: setup.contents(), datums, blocks, out }))
    }
}

struct Splitting {
    settings: SplitAvro,
    contents: Contents,
    datums: Datums,
    blocks: Blocks,
    out: Vec<u8>,
}

impl Splitter for Splitting {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let result = self.cut(input, parts);
        self.datums.close();
        result?;
        let (identifier, count) = (input.child().id().to_string(), parts.len().to_string());
        for (name, value) in [("fragment.identifier", &identifier), ("fragment.count", &count)] {
            parts.set_on_all(name, value);
            input.set(name, value);
        }
        Ok(Some(SplitAvro::ORIGINAL))
    }

    /// A small file may unpack to a large one.
    fn is_slow(&self) -> bool {
        true
    }
}

impl Splitting {
    fn cut(&mut self, input: &Item, parts: &mut Parts) -> Result<()> {
        let Self { settings, contents, datums, blocks, out } = self;
        let is_bare = settings.output_strategy == Output::Bare;
        let (mut header, schema) = datums.open_file(&input.content()).map(|(header, it)| (header.clone(), it))?;
        let mut model = input.child();
        model.set("segment.original.filename", input.get("filename").unwrap_or_default());
        if !settings.transfer_metadata {
            header.metadata.clear();
        } else if is_bare {
            header.entries().for_each(|(key, value)| model.set(key, String::from_utf8_lossy(value)));
        }
        let mut total = 0u64;
        loop {
            let (mut content, before) = (contents.writer(), total);
            out.clear();
            if !is_bare {
                blocks.begin(header.clone(), out)?;
            }
            while total - before < settings.output_size.get() {
                let next = datums.next(|cursor| cursor.skip(&schema, schema.root()));
                let Some(bytes) = next.map_err(|error| error.context(format_args!("record {}", total + 1)))? else {
                    break;
                };
                total += 1;
                match is_bare {
                    true => out.extend_from_slice(bytes),
                    false => blocks.add(out, |raw| Ok(raw.write_all(bytes)?))?,
                }
                if out.len() >= PIECE {
                    content.write_all(out)?;
                    out.clear();
                }
            }
            if total == before {
                return Ok(());
            }
            blocks.flush(out)?;
            content.write_all(out)?;
            let mut part = model.child();
            part.set_content(content.finish()?);
            part.set("fragment.index", itoa::Buffer::new().format(parts.len()));
            parts.push(part, SplitAvro::SPLIT)?;
        }
    }
}
