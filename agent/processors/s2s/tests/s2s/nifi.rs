//! NiFi's own client and server classes, in one Java process for all tests.

use std::path::Path;
use std::sync::LazyLock;

use parking_lot::Mutex;
use weir_rig::{Conversation, Java, free_port};

use crate::support::{key_store, url};

pub const PORT_ID: &str = "11111111-2222-3333-4444-555555555555";

pub fn ask(question: &str) -> String {
    static NIFI: LazyLock<Mutex<Conversation>> = LazyLock::new(|| {
        let jars = ["org.apache.nifi:nifi-site-to-site:1.28.1", "org.slf4j:jcl-over-slf4j:1.7.36"];
        let options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dsun.net.httpserver.nodelay=true"];
        let mut command = Java::compile("Nifi", include_str!("Nifi.java"), &jars).command(&options);
        Mutex::new(Conversation::start(&mut command, &Path::new(env!("CARGO_TARGET_TMPDIR")).join("s2s-nifi.log")))
    });
    NIFI.lock().ask(question)
}

/// A node whose input and output ports are both named `port`.
pub struct Site {
    pub http: u16,
    pub raw: u16,
    pub url: String,
}

impl Site {
    pub fn start(tls: bool) -> Self {
        let (http, raw) = (free_port(), free_port());
        assert_eq!(ask(&format!("site {http} {raw} {}", key_store(tls))), "ok");
        Self { http, raw, url: url(http, tls) }
    }

    pub fn tell(&self, command: &str, arguments: &str) {
        assert_eq!(ask(&format!("{command} {} {arguments}", self.http)), "ok");
    }

    /// The sizes of the items that it has committed.
    pub fn taken(&self) -> String {
        ask(&format!("taken {}", self.http))
    }

    pub fn has_nothing_to_offer(&self) -> bool {
        ask(&format!("offered {}", self.http)) == "0"
    }
}
