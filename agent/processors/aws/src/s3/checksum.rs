//! The checksums that S3 verifies and keeps.

use base64::prelude::*;
use crc::{Crc, Table};
use ring::digest;
use weir_api::prelude::*;
use weir_http::client::Body;

use crate::wire::each_piece;

static CASTAGNOLI: Crc<u32> = Crc::<u32>::new(&crc::CRC_32_ISCSI);
static NVME: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&crc::CRC_64_NVME);

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Checksum {
    /// The cheapest.
    #[choice(name = "CRC32")]
    Crc32,
    /// CRC-32C.
    #[choice(name = "CRC32C")]
    Crc32c,
    /// CRC-64/NVME.
    #[choice(name = "CRC64NVME")]
    Crc64,
    /// SHA-1.
    #[choice(name = "SHA1")]
    Sha1,
    /// SHA-256.
    #[choice(name = "SHA256")]
    Sha256,
    /// For a store that knows none of them.
    #[choice(name = "None")]
    None,
}

impl Checksum {
    pub const REAL: [Self; 5] = [Self::Crc32, Self::Crc32c, Self::Crc64, Self::Sha256, Self::Sha1];

    pub fn header(self) -> String {
        format!("x-amz-checksum-{self}").to_ascii_lowercase()
    }

    pub fn of(self, body: &dyn Body) -> Result<Option<String>> {
        let hash = |algorithm| {
            let mut hash = digest::Context::new(algorithm);
            each_piece(body, |piece| hash.update(piece)).map(|()| BASE64_STANDARD.encode(hash.finish()))
        };
        Ok(Some(match self {
            Self::Crc32 => {
                let mut sum = crc32fast::Hasher::new();
                each_piece(body, |piece| sum.update(piece))?;
                BASE64_STANDARD.encode(sum.finalize().to_be_bytes())
            }
            Self::Crc32c => {
                let mut sum = CASTAGNOLI.digest();
                each_piece(body, |piece| sum.update(piece))?;
                BASE64_STANDARD.encode(sum.finalize().to_be_bytes())
            }
            Self::Crc64 => {
                let mut sum = NVME.digest();
                each_piece(body, |piece| sum.update(piece))?;
                BASE64_STANDARD.encode(sum.finalize().to_be_bytes())
            }
            Self::Sha1 => hash(&digest::SHA1_FOR_LEGACY_USE_ONLY)?,
            Self::Sha256 => hash(&digest::SHA256)?,
            Self::None => return Ok(None),
        }))
    }
}
