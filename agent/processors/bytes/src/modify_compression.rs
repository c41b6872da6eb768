use weir_api::prelude::*;

use crate::recoder::{Compression, Recoder};

/// Takes the content from one compression format to another, in one pass. Either may be none.
///
/// Content may expand to 64 MiB plus 250 times its size, and its format may ask for a window of 128 MiB. NiFi's
/// `brotli` is not offered.
#[derive(Processor)]
#[route(success, "The content was converted.")]
#[route(failure, "The content is damaged or expands too far, or `mime.type` is needed and names no format.")]
#[writes("mime.type", "The media type of the new format. Without one it is removed.")]
#[writes("filename", "Loses the extension of the old format and gains that of the new.")]
pub struct ModifyCompression {
    /// The format to read.
    #[property(default = "no compression")]
    input_compression_strategy: Compression,
    /// The format to write.
    #[property(default = "no compression")]
    output_compression_strategy: Compression,
    /// From 0, the quickest, to 9, the smallest. Snappy and LZ4 have no levels.
    #[property(default = "1")]
    output_compression_level: u8,
    /// What becomes of `filename`.
    #[property(default = "Updated")]
    output_filename_strategy: Naming,
    /// Where an item goes, unchanged, if its `mime.type` names no format.
    #[property(name = "Unknown MIME Type Routing", default = "failure")]
    unknown: Outcome,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Naming {
    /// It stays.
    Original,
    /// Its extension follows the format.
    Updated,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Outcome {
    /// To `success`.
    #[choice(name = "success")]
    Success,
    /// To `failure`.
    #[choice(name = "failure")]
    Failure,
}

impl Build for ModifyCompression {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.output_compression_strategy == Compression::ByMediaType {
            return Err(Error::property("Output Compression Strategy", "only the input can go by `mime.type`"));
        }
        let level = (self.output_compression_level, "Output Compression Level");
        let recoder = Recoder::new(level, false, self.output_filename_strategy == Naming::Updated, setup)?;
        Ok(Task::transform(Converter(self, recoder)))
    }
}

struct Converter(ModifyCompression, Recoder);

impl Transform for Converter {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let Self(settings, recoder) = self;
        let from = settings.input_compression_strategy.format_of(item)?;
        if from.is_some() || settings.input_compression_strategy == Compression::None {
            recoder.recode(item, from, settings.output_compression_strategy.format())?;
        } else if settings.unknown == Outcome::Failure {
            return Err(Error::invalid("the attribute `mime.type` names no compression format"));
        }
        Ok(ModifyCompression::SUCCESS)
    }

    fn is_slow(&self) -> bool {
        self.1.is_slow(self.0.input_compression_strategy, self.0.output_compression_strategy)
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::testing::shell;

    #[test]
    fn converts_renames_and_routes_unknown_types() {
        let rig = || {
            Rig::new(ModifyCompression::DESCRIPTOR)
                .set("Input Compression Strategy", "use mime.type attribute")
                .set("Output Compression Strategy", "zstd")
                .input_with(shell("xz <in", "abc"), &[("mime.type", "application/x-xz"), ("filename", "f.xz")])
                .input_with("plain", &[("mime.type", "text/plain")])
        };
        let out = rig().run();
        assert_eq!(shell("zstd -dc <in", &out.one("success").content), b"abc");
        assert_eq!(
            ["filename", "mime.type"].map(|name| out.one("success").attribute(name)),
            ["f.zst", "application/zstd"]
        );
        assert_eq!(out.texts("failure"), ["plain"]);
        let out = rig().set("Unknown MIME Type Routing", "success").set("Output Filename Strategy", "ORIGINAL").run();
        assert_eq!((out.on("success")[0].attribute("filename"), &*out.texts("success")[1]), ("f.xz", "plain"));
    }
}
