use serde_json::Value;
use weir_api::prelude::*;
use weir_cloud::{Row, escape, lister};
use weir_http::Headers;
use weir_listing::{Entry, Fingerprint, Listing};
use weir_processors_http::shared::given;

use crate::api::{Access, resource};
use crate::object::{COLUMNS, collection, milliseconds, row};

/// Makes an empty item for each new or changed object of a bucket in Google Cloud Storage.
///
/// Every page is followed, and each version of an object is listed once.
/// Tested against gcp-storage-emulator, and for faults against a fake written from the reference of the JSON API.
#[derive(Processor)]
#[processor(name = "ListGCSBucket", input = forbidden, serial)]
#[route(success, "An item for each object, or records of them.")]
#[writes("filename", "The object's name, as in `gcs.key`.")]
#[writes("gcs.bucket", "The bucket.")]
#[writes("gcs.size", "The object's size.")]
#[writes("gcs.generation", "Its version. `gcs.metageneration`, `gcs.etag` and `gcs.generated.id` identify it too.")]
#[writes("gcs.update.time", "In milliseconds since 1970, as are `gcs.create.time` and `gcs.delete.time`.")]
#[writes("gcs.crc32c", "Its checksum, beside `gcs.md5`.")]
#[writes("gcs.uri", "Its URL, as in `gcs.self.link`. `gcs.media.link` is that of its content.")]
#[writes("gcs.owner", "Its owner, with `gcs.owner.type`, `gcs.owner.entity` and `gcs.owner.entity.id`.")]
#[writes(
    "gcs.content.encoding",
    "If set, as are `gcs.content.language`, `gcs.content.disposition` and `gcs.cache.control`."
)]
#[writes("gcs.encryption.algorithm", "For a customer's key, with `gcs.encryption.sha256`.")]
#[writes("gcs.storage.class", "Its storage class.")]
#[writes("gcs.component.count", "For a composed object, the number of its parts.")]
#[writes("mime.type", "Its content type.")]
pub struct ListGcsBucket {
    /// The bucket.
    #[property(alias = "gcs-bucket", expand)]
    bucket: String,
    /// Only objects whose names start with this.
    #[property(alias = "gcs-prefix", expand)]
    prefix: Option<String>,
    /// List the earlier versions of objects too.
    #[property(alias = "gcs-use-generations", alias = "List all versions", default = "false")]
    use_generations: bool,
    #[property(flatten)]
    listing: Listing,
    #[property(flatten)]
    access: Access,
}

impl Build for ListGcsBucket {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let mut api = self.access.open("storage")?;
        let (path, prefix) = (collection(&self.bucket), escape(given(&self.prefix).unwrap_or_default()));
        let first =
            format!("{path}?maxResults=500&prettyPrint=false&versions={}&prefix={prefix}", self.use_generations);
        let lister = lister(api.canceller(), COLUMNS, move |marker| {
            let target =
                if marker.is_empty() { first.clone() } else { format!("{first}&pageToken={}", escape(marker)) };
            let page = resource(api.get(&target, Headers::default())?)?;
            // Taken for an empty bucket, it would have all objects listed again.
            if page["kind"] != "storage#objects" {
                return Err(Error::unavailable("the answer is not a listing"));
            }
            let entries = page["items"].as_array().into_iter().flatten().map(entry).collect();
            Ok((entries, page["nextPageToken"].as_str().unwrap_or_default().to_owned()))
        });
        Ok(self.listing.task(lister, Self::SUCCESS, setup))
    }
}

fn entry(object: &Value) -> Entry<Row> {
    let text = |name| object[name].as_str().unwrap_or_default();
    Entry {
        fingerprint: Fingerprint::of(
            &["bucket", "name", "generation", "metageneration"].map(|it| text(it).as_bytes()),
            &[],
        ),
        modified: milliseconds(text("updated")).unwrap_or_default(),
        is_due: true,
        detail: row(object),
    }
}
