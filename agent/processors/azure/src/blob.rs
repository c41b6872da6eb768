//! Where a blob is, and the attributes that describe it.

use jiff::Timestamp;
use weir_api::prelude::*;
use weir_cloud::{escape, escape_path, required};
use weir_http::Headers;

use crate::storage::Storage;

#[derive(Properties)]
#[refused(
    "Client-Side Encryption Key Type",
    "encrypt and decrypt the content in processors of their own",
    alias = "cse-key-type",
    unless = "NONE"
)]
#[inert("Client-Side Encryption Key ID", "there is no client-side encryption", alias = "cse-key-id")]
#[inert(
    "Client-Side Encryption Local Key",
    "there is no client-side encryption",
    alias = "cse-symmetric-key-hex",
    alias = "Symmetric Key"
)]
pub(crate) struct Naming {
    /// The container.
    #[property(default = "${azure.container}")]
    container_name: Expr,
    /// The blob's name. Unset, a fetch takes the attribute `azure.blobname` if there is one; otherwise it is
    /// `filename`.
    #[property(alias = "Blob")]
    blob_name: Option<Expr>,
}

pub(crate) struct Blob {
    container: String,
    name: String,
    pub path: String,
}

impl Naming {
    /// Without a name in the flow, the first of the attributes `fallbacks` gives it.
    pub fn blob(&self, item: &Item, fallbacks: &[&str]) -> Result<Blob> {
        let container = required(&self.container_name, item, "container")?;
        let name = match self.blob_name.as_ref().filter(|name| name.constant().is_none_or(|it| !it.is_empty())) {
            Some(name) => required(name, item, "blob")?,
            None => fallbacks.iter().find_map(|attribute| item.get(attribute)).unwrap_or_default().into_owned(),
        };
        // The service resolves dots, and takes a backslash for a slash.
        if name.is_empty() || name.split(['/', '\\']).any(|segment| matches!(segment, "." | "..")) {
            return Err(Error::invalid(format!("`{name}` is not a name for a blob")));
        }
        Ok(Blob { path: format!("{}/{}", container_path(&container)?, escape_path(&name)), container, name })
    }
}

pub(crate) fn container_path(name: &str) -> Result<String> {
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-$".contains(&byte)) {
        return Err(Error::invalid(format!("`{name}` is not a name for a container")));
    }
    Ok(format!("/{}", escape(name)))
}

impl Blob {
    pub fn container_path(&self) -> Result<String> {
        container_path(&self.container)
    }

    /// `answer` is that to writing or reading it.
    pub fn describe(&self, storage: &Storage, answer: &Headers, item: &mut Item) {
        item.set("azure.container", &self.container);
        item.set("azure.blobname", &self.name);
        item.set("azure.primaryUri", format!("{}{}", storage.endpoint, self.path));
        if let Some(etag) = answer.get("ETag") {
            item.set("azure.etag", etag.trim_matches('"'));
            item.set("azure.length", item.len().to_string());
            item.set("azure.blobtype", answer.get("x-ms-blob-type").unwrap_or("BlockBlob"));
        }
        if let Some(time) = answer.get("Last-Modified").and_then(time) {
            item.set("azure.timestamp", time.to_string());
        }
    }
}

pub(crate) fn time(http_date: &str) -> Option<Timestamp> {
    httpdate::parse_http_date(http_date).ok()?.try_into().ok()
}
