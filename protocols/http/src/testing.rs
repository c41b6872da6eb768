//! A scripted server, for what a real one cannot be made to do.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use crate::Headers;

/// A request as it arrived.
#[derive(Clone)]
pub struct Heard {
    /// The method and the target: `POST /items`.
    pub line: String,
    pub headers: Headers,
    pub body: Vec<u8>,
    /// Connections are numbered from 0.
    pub connection: usize,
}

impl Heard {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

/// A server on loopback that lasts as long as the process.
pub struct FakeServer {
    /// `http://127.0.0.1:<port>`
    pub url: String,
    heard: Arc<Mutex<Vec<Heard>>>,
}

impl FakeServer {
    /// Answers each request with the text that `script` returns. An empty text closes the connection.
    pub fn start(script: impl FnMut(&Heard) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), heard: Arc::default() };
        let (heard, script) = (server.heard.clone(), Arc::new(Mutex::new(script)));
        thread::spawn(move || {
            for (connection, stream) in listener.incoming().flatten().enumerate() {
                let (heard, script) = (heard.clone(), script.clone());
                thread::spawn(move || {
                    let mut input = BufReader::new(&stream);
                    while let Ok(request) = read_request(&mut input, connection) {
                        heard.lock().push(request.clone());
                        let answer = script.lock()(&request);
                        if answer.is_empty() || (&stream).write_all(answer.as_bytes()).is_err() {
                            break;
                        }
                    }
                });
            }
        });
        server
    }

    pub fn heard(&self) -> Vec<Heard> {
        self.heard.lock().clone()
    }
}

/// A whole response. Each of `headers` is a line without its ending.
pub fn reply(status: u16, headers: &[&str], body: &str) -> String {
    let headers: String = headers.iter().flat_map(|line| [line, "\r\n"]).collect();
    format!("HTTP/1.1 {status} Scripted\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
}

fn read_request(input: &mut BufReader<&TcpStream>, connection: usize) -> io::Result<Heard> {
    let mut heard = Heard { line: line(input)?, headers: Headers::default(), body: Vec::new(), connection };
    heard.line = heard.line.replace(" HTTP/1.1", "");
    while let Some((name, value)) = line(input)?.split_once(':') {
        heard.headers.add(name.to_owned(), value.trim());
    }
    let size = heard.headers.get("Content-Length").map_or(0, |size| size.parse().unwrap());
    input.take(size).read_to_end(&mut heard.body)?;
    let mut chunked = heard.headers.get("Transfer-Encoding").is_some();
    while chunked {
        let size = u64::from_str_radix(&line(input)?, 16).unwrap();
        input.take(size).read_to_end(&mut heard.body)?;
        line(input)?;
        chunked = size > 0;
    }
    Ok(heard)
}

fn line(input: &mut impl BufRead) -> io::Result<String> {
    input.lines().next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))
}
