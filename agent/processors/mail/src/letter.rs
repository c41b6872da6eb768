//! Makes a mail of an item, and streams it.

use std::io;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use httpdate::fmt_http_date;
use weir_api::ContentPieces;
use weir_api::prelude::*;
use weir_processors_http::shared::{UNKNOWN_TYPE, is_token};

use crate::headers::{self, address_list, mailboxes};
use crate::wire::Wire;

/// Base64 has no `_`, so this is in no body.
const BOUNDARY: &str = "=_next_part";
/// The bytes in one line of Base64.
const LINE: usize = 57;
const SEND_AT: usize = 64 * 1024;
/// Headers that no attribute may give, beside `Content-*`.
const OURS: [&str; 9] = ["From", "To", "Cc", "Bcc", "Reply-To", "Subject", "Date", "MIME-Version", "X-Mailer"];

#[derive(Properties)]
pub(crate) struct LetterProperties {
    /// The sender, as `a@example.com` or `Name <a@example.com>`. A native flow writes it `From`, as `from` is the
    /// input.
    #[property]
    from: Expr,
    /// The recipients, separated by commas.
    #[property]
    to: Option<Expr>,
    /// Those who get a copy.
    #[property(name = "CC")]
    cc: Option<Expr>,
    /// Those who get a copy that the others do not see.
    #[property(name = "BCC")]
    bcc: Option<Expr>,
    /// Those who should get replies.
    #[property(name = "Reply-To")]
    reply_to: Option<Expr>,
    /// The subject.
    #[property(default = "Message from NiFi", native_default = "Message from weir")]
    subject: Expr,
    /// The text. Without one, a native flow attaches the content unless `Attach File` says otherwise.
    #[property]
    message: Option<Expr>,
    /// Use the content as the text, instead of `Message`.
    #[property(name = "FlowFile Content as Message", alias = "email-ff-content-as-message", default = "false")]
    content_as_message: Expr<bool>,
    /// The type of the text.
    #[property(default = "text/plain")]
    content_type: Expr,
    /// The character set of the content as the text, and so of every text.
    #[property(default = "UTF-8")]
    input_character_set: Charset,
    /// Attach the content, under its `filename` and `mime.type`.
    #[property(java_default = "false", cpp_default = "false")]
    attach_file: Option<bool>,
    /// List the attributes after the text.
    #[property(default = "false")]
    include_all_attributes_in_message: bool,
    /// The `X-Mailer` header.
    #[property(name = "SMTP X-Mailer Header", default = "NiFi", native_default = "weir")]
    mailer: Expr,
    /// Attributes whose whole name matches are sent as headers, except for `Content-*` and those that properties give.
    #[property(
        name = "Attributes to Send as Headers Regular Expression",
        alias = "attribute-name-regex",
        alias = "Attributes to Send as Headers (Regex)"
    )]
    header_pattern: Option<Regex>,
}

pub(crate) struct Letter {
    pub sender: String,
    pub recipients: Vec<String>,
    /// Lines to send as they are, each followed by contents to send as one run of Base64.
    sections: Vec<(String, Vec<Content>)>,
}

impl LetterProperties {
    pub fn check(&self) -> Result<()> {
        let lists = [("To", &self.to), ("CC", &self.cc), ("BCC", &self.bcc), ("Reply-To", &self.reply_to)];
        let lists = lists.map(|(name, list)| (name, list.as_ref()));
        if lists[..3].iter().all(|(_, list)| list.is_none()) {
            return Err(Error::property("To", "give To, CC or BCC"));
        }
        for (name, list) in lists.into_iter().chain([("From", Some(&self.from))]) {
            list.and_then(Expr::constant).map(|list| mailboxes(list)).transpose().or_blame(name)?;
        }
        Ok(())
    }

    pub fn compose(&self, item: &Item) -> Result<Letter> {
        let list = |list: Option<&Expr>| list.map_or(Ok(Vec::new()), |list| mailboxes(&list.text(item)?));
        let (from, to, cc) = (list(Some(&self.from))?, list(self.to.as_ref())?, list(self.cc.as_ref())?);
        let (bcc, reply_to) = (list(self.bcc.as_ref())?, list(self.reply_to.as_ref())?);
        let sender = from.first().ok_or_else(|| Error::invalid("the mail has no sender"))?.address.clone();
        let recipients: Vec<_> = to.iter().chain(&cc).chain(&bcc).map(|mailbox| mailbox.address.clone()).collect();
        if recipients.is_empty() {
            return Err(Error::invalid("the mail has no recipient"));
        }
        let mut head = String::new();
        for (name, list) in [("From", from), ("To", to), ("Cc", cc), ("Reply-To", reply_to)] {
            head.extend((!list.is_empty()).then(|| format!("{name}: {}\r\n", address_list(&list))));
        }
        self.add_headers(item, sender.rsplit_once('@').map_or("localhost", |(_, domain)| domain), &mut head)?;
        Ok(Letter { sender, recipients, sections: self.sections(item, head)? })
    }

