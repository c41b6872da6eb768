use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use flate2::Compression;
use flate2::read::GzEncoder;
use weir_http::Method;
use weir_http::client::{Client, Request, Response, Settings};
use weir_http::testing::{FakeServer, Heard, reply};
use weir_net::testing::free_port;
use weir_processors_http::{InvokeHttp, ListenHttp};
use weir_testkit::{Rig, Running};

/// An InvokeHTTP that does not wait long between attempts.
pub fn invoke(method: &str, url: &str) -> Rig {
    let settings = [("HTTP Method", method), ("HTTP URL", url), ("yield", "1 ms"), ("penalty", "10 ms")];
    Rig::new(InvokeHttp::DESCRIPTOR).set_all(&settings)
}

/// One that posts its input, with only its deliveries connected.
pub fn uplink(url: &str) -> Rig {
    invoke("POST", url).connected().unwired("Retry").unwired("No Retry").unwired("Failure").unwired("Response")
}

pub fn willing_server() -> FakeServer {
    FakeServer::start(|_| reply(200, &[], "ok"))
}

pub fn bodies(server: &FakeServer) -> Vec<String> {
    server.heard().iter().map(Heard::text).collect()
}

pub fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut compressed = Vec::new();
    GzEncoder::new(bytes, Compression::default()).read_to_end(&mut compressed).unwrap();
    compressed
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// A ListenHTTP on a loopback port, which it has bound.
pub struct Listening {
    pub agent: Running,
    pub port: u16,
}

impl Listening {
    pub fn start(configure: impl FnOnce(Rig) -> Rig) -> Self {
        Self::start_on(free_port(), configure)
    }

    pub fn start_on(port: u16, configure: impl FnOnce(Rig) -> Rig) -> Self {
        let rig = Rig::new(ListenHttp::DESCRIPTOR).set("Listening Port", port).set("Address", "127.0.0.1");
        let listening = Self { agent: configure(rig).start(), port };
        listening.wait_until_bound();
        listening
    }

    pub fn wait_until_bound(&self) {
        self.agent.wait_until("it listens", |_| TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/contentListener", self.port)
    }

    pub fn post(&self, headers: &[(&'static str, &str)], body: impl AsRef<[u8]>) -> Response {
        send(Method::POST, &self.url(), headers, Some(body.as_ref()))
    }

    /// Connects, and sends a POST's first line followed by `rest`.
    pub fn begin(&self, rest: &str) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(format!("POST /contentListener HTTP/1.1\r\nHost: h\r\n{rest}").as_bytes()).unwrap();
        stream
    }
}

pub fn send(method: Method, url: &str, headers: &[(&'static str, &str)], body: Option<&[u8]>) -> Response {
    let mut request = Request::new(method, url.parse().unwrap());
    request.body = body.as_ref().map(|body| body as _);
    headers.iter().for_each(|&(name, value)| request.headers.add(name, value));
    Client::new(Settings { read_timeout: Duration::from_secs(60), ..Settings::default() }).send(request).unwrap()
}

pub fn get(url: &str) -> (u16, String) {
    let response = send(Method::GET, url, &[], None);
    (response.status, io::read_to_string(response).unwrap())
}

pub fn status(mut stream: &TcpStream) -> u16 {
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).unwrap();
    String::from_utf8_lossy(&start[9..]).parse().unwrap()
}
