use weir_api::prelude::*;
use weir_cloud::{Download, Span, sink_of_each};

use crate::blob::Naming;
use crate::storage::{Access, Call};

/// Replaces an item's content with a blob from Azure Blob Storage.
///
/// A blob of any size streams, as it is stored. After an outage the download goes on where it was cut, unless the blob
/// has changed. Tested against Azurite.
#[derive(Processor)]
#[route(success, "The item has the blob's content.")]
#[route(failure, "The blob does not exist, or the range lies outside it.")]
#[writes("azure.length", "The number of bytes fetched.")]
pub struct FetchAzureBlobStorage {
    #[property(flatten)]
    fetching: Fetching,
}

/// Like FetchAzureBlobStorage, and describes the blob in attributes.
#[derive(Processor)]
#[processor(name = "FetchAzureBlobStorage_v12")]
#[route(success, "The item has the blob's content.")]
#[route(failure, "The blob does not exist, or the range lies outside it.")]
#[writes("azure.container", "The container, beside the other attributes of PutAzureBlobStorage.")]
#[writes("mime.type", "The blob's content type.")]
#[writes("lang", "The blob's language.")]
pub struct FetchAzureBlobStorageV12 {
    #[property(flatten)]
    fetching: Fetching,
}

#[derive(Properties)]
struct Fetching {
    #[property(flatten)]
    naming: Naming,
    #[property(flatten)]
    span: Span,
    #[property(flatten)]
    access: Access,
}

impl Build for FetchAzureBlobStorage {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.fetching.task(false, Self::SUCCESS, setup)
    }
}

impl Build for FetchAzureBlobStorageV12 {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.fetching.task(true, Self::SUCCESS, setup)
    }
}

impl Fetching {
    fn task(self, describes: bool, route: Route, setup: &mut Setup<'_>) -> Result<Task> {
        let (mut storage, mut download) = (self.access.open("blob", setup)?, Download::new(self.span, setup));
        Ok(sink_of_each(storage.canceller(), route, move |item| {
            let blob = self.naming.blob(item, &["azure.blobname", "filename"])?;
            let answer =
                download.fetch(item, &mut |headers| storage.send(Call { headers, ..Call::get(&blob.path, &[]) }))?;
            item.set("azure.length", item.len().to_string());
            if describes {
                blob.describe(&storage, &answer, item);
                for (attribute, header) in [("mime.type", "Content-Type"), ("lang", "Content-Language")] {
                    answer.get(header).into_iter().for_each(|value| item.set(attribute, value));
                }
            }
            Ok(())
        }))
    }
}
