use std::collections::HashSet;
use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use ring::digest::{SHA256, digest};
use weir_api::prelude::*;
use weir_cloud::{ITEM_MARK, escape, optional, read_text, sink_of_each};
use weir_http::{Headers, Method};
use weir_processors_http::shared::{ItemBody, one_line};

use crate::blob::{Blob, Naming};
use crate::storage::{Access, Call, Storage, accepted, has_code, parse};

/// Larger content goes in blocks of at least this size, which is what an outage costs.
const BLOCK: u64 = 1 << 20;
const MOST_BLOCKS: u64 = 50_000;
const LARGEST: u64 = 200 << 30;

/// Stores each item as a block blob in Azure Blob Storage, in place of any blob of that name.
///
/// Content over 1 MiB goes in blocks, up to 200 GiB. After an outage or a restart only the blocks that the service
/// lacks are sent; it keeps them for a week, and tells of them to a login that may read. Refused credentials, a missing
/// container and throttling hold the queue. Unlike in NiFi, `azure.timestamp` is always ISO 8601, and `mime.type` is
/// left as it was. Tested against Azurite, and read back with Microsoft's client.
#[derive(Processor)]
#[route(success, "The blob is stored.", role = done)]
#[route(failure, "The service rejected the item.")]
#[writes("azure.container", "The container.")]
#[writes("azure.blobname", "The blob's name.")]
#[writes("azure.primaryUri", "The blob's URL.")]
#[writes("azure.etag", "Its ETag.")]
#[writes("azure.blobtype", "`BlockBlob`.")]
#[writes("azure.length", "Its size.")]
#[writes("azure.timestamp", "When it was stored.")]
#[writes("azure.error.code", "On `failure`, the service's code, if it is a common one.")]
pub struct PutAzureBlobStorage {
    #[property(flatten)]
    putting: Putting,
}

/// Like PutAzureBlobStorage, but by default a blob that exists is not replaced.
///
/// Unless it may replace, it notes the item's `uuid` in the blob's metadata `weir_item`. So an item whose answer was
/// lost is not taken for a conflict when it is sent again.
#[derive(Processor)]
#[processor(name = "PutAzureBlobStorage_v12")]
#[route(success, "The blob is stored.", role = done)]
#[route(failure, "The blob exists, or the service rejected the item.")]
#[writes("azure.container", "The container, beside the other attributes of PutAzureBlobStorage.")]
#[writes("azure.ignored", "With `ignore`, whether the blob existed.")]
pub struct PutAzureBlobStorageV12 {
    /// What to do if the blob exists.
    #[property(default = "FAIL_RESOLUTION")]
    conflict_resolution_strategy: Conflict,
    #[property(flatten)]
    putting: Putting,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Conflict {
    /// The item goes to `failure`.
    #[choice(name = "FAIL_RESOLUTION", alias = "fail")]
    Fail,
    /// The blob stays, and the item goes to `success`.
    #[choice(name = "IGNORE_RESOLUTION", alias = "ignore")]
    Ignore,
    /// The item replaces it.
    #[choice(name = "REPLACE_RESOLUTION", alias = "replace")]
    Replace,
}

#[derive(Properties)]
#[refused("Resource Transfer Source", "read the file with FetchFile, which streams", unless = "FLOWFILE_CONTENT")]
#[refused("File Resource Service", "read the file with FetchFile, which streams")]
struct Putting {
    #[property(flatten)]
    naming: Naming,
    /// Create the container if it is missing.
    #[property(alias = "azure-create-container", default = "false")]
    create_container: bool,
    /// The content's MD5 digest, in hex or Base64. Other content goes to `failure`.
    #[property(name = "Content MD5")]
    content_md5: Option<Expr>,
    /// Attributes whose names start with this become the blob's tags.
    #[property]
    blob_tag_prefix: Option<Expr>,
    /// Leave that prefix out of the tags' names.
    #[property(default = "false")]
    remove_tag_prefix: bool,
    #[property(flatten)]
    access: Access,
    /// The blob's metadata. Empty values are left out.
    #[property(dynamic)]
    metadata: Dynamic<Expr>,
}

impl Build for PutAzureBlobStorage {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.putting.task(Conflict::Replace, Self::SUCCESS, setup)
    }
}

impl Build for PutAzureBlobStorageV12 {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.putting.task(self.conflict_resolution_strategy, Self::SUCCESS, setup)
    }
}

impl Putting {
    fn task(self, conflict: Conflict, route: Route, setup: &mut Setup<'_>) -> Result<Task> {
        let is_identifier = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if let Some((name, _)) = self.metadata.iter().find(|(name, _)| !is_identifier(name)) {
            return Err(Error::property(name, "a name of metadata has only letters, digits and underscores"));
        }
        let mut storage = self.access.open("blob", setup)?;
        Ok(sink_of_each(storage.canceller(), route, move |item| self.put(&mut storage, conflict, item)))
    }

