//! A site that checks and counts what it is sent, and stores nothing.

use std::fmt::Display;
use std::io::{self, Read};
use std::net::Ipv4Addr;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use tokio_util::sync::{CancellationToken, DropGuard};
use weir_net::{Listener, PeerNames};
use weir_rig::PATIENCE;
use weir_s2s::server::{self, Destination, Origin, Port};
use weir_s2s::{Head, Inbox};

use super::CONTENT;

const ID: &str = "11111111-2222-3333-4444-555555555555";

pub struct Site {
    pub url: String,
    transactions: Receiver<Tally>,
    _running: DropGuard,
}

impl Site {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime starts");
        let bind = || Listener::bind((Ipv4Addr::LOCALHOST, 0).into(), None).expect("a port is free");
        let (http, raw) = runtime.block_on(async { (bind(), bind()) });
        let ((sender, transactions), stopping) = (channel(), CancellationToken::new());
        let url = format!("http://{}/nifi", http.address());
        let site = Self { url, transactions, _running: stopping.clone().drop_guard() };
        thread::spawn(move || {
            let ports = &[Port { id: ID.into(), name: "input".into(), is_output: false }];
            let site = server::Site { id: ID, name: "benchmark", ports, is_secure: false, timeout: PATIENCE };
            runtime.block_on(server::serve(site, http, Some(raw), &Counter(sender), &stopping));
        });
        site
    }

    /// Waits for `count` more FlowFiles, and returns whether just so many came, all of them intact.
    pub fn receives(&self, count: usize) -> bool {
        let mut left = count;
        while left > 0 {
            match self.transactions.recv_timeout(PATIENCE) {
                Ok(Tally { intact, damaged: 0, .. }) if intact <= left => left -= intact,
                _ => return false,
            }
        }
        true
    }
}

#[derive(Default)]
struct Tally {
    intact: usize,
    damaged: usize,
    content: Vec<u8>,
}

impl Inbox for Tally {
    fn add(&mut self, head: &Head, content: &mut dyn Read) -> io::Result<()> {
        self.content.clear();
        content.read_to_end(&mut self.content)?;
        let is_core = |name: &str, value: &str| matches!((name, value.len()), ("uuid" | "filename", 36) | ("path", 2));
        let has_attributes = head.attributes().filter(|(name, value)| is_core(name, value)).count() == 3;
        *(if has_attributes && self.content == CONTENT.as_bytes() { &mut self.intact } else { &mut self.damaged }) += 1;
        Ok(())
    }
}

struct Counter(Sender<Tally>);

impl Destination for Counter {
    type Inbox = Tally;

    fn admits(&self, _: Option<&PeerNames>) -> bool {
        true
    }

    fn is_full(&self) -> bool {
        false
    }

    fn inbox(&self) -> Tally {
        Tally::default()
    }

    async fn keep(&self, tally: Tally, _: Origin<'_>) -> io::Result<()> {
        self.0.send(tally).map_err(io::Error::other)
    }

    fn report(&self, fault: &dyn Display) {
        eprintln!("s2s: {fault}");
    }
}
