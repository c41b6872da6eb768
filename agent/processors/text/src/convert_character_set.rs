use weir_api::prelude::*;
use weir_pieces::Draft;

use crate::encoding::{Encoding, Faults};

/// Converts the content from one character set to another.
///
/// The sets are those of the web, with US-ASCII, ISO-8859-1 and UTF-16 as in Java; UTF-32 and EBCDIC are not among
/// them. A byte order mark is left out, unless the output is `UTF-16`, which has one. In a flow from NiFi, bytes that
/// are not valid become U+FFFD and a character that the new set lacks becomes `?`. In a native flow they fail the item.
#[derive(Processor)]
#[route(success, "The content was converted.")]
#[route(failure, "The content cannot be converted without loss, or a set is unknown.", only = native)]
pub struct ConvertCharacterSet {
    /// The set that the content is in.
    #[property]
    input_character_set: Expr<Encoding>,
    /// The set to write.
    #[property]
    output_character_set: Expr<Encoding>,
}

impl Build for ConvertCharacterSet {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let faults = if setup.dialect() == Dialect::Java { Faults::Replace } else { Faults::Refuse };
        Ok(Task::transform(Converter(self, faults, Draft::new(setup.contents()))))
    }
}

struct Converter(ConvertCharacterSet, Faults, Draft);

impl Transform for Converter {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let Self(settings, faults, draft) = self;
        let (from, to) = (*settings.input_character_set.get(item)?, *settings.output_character_set.get(item)?);
        draft.clear();
        from.decode(item, u64::MAX, *faults, &mut |text| {
            to.encode(text.strip_prefix('\u{FEFF}').filter(|_| draft.is_empty()).unwrap_or(text), *faults, draft)
        })?;
        draft.finish(item).map(|()| ConvertCharacterSet::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;

    fn rig(from: &str, to: &str, content: &[u8]) -> Rig {
        let rig = Rig::new(ConvertCharacterSet::DESCRIPTOR).set("Input Character Set", from);
        rig.set("Output Character Set", "${to}").input_with(content, &[("to", to)])
    }

    #[test]
    fn converts_as_java_does() {
        for (from, to, content, expected) in [
            ("ISO-8859-1", "UTF-8", &b"\xE9\x80"[..], "é\u{80}".as_bytes()),
            ("UTF-8", "windows-1252", "\u{FEFF}€".as_bytes(), b"\x80"),
            ("UTF-8", "UTF-16", "a😀".as_bytes(), b"\xFE\xFF\0a\xD8\x3D\xDE\0"),
            ("UTF-16", "Shift_JIS", b"\xFF\xFE\x42\x30", b"\x82\xA0"),
            ("UTF-8", "UTF-16LE", &"€".repeat(200_000).into_bytes(), &b"\xAC\x20".repeat(200_000)),
        ] {
            assert!(rig(from, to, content).run().one("success").content == expected, "{from} to {to}");
        }
    }

    #[test]
    fn loss_fails_unless_the_flow_is_nifi_s() {
        for (from, content, cause) in
            [("UTF-8", &b"a\xC3\xA9"[..], "lacks U+00E9"), ("US-ASCII", b"a\xE9", "not valid")]
        {
            assert!(rig(from, "US-ASCII", content).outcome().unwrap_err().contains(cause));
            assert_eq!(rig(from, "US-ASCII", content).dialect(Dialect::Java).run().texts("success"), ["a?"]);
        }
    }
}
