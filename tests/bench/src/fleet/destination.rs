//! Where the gateways post their readings.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use weir_rig::free_port;

/// An HTTP server that remembers each line that it has acknowledged. While it is down, it hangs up.
/// It answers the path `/indigestible` with 500.
pub struct Destination {
    port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    is_up: bool,
    lines: HashSet<String>,
    /// The path of each request, with the first word of its body.
    senders: HashSet<(String, String)>,
}

impl Destination {
    pub fn new(is_up: bool) -> Self {
        let (port, state) = (free_port(), Arc::new(Mutex::new(State { is_up, ..State::default() })));
        let (listener, shared) = (TcpListener::bind((Ipv4Addr::LOCALHOST, port)).expect("a free port"), state.clone());
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || serve(&socket, &state));
            }
        });
        Self { port, state }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn set_up(&self, is_up: bool) {
        self.state.lock().is_up = is_up;
    }

    pub fn has(&self, line: &str) -> bool {
        self.state.lock().lines.contains(line)
    }

    /// Whether a body that begins with the word `sender` was posted to `path`.
    pub fn has_heard(&self, sender: &str, path: &str) -> bool {
        self.state.lock().senders.contains(&(path.to_owned(), sender.to_owned()))
    }
}

fn serve(mut socket: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(socket);
    loop {
        let head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect::<Vec<_>>();
        let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let (Some(path), Some(length)) = (head.first().and_then(|line| line.split(' ').nth(1)), length) else {
            return Ok(());
        };
        let mut body = vec![0; length];
        reader.read_exact(&mut body)?;
        let (body, mut state) = (String::from_utf8_lossy(&body), state.lock());
        if !state.is_up {
            return Ok(());
        }
        if path == "/indigestible" {
            return socket.write_all(b"HTTP/1.1 500 Internal Server Error\r\nContent-Length: 0\r\n\r\n");
        }
        state.senders.extend(body.split(' ').next().map(|sender| (path.to_owned(), sender.to_owned())));
        state.lines.extend(body.lines().map(str::to_owned));
        socket.write_all(b"HTTP/1.1 204 No Content\r\n\r\n")?;
    }
}
