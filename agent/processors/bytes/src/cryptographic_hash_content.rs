use weir_api::prelude::*;

use crate::digest::{Algorithm, ContentHasher};

/// Stores a hexadecimal digest of the content in an attribute that is named after the algorithm.
#[derive(Processor)]
#[route(success, "The digest was added.")]
#[route(failure, "The content is empty, and that is refused.")]
#[writes("content_<algorithm>", "The digest, as in `content_SHA-256`.")]
pub struct CryptographicHashContent {
    /// Refuse empty content instead of hashing it.
    #[property(alias = "fail_when_empty", alias = "Fail if the content is empty", default = "false")]
    fail_when_content_empty: bool,
    /// The digest to compute.
    #[property(default = "SHA-256")]
    hash_algorithm: Algorithm,
}

impl Build for CryptographicHashContent {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::transform(ContentHasher {
            hasher: self.hash_algorithm.hasher(),
            attribute: format!("content_{}", self.hash_algorithm.name()),
            refuses_empty: self.fail_when_content_empty,
            in_capitals: false,
            success: Self::SUCCESS,
        }))
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::testing::{large, shell};

    #[test]
    fn digests_agree_with_other_tools() {
        for (name, tool, content) in [
            ("SHA-256", "sha256sum", large()),
            ("SHA-1", "sha1sum", vec![]),
            ("SHA-384", "sha384sum", vec![1]),
            ("SHA-512/224", "openssl dgst -r -sha512-224", vec![2]),
            ("SHA3-256", "openssl dgst -r -sha3-256", vec![3]),
            ("BLAKE2-160", "b2sum -l 160", vec![4]),
            ("BLAKE2-512", "b2sum", vec![5]),
        ] {
            let rig = Rig::new(CryptographicHashContent::DESCRIPTOR).set("hash_algorithm", name);
            let out = rig.input("first").input(&content).run();
            let expected = shell(&format!("{tool} in | cut -d' ' -f1"), content);
            assert_eq!(out.on("success")[1].attribute(&format!("content_{name}")).as_bytes(), expected.trim_ascii());
        }
    }

    #[test]
    fn empty_content_can_be_refused() {
        let rig = Rig::new(CryptographicHashContent::DESCRIPTOR).set("fail_when_empty", true).input("");
        assert!(rig.outcome().unwrap_err().contains("empty"));
    }
}
