mod archive;
mod avro;
mod bundle;
mod merger;
mod package;
#[cfg(test)]
mod tests;

use std::num::NonZeroUsize;

use weir_api::prelude::*;
use weir_bins::{AttributeStrategy, Insertion};

use self::merger::Merger;

/// Joins many items into one: end to end, as a TAR or ZIP archive, as one Avro file, or as a FlowFile package.
///
/// Items wait in a bin until it is full, is old enough, or has reached both minimums while no more input waits.
/// Waiting items count as queued and survive a crash. Their content is streamed, but each takes about 150 bytes of
/// memory. When the store is full or the agent is draining, bins are merged as they are, except for incomplete sets
/// of fragments.
///
/// An item that cannot go into an archive, because its name holds `..` or is taken in a ZIP file, fails alone. So
/// does an Avro file whose schema or codec differs from that of the bin's first, and an item for a package with over
/// 25,000 attributes or 16 MiB of them. If `original` is connected and a bin holds more than 4 MiB, its items leave in
/// several commits, so a crash between them merges the rest a second time.
#[derive(Processor)]
#[processor(serial)]
#[route(merged, "The merged item.")]
#[route(original, "The items that went into it.")]
#[route(failure, "Items that could not be merged, such as an incomplete set of fragments.")]
#[writes(
    "filename",
    "That of a lone item, else `segment.original.filename`, else a number; plus `.tar`, `.zip` or `.pkg`."
)]
#[writes("mime.type", "That of the format, else the one all items share, else `application/octet-stream`.")]
#[writes("merge.count", "The number of items merged.")]
#[writes("merge.bin.age", "How long the first item waited, in milliseconds.")]
#[writes("merge.reason", "What ended the bin, such as `TIMEOUT` or `MAX_ENTRIES_THRESHOLD_REACHED`.")]
#[writes("merge.uuid", "On each original, the `uuid` of the merged item.")]
#[difference(
    java = "A bin that an item is too large for stays open for smaller ones. Native flows close it, to keep order.",
    cpp = "A bin that an item is too large for is closed."
)]
#[difference(
    java = "Writes the `merge.*` attributes, and keeps a `mime.type` that all items share.",
    cpp = "Writes the number of items to `fragment.count` instead, and never keeps a `mime.type`."
)]
#[difference(
    java = "Defragment groups by `fragment.identifier`.",
    cpp = "Defragment groups by the correlation attribute where an item has it."
)]
pub struct MergeContent {
    /// How items are chosen for a bin.
    #[property(default = "Bin-Packing Algorithm")]
    merge_strategy: Strategy,
    /// The form of the merged content.
    #[property(default = "Binary Concatenation")]
    merge_format: Format,
    /// Which attributes the merged item inherits.
    #[property(default = "Keep Only Common Attributes")]
    attribute_strategy: AttributeStrategy,
    /// For Avro: what becomes of the metadata in the files' headers.
    #[property(alias = "mergecontent-metadata-strategy", default = "Do Not Merge Uncommon Metadata")]
    metadata_strategy: avro::MetadataStrategy,
    /// Only items with the same value for this attribute share a bin.
    #[property]
    correlation_attribute_name: Option<Expr>,
    /// A bin waits for this many items.
    #[property(name = "Minimum Number of Entries", default = "1")]
    minimum_entries: NonZeroUsize,
    /// A bin is full with this many items.
    #[property(name = "Maximum Number of Entries", default = "1000", cpp_default = "")]
    maximum_entries: Option<NonZeroUsize>,
    /// A bin waits for this much content.
    #[property(default = "0 B", unit = "B")]
    minimum_group_size: Size,
    /// The most content in a bin, not counting delimiters. A larger item is merged alone.
    #[property(unit = "B")]
    maximum_group_size: Option<Size>,
    /// An item for which this is `true` ends its bin.
    #[property]
    bin_termination_check: Option<Expr>,
    /// Where the item that ends a bin goes.
    #[property(name = "FlowFile Insertion Strategy", default = "Last in Bin")]
    insertion: Insertion,
    /// A bin is merged at this age, however little it holds. An incomplete set of fragments fails.
    #[property]
    max_bin_age: Option<Duration>,
    /// With more bins than this, the oldest is treated as if it had reached Max Bin Age.
    #[property(name = "Maximum Number of Bins", default = "5", cpp_default = "100")]
    maximum_bins: NonZeroUsize,
    /// Merge a bin that has reached its minimums after each this many items, even if more input waits.
    #[property(cpp_default = "1")]
    batch_size: Option<NonZeroUsize>,
    /// What Header, Footer and Demarcator hold. They apply to Binary Concatenation, and are evaluated against the
    /// first item of the bin.
    #[property(default = "Do Not Use Delimiters", native_default = "Text", cpp_default = "Filename")]
    delimiter_strategy: DelimiterStrategy,
    /// Goes before the first item.
    #[property(alias = "Header File")]
    header: Option<Expr>,
    /// Goes after the last item.
    #[property(alias = "Footer File")]
    footer: Option<Expr>,
    /// Goes between items.
    #[property(alias = "Demarcator File")]
    demarcator: Option<Expr>,
    /// For ZIP: from 1, the quickest, to 9, the smallest. 0 is taken as 1.
    #[property(default = "1")]
    compression_level: u8,
    /// Put the `path` attribute in front of `filename` in the names of archive entries.
    #[property(default = "false")]
    keep_path: bool,
    /// The time of a TAR entry, such as `2026-03-02T08:15:00+0100`. Anything else means now. Its mode comes from the
    /// attribute `tar.permissions`, in octal, and is 644 without it.
    #[property(default = "${file.lastModifiedTime}")]
    tar_modified_time: Expr,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Strategy {
    /// By arrival, within the limits on number and size.
    #[choice(name = "Bin-Packing Algorithm", alias = "Bin Packing")]
    BinPacking,
    /// The `fragment.count` items that share a `fragment.identifier`, ordered by `fragment.index`. The older
    /// `segment.*` names work too. The limits on number and size do not apply.
    Defragment,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Format {
    /// The contents end to end, with any delimiters.
    #[choice(name = "Binary Concatenation")]
    Concatenation,
    /// A TAR archive with one entry for each item.
    #[choice(name = "TAR")]
    Tar,
    /// A ZIP archive with one entry for each item.
    #[choice(name = "ZIP")]
    Zip,
    /// An Avro file with the blocks of all the items, which are Avro files.
    Avro,
    /// The items with their attributes, for a `ListenHTTP` or for NiFi to unpack.
    #[choice(name = "FlowFile Stream, v3")]
    FlowFileV3,
    /// An older form of that.
    #[choice(name = "FlowFile Stream, v2")]
    FlowFileV2,
    /// The oldest form: a TAR archive for each item. NiFi unpacks only the first, so merge items one at a time.
    #[choice(name = "FlowFile Tar, v1")]
    FlowFileV1,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum DelimiterStrategy {
    /// The delimiters themselves.
    Text,
    /// Paths of files, of at most 1 MiB, that hold them. A fixed path is read once, at the start.
    Filename,
    /// They are ignored.
    #[choice(name = "Do Not Use Delimiters", alias = "None")]
    Unused,
}

impl Build for MergeContent {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        let optional_texts = [
            &mut self.correlation_attribute_name,
            &mut self.bin_termination_check,
            &mut self.header,
            &mut self.footer,
            &mut self.demarcator,
        ];
        for text in optional_texts {
            text.take_if(|text| text.constant().is_some_and(String::is_empty));
        }
        if self.merge_strategy == Strategy::BinPacking {
            self.check_limits(setup)?;
        }
        if self.merge_format == Format::FlowFileV1 && self.maximum_entries != Some(NonZeroUsize::MIN) {
            setup.warn("Merge Format", "NiFi unpacks only the first item of such a package, and drops the others");
        }
        Ok(Task::worker(Merger::new(self, setup)?))
    }
}

impl MergeContent {
    fn check_limits(&self, setup: &mut Setup<'_>) -> Result<()> {
        if let Some(most) = self.maximum_entries.filter(|most| *most < self.minimum_entries) {
            let message = format!("it is above Maximum Number of Entries, which is {most}");
            return Err(Error::property("Minimum Number of Entries", message));
        }
        if self.maximum_group_size.is_some_and(|most| most < self.minimum_group_size) {
            return Err(Error::property("Minimum Group Size", "it is above Maximum Group Size"));
        }
        if self.max_bin_age.is_none() && (self.minimum_entries.get() > 1 || self.minimum_group_size.0 > 0) {
            setup.warn("Max Bin Age", "without it, items wait for as long as their bin is below a minimum");
        }
        Ok(())
    }
}
