mod blobs;
mod delivery;
mod logins;
mod messages;

use weir_api::Descriptor;
use weir_http::testing::FakeServer;
use weir_rig::Azurite;
use weir_testkit::Rig;

/// A processor whose account is at this port, for blobs and queues alike.
fn through(descriptor: &'static Descriptor, port: u16) -> Rig {
    Rig::new(descriptor).set("Connection String", Azurite::connection_through(port, port))
}

fn in_container(descriptor: &'static Descriptor, container: &str) -> Rig {
    through(descriptor, Azurite::shared().blob_port).set("Container Name", container)
}

fn port_of(server: &FakeServer) -> u16 {
    server.url.rsplit(':').next().unwrap().parse().unwrap()
}
