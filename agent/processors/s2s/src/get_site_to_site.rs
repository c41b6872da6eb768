use weir_api::prelude::*;
use weir_s2s::client::{Address, Client, Direction};

use crate::remote::Remote;
use crate::stage::{Stage, arrival};

/// Takes items, with their attributes, from an output port of NiFi.
///
/// ```yaml
/// orders: { type: GetSiteToSite, url: "http://nifi.example.com:8080/nifi", port: To the edge }
/// ```
///
/// The site is told to drop its copies only once the items are safe here. If that word is lost they come again. Each
/// node of a cluster is asked, those with longer queues first. Content of any size is streamed. An item may have
/// 25,000 attributes, of 16 MiB in all, and gets a new `uuid`.
///
/// Over RAW, a transaction with a wrong checksum leaves nothing behind. Over HTTP, the one request that checks the
/// checksum also drops the site's copies, so the items are stored first: a wrong checksum is then reported, and the
/// items come again beside the damaged ones. TLS rules such damage out.
///
/// Tested in the same way as `PutSiteToSite`: against the protocol classes of NiFi 1.28.1, not a whole NiFi.
#[derive(Processor)]
#[processor(input = forbidden)]
#[route(success, "An item from the site.")]
#[writes("s2s.host", "The node that sent the item.")]
#[writes("s2s.address", "That node's host and port.")]
#[writes("s2s.port.id", "The id of the output port.")]
pub struct GetSiteToSite {
    #[property(flatten)]
    remote: Remote,
}

impl Build for GetSiteToSite {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let client = Client::new(self.remote.settings(Direction::Receive)?);
        Ok(Task::source(Receiver { client, contents: setup.contents() }))
    }
}

struct Receiver {
    client: Client,
    contents: Contents,
}

impl Source for Receiver {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let keep = async |stage: Stage, peer: &Address, port_id: &str| {
            stage.commit(intake.clone(), GetSiteToSite::SUCCESS, arrival(&peer.host, peer, port_id)).await
        };
        let received = self.client.receive(|| Stage::new(&self.contents), keep).await;
        Ok(if received.map_err(Error::unavailable)? { Progress::More } else { Progress::CaughtUp })
    }
}
