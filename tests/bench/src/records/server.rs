//! Answers REST look-ups and Elasticsearch's bulk requests at once, so that only weir's side of them is measured.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;

use crate::receiver::content_length;

/// Returns the server's URL.
pub fn start() -> String {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port is free");
    let url = format!("http://{}", listener.local_addr().expect("the socket is bound"));
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            thread::spawn(move || serve(&socket));
        }
    });
    url
}

fn serve(mut socket: &TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut reader = BufReader::new(socket);
    while !reader.fill_buf()?.is_empty() {
        let mut body = vec![0; content_length(&mut reader)?.unwrap_or(0) as usize];
        reader.read_exact(&mut body)?;
        let answer = match memchr::memchr_iter(b'\n', &body).count() / 2 {
            0 => r#"{"owner":"team 7","floor":2}"#.to_owned(),
            actions => {
                format!(r#"{{"errors":false,"items":[{}]}}"#, vec![r#"{"index":{"status":201}}"#; actions].join(","))
            }
        };
        let head = format!("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {}", answer.len());
        socket.write_all(format!("{head}\r\n\r\n{answer}").as_bytes())?;
    }
    Ok(())
}
