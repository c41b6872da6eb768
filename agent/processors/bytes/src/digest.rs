//! Message digests, by their Java names.

use blake2::Blake2b;
use blake2::digest::consts::{U20, U32, U48, U64};
use sha2::Digest;
use weir_api::prelude::*;
use weir_pieces::Reader;

macro_rules! algorithms {
    ($($variant:ident($type:ty) = $name:tt $(or $alias:tt)?, $meaning:tt;)+) => {
        #[derive(Choice, Clone, Copy)]
        pub enum Algorithm {
            $(#[doc = $meaning] #[choice(name = $name $(, alias = $alias)?)] $variant,)+
        }

        impl Algorithm {
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }

            pub fn hasher(self) -> Hasher {
                let state: Box<dyn Running> = match self {
                    $(Self::$variant => Box::new(<$type as Digest>::new()),)+
                };
                Hasher { state, hex: [0; 128] }
            }
        }
    };
}

algorithms! {
    Md2(md2::Md2) = "MD2", "Broken; only for old systems.";
    Md5(md5::Md5) = "MD5", "Broken; only for finding accidental changes.";
    Sha1(sha1::Sha1) = "SHA-1" or "SHA", "Broken; only for finding accidental changes.";
    Sha224(sha2::Sha224) = "SHA-224", "SHA-2 with 224 bits.";
    Sha256(sha2::Sha256) = "SHA-256", "SHA-2 with 256 bits.";
    Sha384(sha2::Sha384) = "SHA-384", "SHA-2 with 384 bits.";
    Sha512(sha2::Sha512) = "SHA-512", "SHA-2 with 512 bits.";
    Sha512To224(sha2::Sha512_224) = "SHA-512/224", "The variant of SHA-512 with 224 bits.";
    Sha512To256(sha2::Sha512_256) = "SHA-512/256", "The variant of SHA-512 with 256 bits.";
    Sha3Of224(sha3::Sha3_224) = "SHA3-224", "SHA-3 with 224 bits.";
    Sha3Of256(sha3::Sha3_256) = "SHA3-256", "SHA-3 with 256 bits.";
    Sha3Of384(sha3::Sha3_384) = "SHA3-384", "SHA-3 with 384 bits.";
    Sha3Of512(sha3::Sha3_512) = "SHA3-512", "SHA-3 with 512 bits.";
    Blake160(Blake2b<U20>) = "BLAKE2-160" or "BLAKE2B-160", "BLAKE2b with 160 bits.";
    Blake256(Blake2b<U32>) = "BLAKE2-256" or "BLAKE2B-256", "BLAKE2b with 256 bits.";
    Blake384(Blake2b<U48>) = "BLAKE2-384" or "BLAKE2B-384", "BLAKE2b with 384 bits.";
    Blake512(Blake2b<U64>) = "BLAKE2-512" or "BLAKE2B-512", "BLAKE2b with 512 bits.";
}

trait Running: Send {
    fn add(&mut self, bytes: &[u8]);
    fn end<'a>(&mut self, hex: &'a mut [u8]) -> &'a mut str;
}

impl<D: Digest + Send> Running for D {
    fn add(&mut self, bytes: &[u8]) {
        self.update(bytes);
    }

    fn end<'a>(&mut self, hex: &'a mut [u8]) -> &'a mut str {
        let digest = std::mem::replace(self, D::new()).finalize();
        let hex = &mut hex[..2 * digest.len()];
        hex::encode_to_slice(&digest[..], hex).expect("the length fits");
        str::from_utf8_mut(hex).expect("digits are ASCII")
    }
}

/// Computes one digest after another, in small hexadecimal letters.
pub struct Hasher {
    state: Box<dyn Running>,
    hex: [u8; 128],
}

impl Hasher {
    pub fn add(&mut self, bytes: &[u8]) {
        self.state.add(bytes);
    }

    pub fn finish(&mut self) -> &mut str {
        self.state.end(&mut self.hex)
    }
}

/// Stores the digest of the content in an attribute.
pub struct ContentHasher {
    pub hasher: Hasher,
    pub attribute: String,
    pub refuses_empty: bool,
    pub in_capitals: bool,
    pub success: Route,
}

impl Transform for ContentHasher {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        if self.refuses_empty && item.is_empty() {
            return Err(Error::invalid("the content is empty"));
        }
        let read = Reader::new(item)?.pieces(u64::MAX, |piece| {
            self.hasher.add(piece);
            Ok(())
        });
        // Finishing also clears what a failed read left behind.
        let digest = self.hasher.finish();
        read?;
        if self.in_capitals {
            digest.make_ascii_uppercase();
        }
        item.set(&self.attribute, digest);
        Ok(self.success)
    }
}
