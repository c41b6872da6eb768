use base64::prelude::*;
use weir_api::prelude::*;
use weir_http::{Headers, Method};
use weir_processors_http::shared::{ItemBody, is_token, one_line};

use super::checksum::Checksum;
use super::parts::Uploads;
use super::{Object, Place, S3, describe};
use crate::client::Call;
use crate::fault::Answered;
use crate::wire::{escaped, filled, query, set_known, value_of};

const SMALLEST_PART: u64 = 5 << 20;
const LARGEST_REQUEST: u64 = 5 << 30;
const ACLS: [&str; 8] = [
    "private",
    "public-read",
    "public-read-write",
    "authenticated-read",
    "aws-exec-read",
    "bucket-owner-read",
    "bucket-owner-full-control",
    "log-delivery-write",
];

/// Stores each item as an object in S3, or in another store that speaks its protocol.
///
/// Content of any size is streamed. Above `Multipart Threshold` it goes in parts, and after an outage, a restart or a
/// power cut the upload goes on from the last finished part, under the key that it began with. That needs no
/// permission beyond `s3:PutObject`. Unlike NiFi, it aborts only old uploads of its own, since other devices may share
/// the bucket and be offline for long.
///
/// Tested against MinIO, and read back with boto3.
#[derive(Processor)]
#[processor(name = "PutS3Object", serial)]
#[route(success, "The object is stored.", role = done)]
#[route(failure, "The store rejected the item.")]
#[writes("s3.bucket", "The bucket.")]
#[writes("s3.key", "The object's key.")]
#[writes("s3.url", "The object's address.")]
#[writes("s3.etag", "Its ETag.")]
#[writes("s3.version", "Its version, in a bucket that keeps versions.")]
#[writes("s3.storeClass", "Its storage class.")]
#[writes("s3.contenttype", "Its content type, if one was set.")]
#[writes("s3.contentdisposition", "Its disposition, if one was set.")]
#[writes("s3.cachecontrol", "Its cache control, if one was set.")]
#[writes("s3.usermetadata", "The dynamic properties, as `name=value`.")]
#[writes("s3.sseAlgorithm", "How the store encrypts it.")]
#[writes("s3.expirationTime", "When a lifecycle rule removes it, in milliseconds since 1970.")]
#[writes("s3.expirationTimeRuleId", "That rule.")]
#[writes("s3.apimethod", "`putobject` or `multipartupload`.")]
#[writes("s3.uploadId", "The id of an upload in parts.")]
#[writes("s3.statusCode", "On failure, the answer's status.")]
#[writes("s3.errorCode", "On failure, the store's code.")]
#[writes("s3.errorMessage", "On failure, the reason.")]
#[difference(
    java = "Without `Content Disposition`, that header holds the `filename`. `s3.usermetadata` has a line for each entry.",
    cpp = "No such header is sent. `s3.usermetadata` is separated by commas, and `s3.expiration` is written too."
)]
#[inert(
    "Temporary Directory Multipart State",
    "progress is kept in the processor's own state",
    alias = "s3-temporary-directory-multipart",
    unless = "${java.io.tmpdir}"
)]
#[inert("Expiration Time Rule", "S3 takes this only from the bucket's lifecycle rules")]
#[refused("Resource Transfer Source", "only the item's content is uploaded", unless = "FLOWFILE_CONTENT")]
#[refused("File Resource Service", "only the item's content is uploaded")]
pub struct PutS3Object {
    #[property(flatten)]
    place: Place,
    #[property(flatten)]
    description: Description,
    /// Larger content goes in parts. At most 5 GB.
    #[property(default = "5 GB", native_default = "16 MB")]
    multipart_threshold: Size,
    /// From 5 MB to 5 GB; an outage costs at most one part. It grows where 10,000 parts would not be enough.
    #[property(default = "5 GB", native_default = "8 MB")]
    multipart_part_size: Size,
    /// How often unfinished uploads are looked at, after an object was stored.
    #[property(name = "Multipart Upload AgeOff Interval", default = "60 min")]
    sweep_interval: Duration,
    /// The age at which they are then aborted.
    #[property(default = "7 days")]
    multipart_upload_max_age_threshold: Duration,
    /// The checksum that the store verifies and keeps.
    #[property(default = "CRC32", cpp_default = "CRC64NVME", only = cpp)]
    checksum_algorithm: Checksum,
}

