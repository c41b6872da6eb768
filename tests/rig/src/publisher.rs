use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use bytes::BytesMut;
use rumqttc::{Connect, Packet, Publish, QoS, mqttbytes};
use socket2::SockRef;

use crate::PATIENCE;

const LARGEST_PACKET: usize = 1 << 28;

/// A blocking QoS 1 publisher that knows exactly what the broker has acknowledged.
pub struct Publisher {
    socket: TcpStream,
    outgoing: BytesMut,
    incoming: BytesMut,
    window: u16,
    in_flight: u16,
    last_id: u16,
}

impl Publisher {
    /// At most `window` messages wait for their acknowledgement.
    pub fn connect(port: u16, window: u16) -> Self {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).expect("the broker accepts connections");
        socket.set_nodelay(true).and_then(|()| socket.set_read_timeout(Some(PATIENCE))).expect("socket options");
        let mut publisher =
            Self { socket, outgoing: BytesMut::new(), incoming: BytesMut::new(), window, in_flight: 0, last_id: 0 };
        publisher.queue(Packet::Connect(Connect { keep_alive: 0, ..Connect::new("publisher") }));
        assert!(matches!(publisher.receive(), Packet::ConnAck(_)), "the broker answers CONNECT");
        publisher
    }

    pub fn publish(&mut self, topic: &str, payload: &[u8]) {
        self.last_id = self.last_id % u16::MAX + 1;
        self.queue(Packet::Publish(Publish { pkid: self.last_id, ..Publish::new(topic, QoS::AtLeastOnce, payload) }));
        self.in_flight += 1;
        if self.in_flight == self.window {
            self.drain_to(self.window / 2);
        }
    }

    /// Returns once the broker has acknowledged everything.
    pub fn flush(&mut self) {
        self.drain_to(0);
    }

    fn drain_to(&mut self, in_flight: u16) {
        while self.in_flight > in_flight {
            assert!(matches!(self.receive(), Packet::PubAck(_)), "the broker answers PUBLISH");
            self.in_flight -= 1;
        }
    }

    fn queue(&mut self, packet: Packet) {
        packet.write(&mut self.outgoing, LARGEST_PACKET).expect("the packet is valid");
    }

    fn receive(&mut self) -> Packet {
        self.socket.write_all(&self.outgoing).expect("the broker takes our packets");
        self.outgoing.clear();
        loop {
            match Packet::read(&mut self.incoming, LARGEST_PACKET) {
                Err(mqttbytes::Error::InsufficientBytes(_)) => {}
                packet => return packet.expect("the broker speaks MQTT"),
            }
            // Mosquitto keeps further answers back until TCP has confirmed the first, which may take 40 ms.
            SockRef::from(&self.socket).set_tcp_quickack(true).expect("socket options");
            let mut buffer = [0; 4096];
            let length = self.socket.read(&mut buffer).expect("the broker answers");
            assert!(length > 0, "the broker closed the connection");
            self.incoming.extend_from_slice(&buffer[..length]);
        }
    }
}
