//! Turns the messages of one sender into items.

use std::io;
use std::net::IpAddr;
use std::time::Instant;

use weir_api::prelude::*;
use weir_listening::Replies;
use weir_listening::tcp::Conversation;
use weir_listening::udp::Mailbox;
use weir_syslog::{Frame, Framer, MAX_PRIORITY, Message, without_line_ending};

use crate::ListenSyslog;

const BYTE_ORDER_MARK: char = '\u{feff}';
/// The attributes whose values are parts of the message.
const FIELDS: [&str; 10] = [
    "syslog.priority",
    "syslog.version",
    "syslog.timestamp",
    "syslog.hostname",
    "syslog.body",
    "syslog.app_name",
    "syslog.proc_id",
    "syslog.msg_id",
    "syslog.structured_data",
    "syslog.msg",
];

/// How messages are read, whatever brings them.
pub struct Format {
    pub dialect: Dialect,
    pub charset: Charset,
    pub parse: bool,
    pub delimiter: Vec<u8>,
    /// The largest message.
    pub limit: usize,
    /// How many messages one item may hold.
    pub join: usize,
    /// How many items one commit may hold.
    pub batch: usize,
}

pub struct Inbox<'a> {
    intake: Intake,
    format: &'a Format,
    sender: Option<IpAddr>,
    shared: Attributes,
    fields: Attributes,
    joined: Vec<u8>,
    joined_count: usize,
    uncommitted: usize,
}

impl<'a> Inbox<'a> {
    pub fn new(intake: Intake, format: &'a Format, protocol: &str, port: u16) -> Self {
        let mut shared = Attributes::from_iter([("syslog.protocol", protocol), ("syslog.port", &port.to_string())]);
        if format.dialect != Dialect::Cpp {
            shared.set("mime.type", "text/plain");
        }
        if format.parse {
            shared.set("syslog.valid", "true");
        }
        let fields = FIELDS.into_iter().map(|name| (name, "")).collect();
        Self { intake, format, sender: None, shared, fields, joined: Vec::new(), joined_count: 0, uncommitted: 0 }
    }

    /// Says who sends the messages that follow.
    pub fn set_sender(&mut self, sender: IpAddr) {
        if self.sender.replace(sender) != Some(sender) {
            self.end_joined_item();
            self.shared.set("syslog.sender", &sender.to_canonical().to_string());
        }
    }

    pub fn accept(&mut self, message: &[u8]) {
        let Format { dialect, charset, parse, join, ref delimiter, .. } = *self.format;
        let message = if dialect == Dialect::Native { without_line_ending(message) } else { message };
        if message.is_empty() {
            return;
        }
        if join > 1 {
            self.joined.extend_from_slice(if self.joined_count > 0 { delimiter } else { &[] });
            self.joined.extend_from_slice(message);
            self.joined_count += 1;
            if self.joined_count == join {
                self.end_joined_item();
            }
            return;
        }
        let mut item = self.item(message);
        if parse && describe(&mut item, &self.fields, &charset.decode(message), dialect).is_none() {
            return self.reject(item, "the message follows neither RFC 5424 nor RFC 3164");
        }
        self.intake.push(item, ListenSyslog::SUCCESS);
        self.uncommitted += 1;
        if self.uncommitted == self.format.batch {
            self.commit();
        }
    }

    pub fn accept_fragment(&mut self, start: &[u8]) {
        self.reject(self.item(start), "the connection ended in the middle of the message");
    }

    pub fn report_oversized(&self) {
        self.intake.report(format_args!(
            "skipped a message from {} that is larger than the Receive Buffer Size of {} bytes",
            self.shared.get("syslog.sender").unwrap_or_default(),
            self.format.limit
        ));
    }

    pub fn commit(&mut self) {
        self.end_joined_item();
        self.uncommitted = 0;
        if !self.intake.is_empty() {
            self.intake.commit();
        }
    }

    fn item(&self, content: &[u8]) -> Item {
        let mut item = Item::from_bytes(content);
        item.set_all(&self.shared);
        item
    }

    fn reject(&mut self, mut item: Item, reason: &str) {
        item.set("syslog.valid", "false");
        self.intake.reject(item, Error::invalid(reason).via(ListenSyslog::INVALID));
    }

