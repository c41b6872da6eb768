mod custom;
mod preset;

use std::io::Read;

use weir_api::prelude::*;
use weir_pieces::Reader;

use custom::Custom;

/// Finds the media type of the content from its first 8 KiB, and else from `filename`.
///
/// It knows about 70 common types of archive, compression, data, document, image, sound and text, under the names of
/// Apache Tika, where NiFi knows all of Tika's. Other content is `text/plain` or `application/octet-stream`. Office
/// documents, JSON and CSV are told from their containers and from text by `filename` alone.
#[derive(Processor)]
#[route(success, "Every item.")]
#[writes("mime.type", "The media type.")]
#[writes("mime.extension", "Its usual extension, such as `.png`, or nothing.")]
#[writes("mime.charset", "For `text/...`: `UTF-8`, `UTF-16LE`, `UTF-16BE`, or `ISO-8859-1` for ASCII and the rest.")]
pub struct IdentifyMimeType {
    /// Let `filename` decide what the content leaves open.
    #[property(default = "true")]
    use_filename_in_detection: bool,
    /// Which types are known. The default is `Replace` if there is a custom configuration, and else `Preset`.
    #[property]
    config_strategy: Option<Strategy>,
    /// Types in Tika's XML format, or the path of such a file. It may use `glob` patterns, and `magic` with matches of
    /// the types `string`, `byte`, `big16`, `big32`, `little16` and `little32`, within the first 8 KiB.
    #[property(name = "Custom MIME Configuration", alias = "Config Body")]
    configuration: Option<String>,
    /// NiFi 1: the path of the custom configuration.
    #[property(expand)]
    config_file: Option<String>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Strategy {
    /// The built-in types.
    Preset,
    /// Only the custom types.
    Replace,
    /// The custom types first, then the built-in ones.
    Merge,
}

const HEAD: usize = 8 * 1024;

/// A media type and its extension.
type Kind<'a> = (&'a str, &'a str);

const TEXT: Kind<'_> = ("text/plain", ".txt");
const BINARY: Kind<'_> = ("application/octet-stream", ".bin");

impl Build for IdentifyMimeType {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        let given = [self.configuration, self.config_file].into_iter().flatten().find(|it| !it.trim().is_empty());
        let strategy =
            self.config_strategy.unwrap_or(if given.is_some() { Strategy::Replace } else { Strategy::Preset });
        let custom = match (strategy, given) {
            (Strategy::Preset, _) => Ok(Custom::default()),
            (_, Some(given)) => Custom::load(&given),
            (_, None) => Err("this Config Strategy needs it".into()),
        };
        Ok(Task::transform(Identifier {
            custom: custom.or_blame("Custom MIME Configuration")?,
            has_preset: strategy != Strategy::Replace,
            uses_name: self.use_filename_in_detection,
            head: Vec::new(),
        }))
    }
}

struct Identifier {
    custom: Custom,
    has_preset: bool,
    uses_name: bool,
    head: Vec<u8>,
}

impl Transform for Identifier {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        self.head.clear();
        Reader::new(item)?.take(HEAD as u64).read_to_end(&mut self.head)?;
        // A derived name is a UUID or a number, which says nothing.
        let name = item.stored_attributes().get("filename").filter(|_| self.uses_name).unwrap_or_default();
        let (head, charset) = (&self.head[..], charset(&self.head));
        let plain = if charset.is_some() { TEXT } else { BINARY };
        let by_content = self.has_preset.then(|| preset::by_content(head, charset.is_some())).flatten();
        let kind = self.custom.by_content(head).or_else(|| {
            let is_open = by_content.is_none_or(preset::is_container);
            let named = self.custom.by_name(name).filter(|_| is_open);
            named.or_else(|| preset::by_name(name, by_content.unwrap_or(plain), head).filter(|_| self.has_preset))
        });
        let (media_type, extension) = kind.or(by_content).unwrap_or(plain);
        item.set("mime.type", media_type);
        item.set("mime.extension", extension);
        if let Some(charset) = charset.filter(|_| media_type.starts_with("text/")) {
            item.set("mime.charset", charset);
        }
        Ok(IdentifyMimeType::SUCCESS)
    }
}

