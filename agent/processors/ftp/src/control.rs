//! The connection that carries commands and replies (RFC 959).

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use weir_net::{Stream, Tls};
use weir_remote::{Fault, Outcome};

const LONGEST_REPLY: u64 = 64 * 1024;
const CLOSING: u16 = 421;

pub struct Reply {
    pub code: u16,
    /// All its lines, with their codes.
    pub text: String,
}

impl Reply {
    /// What follows the code.
    pub fn message(&self) -> &str {
        self.text.get(4..).unwrap_or_default().trim()
    }

    /// Fails unless the code's first digit is `class`.
    pub fn expect(self, class: u16) -> Outcome<Self> {
        if self.code / 100 == class {
            return Ok(self);
        }
        let text = format!("the server answered {:?}", self.text.trim());
        Err(match self.code {
            550 | 553 if text.to_ascii_lowercase().contains("denied") => Fault::Denied(text),
            450.. => Fault::Refused(text),
            _ => Fault::Broken(text),
        })
    }
}

pub fn is_one_line(text: &str) -> bool {
    !text.contains(['\r', '\n', '\0'])
}

pub async fn within<T>(limit: Duration, step: impl Future<Output = io::Result<T>>) -> Outcome<T> {
    let late = |_| Fault::Broken(format!("the server was silent for {limit:?}"));
    Ok(tokio::time::timeout(limit, step).await.map_err(late)??)
}

pub struct Control {
    stream: BufReader<Stream>,
    timeout: Duration,
}

impl Control {
    pub fn new(stream: Stream, timeout: Duration) -> Self {
        Self { stream: BufReader::new(stream), timeout }
    }

    pub fn stream(&self) -> &Stream {
        self.stream.get_ref()
    }

    /// What came in the clear and is unread is dropped.
    pub async fn secure(self, host: &str, tls: &Tls) -> Outcome<Self> {
        Ok(Self::new(within(self.timeout, self.stream.into_inner().start_tls(host, tls)).await?, self.timeout))
    }

    /// Every command goes through here, so that no name can add another.
    pub async fn send(&mut self, lines: &[String]) -> Outcome {
        if !lines.iter().all(|line| is_one_line(line)) {
            return Err(Fault::Invalid("a line break cannot be part of an FTP command".into()));
        }
        let text = lines.join("\r\n") + "\r\n";
        within(self.timeout, self.stream.write_all(text.as_bytes())).await?;
        within(self.timeout, self.stream.flush()).await
    }

    pub async fn reply(&mut self) -> Outcome<Reply> {
        let (mut text, mut limited) = (Vec::new(), (&mut self.stream).take(LONGEST_REPLY));
        loop {
            let start = text.len();
            within(self.timeout, limited.read_until(b'\n', &mut text)).await?;
            if text.len() == start || !text.ends_with(b"\n") {
                return Err(Fault::broken("the server closed the connection, or its reply has no end"));
            }
            let code = text.get(..3).and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
            let code = code.ok_or_else(|| Fault::broken("the server does not speak FTP"))?;
            if text[start..].starts_with(&text[..3]) && text[start + 3] != b'-' {
                let reply = Reply { code, text: String::from_utf8_lossy(&text).into_owned() };
                return if code == CLOSING { reply.expect(2) } else { Ok(reply) };
            }
        }
    }

    /// Boxed, since the many callers would each hold a copy of it.
    pub fn ask<'a>(&'a mut self, verb: &str, argument: &str) -> impl Future<Output = Outcome<Reply>> + use<'a> {
        let line = if argument.is_empty() { verb.to_owned() } else { format!("{verb} {argument}") };
        Box::pin(async move {
            self.send(&[line]).await?;
            self.reply().await
        })
    }

    /// Asks, and fails unless the server says that it is done.
    pub async fn order(&mut self, verb: &str, argument: &str) -> Outcome<Reply> {
        self.ask(verb, argument).await?.expect(2)
    }
}
