use weir_api::prelude::*;

use crate::recoder::{Compression, Recoder};

/// Compresses or decompresses the content.
///
/// Content may expand to 64 MiB plus 250 times its size, and its format may ask for a window of 128 MiB. NiFi's
/// `brotli` is not offered. Deflate gets the media type `application/deflate`, by which it can be decompressed again.
#[derive(Processor)]
#[route(success, "The content was converted, or is unchanged because `mime.type` names no format.")]
#[route(failure, "The content is damaged or expands too far, or `mime.type` is needed and missing.")]
#[writes("mime.type", "The media type of the format. Decompressing removes it.")]
#[writes("filename", "With `Update Filename`, it gains or loses the extension of the format.")]
#[inert("Batch Size", "items are batched automatically")]
pub struct CompressContent {
    /// The direction.
    #[property(default = "compress")]
    mode: Mode,
    /// The format to write or read.
    #[property(default = "use mime.type attribute")]
    compression_format: Compression,
    /// From 0, the quickest, to 9, the smallest. Snappy and LZ4 have no levels.
    #[property(default = "1")]
    compression_level: u8,
    /// Add the format's extension to `filename`, or remove it.
    #[property(default = "false")]
    update_filename: bool,
    /// What is compressed is a TAR archive with the content as its one file. An archive of several files fails, where
    /// MiNiFi C++ drops all but the first.
    #[property(name = "Encapsulate in TAR", default = "false", cpp_default = "true", only = cpp)]
    in_tar: bool,
}

#[derive(Choice, Clone, Copy)]
enum Mode {
    /// From plain to compressed.
    #[choice(name = "compress")]
    Compress,
    /// From compressed to plain.
    #[choice(name = "decompress")]
    Decompress,
}

impl Build for CompressContent {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.compression_format == Compression::None {
            return Err(Error::property("Compression Format", "it must name a format"));
        }
        let recoder =
            Recoder::new((self.compression_level, "Compression Level"), self.in_tar, self.update_filename, setup)?;
        Ok(Task::transform(Converter(self, recoder)))
    }
}

struct Converter(CompressContent, Recoder);

impl Transform for Converter {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        match (self.0.compression_format.format_of(item)?, self.0.mode) {
            (None, _) => {}
            (format, Mode::Compress) => self.1.recode(item, None, format)?,
            (format, Mode::Decompress) => self.1.recode(item, format, None)?,
        }
        Ok(CompressContent::SUCCESS)
    }

    fn is_slow(&self) -> bool {
        let format = self.0.compression_format;
        self.1.is_slow(if matches!(self.0.mode, Mode::Compress) { Compression::None } else { format }, format)
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::testing::{large, shell};

    fn rig(mode: &str, format: &str) -> Rig {
        Rig::new(CompressContent::DESCRIPTOR)
            .set("Mode", mode)
            .set("Compression Format", format)
            .set("Update Filename", true)
    }

    #[test]
    fn agrees_with_each_format_s_own_tool() {
        let tools =
            [("gzip", "gzip"), ("bzip2", "bzip2"), ("xz-lzma2", "xz"), ("lzma", "xz -F lzma"), ("zstd", "zstd")];
        for (format, tool) in tools.into_iter().chain([("lz4-framed", "lz4")]) {
            let text = if format == "gzip" { large() } else { large()[..70_000].to_vec() };
            let out = rig("compress", format).input("").input(&text).run();
            let unpacked = out.on("success").iter().map(|it| shell(&format!("{tool} -dc <in"), &it.content));
            assert!(unpacked.eq([vec![], text.clone()]), "{format}");
            let streams = if format == "lzma" { 1 } else { 2 };
            let packed = shell(&format!("{tool} -c <in"), &text).repeat(streams);
            let cut = &packed[..packed.len() - 9];
            let out = rig("decompress", format).input(cut).input("some plain text").input("").input(&packed).run();
            assert!(out.one("success").content == text.repeat(streams), "{format}");
            assert!(out.on("failure").len() == 3 && out.on("failure")[0].content == cut, "{format}");
        }
    }

    #[test]
    fn the_media_type_chooses_the_format() {
        let rig = rig("decompress", "use mime.type attribute").input("untyped");
        let rig = rig.input_with(shell("gzip <in", "a"), &[("mime.type", "application/x-gzip"), ("filename", "a.GZ")]);
        let out = rig.input_with("b", &[("mime.type", "text/plain")]).run();
        assert_eq!((out.texts("success").concat(), out.texts("failure").concat()), ("ab".into(), "untyped".into()));
        assert_eq!(["filename", "mime.type"].map(|name| out.on("success")[0].get(name)), [Some("a"), None]);
    }

    #[test]
    fn minifi_cpp_wraps_the_content_in_tar() {
        let rig = |mode| rig(mode, "gzip").dialect(Dialect::Cpp);
        let out = rig("compress").input_with("abc", &[("filename", "f")]).run();
        assert_eq!(out.one("success").attribute("filename"), "f.tar.gz");
        assert_eq!(shell("tar xzOf in f", &out.one("success").content), b"abc");
        let rig = rig("decompress").input_with(shell("tar cz in", "one"), &[("filename", "f.tar.gz")]);
        let out = rig.input(shell("cp in two; tar cz in two", "")).run();
        assert_eq!((out.one("success").text(), out.one("success").attribute("filename")), ("one".into(), "f"));
        assert_eq!(out.on("failure").len(), 1);
    }

    #[test]
    fn expansion_has_a_limit() {
        let zeros = shell("head -c 80000000 /dev/zero | zstd", "");
        assert!(rig("decompress", "zstd").input(zeros).outcome().unwrap_err().contains("expands to more than"));
    }
}