#[derive(Properties)]
struct Description {
    /// The object's content type.
    #[property(cpp_default = "application/octet-stream")]
    content_type: Option<Expr>,
    /// How a browser treats the object.
    #[property]
    content_disposition: Option<Disposition>,
    /// The object's `Cache-Control` header.
    #[property]
    cache_control: Option<Expr>,
    /// The storage class.
    #[property(default = "STANDARD")]
    storage_class: StorageClass,
    /// How the store encrypts the object.
    #[property(default = "None")]
    server_side_encryption: Encryption,
    /// Attributes whose names start with this become tags.
    #[property(alias = "s3-object-tags-prefix")]
    object_tags_prefix: Option<Expr>,
    /// Leave the prefix out of the tags' names.
    #[property(alias = "s3-object-remove-tags-prefix", default = "false")]
    remove_tag_prefix: bool,
    /// A ready-made access list, such as `bucket-owner-full-control` or `PublicRead`.
    #[property(name = "Canned ACL", default = "${s3.permissions.cannedacl}", cpp_default = "")]
    canned_acl: Option<Expr>,
    /// Who may do everything with the object: account ids or e-mail addresses, separated by commas.
    #[property(name = "FullControl User List", default = "${s3.permissions.full.users}", cpp_default = "")]
    owners: Option<Expr>,
    /// Who may read it.
    #[property(name = "Read Permission User List", default = "${s3.permissions.read.users}", cpp_default = "")]
    readers: Option<Expr>,
    /// Who may read its access list.
    #[property(name = "Read ACL User List", default = "${s3.permissions.readacl.users}", cpp_default = "")]
    acl_readers: Option<Expr>,
    /// Who may change its access list.
    #[property(name = "Write ACL User List", default = "${s3.permissions.writeacl.users}", cpp_default = "")]
    acl_writers: Option<Expr>,
    /// The object's user metadata.
    #[property(dynamic)]
    metadata: Dynamic<Expr>,
}

#[derive(Choice, Clone, Copy)]
enum Disposition {
    /// Shows it.
    #[choice(name = "inline")]
    Inline,
    /// Saves it under the item's `filename`.
    #[choice(name = "attachment")]
    Attachment,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum StorageClass {
    /// For frequent access.
    #[choice(name = "STANDARD")]
    Standard,
    /// With fewer copies.
    #[choice(name = "REDUCED_REDUNDANCY")]
    Reduced,
    /// For infrequent access.
    #[choice(name = "STANDARD_IA", alias = "StandardInfrequentAccess")]
    Infrequent,
    /// The same, in one zone.
    #[choice(name = "ONEZONE_IA", alias = "OneZoneInfrequentAccess")]
    OneZone,
    /// Moved between tiers as it is used.
    #[choice(name = "INTELLIGENT_TIERING")]
    Tiering,
    /// An archive that can be read at once.
    #[choice(name = "GLACIER_IR", alias = "GlacierInstantRetrieval")]
    InstantGlacier,
    /// An archive.
    #[choice(name = "GLACIER")]
    Glacier,
    /// The slowest archive.
    #[choice(name = "DEEP_ARCHIVE")]
    DeepArchive,
    /// On an Outpost.
    #[choice(name = "OUTPOSTS")]
    Outposts,
    /// On a Snow device.
    #[choice(name = "SNOW")]
    Snow,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Encryption {
    /// As the bucket says.
    #[choice(name = "None")]
    None,
    /// With the store's keys.
    #[choice(name = "AES256")]
    Aes,
    /// With the account's key in KMS.
    #[choice(name = "aws:kms")]
    Kms,
    /// The same, in two layers.
    #[choice(name = "aws:kms:dsse")]
    DoubleKms,
}

impl Build for PutS3Object {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (threshold, part_size, dialect) = (self.multipart_threshold.0, self.multipart_part_size.0, setup.dialect());
        if dialect == Dialect::Native && !setup.is_set("Bucket") {
            return Err(Error::property("Bucket", "a value is required"));
        }
        if threshold > LARGEST_REQUEST {
            return Err(Error::property("Multipart Threshold", "S3 takes at most 5 GB in one piece"));
        }
        if !(SMALLEST_PART..=LARGEST_REQUEST).contains(&part_size) {
            return Err(Error::property("Multipart Part Size", "S3 takes parts of 5 MB to 5 GB"));
        }
        if let Some((name, _)) = self.description.metadata.iter().find(|(name, _)| !is_token(name)) {
            return Err(Error::property(name, "the name of metadata must be fit for an HTTP header"));
        }
        let mut uploads = Uploads {
            state: setup.state(),
            part_size,
            checksum: self.checksum_algorithm,
            longest_life: self.multipart_upload_max_age_threshold,
            sweep_interval: self.sweep_interval,
            swept: None,
        };
        self.place.task(setup, Self::SUCCESS, move |s3, object, item| {
            let headers = self.description.headers(item, dialect)?;
            let (method, answer) = match item.len() > threshold {
                true => ("multipartupload", uploads.send(s3, object, headers.clone(), item)?),
                false => ("putobject", put_whole(s3, object, headers.clone(), uploads.checksum, item)?),
            };
            self.description.note(&headers, item, dialect)?;
            describe(&answer, item);
            let expiration = answer.get("x-amz-expiration").filter(|_| dialect == Dialect::Cpp);
            let expiration = expiration.and_then(|header| header.split('"').nth(1)).unwrap_or_default();
            set_known(item, &[("s3.bucket", &object.bucket), ("s3.apimethod", method), ("s3.expiration", expiration)]);
            uploads.sweep(s3);
            Ok(())
        })
    }
}

fn put_whole(
    s3: &mut S3,
    object: &Object,
    mut headers: Headers,
    checksum: Checksum,
    item: &mut Item,
) -> Answered<Headers> {
    let body = ItemBody(item);
    if let Some(sum) = checksum.of(&body)? {
        headers.add(checksum.header(), sum);
    }
    let call = Call { headers, body: Some(&body), ..s3.call(Method::PUT, object, &[]) };
    let mut response = s3.aws.send(&call)?;
    response.discard();
    // A captive portal answers 200 too.
    if response.headers.get("ETag").is_none() {
        return Err(Error::unavailable("the answer has no ETag, so it is not from an object store").into());
    }
    item.set("s3.key", &object.key);
    item.set("s3.url", s3.url(object));
    Ok(response.headers)
}

impl Description {
    fn headers(&self, item: &Item, dialect: Dialect) -> Result<Headers> {
        let mut headers = Headers::default();
        for (name, property) in [("Content-Type", &self.content_type), ("Cache-Control", &self.cache_control)] {
            value_of(property, item)?.into_iter().for_each(|value| headers.add(name, one_line(&value)));
        }
        let filename = escaped(&item.get("filename").unwrap_or_default()).to_string();
        match self.content_disposition {
            Some(Disposition::Inline) => headers.add("Content-Disposition", "inline"),
            Some(Disposition::Attachment) => {
                headers.add("Content-Disposition", format!("attachment; filename=\"{filename}\""))
            }
            None if dialect != Dialect::Cpp => headers.add("Content-Disposition", filename),
            None => {}
        }
        if self.storage_class != StorageClass::Standard {
            headers.add("x-amz-storage-class", self.storage_class.to_string());
        }
        if self.server_side_encryption != Encryption::None {
            headers.add("x-amz-server-side-encryption", self.server_side_encryption.to_string());
        }
        for (name, value) in filled(&self.metadata, item)? {
            // S3 takes other letters than ASCII as RFC 2047 writes them.
            let encoded = || format!("=?UTF-8?B?{}?=", BASE64_STANDARD.encode(&*value));
            headers.set(format!("x-amz-meta-{name}"), if value.is_ascii() { one_line(&value) } else { encoded() });
        }
        if let Some(prefix) = value_of(&self.object_tags_prefix, item)? {
            let tags = Vec::from_iter(item.attributes().filter(|(name, _)| name.starts_with(&*prefix)));
            let skipped = if self.remove_tag_prefix { prefix.len() } else { 0 };
            if !tags.is_empty() {
                headers.add("x-amz-tagging", query(tags.iter().map(|(name, value)| (&name[skipped..], &**value))));
            }
        }
        self.grant(item, &mut headers)?;
        Ok(headers)
    }

