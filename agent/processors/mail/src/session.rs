//! The server's side of one connection (RFC 5321).

use std::io;
use std::net::SocketAddr;

use tokio::io::AsyncBufReadExt;
use tokio::time::timeout;
use weir_api::Gatherer;
use weir_api::prelude::*;
use weir_listening::tcp::Seat;
use weir_net::{PeerNames, Stream, spaced_name};
use weir_processors_http::shared::{wait_for_room, wait_until_safe};

use crate::listen_smtp::{ListenSmtp, Server};
use crate::wire::{Wire, within};

const MOST_RECIPIENTS: usize = 100;
const TOO_LARGE: &str = "552 5.3.4 The message is too large";
const OUT_OF_ORDER: &str = "503 5.5.1 The commands are out of order";
const DONE: &str = "250 2.0.0 OK";

struct Session<'a> {
    server: &'a Server,
    intake: Intake,
    seat: &'a Seat,
    peer: SocketAddr,
    needs_tls: bool,
    names: Option<PeerNames>,
    helo: Option<String>,
    /// The sender and the recipients.
    envelope: Option<(String, Vec<String>)>,
}

pub(crate) async fn attend(
    server: &Server,
    intake: Intake,
    peer: SocketAddr,
    stream: Stream,
    seat: &Seat,
) -> io::Result<()> {
    let needs_tls = server.tls.is_some();
    let mut session = Session { server, intake, seat, peer, needs_tls, names: None, helo: None, envelope: None };
    let mut wire = Wire::new(stream, server.timeout);
    wire.say(&format!("220 {} ESMTP", server.hostname)).await?;
    loop {
        seat.set_silent(true);
        let line = match seat.close.run_until_cancelled(wire.line()).await {
            Some(Ok(Some(line))) => line,
            Some(Ok(None)) => return Ok(()),
            Some(Err(error)) if error.kind() != io::ErrorKind::TimedOut => return Err(error),
            _ => {
                // A courtesy, which must not hold up a stop.
                let _ = timeout(Duration::from_secs(1), wire.say("421 4.3.2 Closing; try again later")).await;
                return Ok(());
            }
        };
        seat.set_silent(false);
        let (verb, argument) = line.split_once(' ').unwrap_or((&line, ""));
        match (verb.to_ascii_uppercase().as_str(), &server.tls) {
            ("QUIT", _) => return wire.say("221 2.0.0 Bye").await,
            ("STARTTLS", Some(tls)) if session.needs_tls => {
                wire.say("220 2.0.0 Go ahead").await?;
                let handshake = within(server.timeout, wire.into_stream().accept_tls(tls.clone()));
                let Some(stream) = seat.close.run_until_cancelled(handshake).await.transpose()? else { return Ok(()) };
                session =
                    Session { needs_tls: false, names: stream.peer_names(), helo: None, envelope: None, ..session };
                wire = Wire::new(stream, server.timeout);
            }
            ("DATA", _) => {
                let reply = session.take_mail(&mut wire).await?;
                wire.say(reply).await?;
            }
            ("EHLO", _) => wire.say(&session.greet(argument)).await?,
            (verb, _) => wire.say(session.command(verb, argument)).await?,
        }
    }
}