    fn add_headers(&self, item: &Item, domain: &str, head: &mut String) -> Result<()> {
        let mut add = |name: &str, value: &str| *head += &format!("{name}: {}\r\n", headers::text(value));
        add("Subject", &self.subject.text(item)?);
        add("Date", &fmt_http_date(SystemTime::now().max(UNIX_EPOCH)).replace("GMT", "+0000"));
        add("X-Mailer", &self.mailer.text(item)?);
        add("MIME-Version", "1.0");
        let mut has_id = false;
        if let Some(pattern) = &self.header_pattern {
            for (name, value) in item.attributes() {
                let is_ours = OURS.iter().any(|ours| ours.eq_ignore_ascii_case(name))
                    || name.to_lowercase().starts_with("content-");
                if is_ours || !pattern.matches(name)? {
                    continue;
                }
                if !is_token(name) || name.starts_with('.') {
                    return Err(Error::invalid(format_args!("the attribute {name:?} cannot be the name of a header")));
                }
                has_id |= name.eq_ignore_ascii_case("Message-ID");
                add(name, &value);
            }
        }
        if !has_id {
            add("Message-ID", &format!("<{}@{domain}>", item.id()));
        }
        Ok(())
    }

    fn sections(&self, item: &Item, head: String) -> Result<Vec<(String, Vec<Content>)>> {
        let charset = self.input_character_set;
        let encoded = |text: &str| Content::from(charset.encode(text).into_owned());
        let mut text = match (*self.content_as_message.get(item)?, &self.message) {
            (true, _) => vec![item.content()],
            (false, Some(message)) => vec![encoded(&message.text(item)?)],
            (false, None) => Vec::new(),
        };
        let attaches = self.attach_file.unwrap_or(text.is_empty());
        text.extend(self.include_all_attributes_in_message.then(|| encoded(&attribute_list(item))));
        let mut text_type = self.content_type.text(item)?.into_owned();
        if !text_type.to_lowercase().contains("charset=") {
            text_type += &format!("; charset=\"{}\"", charset.name());
        }
        let text_head = part_head(&text_type)?;
        if !attaches {
            return Ok(vec![(format!("{head}{text_head}\r\n"), text)]);
        }
        let file_head =
            part_head(item.get("mime.type").as_deref().filter(|it| !it.is_empty()).unwrap_or(UNKNOWN_TYPE))?;
        let name = headers::file_name(&item.get("filename").unwrap_or_default());
        let mixed = format!("Content-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\r\n");
        Ok(vec![
            (format!("{head}{mixed}\r\n--{BOUNDARY}\r\n{text_head}\r\n"), text),
            (
                format!("\r\n--{BOUNDARY}\r\n{file_head}Content-Disposition: attachment;\r\n {name}\r\n\r\n"),
                vec![item.content()],
            ),
            (format!("\r\n--{BOUNDARY}--\r\n"), Vec::new()),
        ])
    }
}

fn part_head(media_type: &str) -> Result<String> {
    if !headers::is_plain(media_type) {
        return Err(Error::invalid(format_args!("{:?} is not a content type", format!("{media_type:.100}"))));
    }
    // These two families may not be in Base64, and readers would show such a part as garbage.
    let is_composite = ["message/", "multipart/"].iter().any(|family| media_type.starts_with(family));
    let media_type = if is_composite { UNKNOWN_TYPE } else { media_type };
    Ok(format!("Content-Type: {media_type}\r\nContent-Transfer-Encoding: base64\r\n"))
}

fn attribute_list(item: &Item) -> String {
    let entered = fmt_http_date(UNIX_EPOCH + Duration::from_millis(item.entry_date()));
    let line = |name: &str, value: &dyn std::fmt::Display| format!("\n\t{name} = '{value}'");
    let facts = line("id", &item.id()) + &line("entryDate", &entered) + &line("fileSize", &item.len());
    let attributes: String = item.attributes().map(|(name, value)| line(name, &value)).collect();
    format!("\n\n{:-<50}\n\nStandard FlowFile Metadata:{facts}\nFlowFile Attributes:{attributes}\n", "")
}

impl Letter {
    pub fn least_size(&self) -> u64 {
        let encoded = |content: &Content| content.len() / LINE as u64 * 78;
        self.sections.iter().map(|(lines, body)| lines.len() as u64 + body.iter().map(encoded).sum::<u64>()).sum()
    }

    /// Sends the mail and its closing dot. No line of it starts with a dot, so none needs escaping.
    pub async fn write(&self, wire: &mut Wire) -> io::Result<()> {
        let (mut out, mut unencoded) = (String::new(), Vec::new());
        for (lines, body) in &self.sections {
            out += lines;
            for content in body {
                let mut pieces = ContentPieces::new(content.clone());
                while let Some(piece) = pieces.next().await? {
                    unencoded.extend_from_slice(&piece);
                    let whole_lines = unencoded.len() / LINE * LINE;
                    encode(unencoded.drain(..whole_lines).as_slice(), &mut out);
                    if out.len() >= SEND_AT {
                        wire.send(out.as_bytes()).await?;
                        out.clear();
                    }
                }
            }
            encode(unencoded.drain(..).as_slice(), &mut out);
        }
        wire.say(&(out + ".")).await
    }
}

fn encode(bytes: &[u8], out: &mut String) {
    let encoded = BASE64_STANDARD.encode(bytes);
    for start in (0..encoded.len()).step_by(LINE / 3 * 4) {
        out.push_str(&encoded[start..encoded.len().min(start + LINE / 3 * 4)]);
        out.push_str("\r\n");
    }
}