    fn grant(&self, item: &Item, headers: &mut Headers) -> Result<()> {
        if let Some(acl) = value_of(&self.canned_acl, item)? {
            let known = ACLS.into_iter().find(|known| weir_api::normalize(known) == weir_api::normalize(&acl));
            headers.add("x-amz-acl", known.ok_or_else(|| Error::invalid(format!("{acl:?} is not a canned ACL")))?);
        }
        let grantee = |user: &str| {
            let kind = if user.contains('@') { "emailAddress" } else { "id" };
            format!("{kind}=\"{}\"", one_line(user).replace('"', ""))
        };
        for (header, users) in [
            ("x-amz-grant-full-control", &self.owners),
            ("x-amz-grant-read", &self.readers),
            ("x-amz-grant-read-acp", &self.acl_readers),
            ("x-amz-grant-write-acp", &self.acl_writers),
        ] {
            if let Some(users) = value_of(users, item)? {
                let users = users.split(',').filter(|user| !user.trim().is_empty());
                headers.add(header, Vec::from_iter(users.map(grantee)).join(", "));
            }
        }
        Ok(())
    }

    fn note(&self, sent: &Headers, item: &mut Item, dialect: Dialect) -> Result<()> {
        let metadata =
            Vec::from_iter(filled(&self.metadata, item)?.iter().map(|(name, value)| format!("{name}={value}")));
        let header = |name| sent.get(name).unwrap_or_default();
        let attributes = [
            ("s3.contenttype", header("Content-Type")),
            ("s3.cachecontrol", header("Cache-Control")),
            ("s3.contentdisposition", self.content_disposition.map_or("", |_| header("Content-Disposition"))),
            ("s3.storeClass", &self.storage_class.to_string()),
            ("s3.usermetadata", &metadata.join(if dialect == Dialect::Cpp { "," } else { "\n" })),
        ];
        set_known(item, &attributes);
        Ok(())
    }
}
