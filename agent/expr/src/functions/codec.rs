//! Encodings, digests and identifiers.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::Digest;
use uuid::{Builder, Uuid, Variant, Version};

use super::Body::{Source, Text};
use super::IfNull::Null;
use super::Type::{self, Any};
use super::argument::Compile;
use super::{Arguments, Function, function};
use crate::error::{Error, Result, quoted};
use crate::value::{Kind, Value};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "urlEncode",
        &[],
        Kind::Text,
        Text(Null, |text, _| Ok(form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().into())),
    ),
    function(
        "urlDecode",
        &[],
        Kind::Text,
        Text(Null, |text, _| {
            if !text.split('%').skip(1).all(starts_with_hex_pair) {
                return Err(Error::new("a `%` needs two hexadecimal digits"));
            }
            Ok(percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned().into())
        }),
    ),
    function("base64Encode", &[], Kind::Text, Text(Null, |text, _| Ok(to_base64(text.as_bytes()).into()))),
    function(
        "base64Decode",
        &[],
        Kind::Text,
        Text(Null, |text, _| {
            let bytes = from_base64(text.as_bytes())?;
            Ok(String::from_utf8_lossy(&bytes).into_owned().into())
        }),
    ),
    function(
        "hash",
        &[Type::Algorithm],
        Kind::Text,
        Text(Null, |text, args| Ok(args.required(0, Arguments::compiled::<Algorithm>)?.hex(text.as_bytes()).into())),
    ),
    function(
        "UUID",
        &[],
        Kind::Text,
        Source(|_| {
            let mut random = [0; 16];
            getrandom::fill(&mut random).map_err(|error| Error::new(error.to_string()))?;
            Ok(uuid(&random, Version::Random).into())
        }),
    ),
    function(
        "UUID3",
        &[Any],
        Kind::Text,
        Text(Null, |text, args| {
            Ok(uuid(&digest::<md5::Md5>(&in_namespace(&text, args.text(0)?.as_deref())?), Version::Md5).into())
        }),
    ),
    function("UUID5", &[Any], Kind::Text, Text(Null, |text, args| Ok(uuid5(&text, args.text(0)?.as_deref())?.into()))),
    function("getUri", &[Any; 7], Kind::Text, Source(uri)),
];

fn starts_with_hex_pair(text: &str) -> bool {
    text.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2
}

/// A message digest, by its Java name.
#[derive(Clone)]
pub struct Algorithm(fn(&[u8]) -> Vec<u8>);

impl Algorithm {
    /// Finds a digest such as `SHA-256`.
    pub fn named(name: &str) -> Result<Self> {
        Self::compile(name)
    }

    /// The digest in hexadecimal.
    pub fn hex(&self, bytes: &[u8]) -> String {
        hex::encode(self.0(bytes))
    }
}

/// Standard Base64, with padding.
pub fn to_base64(bytes: &[u8]) -> String {
    BASE64.encode(bytes)
}

/// Reads standard Base64, with or without padding.
pub fn from_base64(text: &[u8]) -> Result<Vec<u8>> {
    BASE64.decode(text).map_err(|error| Error::new(error.to_string()))
}

/// The UUID of version 5 for a name. Without a namespace it is in that of the nil UUID.
pub fn uuid5(name: &str, namespace: Option<&str>) -> Result<String> {
    Ok(uuid(&digest::<sha1::Sha1>(&in_namespace(name, namespace)?), Version::Sha1))
}

fn digest<D: Digest>(bytes: &[u8]) -> Vec<u8> {
    D::digest(bytes).to_vec()
}

