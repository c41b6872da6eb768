//! A link that fails once.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

#[derive(Clone, Copy)]
pub enum Fault {
    /// Lets this many messages pass, and cuts the next: before it, or in its middle.
    Cut { after: usize, midway: bool },
    /// Changes a letter of an item's content.
    Damage,
}

#[derive(Clone, Default)]
pub struct Relay(Arc<Mutex<Option<Fault>>>);

impl Relay {
    /// Returns a port that leads to `target`.
    pub fn to(&self, target: u16) -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, relay) = (listener.local_addr().unwrap().port(), self.clone());
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(("127.0.0.1", target)) else { continue };
                for (from, to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    let relay = relay.clone();
                    thread::spawn(move || relay.forward(from, to));
                }
            }
        });
        port
    }

    pub fn arm(&self, fault: Fault) {
        *self.0.lock() = Some(fault);
    }

    /// Disarms the relay, and returns whether the fault had happened.
    pub fn has_struck(&self) -> bool {
        self.0.lock().take().is_none()
    }

    fn forward(&self, mut from: TcpStream, mut to: TcpStream) {
        let _ = to.set_nodelay(true);
        let mut buffer = vec![0; 65536];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let passing = self.meddle(&mut buffer[..count]);
            if to.write_all(&buffer[..passing]).is_err() || passing < count {
                break;
            }
        }
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    }

    fn meddle(&self, message: &mut [u8]) -> usize {
        let mut fault = self.0.lock();
        match &mut *fault {
            &mut Some(Fault::Cut { after: 0, midway }) => {
                *fault = None;
                return if midway { message.len() / 2 } else { 0 };
            }
            Some(Fault::Cut { after, .. }) => *after -= 1,
            Some(Fault::Damage) => {
                if let Some(at) = message.windows(8).position(|part| part == b"ijklmnop") {
                    message[at] = b'!';
                    *fault = None;
                }
            }
            None => {}
        }
        message.len()
    }
}
