use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::spawn;

/// Starts an HTTP server that answers every request with `body` and lasts as long as the process. Returns its port.
pub fn body_server(body: Vec<u8>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a loopback port is free");
    let port = listener.local_addr().expect("it is bound").port();
    let answer: Arc<[u8]> =
        [format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).into_bytes(), body].concat().into();
    spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = answer.clone();
            spawn(move || attend(&stream, &answer));
        }
    });
    port
}

fn attend(mut stream: &TcpStream, answer: &[u8]) -> io::Result<()> {
    let (mut input, mut size) = (BufReader::new(stream), 0);
    while let Some(line) = input.by_ref().lines().next().transpose()? {
        if let Some(digits) = line.to_ascii_lowercase().strip_prefix("content-length:") {
            size = digits.trim().parse().map_err(io::Error::other)?;
        } else if line.is_empty() {
            io::copy(&mut input.by_ref().take(std::mem::take(&mut size)), &mut io::sink())?;
            stream.write_all(answer)?;
        }
    }
    Ok(())
}
