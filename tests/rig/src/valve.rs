use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::spawn;

use crate::wait_until;

/// A relay to a loopback port that cuts every connection once a number of bytes has passed, either way.
pub struct Valve {
    pub port: u16,
    passed: Arc<AtomicUsize>,
    limit: Arc<AtomicUsize>,
}

impl Valve {
    pub fn start(target: u16, limit: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a loopback port is free");
        let port = listener.local_addr().expect("it is bound").port();
        let (passed, limit) = (Arc::<AtomicUsize>::default(), Arc::new(AtomicUsize::new(limit)));
        let valve = Self { port, passed: passed.clone(), limit: limit.clone() };
        spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(("127.0.0.1", target)).expect("the server listens");
                let (client, server) = (Arc::new(client), Arc::new(server));
                for (from, to) in [(client.clone(), server.clone()), (server, client)] {
                    let (passed, limit) = (passed.clone(), limit.clone());
                    spawn(move || {
                        let mut piece = [0; 16384];
                        while let Ok(size @ 1..) = (&*from).read(&mut piece)
                            && passed.load(SeqCst) < limit.load(SeqCst)
                            && (&*to).write_all(&piece[..size]).is_ok()
                        {
                            passed.fetch_add(size, SeqCst);
                        }
                        [from, to].iter().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
                    });
                }
            }
        });
        valve
    }

    pub fn passed(&self) -> usize {
        self.passed.load(SeqCst)
    }

    pub fn wait_until_shut(&self) {
        wait_until("the valve has shut", || self.passed() >= self.limit.load(SeqCst));
    }

    pub fn open(&self) {
        self.limit.store(usize::MAX, SeqCst);
    }
}
