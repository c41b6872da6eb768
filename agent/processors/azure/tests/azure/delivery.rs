use weir_api::Descriptor;
use weir_http::testing::{FakeServer, reply};
use weir_processors_azure::*;
use weir_rig::Azurite;
use weir_testkit::{Delivery, Rig};

use crate::messages::hub;
use crate::{port_of, through};

fn hasty(descriptor: &'static Descriptor, port: u16) -> Rig {
    through(descriptor, port).set("Communications Timeout", "1 sec")
}

/// A server that accepts anything shows the order of the requests.
fn to_any_server(rig: impl Fn(u16) -> Rig) {
    let server = FakeServer::start(|_| reply(201, &[], ""));
    let whole = || {
        server
            .heard()
            .into_iter()
            .filter(|it| it.headers.get("Content-Length").unwrap_or("0") == it.body.len().to_string())
    };
    Delivery::sink(port_of(&server), rig, || whole().map(|heard| heard.text() + &heard.line).collect()).run();
}

#[test]
fn put_blob() {
    let azurite = Azurite::shared();
    azurite.create_container("put");
    let rig = |port| hasty(PutAzureBlobStorageV12::DESCRIPTOR, port).set("Container Name", "put");
    Delivery::sink(azurite.blob_port, rig, || azurite.listing("put")).unordered().run();
}

#[test]
fn list_blobs() {
    let azurite = Azurite::shared();
    azurite.create_container("list");
    let rig = |port| {
        hasty(ListAzureBlobStorage::DESCRIPTOR, port).set_all(&[("Container Name", "list"), ("schedule", "100 ms")])
    };
    Delivery::source(azurite.blob_port, rig, |name| azurite.put_blob(&format!("list/{name}"), b"x")).unordered().run();
}

#[test]
fn fetch_blob() {
    to_any_server(|port| hasty(FetchAzureBlobStorage::DESCRIPTOR, port).set("Container Name", "c"));
}

#[test]
fn put_queue() {
    to_any_server(|port| hasty(PutAzureQueueStorageV12::DESCRIPTOR, port).set("Queue Name", "q"));
}

#[test]
fn put_event_hub() {
    to_any_server(|port| hub(port).set("Communications Timeout", "1 sec"));
}
