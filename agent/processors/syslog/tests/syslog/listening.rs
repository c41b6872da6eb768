//! A running listener, and plain senders.

use std::io::Write;
use std::net::{TcpStream, UdpSocket};

use weir_net::testing::free_port;
use weir_processors_syslog::ListenSyslog;
use weir_testkit::{Rig, Running};

pub struct Listening {
    pub running: Running,
    pub port: u16,
}

pub fn rig(protocol: &str) -> Rig {
    Rig::new(ListenSyslog::DESCRIPTOR).set("Address", "127.0.0.1").set("Protocol", protocol)
}

pub fn message(text: impl std::fmt::Display) -> String {
    format!("<13>1 - pump app - - - {text}")
}

impl Listening {
    pub fn start(rig: Rig) -> Self {
        let port = free_port();
        let mut running = rig.set("Port", port).start();
        running.settle();
        Self { running, port }
    }

    pub fn connect(&self) -> TcpStream {
        TcpStream::connect(("127.0.0.1", self.port)).unwrap()
    }

    /// Sends over a new connection, which ends when the result is dropped.
    pub fn stream(&self, bytes: impl AsRef<[u8]>) -> TcpStream {
        let mut stream = self.connect();
        stream.write_all(bytes.as_ref()).unwrap();
        stream
    }

    pub fn datagram(&self, bytes: impl AsRef<[u8]>) {
        UdpSocket::bind("127.0.0.1:0").unwrap().send_to(bytes.as_ref(), ("127.0.0.1", self.port)).unwrap();
    }

    /// Waits for `count` messages, and returns their texts.
    #[track_caller]
    pub fn texts(&self, count: usize) -> Vec<String> {
        let outputs = self.running.wait_for("success", count);
        outputs.on("success").iter().map(|output| output.attribute("syslog.msg").to_owned()).collect()
    }
}
