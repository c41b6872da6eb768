//! Where an object of Cloud Storage is, and the attributes that describe it.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use ring::digest::{SHA256, digest};
use serde_json::Value;
use weir_api::prelude::*;
use weir_cloud::Kind::{Number, Text, Time};
use weir_cloud::{Column, Row, escape, required};
use weir_http::Headers;

use crate::api::text_at;

/// Each line gives a column, and its place in the object's resource.
macro_rules! columns {
    ($($pointer:literal $attribute:literal $field:literal $kind:ident,)*) => {
        pub(crate) static COLUMNS: &[Column] = &[$(Column($attribute, $field, $kind)),*];
        const POINTERS: &[&str] = &[$($pointer),*];
    };
}

columns! {
    "/bucket" "gcs.bucket" "bucket" Text,
    "/name" "gcs.key" "name" Text,
    "/size" "gcs.size" "size" Number,
    "/cacheControl" "gcs.cache.control" "cacheControl" Text,
    "/componentCount" "gcs.component.count" "componentCount" Number,
    "/contentDisposition" "gcs.content.disposition" "contentDisposition" Text,
    "/contentEncoding" "gcs.content.encoding" "contentEncoding" Text,
    "/contentLanguage" "gcs.content.language" "contentLanguage" Text,
    "/crc32c" "gcs.crc32c" "crc32c" Text,
    "/timeCreated" "gcs.create.time" "createTime" Time,
    "/updated" "gcs.update.time" "updateTime" Time,
    "/customerEncryption/encryptionAlgorithm" "gcs.encryption.algorithm" "encryptionAlgorithm" Text,
    "/customerEncryption/keySha256" "gcs.encryption.sha256" "encryptionKeySha256" Text,
    "/etag" "gcs.etag" "etag" Text,
    "/id" "gcs.generated.id" "generatedId" Text,
    "/generation" "gcs.generation" "generation" Number,
    "/md5Hash" "gcs.md5" "md5" Text,
    "/mediaLink" "gcs.media.link" "mediaLink" Text,
    "/metageneration" "gcs.metageneration" "metageneration" Number,
    "/owner/name" "gcs.owner" "owner" Text,
    "/owner/type" "gcs.owner.type" "ownerType" Text,
    "/selfLink" "gcs.uri" "uri" Text,
    "/selfLink" "gcs.self.link" "" Text,
    "/owner/entity" "gcs.owner.entity" "" Text,
    "/owner/entityId" "gcs.owner.entity.id" "" Text,
    "/storageClass" "gcs.storage.class" "" Text,
    "/timeDeleted" "gcs.delete.time" "" Time,
    "/contentType" "mime.type" "" Text,
    "/name" "filename" "" Text,
}

pub(crate) fn milliseconds(time: &str) -> Option<i64> {
    time.parse().ok().map(Timestamp::as_millisecond)
}

pub(crate) fn row(object: &Value) -> Row {
    let owner = object["owner"]["entity"].as_str().and_then(|entity| entity.split_once('-'));
    let cell = |(pointer, Column(.., kind)): (&&str, &Column)| match (*pointer, kind) {
        ("/owner/type", _) => Some(owner?.0.to_owned()),
        ("/owner/name", _) => Some(owner?.1.to_owned()),
        (_, Time) => Some(milliseconds(&text_at(object, pointer)?)?.to_string()),
        _ => text_at(object, pointer),
    };
    POINTERS.iter().zip(COLUMNS).map(cell).collect()
}

/// Sets all attributes but `filename`.
pub(crate) fn describe(object: &Value, item: &mut Item) {
    weir_cloud::describe(&COLUMNS[..COLUMNS.len() - 1], &row(object), item);
}

#[derive(Properties)]
pub(crate) struct Naming {
    /// The bucket.
    #[property(alias = "gcs-bucket", default = "${gcs.bucket}")]
    bucket: Expr,
    /// The object's name.
    #[property(alias = "gcs-key", alias = "Name", default = "${filename}")]
    key: Expr,
    /// The AES-256 key, in Base64, with which the service encrypts the object.
    #[property(alias = "gcs-server-side-encryption-key")]
    server_side_encryption_key: Option<Expr<Secret>>,
}

pub(crate) struct Object {
    pub name: String,
    /// The path of the bucket's objects.
    pub collection: String,
    pub path: String,
    /// They carry the encryption key.
    pub headers: Headers,
}

pub(crate) fn collection(bucket: &str) -> String {
    format!("/storage/v1/b/{}/o", escape(bucket))
}

impl Naming {
    pub fn object(&self, item: &Item) -> Result<Object> {
        let (collection, name) =
            (collection(&required(&self.bucket, item, "bucket")?), required(&self.key, item, "object")?);
        let key = self.server_side_encryption_key.as_ref().map(|key| key.get(item)).transpose()?;
        let mut headers = Headers::default();
        if let Some(key) = key.as_ref().map(|key| key.expose().trim()).filter(|key| !key.is_empty()) {
            let bytes = BASE64_STANDARD.decode(key).ok().filter(|bytes| bytes.len() == 32);
            let bytes = bytes.ok_or_else(|| Error::invalid("the encryption key is not 32 bytes in Base64"))?;
            headers.add("x-goog-encryption-algorithm", "AES256");
            headers.add("x-goog-encryption-key", key);
            headers.add("x-goog-encryption-key-sha256", BASE64_STANDARD.encode(digest(&SHA256, &bytes)));
        }
        Ok(Object { path: format!("{collection}/{}", escape(&name)), name, collection, headers })
    }
}