    fn put(&self, storage: &mut Storage, conflict: Conflict, item: &mut Item) -> Result<()> {
        let blob = self.naming.blob(item, &["filename"])?;
        let (mut headers, mark) = (self.headers(item)?, format!("x-ms-meta-{ITEM_MARK}"));
        if conflict != Conflict::Replace {
            headers.add("If-None-Match", "*");
            headers.add(mark.clone(), item.id().to_string());
        }
        let mut outcome = upload(storage, &blob, headers.clone(), item);
        if self.create_container && outcome.as_ref().is_err_and(|error| has_code(error, "ContainerNotFound")) {
            let path = blob.container_path()?;
            let response = storage.exchange(Call::put(&path, &[("restype", "container")], &""))?;
            // Someone else may have been quicker.
            if response.status != 409 {
                accepted(response)?;
            }
            outcome = upload(storage, &blob, headers, item);
        }
        let (answer, is_ignored) = match outcome {
            Err(error) if has_code(&error, "BlobAlreadyExists") => {
                let existing = storage.exchange(Call { method: Method::HEAD, ..Call::get(&blob.path, &[]) })?;
                // A login that may only write cannot tell.
                let existing = if existing.status == 403 { Headers::default() } else { accepted(existing)?.headers };
                match existing.get(&mark) == Some(&item.id().to_string()) {
                    true => (existing, false),
                    false if conflict == Conflict::Ignore => (Headers::default(), true),
                    false => return Err(error),
                }
            }
            outcome => (outcome?, false),
        };
        blob.describe(storage, &answer, item);
        if conflict == Conflict::Ignore {
            item.set("azure.ignored", is_ignored.to_string());
        }
        if is_ignored {
            item.set("azure.error.code", "BlobAlreadyExists");
        }
        Ok(())
    }

    fn headers(&self, item: &Item) -> Result<Headers> {
        let mut headers = Headers::default();
        for (name, value) in &self.metadata {
            match one_line(&value.text(item)?) {
                value if !value.is_ascii() => {
                    return Err(Error::invalid(format!("the metadata `{name}` is not ASCII")));
                }
                value if value.is_empty() => {}
                value => headers.add(format!("x-ms-meta-{name}"), value),
            }
        }
        if let Some(prefix) = optional(&self.blob_tag_prefix, item)? {
            let skipped = if self.remove_tag_prefix { prefix.len() } else { 0 };
            let tags = item.attributes().filter(|(name, _)| name.starts_with(&prefix));
            let tags: Vec<_> =
                tags.map(|(name, value)| format!("{}={}", escape(&name[skipped..]), escape(&value))).collect();
            if !tags.is_empty() {
                headers.add("x-ms-tags", tags.join("&"));
            }
        }
        if let Some(text) = optional(&self.content_md5, item)? {
            let digest = hex::decode(&text).ok().or_else(|| BASE64_STANDARD.decode(&text).ok());
            let digest = digest.filter(|digest| digest.len() == 16);
            let digest = digest.ok_or_else(|| Error::invalid(format!("`{text}` is not an MD5 digest")))?;
            headers.add("x-ms-blob-content-md5", BASE64_STANDARD.encode(digest));
        }
        Ok(headers)
    }
}

fn upload(storage: &mut Storage, blob: &Blob, mut headers: Headers, item: &Item) -> Result<Headers> {
    let expected_md5 = headers.get("x-ms-blob-content-md5").map(str::to_owned);
    if item.len() <= BLOCK {
        headers.add("x-ms-blob-type", "BlockBlob");
        expected_md5.into_iter().for_each(|digest| headers.add("Content-MD5", digest));
        return storage.tell(Call { headers, ..Call::put(&blob.path, &[], &ItemBody(item)) });
    }
    if item.len() > LARGEST {
        return Err(Error::invalid("the content is over 200 GiB"));
    }
    let staged = staged_blocks(storage, blob)?;
    let size = BLOCK.max(item.len().div_ceil(MOST_BLOCKS));
    let (mut content, mut block) = (item.reader()?, Vec::with_capacity(size as usize));
    // The service does not check the digest of a blob that comes in blocks.
    let mut md5 = expected_md5.map(|expected| (expected, Md5::new()));
    let mut list = String::from("<BlockList>");
    for index in 0..item.len().div_ceil(size) {
        block.clear();
        content.by_ref().take(size).read_to_end(&mut block)?;
        md5.iter_mut().for_each(|(_, md5)| md5.update(&block));
        let id = block_id(item, index, &block);
        if !staged.contains(&id) {
            storage.tell(Call::put(&blob.path, &[("blockid", &id), ("comp", "block")], &block))?;
        }
        list.extend(["<Latest>", &id, "</Latest>"]);
    }
    if md5.is_some_and(|(expected, md5)| BASE64_STANDARD.encode(md5.finalize()) != expected) {
        return Err(Error::invalid("the content has another MD5 digest").marking("azure.error.code", "Md5Mismatch"));
    }
    list += "</BlockList>";
    storage.tell(Call { headers, ..Call::put(&blob.path, &[("comp", "blocklist")], &list) })
}

/// The same at every attempt, so that resuming needs no state. All ids of a blob must have one length, and 36 bytes is
/// that of NiFi's, which may have left some behind.
fn block_id(item: &Item, index: u64, block: &[u8]) -> String {
    let owner = digest(&SHA256, item.id().to_string().as_bytes());
    BASE64_STANDARD
        .encode([&owner.as_ref()[..24], &index.to_be_bytes(), &crc32fast::hash(block).to_be_bytes()].concat())
}

/// Committed blocks count too, since the answer to the last step may be what was lost.
fn staged_blocks(storage: &mut Storage, blob: &Blob) -> Result<HashSet<String>> {
    let mut response = storage.exchange(Call::get(&blob.path, &[("blocklisttype", "all"), ("comp", "blocklist")]))?;
    if matches!(response.status, 400 | 403 | 404) {
        response.discard();
        return Ok(HashSet::new());
    }
    let text = read_text(&mut accepted(response)?)?;
    let names = parse(&text)?;
    Ok(names
        .descendants()
        .filter(|node| node.has_tag_name("Name"))
        .filter_map(|it| it.text().map(str::to_owned))
        .collect())
}
