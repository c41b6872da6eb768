use weir_api::prelude::*;

use crate::digest::{Algorithm, ContentHasher};

/// Stores a hexadecimal digest of the content in an attribute of your choice.
#[derive(Processor)]
#[route(success, "The digest was added.")]
#[route(failure, "The content is empty, and that is refused.")]
#[difference(java = "The digest has small letters.", cpp = "The digest has capital letters.")]
pub struct HashContent {
    /// The attribute to set.
    #[property(alias = "Hash Attribute", default = "hash.value", cpp_default = "Checksum")]
    hash_attribute_name: String,
    /// The digest to compute.
    #[property(default = "MD5", cpp_default = "SHA-256")]
    hash_algorithm: Algorithm,
    /// Refuse empty content instead of hashing it.
    #[property(name = "Fail on empty", default = "false", only = cpp)]
    refuses_empty: bool,
}

impl Build for HashContent {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::transform(ContentHasher {
            hasher: self.hash_algorithm.hasher(),
            attribute: self.hash_attribute_name,
            refuses_empty: self.refuses_empty,
            in_capitals: setup.dialect() == Dialect::Cpp,
            success: Self::SUCCESS,
        }))
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;

    #[test]
    fn each_dialect_has_its_own_attribute_digest_and_letters() {
        let rig = || Rig::new(HashContent::DESCRIPTOR).input("abc");
        assert_eq!(rig().run().one("success").attribute("hash.value"), "900150983cd24fb0d6963f7d28e17f72");
        let out = rig().dialect(Dialect::Cpp).set("Fail on empty", true).input("").run();
        assert!(out.one("success").attribute("Checksum").starts_with("BA7816BF8F01CFEA"));
        assert_eq!(out.texts("failure"), [""]);
        assert!(rig().set("Hash Algorithm", "CRC").problems().contains("not one of"));
    }
}
