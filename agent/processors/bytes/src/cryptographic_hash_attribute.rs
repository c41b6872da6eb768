use weir_api::prelude::*;

use crate::digest::{Algorithm, Hasher};

/// Stores a hexadecimal digest of each named attribute in another.
#[derive(Processor)]
#[route(success, "The digests were added.")]
#[route(failure, "Attributes are missing.")]
pub struct CryptographicHashAttribute {
    /// How a value becomes bytes.
    #[property(default = "UTF-8")]
    character_set: Encoding,
    /// Refuse an item that has none of the attributes.
    #[property(name = "Fail when no attributes present", alias = "fail_when_empty", default = "true")]
    needs_one: bool,
    /// The digest to compute.
    #[property(default = "SHA-256")]
    hash_algorithm: Algorithm,
    /// What to do if some attributes are missing.
    #[property(name = "Missing attribute policy", alias = "missing_attr_policy", default = "ALLOW")]
    missing: Missing,
    /// The name of an attribute to hash, and that of the attribute for its digest.
    #[property(dynamic)]
    attributes: Dynamic<String>,
}

#[derive(Choice, Clone, Copy)]
enum Encoding {
    /// Other characters become `?`.
    #[choice(name = "US-ASCII")]
    Ascii,
    /// Other characters become `?`.
    #[choice(name = "ISO-8859-1")]
    Latin1,
    /// The value as it is.
    #[choice(name = "UTF-8")]
    Utf8,
    /// Without a byte order mark. `UTF-16` means this too.
    #[choice(name = "UTF-16BE", alias = "UTF-16")]
    Utf16Big,
    /// Without a byte order mark.
    #[choice(name = "UTF-16LE")]
    Utf16Little,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Missing {
    /// Hash those that are there.
    #[choice(name = "ALLOW", alias = "Allow missing attributes")]
    Allow,
    /// Refuse the item.
    #[choice(name = "PROHIBIT", alias = "Fail if missing attributes")]
    Prohibit,
}

impl Build for CryptographicHashAttribute {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::transform(Hashing {
            hasher: self.hash_algorithm.hasher(),
            settings: self,
            digests: Attributes::new(),
        }))
    }
}

struct Hashing {
    settings: CryptographicHashAttribute,
    hasher: Hasher,
    /// Set at the end, since a digest may replace an attribute that is hashed too.
    digests: Attributes,
}

impl Transform for Hashing {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let Self { settings, hasher, digests } = self;
        digests.clear();
        for (name, target) in &settings.attributes {
            let Some(value) = item.get(name) else {
                match settings.missing {
                    Missing::Allow => continue,
                    Missing::Prohibit => return Err(Error::invalid(format!("the attribute `{name}` is missing"))),
                }
            };
            let narrow = |highest: char| value.chars().map(move |it| if it <= highest { it as u8 } else { b'?' });
            match settings.character_set {
                Encoding::Utf8 => hasher.add(value.as_bytes()),
                Encoding::Ascii => narrow('\x7F').for_each(|byte| hasher.add(&[byte])),
                Encoding::Latin1 => narrow('\u{FF}').for_each(|byte| hasher.add(&[byte])),
                Encoding::Utf16Big => value.encode_utf16().for_each(|unit| hasher.add(&unit.to_be_bytes())),
                Encoding::Utf16Little => value.encode_utf16().for_each(|unit| hasher.add(&unit.to_le_bytes())),
            }
            digests.set(target, hasher.finish());
        }
        if settings.needs_one && digests.is_empty() {
            return Err(Error::invalid("the item has none of the attributes"));
        }
        item.set_all(digests);
        Ok(CryptographicHashAttribute::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::testing::shell;

    fn rig() -> Rig {
        let rig = Rig::new(CryptographicHashAttribute::DESCRIPTOR).dynamic("a", "a.hash").dynamic("b", "b.hash");
        rig.input_with("some", &[("a", "é")]).input("none")
    }

    #[test]
    fn hashes_the_value_in_its_character_set() {
        for (set, bytes) in [("UTF-8", &b"\xC3\xA9"[..]), ("ISO-8859-1", b"\xE9"), ("UTF-16", b"\0\xE9")] {
            let out = rig().set("character_set", set).run();
            assert_eq!(out.one("success").attribute("a.hash").as_bytes(), &shell("sha256sum in", bytes)[..64]);
            assert_eq!(out.texts("failure"), ["none"]);
        }
    }

    #[test]
    fn the_settings_say_what_may_be_missing() {
        assert_eq!(rig().set("missing_attr_policy", "PROHIBIT").run().texts("failure"), ["some", "none"]);
        assert_eq!(rig().set("fail_when_empty", false).run().texts("success"), ["some", "none"]);
    }
}
