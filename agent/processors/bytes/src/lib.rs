//! Processors that split, encode, hash, compress, unpack and identify content.

mod compress_content;
mod cryptographic_hash_attribute;
mod cryptographic_hash_content;
mod digest;
mod encode_content;
mod expansion;
mod hash_attribute;
mod hash_content;
mod identify_mime_type;
mod modify_bytes;
mod modify_compression;
mod recoder;
mod segment_content;
mod split_content;
#[cfg(test)]
mod testing;
mod unpack_content;

pub use compress_content::CompressContent;
pub use cryptographic_hash_attribute::CryptographicHashAttribute;
pub use cryptographic_hash_content::CryptographicHashContent;
pub use encode_content::EncodeContent;
pub use hash_attribute::HashAttribute;
pub use hash_content::HashContent;
pub use identify_mime_type::IdentifyMimeType;
pub use modify_bytes::ModifyBytes;
pub use modify_compression::ModifyCompression;
pub use segment_content::SegmentContent;
pub use split_content::SplitContent;
pub use unpack_content::UnpackContent;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    CompressContent::DESCRIPTOR,
    CryptographicHashAttribute::DESCRIPTOR,
    CryptographicHashContent::DESCRIPTOR,
    EncodeContent::DESCRIPTOR,
    HashAttribute::DESCRIPTOR,
    HashContent::DESCRIPTOR,
    IdentifyMimeType::DESCRIPTOR,
    ModifyBytes::DESCRIPTOR,
    ModifyCompression::DESCRIPTOR,
    SegmentContent::DESCRIPTOR,
    SplitContent::DESCRIPTOR,
    UnpackContent::DESCRIPTOR,
];
