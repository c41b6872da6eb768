use std::io;

use weir_api::prelude::*;
use weir_s2s::client::{Address, Client, Direction, Keeper, Transport};

use crate::remote::Remote;
use crate::stage::{Stage, arrival, until_safe};

/// The start of the keys under which the state has transactions, with the version of their form.
const ASIDE: &str = "unchecked/1/";
/// The state is held in memory.
const LARGEST_ASIDE: u64 = 2 * 1024 * 1024;
const HTTP_BATCH_SIZE: u64 = 512 * 1024;

/// The attributes of the arrival, and the parts of the stage.
type Aside = (Vec<(String, String)>, Vec<Vec<u8>>);

/// Takes items, with their attributes, from an output port of NiFi or of a `ListenSiteToSite`.
///
/// ```yaml
/// orders: { type: GetSiteToSite, url: "http://nifi.example.com:8080/nifi", port: To the edge }
/// ```
///
/// The site is told to drop its copies only once the items are safe here. If that word is lost they come again. Each
/// node of a cluster is asked, those with longer queues first. Content of any size is streamed. An item may have
/// 25,000 attributes, of 16 MiB in all, and gets a new `uuid`.
///
/// A transaction with a wrong checksum leaves nothing behind. Over HTTP, the one request that checks the checksum also
/// drops the site's copies, so a transaction first waits in the store, outside the flow; if no verdict comes, it is
/// taken. There is room for 2 MiB, and `Batch Size` is 512 KB unless set. A larger transaction goes straight into
/// the flow: a wrong checksum is then reported, and the items come again beside the damaged ones. TLS rules such
/// damage out.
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
        let mut settings = self.remote.settings(Direction::Receive)?;
        if settings.transport == Transport::Http {
            settings.limits.size.get_or_insert(HTTP_BATCH_SIZE);
        }
        Ok(Task::source(Receiver { client: Client::new(settings), contents: setup.contents(), state: setup.state() }))
    }
}

struct Receiver {
    client: Client,
    contents: Contents,
    state: State,
}

impl Source for Receiver {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let store = Store { intake, contents: &self.contents, state: &self.state };
        for key in self.state.keys().into_iter().filter(|key| key.starts_with(ASIDE)) {
            store.settle(Some(key), false).await.map_err(Error::unavailable)?;
        }
        let received = self.client.receive(&store).await;
        Ok(if received.map_err(Error::unavailable)? { Progress::More } else { Progress::CaughtUp })
    }
}

struct Store<'a> {
    intake: &'a Intake,
    contents: &'a Contents,
    state: &'a State,
}

impl Keeper for Store<'_> {
    type Inbox = Stage;
    /// The key in the state, unless the transaction was too large for it.
    type Aside = Option<String>;

    fn inbox(&self) -> Stage {
        Stage::new(self.contents)
    }

    async fn keep(&self, stage: Stage, peer: &Address, port_id: &str) -> io::Result<()> {
        let attributes = arrival(&peer.host, peer, port_id);
        until_safe(stage.commit(self.intake.clone(), GetSiteToSite::SUCCESS, attributes).await?).await
    }

    async fn set_aside(&self, stage: Stage, peer: &Address, port_id: &str) -> io::Result<Option<String>> {
        if stage.size() > LARGEST_ASIDE {
            return self.keep(stage, peer, port_id).await.map(|()| None);
        }
        // Each task has keys of its own.
        let key = format!("{ASIDE}{}", fastrand::u64(..));
        self.state.set(&key, &(arrival(&peer.host, peer, port_id), blocking(|| stage.into_parts()).await?));
        let stored = until_safe(self.intake.clone().commit()).await;
        stored.inspect_err(|_| self.state.remove(&key))?;
        Ok(Some(key))
    }

    async fn settle(&self, key: Option<String>, is_damaged: bool) -> io::Result<()> {
        let Some(key) = key else { return Ok(()) };
        let unreadable = |error: Error| io::Error::other(error.to_string());
        if !is_damaged && let Some((attributes, parts)) = self.state.get::<Aside>(&key).map_err(unreadable)? {
            let contents = self.contents.clone();
            let stage = blocking(move || Stage::from_parts(&contents, &parts)).await?;
            // They are safe already: no checkpoint drops the key without having the items.
            stage.commit(self.intake.clone(), GetSiteToSite::SUCCESS, attributes.into_iter().collect()).await?;
        }
        self.state.remove(&key);
        self.intake.clone().commit();
        Ok(())
    }
}