/// `None` if it is not text.
fn charset(head: &[u8]) -> Option<&'static str> {
    let controls = head.iter().filter(|byte| **byte < b' ' && !b"\t\n\x0C\r\x1B".contains(byte)).count();
    let is_utf8 = || str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none() && head.len() == HEAD);
    match head {
        [0xFF, 0xFE, ..] => Some("UTF-16LE"),
        [0xFE, 0xFF, ..] => Some("UTF-16BE"),
        _ if head.is_empty() || controls * 50 > head.len() => None,
        _ if !head.is_ascii() && is_utf8() => Some("UTF-8"),
        _ => Some("ISO-8859-1"),
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::testing::{large, shell};

    fn types(rig: Rig, inputs: &[(&[u8], &str)]) -> Vec<String> {
        let out = inputs.iter().fold(rig, |rig, (content, name)| rig.input_with(content, &[("filename", name)])).run();
        out.on("success")
            .iter()
            .map(|it| format!("{} {}", it.attribute("mime.type"), it.attribute("mime.extension")))
            .collect()
    }

    fn rig() -> Rig {
        Rig::new(IdentifyMimeType::DESCRIPTOR)
    }

    #[test]
    fn agrees_with_the_file_command() {
        let commands = ["gzip <in", "bzip2 <in", "xz <in", "zstd <in", "lz4 <in", "tar c in", "zip -q a in; cat a.zip"];
        let mut samples = commands.map(|command| shell(command, "some text")).to_vec();
        let literal: [&[u8]; 4] =
            [b"%PDF-1.4\n", b"GIF89a\x01\0\x01\0", b"<!DOCTYPE html><html></html>", b"\0\x01\x02\x03\x99"];
        samples.extend(literal.map(<[u8]>::to_vec).into_iter().chain([large()]));
        let out = samples.iter().fold(rig(), Rig::input).run();
        assert_eq!(out.on("success").len(), samples.len());
        for item in out.on("success") {
            let expected = String::from_utf8(shell("file -b --mime-type in", &item.content)).unwrap();
            assert_eq!(item.attribute("mime.type"), expected.trim());
        }
    }

    #[test]
    fn the_name_refines_the_content_and_never_contradicts_it() {
        let inputs: [(&[u8], _); 4] =
            [(b"a,b", "x.CSV"), (b"%PDF-", "x.csv"), (b"PK\x03\x04", "x.jar"), (b"text", "x.png")];
        let expected = ["text/csv .csv", "application/pdf .pdf", "application/java-archive .jar", "text/plain .txt"];
        assert_eq!(types(rig(), &inputs), expected);
        assert_eq!(types(rig().set("use-filename-in-detection", false), &inputs[..1]), ["text/plain .txt"]);
        assert_eq!(rig().input("grün").run().one("success").attribute("mime.charset"), "UTF-8");
    }

    #[test]
    fn custom_types_replace_or_join_the_preset() {
        let xml = r#"<mime-info><mime-type type="x/meter"><glob pattern="*.mtr"/><magic>
            <match type="string" value="M\x54" offset="0:2"><match type="big16" value="0x0102" offset="4"/></match>
            </magic></mime-type></mime-info>"#;
        let inputs: [(&[u8], _); 3] = [(b".MT.\x01\x02", ""), (b"MT", "a.mtr"), (b"%PDF-", "")];
        let custom = || rig().set("config-body", xml);
        assert_eq!(types(custom(), &inputs), ["x/meter .mtr", "x/meter .mtr", "text/plain .txt"]);
        assert_eq!(types(custom().set("Config Strategy", "Merge"), &inputs)[2], "application/pdf .pdf");
        assert!(rig().set("config-body", xml.replace("big16", "regex")).problems().contains("regex"));
        assert!(rig().set("Config Strategy", "Merge").problems().contains("needs it"));
    }
}
