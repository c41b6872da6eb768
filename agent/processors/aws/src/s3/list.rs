use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use roxmltree::Node;
use weir_api::prelude::*;
use weir_http::Method;
use weir_listing::{Entry, Fingerprint, Lister, Listing, Next, Page};
use weir_processors_http::shared::given;
use weir_record::{Field, Record, Schema, Type, Value};

use super::{Object, Pairs, S3, S3Access, checked_bucket, paid_by_us, user_metadata, versioned};
use crate::client::time_of;
use crate::courier::Courier;
use crate::fault::Answered;
use crate::wire::{elements, set_known, unescaped, whole_answer, xml, xml_text};

/// Lists the new and changed objects of a bucket, for FetchS3Object.
///
/// Every page is followed. Ages go by the store's clock. Tags and metadata cost a request for each new object.
///
/// Tested against MinIO.
#[derive(Processor)]
#[processor(name = "ListS3", input = forbidden, serial)]
#[route(success, "An empty item for each object, or the records.")]
#[writes("filename", "The object's key.")]
#[writes("s3.bucket", "The bucket.")]
#[writes("s3.region", "The region.")]
#[writes("s3.owner", "The owner's id, if the store tells.")]
#[writes("s3.etag", "The object's ETag.")]
#[writes("s3.lastModified", "When it was stored, in milliseconds since 1970.")]
#[writes("s3.length", "Its size.")]
#[writes("s3.storeClass", "Its storage class.")]
#[writes("s3.isLatest", "Whether this is its latest version.")]
#[writes("s3.version", "The version, with `Use Versions`.")]
#[writes("s3.tag.*", "Its tags, if asked for.")]
#[writes("s3.user.metadata.*", "Its user metadata, if asked for.")]
#[inert("Listing Batch Size", "items go on while the listing runs", unless = "100")]
pub struct ListS3 {
    #[property(flatten)]
    selection: Selection,
    #[property(flatten)]
    access: S3Access,
    #[property(flatten)]
    listing: Listing,
}

#[derive(Properties)]
struct Selection {
    /// The bucket's name.
    #[property(expand)]
    bucket: String,
    /// Only keys that start with this.
    #[property(expand)]
    prefix: Option<String>,
    /// Leave out keys that hold this after the prefix: `/` lists one folder.
    #[property]
    delimiter: Option<String>,
    /// List every version of each object.
    #[property(default = "false")]
    use_versions: bool,
    /// The generation of S3's listing request.
    #[property(default = "1", native_default = "2", cpp_default = "2")]
    list_type: ListType,
    /// Younger objects wait.
    #[property(alias = "min-age", default = "0 sec")]
    minimum_object_age: Duration,
    /// Older objects are left out.
    #[property(alias = "max-age")]
    maximum_object_age: Option<Duration>,
    /// Add each object's tags.
    #[property(alias = "write-s3-object-tags", default = "false")]
    write_object_tags: bool,
    /// Add each object's user metadata.
    #[property(alias = "write-s3-user-metadata", default = "false")]
    write_user_metadata: bool,
    /// Agree to pay for the requests, where the bucket demands that.
    #[property(default = "false")]
    requester_pays: bool,
}

#[derive(Choice, Clone, Copy)]
enum ListType {
    /// ListObjects, which also names owners.
    #[choice(name = "1", alias = "List Objects V1")]
    First,
    /// ListObjectsV2.
    #[choice(name = "2", alias = "List Objects V2")]
    Second,
}

impl Build for ListS3 {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (selection, mut s3) = (self.selection, self.access.open(setup)?);
        s3.enter_region(&NoAttributes).or_blame("Region")?;
        let bucket = checked_bucket(&selection.bucket).or_blame("Bucket")?;
        if selection.maximum_object_age.is_some_and(|oldest| oldest < selection.minimum_object_age) {
            return Err(Error::property("Maximum Object Age", "it is less than Minimum Object Age"));
        }
        let (region, has_extras) =
            (s3.aws.region.clone(), selection.write_object_tags || selection.write_user_metadata);
        let pager = Pager { bucket: Object { bucket, key: String::new() }, s3, selection, cursor: Vec::new() };
        let pager = Courier::new(pager.s3.aws.canceller(), pager);
        Ok(self.listing.task(Objects { pager, region, has_extras }, Self::SUCCESS, setup))
    }
}

struct Listed {
    object: Object,
    version: Option<String>,
    owner: Option<String>,
    etag: String,
    class: String,
    size: u64,
    is_latest: bool,
    tags: Option<Pairs>,
    metadata: Option<Pairs>,
}

