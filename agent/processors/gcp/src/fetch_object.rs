use weir_api::prelude::*;
use weir_cloud::{Download, Span, escape, optional, sink_of_each};
use weir_http::client::Response;

use crate::api::{Access, Api, accepted, resource, text_at};
use crate::object::{Naming, describe};

/// Replaces an item's content with an object from Google Cloud Storage.
///
/// An object of any size streams, as it is stored. After an outage the download goes on where it was cut, unless the
/// object has changed. Unlike in NiFi, `filename` is never taken from the object's content disposition.
/// Tested against gcp-storage-emulator, and for faults against a fake written from the reference of the JSON API.
#[derive(Processor)]
#[processor(name = "FetchGCSObject")]
#[route(success, "The item has the object's content.")]
#[route(failure, "The object does not exist, or the range or the key does not fit it.")]
#[writes("gcs.key", "The object's name, beside the other attributes of ListGCSBucket except `filename`.")]
#[writes("gcs.status.message", "On `failure`, the cause.")]
#[writes("gcs.error.reason", "On `failure`, the service's word for it, if it is a common one.")]
pub struct FetchGcsObject {
    #[property(flatten)]
    naming: Naming,
    /// The version to fetch. Unset, the latest.
    #[property(alias = "gcs-generation")]
    object_generation: Option<Expr>,
    #[property(flatten)]
    span: Span,
    #[property(flatten)]
    access: Access,
}

impl Build for FetchGcsObject {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (mut api, mut download) = (self.access.open("storage")?, Download::new(self.span, setup));
        Ok(sink_of_each(api.canceller(), Self::SUCCESS, move |item| {
            let fetched = fetch(&mut api, &mut download, &self.naming, &self.object_generation, item);
            fetched.map_err(|error| error.noted_in("gcs.status.message"))
        }))
    }
}

fn fetch(
    api: &mut Api,
    download: &mut Download,
    naming: &Naming,
    generation: &Option<Expr>,
    item: &mut Item,
) -> Result<()> {
    let object = naming.object(item)?;
    let query = optional(generation, item)?.map(|it| format!("?generation={}", escape(&it))).unwrap_or_default();
    let described = resource(found(api.get(&format!("{}{query}", object.path), object.headers.clone())?)?)?;
    let generation =
        text_at(&described, "/generation").ok_or_else(|| Error::unavailable("the answer is not an object"))?;
    let target = format!("{}?alt=media&generation={}", object.path, escape(&generation));
    download.fetch(item, &mut |mut headers| {
        object.headers.iter().for_each(|(name, value)| headers.add(name.to_owned(), value));
        // If it was replaced in between, the next attempt finds its successor.
        accepted(api.get(&target, headers)?)
    })?;
    describe(&described, item);
    Ok(())
}

/// A missing object is the item's fault, and a missing bucket the flow's. Only the message tells them apart.
fn found(response: Response) -> Result<Response> {
    let is_missing = response.status == 404;
    accepted(response).map_err(|error| match is_missing && !error.to_string().contains("bucket does not exist") {
        true => Error::invalid(error).marking("gcs.error.reason", "notFound"),
        false => error,
    })
}
