use weir_api::prelude::*;
use weir_s2s::client::{Client, Direction};

use crate::outgoing::Outgoing;
use crate::remote::Remote;

/// Sends items, with their attributes, to an input port of NiFi or of a `ListenSiteToSite`.
///
/// ```yaml
/// uplink: { type: PutSiteToSite, from: sensors, url: "http://nifi.example.com:8080/nifi", port: From the edge }
/// ```
///
/// Items leave the queue only once the site has confirmed their checksum and said that it has stored them. If that
/// last word is lost they are sent again. A site that takes a transaction and adds that it is now full is left alone
/// for `Peer Penalty`. In a cluster, nodes with shorter queues get more transactions, and another node steps in for
/// one that fails. Content of any size is streamed.
///
/// Tested against the server-side protocol classes of NiFi 1.28.1, over both transports, with and without TLS and
/// compression. Discovery and the REST endpoints around those classes were a fake; a whole NiFi was not tested.
#[derive(Processor)]
#[route(success, "The site has the item.", role = done)]
#[route(failure, "The item has over 25,000 attributes or 16 MiB of them, or its content is damaged.", only = native)]
pub struct PutSiteToSite {
    #[property(flatten)]
    remote: Remote,
}

impl Build for PutSiteToSite {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        let settings = self.remote.settings(Direction::Send)?;
        let (batch_size, idle_time) = (settings.limits.count.unwrap_or(usize::MAX), settings.timeout);
        Ok(Task::sink(Sender { client: Client::new(settings), batch_size, idle_time }))
    }
}

struct Sender {
    client: Client,
    batch_size: usize,
    idle_time: Duration,
}

impl Sink for Sender {
    /// The client has a connection to each node, and its penalties must outlast them.
    type Link = ();

    fn batch_size(&self) -> usize {
        self.batch_size
    }

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        let outgoing = Outgoing::new(batch.rest());
        if outgoing.items.is_empty() {
            return Ok(());
        }
        let outcome = self.client.send(outgoing.clone()).await;
        match (outcome, outgoing.blamed.lock().take()) {
            (Ok(count), _) => batch.all_delivered(outgoing.items[..count].iter().cloned(), PutSiteToSite::SUCCESS),
            (Err(_), Some((index, error))) => batch.failed(outgoing.items[index].clone(), error),
            (Err(error), None) => {
                let error = Error::unavailable(error);
                return Err(self.client.pause().into_iter().fold(error, Error::retry_after));
            }
        }
        Ok(())
    }

    async fn idle(&mut self, (): &mut ()) -> Result<()> {
        tokio::time::sleep(self.idle_time).await;
        self.client.close().await;
        Ok(())
    }

    async fn close(&mut self, (): ()) {
        self.client.close().await;
    }
}
