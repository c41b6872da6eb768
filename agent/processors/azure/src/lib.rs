//! Azure Blob Storage, Queue Storage and Event Hubs, through their REST interfaces.

mod account;
mod blob;
mod credentials;
mod fetch_blob;
mod list_blobs;
mod put_blob;
mod put_event_hub;
mod put_queue;
mod storage;

pub use credentials::AzureStorageCredentialsService;
pub use fetch_blob::{FetchAzureBlobStorage, FetchAzureBlobStorageV12};
pub use list_blobs::ListAzureBlobStorage;
pub use put_blob::{PutAzureBlobStorage, PutAzureBlobStorageV12};
pub use put_event_hub::PutAzureEventHub;
pub use put_queue::{PutAzureQueueStorage, PutAzureQueueStorageV12};

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    AzureStorageCredentialsService::DESCRIPTOR,
    FetchAzureBlobStorage::DESCRIPTOR,
    FetchAzureBlobStorageV12::DESCRIPTOR,
    ListAzureBlobStorage::DESCRIPTOR,
    PutAzureBlobStorage::DESCRIPTOR,
    PutAzureBlobStorageV12::DESCRIPTOR,
    PutAzureEventHub::DESCRIPTOR,
    PutAzureQueueStorage::DESCRIPTOR,
    PutAzureQueueStorageV12::DESCRIPTOR,
];
