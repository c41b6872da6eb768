//! Finds the fields of a message. It accepts what either NiFi or MiNiFi C++ does, and bodies of several lines.

use std::ops::Range;

/// The highest priority that the RFCs define. NiFi takes any three digits, and so does [`Message::parse`].
pub const MAX_PRIORITY: u16 = 191;

/// The fields that RFC 5424 and RFC 3164 share, as ranges of the parsed bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    pub priority: u16,
    /// The priority as it was written.
    pub priority_digits: Range<usize>,
    pub version: Option<Range<usize>>,
    /// `None` stands for RFC 5424's `-`.
    pub timestamp: Option<Range<usize>>,
    /// May be RFC 5424's `-`.
    pub hostname: Range<usize>,
    /// All that follows the host name, without a final line ending.
    pub body: Range<usize>,
    /// Whether the timestamp has the form of RFC 3164, `Oct 11 22:14:15`.
    pub bsd: bool,
}

/// The parts of an RFC 5424 body. Each but the text may be `-`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Details {
    pub app_name: Range<usize>,
    pub proc_id: Range<usize>,
    pub msg_id: Range<usize>,
    /// All elements, with their brackets and escapes.
    pub structured_data: Range<usize>,
    pub text: Range<usize>,
}

impl Message {
    /// Parses `<PRIORITY>[VERSION ]TIMESTAMP HOSTNAME BODY`.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut scan = Scan { bytes: without_line_ending(bytes), at: 0 };
        scan.byte(b'<')?;
        let priority_digits = scan.digits(3)?;
        scan.byte(b'>')?;
        let priority = bytes[priority_digits.clone()].iter().fold(0, |sum, digit| sum * 10 + u16::from(digit - b'0'));
        let version = scan.attempt(|scan| scan.digits(2).filter(|_| scan.space().is_some()));
        scan.space();

        let start = scan.at;
        let bsd = scan.peek()?.is_ascii_uppercase();
        let timestamp = if scan.byte(b'-').is_some() {
            None
        } else {
            if bsd { scan.bsd_timestamp() } else { scan.iso_timestamp() }?;
            Some(start..scan.at)
        };
        scan.space()?;

        let hostname = scan.word(255)?;
        // A BSD sender may leave the host out, and then `sshd[7]:` must not pass for one.
        if bsd && !bytes[hostname.clone()].iter().all(|&byte| is_hostname_byte(byte)) {
            return None;
        }
        Some(Self { priority, priority_digits, version, timestamp, hostname, body: scan.rest(), bsd })
    }

    pub fn severity(&self) -> u16 {
        self.priority % 8
    }

    pub fn facility(&self) -> u16 {
        self.priority / 8
    }

    /// Splits the body, if the message follows RFC 5424 all the way. `bytes` are those that were parsed.
    pub fn details(&self, bytes: &[u8]) -> Option<Details> {
        if self.bsd || self.version.is_none() {
            return None;
        }
        let mut scan = Scan { bytes: &bytes[..self.body.end], at: self.body.start };
        let (app_name, proc_id, msg_id) = (scan.word(48)?, scan.word(128)?, scan.word(32)?);
        let start = scan.at;
        if scan.byte(b'-').is_none() {
            scan.element()?;
            while scan.attempt(Scan::element).is_some() {}
        }
        let structured_data = start..scan.at;
        scan.space();
        Some(Details { app_name, proc_id, msg_id, structured_data, text: scan.rest() })
    }
}

/// Drops the one LF or CRLF that many senders put at the end of a datagram or of a counted message.
pub fn without_line_ending(bytes: &[u8]) -> &[u8] {
    match bytes {
        [line @ .., b'\r', b'\n'] | [line @ .., b'\n'] => line,
        _ => bytes,
    }
}

fn is_hostname_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_' | b':' | b'@' | b'(' | b')' | b'|' | 0x80..)
}