    fn end_joined_item(&mut self) {
        if std::mem::take(&mut self.joined_count) > 0 {
            let content = std::mem::take(&mut self.joined);
            self.intake.push(self.item(&content), ListenSyslog::SUCCESS);
        }
    }
}

impl Mailbox for Inbox<'_> {
    fn take(&mut self, sender: IpAddr, datagram: &[u8]) {
        self.set_sender(sender);
        if datagram.len() > self.format.limit { self.report_oversized() } else { self.accept(datagram) }
    }

    fn end_burst(&mut self) -> Option<Instant> {
        self.commit();
        None
    }

    fn flush(&mut self) {
        self.commit();
    }
}

/// The messages of a connection.
pub struct Frames<'a> {
    framer: Framer,
    inbox: Inbox<'a>,
    /// The start of the next message.
    unfinished: Vec<u8>,
}

impl<'a> Frames<'a> {
    pub fn new(mut inbox: Inbox<'a>, sender: IpAddr) -> Self {
        inbox.set_sender(sender);
        Self { framer: Framer::new(&inbox.format.delimiter, inbox.format.limit), inbox, unfinished: Vec::new() }
    }

    fn accept(&mut self, frame: Frame) {
        match frame {
            Frame::Message(range) => self.inbox.accept(&self.unfinished[range]),
            Frame::Truncated(range) => self.inbox.accept_fragment(&self.unfinished[range]),
            Frame::Oversized => self.inbox.report_oversized(),
        }
    }
}

impl Conversation for Frames<'_> {
    fn take(&mut self, bytes: &[u8], _: &mut Replies) -> io::Result<()> {
        self.unfinished.extend_from_slice(bytes);
        let mut position = 0;
        while let Some(frame) = self.framer.next(&self.unfinished, &mut position) {
            self.accept(frame);
        }
        self.unfinished.drain(..position);
        self.inbox.commit();
        Ok(())
    }

    fn rest(&mut self) -> Option<Instant> {
        self.unfinished.shrink_to(2 * self.unfinished.len());
        None
    }

    /// The last message needs no delimiter, if it was the sender who ended the connection.
    fn finish(&mut self, sender_closed: bool) {
        match self.framer.finish(&self.unfinished, 0) {
            Some(Frame::Message(range)) if !sender_closed => self.accept(Frame::Truncated(range)),
            Some(frame) => self.accept(frame),
            None => {}
        }
        self.inbox.commit();
    }
}

/// Sets the attributes of a message, unless the dialect finds it invalid.
fn describe(item: &mut Item, fields: &Attributes, text: &str, dialect: Dialect) -> Option<()> {
    let message = Message::parse(text.as_bytes())?;
    let details = if dialect == Dialect::Java { None } else { message.details(text.as_bytes()) };
    let valid = match dialect {
        Dialect::Native => message.priority <= MAX_PRIORITY,
        Dialect::Java => true,
        Dialect::Cpp => message.bsd || (details.is_some() && message.priority <= MAX_PRIORITY),
    };
    valid.then_some(())?;

    let is_cpp = dialect == Dialect::Cpp;
    let mut words = details.as_ref().map_or(&message.body, |details| &details.text).clone();
    // RFC 5424 marks UTF-8 with a byte order mark, which is no part of the text.
    if dialect == Dialect::Native && details.is_some() && text[words.clone()].starts_with(BYTE_ORDER_MARK) {
        words.start += BYTE_ORDER_MARK.len_utf8();
    }
    let (severity, facility) = (message.severity(), message.facility());
    let parts: [_; FIELDS.len()] = [
        Some(message.priority_digits),
        message.version,
        message.timestamp.or(is_cpp.then_some(0..0)),
        Some(message.hostname).filter(|name| is_cpp || &text[name.clone()] != "-"),
        (!is_cpp).then_some(message.body),
        details.as_ref().map(|details| details.app_name.clone()),
        details.as_ref().map(|details| details.proc_id.clone()),
        details.as_ref().map(|details| details.msg_id.clone()),
        details.map(|details| details.structured_data),
        (dialect != Dialect::Java).then_some(words),
    ];
    let mut number = itoa::Buffer::new();
    item.set("syslog.severity", number.format(severity));
    item.set("syslog.facility", number.format(facility));
    item.set_parts(fields, text, parts.into_iter());
    Some(())
}
