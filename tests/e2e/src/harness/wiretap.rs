use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{iter, thread};

use bytes::BytesMut;
use rumqttc::Packet;
use weir_rig::{Mosquitto, free_port};

/// A relay in front of a broker, which records MQTT 3.1.1 connections and can cut them.
pub struct Wiretap {
    pub port: u16,
    connections: Arc<Mutex<Vec<Connection>>>,
}

struct Connection {
    client: TcpStream,
    from_client: Recording,
    from_broker: Recording,
}

type Recording = Arc<Mutex<BytesMut>>;

/// The whole packets of one connection.
pub struct Transcript {
    pub from_client: Vec<Packet>,
    pub from_broker: Vec<Packet>,
}

impl Wiretap {
    pub fn new(broker: &Mosquitto) -> Self {
        let tap = Self { port: free_port(), connections: Arc::default() };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, tap.port)).unwrap();
        let (connections, broker_port) = (tap.connections.clone(), broker.port);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(broker) = TcpStream::connect((Ipv4Addr::LOCALHOST, broker_port)) else { continue };
                let (from_client, from_broker) = (relay(&client, &broker), relay(&broker, &client));
                connections.lock().unwrap().push(Connection { client, from_client, from_broker });
            }
        });
        tap
    }

    pub fn cut(&self) {
        for connection in self.connections.lock().unwrap().iter() {
            let _ = connection.client.shutdown(Shutdown::Both);
        }
    }

    pub fn transcripts(&self) -> Vec<Transcript> {
        let packets = |recording: &Recording| {
            let mut bytes = recording.lock().unwrap().clone();
            iter::from_fn(|| Packet::read(&mut bytes, usize::MAX).ok()).collect()
        };
        let transcript = |connection: &Connection| Transcript {
            from_client: packets(&connection.from_client),
            from_broker: packets(&connection.from_broker),
        };
        self.connections.lock().unwrap().iter().map(transcript).collect()
    }
}

fn relay(from: &TcpStream, to: &TcpStream) -> Recording {
    let recording = Recording::default();
    let (mut from, mut to, bytes) = (from.try_clone().unwrap(), to.try_clone().unwrap(), recording.clone());
    thread::spawn(move || {
        let mut buffer = [0; 16 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            bytes.lock().unwrap().extend_from_slice(&buffer[..length]);
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
    recording
}