struct Scan<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Scan<'_> {
    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    fn rest(&self) -> Range<usize> {
        self.at..self.bytes.len()
    }

    /// Runs `step`, and takes nothing if it fails.
    fn attempt<T>(&mut self, step: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.at;
        let found = step(self);
        if found.is_none() {
            self.at = start;
        }
        found
    }

    fn one(&mut self, accepts: impl Fn(u8) -> bool) -> Option<()> {
        accepts(self.peek()?).then(|| self.at += 1)
    }

    fn byte(&mut self, wanted: u8) -> Option<()> {
        self.one(|byte| byte == wanted)
    }

    fn space(&mut self) -> Option<()> {
        self.one(|byte| byte.is_ascii_whitespace())
    }

    /// From one to `most` bytes.
    fn run(&mut self, most: usize, accepts: impl Fn(u8) -> bool) -> Option<Range<usize>> {
        let start = self.at;
        self.at += self.bytes[start..].iter().take(most).take_while(|&&byte| accepts(byte)).count();
        (self.at > start).then_some(start..self.at)
    }

    fn digits(&mut self, most: usize) -> Option<Range<usize>> {
        self.run(most, |byte| byte.is_ascii_digit())
    }

    /// A field and the space after it.
    fn word(&mut self, most: usize) -> Option<Range<usize>> {
        let word = self.run(most, |byte| byte > b' ')?;
        self.space().map(|()| word)
    }

    /// Text of a fixed form, in which `0` stands for any digit.
    fn shape<const N: usize>(&mut self, shape: &[u8; N]) -> Option<()> {
        let text = self.bytes[self.at..].first_chunk::<N>()?;
        // No early exit, so that the comparison compiles to a few vector instructions.
        let fits = text.iter().zip(shape).fold(true, |fits, (&byte, &wanted)| {
            fits & (byte.wrapping_sub(wanted) <= if wanted == b'0' { 9 } else { 0 })
        });
        fits.then(|| self.at += N)
    }

    fn iso_timestamp(&mut self) -> Option<()> {
        self.shape(b"0000-00-00T00:00:00")?;
        if self.byte(b'.').is_some() {
            self.digits(9)?;
        }
        if self.one(|byte| matches!(byte, b'+' | b'-')).is_some() {
            return self.shape(b"00:00");
        }
        self.byte(b'Z');
        Some(())
    }

    fn bsd_timestamp(&mut self) -> Option<()> {
        self.one(|byte| byte.is_ascii_uppercase())?;
        self.run(2, |byte| byte.is_ascii_lowercase()).filter(|letters| letters.len() == 2)?;
        self.run(2, |byte| byte.is_ascii_whitespace())?;
        self.digits(2)?;
        self.space()?;
        self.shape(b"00:00:00")
    }

    /// One `[id name="value" ...]`. A bracket inside a value does not end it, escaped or not.
    fn element(&mut self) -> Option<()> {
        self.byte(b'[')?;
        self.one(|byte| byte != b']')?;
        let mut quoted = false;
        loop {
            let byte = self.peek()?;
            self.at += 1;
            match byte {
                b']' if !quoted => return Some(()),
                b'"' => quoted = !quoted,
                b'\\' => self.one(|_| true)?,
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shared fields joined by `|`, and the same for the details.
    fn fields(text: &str) -> Option<(String, Option<String>)> {
        let message = Message::parse(text.as_bytes())?;
        let details = message.details(text.as_bytes()).map(|found| {
            [found.app_name, found.proc_id, found.msg_id, found.structured_data, found.text].map(|range| &text[range])
        });
        let Message { priority_digits, version, timestamp, hostname, body, .. } = message;
        let shared = [priority_digits, version.unwrap_or(0..0), timestamp.unwrap_or(0..0), hostname, body];
        Some((shared.map(|range| &text[range]).join("|"), details.map(|details| details.join("|"))))
    }

    #[test]
    fn finds_the_fields() {
        let cases = [
            ("<34>Oct  1 22:14:15 pump su: no\n", "34||Oct  1 22:14:15|pump|su: no", None),
            ("<0>Oct 11 22:14:15 fe80::1 a\nb", "0||Oct 11 22:14:15|fe80::1|a\nb", None),
            ("<7>1 Oct 1 22:14:15 h ", "7|1|Oct 1 22:14:15|h|", None),
            ("<13>2024-02-03T04:05:06+01:00 h app: x", "13||2024-02-03T04:05:06+01:00|h|app: x", None),
            ("<13>1 2024-02-03T04:05:06 h free text", "13|1|2024-02-03T04:05:06|h|free text", None),
            ("<13>1 - - - - - -", "13|1||-|- - - -", Some("-|-|-|-|")),
            ("<13>1 - h a 1 m - [x] é\r\n", "13|1||h|a 1 m - [x] é", Some("a|1|m|-|[x] é")),
            ("<13>1 - h a 1 m [open", "13|1||h|a 1 m [open", None),
            (
                r#"<165>1 2024-02-03T04:05:06.003Z h a 1 m [x k="\"]\\"][y] [z]"#,
                r#"165|1|2024-02-03T04:05:06.003Z|h|a 1 m [x k="\"]\\"][y] [z]"#,
                Some(r#"a|1|m|[x k="\"]\\"][y]|[z]"#),
            ),
        ];
        for (text, shared, details) in cases {
            assert_eq!(fields(text), Some((shared.to_owned(), details.map(str::to_owned))), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_not_syslog() {
        let cases = [
            "",
            "hello",
            "<>1 - h x",
            "<1234>1 - h x",
            "<13>hello",
            "<13>1 - h",
            "<13>1 2024-02-03 04:05:06 h x",
            "<13>1 2024-02-03T04:05:06+0100 h x",
            "<13>Oct 11 22:14:15 sshd[7]: x",
        ];
        for text in cases {
            assert_eq!(fields(text), None, "{text}");
        }
    }

    #[test]
    fn every_priority_is_parsed_in_both_formats() {
        for priority in 0..=MAX_PRIORITY {
            for rest in ["1 2024-02-03T04:05:06Z h a - - - x", "Oct 11 22:14:15 h x"] {
                let message = Message::parse(format!("<{priority}>{rest}").as_bytes()).unwrap();
                assert_eq!(message.facility() * 8 + message.severity(), priority);
            }
        }
    }

    #[test]
    fn generated_messages_parse_to_their_parts_and_damaged_ones_stay_in_bounds() {
        for seed in 0..5000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut text_of = |pieces: &[&str], count: Range<usize>| -> String {
                (0..random.usize(count)).map(|_| *random.choice(pieces).unwrap()).collect()
            };
            let [host, app, process, id] = [(); 4].map(|()| text_of(&["a", "7", "-", "[", "é"], 1..12));
            let data = format!("[a k=\"{}\"]", text_of(&["x", " ", "\\\"", "\\]", "\\\\", "[", "水"], 0..9));
            let text = text_of(&["x", " ", "]", "[", "\"", "\ny", "水"], 0..30);
            let line = format!("<86>1 2024-02-03T04:05:06.5-07:00 {host} {app} {process} {id} {data}{data} {text}");
            assert_eq!(fields(&line).unwrap().1.unwrap(), format!("{app}|{process}|{id}|{data}{data}|{text}"));

            let mut damaged = line.into_bytes();
            damaged.truncate(random.usize(1..=damaged.len()));
            let place = random.usize(..damaged.len());
            damaged[place] = random.u8(..);
            if let Some(message) = Message::parse(&damaged) {
                let last = message.details(&damaged).map_or(message.body, |details| details.text);
                assert!(damaged.get(last).is_some(), "{seed}");
            }
        }
    }
}
