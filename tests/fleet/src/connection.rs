//! The least of an HTTP client. It keeps no buffer while it waits, and sends whatever it is told to.

use std::io;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use weir_net::{Stream, Tls};

pub struct Connection(Stream);

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// Null unless the body is JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

impl Connection {
    pub async fn open(port: u16, tls: &Tls) -> io::Result<Self> {
        Box::pin(weir_net::connect("127.0.0.1", port, Some(tls), None, Duration::from_secs(60))).await.map(Self)
    }

    pub async fn close(&mut self) {
        drop(self.0.shutdown().await);
    }

    /// `route` is a method and a path, as in `GET /healthz`. A `Content-Length` among `headers` replaces the true one.
    pub async fn request(&mut self, route: &str, headers: &[(&str, &str)], body: &[u8]) -> io::Result<Answer> {
        let mut head = format!("{route} HTTP/1.1\r\nHost: 127.0.0.1\r\n");
        head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        if headers.iter().all(|(name, _)| *name != "Content-Length") {
            head += &format!("Content-Length: {}\r\n", body.len());
        }
        self.0.write_all(&[(head + "\r\n").as_bytes(), body].concat()).await?;
        self.0.flush().await?;
        let mut received = vec![self.0.read_u8().await?];
        let mut answer = loop {
            received.reserve(4096);
            if self.0.read_buf(&mut received).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if let Some(answer) = parse(&received)? {
                break answer;
            }
        };
        let (arrived, length) = (answer.body.len(), answer.header("content-length").and_then(|it| it.parse().ok()));
        answer.body.resize(length.unwrap_or(0), 0);
        self.0.read_exact(&mut answer.body[arrived..]).await?;
        Ok(answer)
    }
}

fn parse(received: &[u8]) -> io::Result<Option<Answer>> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut response = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(length) = response.parse(received).map_err(io::Error::other)? else {
        return Ok(None);
    };
    let headers =
        response.headers.iter().map(|it| (it.name.to_owned(), String::from_utf8_lossy(it.value).into_owned()));
    Ok(Some(Answer {
        status: response.code.unwrap_or(0),
        headers: headers.collect(),
        body: received[length..].to_vec(),
    }))
}
