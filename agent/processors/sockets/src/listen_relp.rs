use std::io::{self, Write};
use std::time::Instant;

use weir_api::prelude::*;
use weir_listening::tcp::Conversation;
use weir_listening::{Replies, Unread, sender_text};

use crate::receiving::{Batching, Caller, Inbox, Joining, LARGEST_MESSAGE, Protocol, TcpPort};

/// Receives messages over RELP, the acknowledged protocol of rsyslog's `omrelp`. ParseSyslog reads their fields.
///
/// A message is acknowledged only once it is safe, so the sender keeps what a crash would lose. A message may have 16 MB;
/// a larger or malformed one ends its connection. librelp's compression and anonymous TLS are not supported.
///
/// Tested against rsyslog.
#[derive(Processor)]
#[processor(name = "ListenRELP", input = forbidden, serial)]
#[route(success, "A message, or several that were joined.")]
#[writes("relp.sender", "The sender's IP address and port; in a flow from NiFi, after a slash.")]
#[writes("relp.port", "The port that took the connection.")]
#[writes("relp.command", "The frame's command, usually `syslog`.")]
#[writes("relp.txnr", "The transaction number, unless messages are joined.")]
#[writes("mime.type", "`text/plain`.")]
#[inert("Max Size of Message Queue", "senders are slowed, and nothing is dropped from a queue", unless = "10000")]
#[inert(
    "Worker Threads",
    "connections need no threads",
    alias = "Max Number of TCP Connections",
    alias = "Max Number of Worker Threads",
    unless = "2"
)]
#[inert("Receive Buffer Size", "a message may have 16 MB", unless = "65507 B")]
pub struct ListenRelp {
    #[property(flatten)]
    port: TcpPort,
    #[property(flatten)]
    batching: Batching,
}

const OFFERS: &str = "200 OK\nrelp_version=0\nrelp_software=weir\ncommands=syslog";
const LONGEST_WORD: usize = 32;
/// Half of rsyslog's window, so that it need not stop sending.
const URGENT: usize = 64;

struct Server {
    joining: Joining,
    dialect: Dialect,
}

impl Build for ListenRelp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let dialect = setup.dialect();
        self.port.serving(Box::new(Server { joining: self.batching.joining(dialect), dialect }), dialect)
    }
}

impl Protocol for Server {
    fn open(&self, caller: Caller<'_>) -> Box<dyn Conversation + '_> {
        let sender = sender_text(caller.sender, self.dialect);
        let attributes = [("relp.sender", &*sender), ("relp.port", caller.port), ("mime.type", "text/plain")];
        let inbox = Inbox::new(caller.intake, &self.joining, ListenRelp::SUCCESS, Attributes::from_iter(attributes));
        let unread = Unread::new(LARGEST_MESSAGE + 4 * LONGEST_WORD);
        Box::new(Relp { inbox, unread, answers: Vec::new(), unurged: 0 })
    }
}

struct Frame<'a> {
    number: &'a str,
    command: &'a str,
    data: &'a [u8],
}

fn malformed() -> io::Error {
    io::Error::other("the sender does not speak RELP, or uses TLS where we do not")
}

/// Takes a word off the front, and leaves what ends it.
fn word<'a>(rest: &mut &'a [u8], is_part: fn(&u8) -> bool) -> io::Result<Option<&'a str>> {
    let (word, after) = rest.split_at(rest.iter().take(LONGEST_WORD).take_while(|byte| is_part(byte)).count());
    *rest = after;
    match after.first() {
        None => Ok(None),
        Some(b' ' | b'\n') if !word.is_empty() => Ok(str::from_utf8(word).ok()),
        Some(_) => Err(malformed()),
    }
}

/// `NUMBER COMMAND LENGTH[ DATA]\n` and its length, once it is complete.
fn parse(bytes: &[u8]) -> io::Result<Option<(Frame<'_>, usize)>> {
    let rest = &mut { bytes };
    let Some(number) = word(rest, u8::is_ascii_digit)? else { return Ok(None) };
    *rest = &rest[1..];
    let Some(command) = word(rest, u8::is_ascii_alphabetic)? else { return Ok(None) };
    *rest = &rest[1..];
    let Some(length) = word(rest, u8::is_ascii_digit)? else { return Ok(None) };
    let length = length.parse::<usize>().ok().filter(|&length| length <= LARGEST_MESSAGE);
    let length = length.ok_or_else(|| io::Error::other("a message is larger than 16 MB"))?;
    let start = usize::from(rest[0] == b' ');
    match rest.get(start + length) {
        None => Ok(None),
        Some(b'\n') => {
            let frame = Frame { number, command, data: &rest[start..start + length] };
            Ok(Some((frame, bytes.len() - rest.len() + start + length + 1)))
        }
        Some(_) => Err(malformed()),
    }
}

struct Relp<'a> {
    inbox: Inbox<'a>,
    unread: Unread,
    /// To the frames of one read.
    answers: Vec<u8>,
    /// Messages that wait for their acknowledgement, and for which no checkpoint was asked.
    unurged: usize,
}

impl Conversation for Relp<'_> {
    fn acknowledges(&self) -> bool {
        true
    }

    fn take(&mut self, bytes: &[u8], replies: &mut Replies) -> io::Result<()> {
        let mut messages = 0;
        let result = self.unread.frames(bytes, |bytes| {
            let Some((Frame { number, command, data }, length)) = parse(bytes)? else { return Ok(None) };
            self.answers.extend_from_slice(number.as_bytes());
            if command == "open" {
                return writeln!(self.answers, " rsp {} {OFFERS}", OFFERS.len()).map(|()| Some(length));
            }
            self.answers.extend_from_slice(b" rsp 6 200 OK\n");
            if command == "close" {
                replies.close();
                return Ok(Some(bytes.len()));
            }
            if self.inbox.attributes.get("relp.command") != Some(command) {
                self.inbox.end_item();
                self.inbox.attributes.set("relp.command", command);
            }
            self.inbox.accept(data, |item| item.set("relp.txnr", number));
            messages += 1;
            Ok(Some(length))
        });
        if messages == 0 {
            replies.say(&self.answers);
        } else {
            let receipt = self.inbox.receipt();
            self.unurged = messages + if replies.is_waiting() { self.unurged } else { 0 };
            if self.unurged >= URGENT {
                self.unurged = 0;
                receipt.urge();
            }
            replies.acknowledge(receipt, &self.answers);
        }
        self.answers.clear();
        result
    }

    fn rest(&mut self) -> Option<Instant> {
        self.unread.shrink();
        None
    }
}