struct Pager {
    s3: S3,
    bucket: Object,
    selection: Selection,
    /// The parameters that ask for the next page.
    cursor: Vec<(&'static str, String)>,
}

impl Pager {
    fn page(&mut self, is_first: bool) -> Result<Page<Listed>> {
        let (selection, cursor) = (&self.selection, if is_first { Vec::new() } else { self.cursor.clone() });
        let (kind, root, element) = match (selection.use_versions, selection.list_type) {
            (true, _) => (Some(("versions", "")), "ListVersionsResult", "Version"),
            (false, ListType::First) => (None, "ListBucketResult", "Contents"),
            (false, ListType::Second) => (Some(("list-type", "2")), "ListBucketResult", "Contents"),
        };
        // A key may hold characters that XML cannot.
        let mut parameters = Vec::from_iter(kind.into_iter().chain([("encoding-type", "url")]));
        parameters.extend(given(&selection.prefix).map(|prefix| ("prefix", prefix)));
        parameters.extend(given(&selection.delimiter).map(|delimiter| ("delimiter", delimiter)));
        parameters.extend(cursor.iter().map(|(name, value)| (*name, value.as_str())));
        let call = paid_by_us(self.s3.call(Method::GET, &self.bucket, &parameters), selection.requester_pays);
        let mut response = self.s3.aws.send(&call).map_err(|fault| fault.error).map_err(Error::unavailable)?;
        let now = time_of(&response).unwrap_or_else(|| self.s3.aws.now());
        let text = whole_answer(&mut response)?;
        let answer = xml(&text, root)?;
        let answer = answer.root();

        let is_escaped = xml_text(answer, "EncodingType") == "url";
        let key =
            |node, name| if is_escaped { unescaped(xml_text(node, name)) } else { xml_text(node, name).to_owned() };
        let entries = Vec::from_iter(elements(answer, element).map(|node| self.entry(node, key(node, "Key"), now)));
        if xml_text(answer, "IsTruncated") != "true" {
            return Ok(Page { entries, faults: Vec::new(), next: Next::End });
        }
        let token = |name| xml_text(answer, name).to_owned();
        self.cursor = match (selection.use_versions, selection.list_type, key(answer, "NextMarker")) {
            (true, ..) => {
                vec![("key-marker", key(answer, "NextKeyMarker")), ("version-id-marker", token("NextVersionIdMarker"))]
            }
            (_, ListType::Second, _) => vec![("continuation-token", token("NextContinuationToken"))],
            (.., marker) if !marker.is_empty() => vec![("marker", marker)],
            _ => Vec::from_iter(entries.last().map(|last| ("marker", last.detail.object.key.clone()))),
        };
        self.cursor.retain(|(_, value)| !value.is_empty());
        if self.cursor.is_empty() || self.cursor == cursor {
            return Err(Error::unavailable("the store has another page, but does not say where it starts"));
        }
        Ok(Page { entries, faults: Vec::new(), next: Next::Page })
    }

    fn entry(&self, node: Node<'_, '_>, key: String, now: Timestamp) -> Entry<Listed> {
        let text = |name| xml_text(node, name);
        let known = |name| Some(text(name).to_owned()).filter(|text| !text.is_empty() && text != "null");
        let (etag, size) = (text("ETag").trim_matches('"'), text("Size").parse().unwrap_or(0));
        let modified: Timestamp = text("LastModified").parse().unwrap_or_default();
        let age = now.duration_since(modified).try_into().unwrap_or(Duration::ZERO);
        let texts = [&self.bucket.bucket, &key, text("VersionId"), etag].map(str::as_bytes);
        Entry {
            fingerprint: Fingerprint::of(&texts, &[size, modified.as_millisecond().cast_unsigned()]),
            modified: modified.as_millisecond(),
            is_due: (self.selection.minimum_object_age..=self.selection.maximum_object_age.unwrap_or(Duration::MAX))
                .contains(&age),
            detail: Listed {
                object: Object { bucket: self.bucket.bucket.clone(), key },
                version: known("VersionId"),
                owner: known("ID"),
                etag: etag.to_owned(),
                class: text("StorageClass").to_owned(),
                size,
                is_latest: text("IsLatest") != "false",
                tags: None,
                metadata: None,
            },
        }
    }

