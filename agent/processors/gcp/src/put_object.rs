use serde_json::{Map, Value, json};
use weir_api::prelude::*;
use weir_cloud::{ITEM_MARK, optional, sink_of_each};
use weir_processors_http::shared::{UNKNOWN_TYPE, one_line};

use crate::api::{Access, Api, resource};
use crate::object::{Naming, describe};
use crate::upload::Upload;

/// Stores each item as an object in Google Cloud Storage.
///
/// Content over 1 MiB streams in a session, which goes on where it stopped after an outage or a restart, for up to a
/// week. Refused credentials, a missing bucket and throttling hold the queue. Unless it may overwrite, it notes the
/// item's `uuid` in the object's metadata `weir_item`, so that an item whose answer was lost is not taken for a
/// conflict. Tested against gcp-storage-emulator, and for faults against a fake written from the reference of the JSON
/// API.
#[derive(Processor)]
#[processor(name = "PutGCSObject", serial)]
#[route(success, "The object is stored.", role = done)]
#[route(failure, "The service rejected the item, or the object exists and may not be overwritten.")]
#[writes("gcs.key", "The object's name, beside the other attributes of ListGCSBucket except `filename`.")]
#[writes("gcs.status.message", "On `failure`, the cause.")]
#[writes("gcs.error.reason", "On `failure`, the service's word for it, if it is a common one.")]
#[inert(
    "GZIP Compression Enabled",
    "requests are not compressed, and the object is the same",
    alias = "gzip.content.enabled"
)]
#[refused("Resource Transfer Source", "read the file with FetchFile, which streams", unless = "FLOWFILE_CONTENT")]
#[refused("File Resource Service", "read the file with FetchFile, which streams")]
pub struct PutGcsObject {
    #[property(flatten)]
    naming: Naming,
    /// The object's content type.
    #[property(alias = "gcs-content-type", default = "${mime.type}")]
    content_type: Option<Expr>,
    /// The content's MD5 digest in Base64, for the service to check.
    #[property(name = "MD5 Hash", alias = "gcs-object-md5")]
    md5: Option<Expr>,
    /// Its CRC32C in Base64, likewise.
    #[property(name = "CRC32C Checksum", alias = "gcs-object-crc32c")]
    crc32c: Option<Expr>,
    /// Who may use the object. Unset, the bucket decides.
    #[property(name = "Object ACL", alias = "gcs-object-acl")]
    acl: Option<Acl>,
    /// Replace an object that exists.
    #[property(alias = "gcs-overwrite-object", default = "true")]
    overwrite_object: bool,
    /// Gives the object a content disposition, with the item's `filename`.
    #[property(alias = "gcs-content-disposition-type")]
    content_disposition_type: Option<Disposition>,
    #[property(flatten)]
    access: Access,
    /// The object's metadata.
    #[property(dynamic)]
    metadata: Dynamic<Expr>,
}

#[derive(Choice, Clone, Copy)]
enum Acl {
    /// Anyone with a Google account may read.
    #[choice(name = "authenticatedRead", alias = "ALL_AUTHENTICATED_USERS")]
    AuthenticatedRead,
    /// The project's owners own it too.
    #[choice(name = "bucketOwnerFullControl")]
    BucketOwnerFullControl,
    /// The project's owners may read.
    #[choice(name = "bucketOwnerRead", alias = "Bucket Owner Read Only")]
    BucketOwnerRead,
    /// Only its owner.
    #[choice(name = "private")]
    Private,
    /// The project's members, by their roles.
    #[choice(name = "projectPrivate")]
    ProjectPrivate,
    /// Anyone may read.
    #[choice(name = "publicRead", alias = "Public Read Only")]
    PublicRead,
}

#[derive(Choice, Clone, Copy)]
enum Disposition {
    /// Browsers show it.
    #[choice(name = "inline")]
    Inline,
    /// Browsers save it.
    #[choice(name = "attachment")]
    Attachment,
}

impl Build for PutGcsObject {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (mut api, state) = (self.access.open("storage")?, setup.state());
        Ok(sink_of_each(api.canceller(), Self::SUCCESS, move |item| {
            let stored = self.put(&mut api, &state, item).map_err(|error| error.noted_in("gcs.status.message"))?;
            describe(&stored, item);
            Ok(())
        }))
    }
}

impl PutGcsObject {
    fn put(&self, api: &mut Api, state: &State, item: &Item) -> Result<Value> {
        let object = self.naming.object(item)?;
        let mut target = format!("/upload{}?", object.collection);
        if let Some(acl) = self.acl {
            target += &format!("predefinedAcl={acl}&");
        }
        let mut own = Map::new();
        for (name, value) in &self.metadata {
            own.insert(name.clone(), value.text(item)?.into());
        }
        if !self.overwrite_object {
            target += "ifGenerationMatch=0&";
            own.insert(ITEM_MARK.into(), item.id().to_string().into());
        }
        let content_type = &one_line(optional(&self.content_type, item)?.as_deref().unwrap_or(UNKNOWN_TYPE));
        let disposition = self.content_disposition_type.map(|kind| {
            let filename =
                one_line(&item.get("filename").unwrap_or_default()).replace('\\', "\\\\").replace('"', "\\\"");
            format!("{kind}; filename=\"{filename}\"")
        });
        let mut metadata = json!({ "name": object.name, "contentType": content_type, "metadata": own });
        let (md5, crc32c) = (optional(&self.md5, item)?, optional(&self.crc32c, item)?);
        for (name, value) in [("md5Hash", md5), ("crc32c", crc32c), ("contentDisposition", disposition)] {
            value.into_iter().for_each(|value| metadata[name] = value.into());
        }
        match (Upload { target: &target, metadata: &metadata, content_type, headers: &object.headers, item })
            .run(api, state)
        {
            Err(error) if error.mark().is_some_and(|(_, reason)| reason == "conditionNotMet") => {
                let response = api.get(&object.path, object.headers)?;
                // A login that may only write cannot tell.
                let existing = if response.status == 403 { Value::Null } else { resource(response)? };
                let is_ours = existing["metadata"][ITEM_MARK] == item.id().to_string();
                if is_ours { Ok(existing) } else { Err(error.context("the object exists")) }
            }
            outcome => outcome,
        }
    }
}
