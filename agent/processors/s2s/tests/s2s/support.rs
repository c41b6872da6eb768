use std::net::TcpStream;
use std::sync::LazyLock;

use weir_api::Descriptor;
use weir_http::testing::{FakeServer, reply};
use weir_net::testing::{Issued, TestCa};
use weir_processors_s2s::{GetSiteToSite, ListenSiteToSite, PutSiteToSite};
use weir_rig::free_port;
use weir_services_net::SslContextService;
use weir_testkit::{Outputs, Rig, Running};

pub static CA: LazyLock<TestCa> = LazyLock::new(TestCa::new);
pub const TRANSPORTS: [&str; 2] = ["RAW", "HTTP"];
/// Empty, small, of several chunks, too many together to be staged in memory, and large.
pub const SIZES: &str = "0,200,70000,300000,300001,600000,1";
pub const OUTPUT_ID: &str = "99999999-2222-3333-4444-555555555555";
const SIZE: &str = "größe😀";

/// Each transport, with and without compression.
pub fn modes() -> impl Iterator<Item = (&'static str, bool)> {
    TRANSPORTS.into_iter().flat_map(|transport| [(transport, false), (transport, true)])
}

pub fn url(port: u16, tls: bool) -> String {
    format!("{}://localhost:{port}/nifi", if tls { "https" } else { "http" })
}

/// The URL of a site whose raw port is `port`.
pub fn announcing(port: u16) -> String {
    let site = format!(r#"{{"controller": {{"siteToSiteSecure": false, "remoteSiteListeningPort": {port}}}}}"#);
    FakeServer::start(move |_| reply(200, &[], &site)).url
}

/// What Java uses on either side.
pub fn key_store(tls: bool) -> &'static str {
    static STORE: LazyLock<String> = LazyLock::new(|| CA.jks(&CA.server, "secret", "secret").display().to_string());
    if tls { &STORE } else { "-" }
}

pub fn secured(rig: Rig, identity: Option<&Issued>) -> Rig {
    let Some(Issued { certificate, key }) = identity else { return rig };
    let files = [("Client Certificate", certificate), ("Private Key", key), ("CA Certificate", &CA.certificate)];
    let files = files.map(|(name, path)| (name, path.to_str().unwrap()));
    rig.service("SSL Context Service", SslContextService::DESCRIPTOR, &files)
}

fn client(descriptor: &'static Descriptor, url: &str, transport: &str) -> Rig {
    let rig =
        Rig::new(descriptor).set_all(&[("url", url), ("port", "port"), ("transport", transport), ("yield", "1 ms")]);
    secured(rig.set("batch_duration", "1 hour"), url.starts_with("https").then(|| &CA.client))
}

pub fn put(url: &str, transport: &str) -> Rig {
    client(PutSiteToSite::DESCRIPTOR, url, transport)
}

pub fn get(url: &str, transport: &str) -> Rig {
    client(GetSiteToSite::DESCRIPTOR, url, transport).set("schedule", "20 ms")
}

pub struct Listening {
    pub agent: Running,
    pub http: u16,
    pub raw: u16,
}

pub fn listen(configure: impl FnOnce(Rig) -> Rig) -> Listening {
    let (http, raw) = (free_port(), free_port());
    let rig = Rig::new(ListenSiteToSite::DESCRIPTOR).set("Listening Port", http).set("RAW Port", raw);
    let agent = configure(rig.set("Input Ports", "input, port")).start();
    agent.wait_until("it listens", |_| TcpStream::connect(("127.0.0.1", http)).is_ok());
    Listening { agent, http, raw }
}

fn content(size: &str) -> Vec<u8> {
    b"abcdefghijklmnopqrstuvw".repeat(size.parse::<usize>().unwrap() / 23 + 1)[..size.parse().unwrap()].to_vec()
}

pub fn with_items(rig: Rig, sizes: &str) -> Rig {
    sizes.split(',').fold(rig, |rig, size| rig.input_with(content(size), &[(SIZE, size)]))
}

pub fn feed(agent: &Running, size: &str) {
    agent.feed_with(content(size), &[(SIZE, size)]);
}

/// The sizes of the items on `success`, as [`Site::taken`](crate::nifi::Site::taken) gives them.
pub fn sizes(outputs: &Outputs) -> String {
    let verdicts = outputs.on("success").iter().map(|item| match item.attribute(SIZE) {
        size if item.content == content(size) => size,
        _ => "damaged",
    });
    verdicts.collect::<Vec<_>>().join(",")
}