    /// The tags and the metadata, where they are wanted.
    fn extras(&mut self, object: &Object, version: Option<&str>) -> Result<(Option<Pairs>, Option<Pairs>)> {
        let call = |method, parameters| {
            paid_by_us(self.s3.call(method, object, &versioned(version, parameters)), self.selection.requester_pays)
        };
        let (tagging, head) = (call(Method::GET, &[("tagging", "")]), call(Method::HEAD, &[]));
        let tags = self.selection.write_object_tags.then(|| self.s3.tags(&tagging));
        let metadata = self.selection.write_user_metadata.then(|| self.s3.aws.send(&head));
        // An object that is gone or closed to us must not hold up the listing.
        let unless_denied = |found: Option<Answered<Pairs>>| match found.transpose() {
            Err(fault) if fault.status.starts_with("40") && !fault.is_of_credentials() => {
                log::warn!("{:?} is listed without its tags or metadata: {}", object.key, fault.error);
                Ok(None)
            }
            other => other.map_err(|fault| fault.error),
        };
        Ok((unless_denied(tags)?, unless_denied(metadata.map(|head| Ok(user_metadata(&head?.headers))))?))
    }
}

struct Objects {
    pager: Courier<Pager>,
    region: String,
    has_extras: bool,
}

static SCHEMA: LazyLock<Arc<Schema>> = LazyLock::new(|| {
    let fields = [
        ("key", Type::String, false),
        ("bucket", Type::String, false),
        ("owner", Type::String, true),
        ("etag", Type::String, false),
        ("lastModified", Type::Timestamp, false),
        ("size", Type::Long, false),
        ("storageClass", Type::String, false),
        ("latest", Type::Boolean, false),
        ("versionId", Type::String, true),
        ("tags", Type::Map(Box::new(Type::String)), true),
        ("userMetadata", Type::Map(Box::new(Type::String)), true),
    ];
    let fields = fields.map(|(name, kind, is_nullable)| Field { is_nullable, ..Field::new(name, kind) });
    Arc::new(Schema::new(fields).expect("the names differ"))
});

impl Lister for Objects {
    type Detail = Listed;

    async fn page(&mut self, is_first: bool) -> Result<Page<Listed>> {
        self.pager.run(move |pager| pager.page(is_first)).await
    }

    async fn complete(&mut self, entries: &mut [Entry<Listed>]) -> Result<()> {
        for Entry { detail, .. } in entries.iter_mut().filter(|_| self.has_extras) {
            let (object, version) = (detail.object.clone(), detail.version.clone());
            (detail.tags, detail.metadata) =
                self.pager.run(move |pager| pager.extras(&object, version.as_deref())).await?;
        }
        Ok(())
    }

    fn describe(&mut self, Entry { detail, modified, .. }: &Entry<Listed>, item: &mut Item) {
        let attributes = [
            ("filename", &*detail.object.key),
            ("s3.bucket", &detail.object.bucket),
            ("s3.region", &self.region),
            ("s3.owner", detail.owner.as_deref().unwrap_or_default()),
            ("s3.etag", &detail.etag),
            ("s3.lastModified", &modified.to_string()),
            ("s3.length", &detail.size.to_string()),
            ("s3.storeClass", &detail.class),
            ("s3.isLatest", &detail.is_latest.to_string()),
            ("s3.version", detail.version.as_deref().unwrap_or_default()),
        ];
        set_known(item, &attributes);
        for (prefix, pairs) in [("s3.tag.", &detail.tags), ("s3.user.metadata.", &detail.metadata)] {
            pairs.iter().flatten().for_each(|(name, value)| item.set(&format!("{prefix}{name}"), value));
        }
    }

    fn record(&mut self, Entry { detail, modified, .. }: &Entry<Listed>) -> Record {
        let text = |text: &str| Value::String(text.into());
        let map =
            |pairs: &Pairs| Value::Map(pairs.iter().map(|(name, value)| (name.as_str().into(), text(value))).collect());
        let mut record = Record::new(Arc::clone(&SCHEMA));
        record.values_mut().swap_with_slice(&mut [
            text(&detail.object.key),
            text(&detail.object.bucket),
            detail.owner.as_deref().map_or(Value::Null, text),
            text(&detail.etag),
            Value::Timestamp(Timestamp::from_millisecond(*modified).unwrap_or_default()),
            Value::Int(detail.size.cast_signed()),
            text(&detail.class),
            Value::Bool(detail.is_latest),
            detail.version.as_deref().map_or(Value::Null, text),
            detail.tags.as_ref().map_or(Value::Null, map),
            detail.metadata.as_ref().map_or(Value::Null, map),
        ]);
        record
    }
}