impl Session<'_> {
    fn greet(&mut self, name: &str) -> String {
        self.command("HELO", name);
        let Server { hostname, largest, .. } = self.server;
        let tls = if self.needs_tls { "250-STARTTLS\r\n" } else { "" };
        format!("250-{hostname}\r\n250-8BITMIME\r\n250-PIPELINING\r\n{tls}250 SIZE {largest}")
    }

    fn command(&mut self, verb: &str, argument: &str) -> &'static str {
        match (verb, &mut self.envelope) {
            ("HELO", _) => (self.helo, self.envelope) = (Some(argument.trim().to_owned()), None),
            ("RSET", _) => self.envelope = None,
            ("NOOP", _) => {}
            ("VRFY", _) => return "252 2.0.0 Any recipient is accepted",
            ("MAIL", _) if self.needs_tls => return "530 5.7.0 Use STARTTLS first",
            ("MAIL", None) if self.helo.is_some() => {
                let Some((sender, options)) = path(argument, "FROM:") else {
                    return "501 5.5.4 Use MAIL FROM:<address>";
                };
                let size = options.split(' ').find_map(|option| after(option, "SIZE=")?.parse().ok());
                if size > Some(self.server.largest) {
                    return TOO_LARGE;
                }
                self.envelope = Some((sender.to_owned(), Vec::new()));
            }
            ("RCPT", Some((_, recipients))) => match path(argument, "TO:") {
                Some(("", _)) | None => return "501 5.5.4 Use RCPT TO:<address>",
                Some(_) if recipients.len() == MOST_RECIPIENTS => return "452 4.5.3 Too many recipients",
                Some((recipient, _)) => recipients.push(recipient.to_owned()),
            },
            ("MAIL" | "RCPT", _) => return OUT_OF_ORDER,
            _ => return "502 5.5.1 The command is not known",
        }
        DONE
    }

    async fn take_mail(&mut self, wire: &mut Wire) -> io::Result<&'static str> {
        let Some((sender, recipients)) = self.envelope.take_if(|(_, recipients)| !recipients.is_empty()) else {
            return Ok(OUT_OF_ORDER);
        };
        let received = self.seat.close.run_until_cancelled(async {
            if wait_for_room(&self.intake).await.is_err() {
                return Ok(Err("452 4.3.1 No room; try again later"));
            }
            wire.say("354 End with a dot on a line of its own").await?;
            self.read_data(wire).await.map(|item| item.ok_or(TOO_LARGE))
        });
        let mut item =
            match received.await.ok_or_else(|| io::Error::other("a mail was cut off; its sender keeps it"))?? {
                Ok(item) => item,
                Err(reply) => {
                    self.intake.report(format_args!("refused a mail: {reply}"));
                    return Ok(reply);
                }
            };
        item.set("mime.type", "message/rfc822");
        item.set("smtp.src", self.peer.to_string());
        item.set("smtp.helo", self.helo.as_deref().unwrap_or_default());
        item.set("smtp.from", sender);
        for (number, recipient) in recipients.iter().enumerate() {
            item.set(&format!("smtp.recipient.{number}"), recipient);
        }
        if let Some(names) = &self.names {
            item.set("smtp.certificate.0.subjectName", spaced_name(&names.subject));
        }
        self.intake.push(item, ListenSmtp::SUCCESS);
        Ok(wait_until_safe(&self.intake.commit()).await.map_or("451 4.3.0 The store is not working", |()| DONE))
    }

    /// `None` if it was too large.
    async fn read_data(&self, wire: &mut Wire) -> io::Result<Option<Item>> {
        let (mut place, mut text) = (Place::LineStart, Vec::new());
        let mut mail = Some(Gatherer::new(self.server.contents.clone()));
        while place != Place::End {
            self.seat.set_silent(true);
            let arrived = within(wire.timeout, wire.stream.fill_buf()).await?;
            self.seat.set_silent(false);
            if arrived.is_empty() {
                return Err(io::Error::other("the client left in the middle of a mail"));
            }
            text.clear();
            let used = place.unstuff(arrived, &mut text);
            wire.stream.consume(used);
            mail.take_if(|mail| mail.size() + text.len() as u64 > self.server.largest);
            if let Some(mail) = &mut mail {
                mail.add(&text).await?;
            }
        }
        let Some(mail) = &mut mail else { return Ok(None) };
        mail.finish().await.map(Some)
    }
}

fn after<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    text.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word)).map(|(_, rest)| rest)
}

/// The address and the options. Many devices leave out the brackets.
fn path<'a>(argument: &'a str, keyword: &str) -> Option<(&'a str, &'a str)> {
    let rest = after(argument.trim_start(), keyword)?.trim_start();
    match rest.strip_prefix('<') {
        Some(bracketed) => bracketed.split_once('>'),
        None => Some(rest.split_once(' ').unwrap_or((rest, ""))),
    }
}

/// Where we are in the data. Only CRLF ends a line, so no other ending can smuggle in a second mail.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    LineStart,
    Text,
    AfterCr,
    AfterDot,
    AfterDotCr,
    End,
}

impl Place {
    /// Appends `input` without the dots that escape others, up to the mail's end. Returns the bytes used.
    fn unstuff(&mut self, input: &[u8], text: &mut Vec<u8>) -> usize {
        let mut rest = input;
        while let Some(&byte) = rest.first().filter(|_| *self != Self::End) {
            let mut used = 1;
            *self = match (*self, byte) {
                (Self::LineStart, b'.') => Self::AfterDot,
                (Self::AfterDot, b'\r') => Self::AfterDotCr,
                (Self::AfterDotCr, b'\n') => Self::End,
                (Self::AfterCr, b'\n') => {
                    text.push(byte);
                    Self::LineStart
                }
                (place, _) => {
                    text.extend((place == Self::AfterDotCr).then_some(b'\r'));
                    let cr = memchr::memchr(b'\r', rest);
                    used = cr.map_or(rest.len(), |at| at + 1);
                    text.extend_from_slice(&rest[..used]);
                    if cr.is_some() { Self::AfterCr } else { Self::Text }
                }
            };
            rest = &rest[used..];
        }
        input.len() - rest.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_however_it_is_cut() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let text: String =
                (0..random.usize(..12)).map(|_| ["a", ".", "\r", "\n", "\r\n"][random.usize(..5)]).collect();
            let text = text + "\r\n";
            let wire = format!("\r\n{text}").replace("\r\n.", "\r\n..") + ".\r\nQUIT";
            let (mut place, mut read, mut used) = (Place::LineStart, Vec::new(), 2);
            for piece in wire.as_bytes()[2..].chunks(random.usize(1..6)) {
                used += place.unstuff(piece, &mut read);
            }
            assert_eq!((String::from_utf8(read).unwrap(), &wire[used..]), (text, "QUIT"));
        }
    }
}