impl Compile for Algorithm {
    fn compile(name: &str) -> Result<Self> {
        Ok(Self(match name.to_ascii_uppercase().replace('-', "").as_str() {
            "MD2" => digest::<md2::Md2>,
            "MD5" => digest::<md5::Md5>,
            "SHA" | "SHA1" => digest::<sha1::Sha1>,
            "SHA224" => digest::<sha2::Sha224>,
            "SHA256" => digest::<sha2::Sha256>,
            "SHA384" => digest::<sha2::Sha384>,
            "SHA512" => digest::<sha2::Sha512>,
            "SHA512/224" => digest::<sha2::Sha512_224>,
            "SHA512/256" => digest::<sha2::Sha512_256>,
            "SHA3224" => digest::<sha3::Sha3_224>,
            "SHA3256" => digest::<sha3::Sha3_256>,
            "SHA3384" => digest::<sha3::Sha3_384>,
            "SHA3512" => digest::<sha3::Sha3_512>,
            _ => {
                return Err(Error::new(format!(
                    "unknown digest {}; try MD5, SHA-1, SHA-256 or SHA3-256",
                    quoted(name)
                )));
            }
        }))
    }
}

fn in_namespace(name: &str, namespace: Option<&str>) -> Result<Vec<u8>> {
    let parse = |text| Uuid::try_parse(text).map_err(|_| Error::new(format!("{} is not a UUID", quoted(text))));
    let namespace = namespace.map_or(Ok(Uuid::nil()), parse)?;
    Ok([namespace.as_bytes(), name.as_bytes()].concat())
}

/// Makes a UUID of the first 16 bytes.
fn uuid(bytes: &[u8], version: Version) -> String {
    let builder = Builder::from_bytes(std::array::from_fn(|index| bytes[index]));
    builder.with_variant(Variant::RFC4122).with_version(version).into_uuid().to_string()
}

/// Joins scheme, user, host, port, path, query and fragment as the constructor of `java.net.URI` does.
fn uri<'a>(args: &Arguments<'a, '_>) -> Result<Value<'a>> {
    const ILLEGAL: &str = " \"#<>\\^`{|}";
    let port: i32 = args.text_or_empty(3)?.parse().map_err(|_| Error::new("the port is not a number"))?;
    let (scheme, host) = (args.text(0)?, args.text(2)?);
    let made_of = |text: &str, others: &str| {
        !text.is_empty() && text.chars().all(|next| next.is_ascii_alphanumeric() || others.contains(next))
    };
    let mut out = String::new();
    let add = |out: &mut String, before: &str, index: usize, reserved: &str, after: &str| {
        let Some(part) = args.text(index)? else { return Ok(()) };
        *out += before;
        for (at, next) in part.char_indices() {
            let is_lone_percent = next == '%' && (index < 5 || !starts_with_hex_pair(&part[at + 1..]));
            if is_lone_percent
                || ILLEGAL.contains(next)
                || reserved.contains(next)
                || next.is_control()
                || next.is_whitespace()
            {
                out.extend(utf8_percent_encode(&part[at..at + next.len_utf8()], NON_ALPHANUMERIC));
            } else {
                out.push(next);
            }
        }
        *out += after;
        Ok::<(), Error>(())
    };
    if scheme.as_deref().is_some_and(|scheme| !made_of(scheme, "+-.")) {
        return Err(Error::new("the scheme is not valid"));
    }
    add(&mut out, "", 0, "", ":")?;
    if let Some(host) = &host {
        let (path, bare) = (args.text_or_empty(4)?, host.trim_matches(['[', ']']));
        if !made_of(bare, "-.:") || !(path.is_empty() || path.starts_with('/')) {
            return Err(Error::new("the host is not valid, or the path does not start with `/`"));
        }
        out += "//";
        add(&mut out, "", 1, "/?@[]", "@")?;
        out.extend(if bare.contains(':') { ["[", bare, "]"] } else { ["", bare, ""] });
        out.extend((port != -1).then(|| format!(":{port}")));
    }
    add(&mut out, "", 4, "?[]", "")?;
    add(&mut out, "?", 5, "", "")?;
    add(&mut out, "#", 6, "", "")?;
    Ok(out.into())
}
