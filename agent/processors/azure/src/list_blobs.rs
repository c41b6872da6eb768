use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use roxmltree::Node;
use weir_api::prelude::*;
use weir_cloud::Kind::{Number, Text, Time};
use weir_cloud::{Column, Row, escape_path, lister, read_text};
use weir_listing::{Entry, Fingerprint, Listing};
use weir_processors_http::shared::given;

use crate::blob::{container_path, time};
use crate::storage::{Access, Call, Storage, child, child_text, parse};

const PAGE: &str = "1000";
static COLUMNS: [Column; 11] = [
    Column("azure.blobname", "blobName", Text),
    Column("azure.blobtype", "blobType", Text),
    Column("filename", "filename", Text),
    Column("azure.container", "container", Text),
    Column("azure.length", "length", Number),
    Column("azure.timestamp", "lastModified", Time),
    Column("azure.etag", "etag", Text),
    Column("lang", "language", Text),
    Column("mime.type", "contentType", Text),
    Column("azure.primaryUri", "primaryUri", Text),
    Column("azure.secondaryUri", "secondaryUri", Text),
];

/// Makes an empty item for each new or changed blob of a container in Azure Blob Storage.
///
/// Every page is followed, and each version of a blob is listed once. Tested against Azurite.
#[derive(Processor)]
#[processor(alias = "ListAzureBlobStorage_v12", input = forbidden, serial)]
#[route(success, "An item for each blob, or records of them.")]
#[writes("azure.container", "The container.")]
#[writes("azure.blobname", "The blob's name.")]
#[writes("filename", "The part of that after the last slash.")]
#[writes("azure.primaryUri", "The blob's URL.")]
#[writes("azure.secondaryUri", "Its URL in the account's second region.")]
#[writes("azure.etag", "Its ETag.")]
#[writes("azure.blobtype", "`BlockBlob`, `PageBlob` or `AppendBlob`.")]
#[writes("azure.length", "Its size.")]
#[writes("azure.timestamp", "When it was changed, in milliseconds since 1970.")]
#[writes("mime.type", "Its content type.")]
#[writes("lang", "Its language.")]
pub struct ListAzureBlobStorage {
    #[property(flatten)]
    selection: Selection,
    #[property(flatten)]
    listing: Listing,
    #[property(flatten)]
    access: Access,
}

#[derive(Properties)]
struct Selection {
    /// The container.
    #[property(expand)]
    container_name: String,
    /// Only blobs whose names start with this.
    #[property(alias = "Blob Name Prefix", expand)]
    prefix: Option<String>,
    /// Younger blobs wait for a later listing.
    #[property(default = "0 sec")]
    minimum_file_age: Duration,
    /// Older blobs are left out.
    #[property]
    maximum_file_age: Option<Duration>,
    /// Smaller blobs are left out.
    #[property(default = "0 B")]
    minimum_file_size: Size,
    /// Larger blobs are left out.
    #[property]
    maximum_file_size: Option<Size>,
}

impl Build for ListAzureBlobStorage {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let Self { selection, listing, access } = self;
        let path = container_path(&selection.container_name).or_blame("Container Name")?;
        let mut storage = access.open("blob", setup)?;
        let lister = lister(storage.canceller(), &COLUMNS, move |marker| selection.page(&mut storage, &path, marker));
        Ok(listing.task(lister, Self::SUCCESS, setup))
    }
}

impl Selection {
    fn page(&self, storage: &mut Storage, path: &str, marker: &str) -> Result<(Vec<Entry<Row>>, String)> {
        let prefix = given(&self.prefix).unwrap_or_default();
        let mut query = vec![
            ("comp", "list"),
            ("marker", marker),
            ("maxresults", PAGE),
            ("prefix", prefix),
            ("restype", "container"),
        ];
        query.retain(|(_, value)| !value.is_empty());
        let mut response = storage.send(Call::get(path, &query))?;
        // Ages are by the service's clock, since ours may be off.
        let now = response.headers.get("Date").and_then(time).unwrap_or_else(Timestamp::now);
        let text = read_text(&mut response)?;
        let document = parse(&text)?;
        let root = document.root_element();
        let blobs = child(root, "Blobs").ok_or_else(|| Error::unavailable("the answer is not a listing"))?;
        let url = format!("{}{path}", storage.endpoint);
        let entries =
            blobs.children().filter(|node| node.has_tag_name("Blob")).filter_map(|it| self.entry(it, &url, now));
        Ok((entries.collect(), child_text(root, "NextMarker").unwrap_or_default().to_owned()))
    }

    fn entry(&self, blob: Node<'_, '_>, container_url: &str, now: Timestamp) -> Option<Entry<Row>> {
        let (name, properties) = (child(blob, "Name")?, child(blob, "Properties")?);
        let name = match name.attribute("Encoded") {
            Some("true") => percent_decode_str(name.text()?).decode_utf8_lossy(),
            _ => name.text()?.into(),
        };
        let property = |name| child_text(properties, name);
        let size: u64 = property("Content-Length")?.parse().ok()?;
        let modified = time(property("Last-Modified")?)?;
        let etag = property("Etag").unwrap_or_default().trim_matches('"');
        let age = Duration::try_from(now.duration_since(modified)).unwrap_or_default();
        let url = format!("{container_url}/{}", escape_path(&name));
        let (size_text, time_text) = (size.to_string(), modified.as_millisecond().to_string());
        let secondary = url.contains(".blob.").then(|| url.replacen('.', "-secondary.", 1));
        let row = [
            Some(&*name),
            property("BlobType"),
            name.rsplit('/').next(),
            Some(&self.container_name),
            Some(&size_text),
            Some(&time_text),
            Some(etag),
            property("Content-Language"),
            property("Content-Type"),
            Some(&url),
            secondary.as_deref(),
        ];
        Some(Entry {
            fingerprint: Fingerprint::of(&[self.container_name.as_bytes(), name.as_bytes(), etag.as_bytes()], &[size]),
            modified: modified.as_millisecond(),
            is_due: (self.minimum_file_age..=self.maximum_file_age.unwrap_or(Duration::MAX)).contains(&age)
                && (self.minimum_file_size..=self.maximum_file_size.unwrap_or(Size(u64::MAX))).contains(&Size(size)),
            detail: row.map(|value| value.map(str::to_owned)).into(),
        })
    }
}
