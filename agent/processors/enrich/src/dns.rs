//! DNS questions, and answers as the text that Java's resolver gives (RFC 1035).

use std::net::{Ipv4Addr, Ipv6Addr};

use weir_api::prelude::*;

const HEADER: usize = 12;
const LONGEST_NAME: usize = 255;
const RECURSION_DESIRED: u16 = 0x0100;
const INTERNET: u16 = 1;

#[derive(Choice, Clone, Copy)]
pub(crate) enum RecordType {
    /// An IPv4 address.
    #[choice(name = "A")]
    A,
    /// An IPv6 address.
    #[choice(name = "AAAA")]
    Aaaa,
    /// The name that an alias stands for.
    #[choice(name = "CNAME")]
    Cname,
    /// A host's hardware and system.
    #[choice(name = "HINFO")]
    Hinfo,
    /// A preference and a mail server.
    #[choice(name = "MX")]
    Mx,
    /// A rule for rewriting.
    #[choice(name = "NAPTR")]
    Naptr,
    /// A name server.
    #[choice(name = "NS")]
    Ns,
    /// The name of an address.
    #[choice(name = "PTR")]
    Ptr,
    /// The start of a zone.
    #[choice(name = "SOA")]
    Soa,
    /// A priority, a weight, a port and a host.
    #[choice(name = "SRV")]
    Srv,
    /// Texts. One that is empty or has a space, a quote or a backslash is quoted.
    #[choice(name = "TXT")]
    Txt,
}

#[derive(Clone, Copy)]
enum Field {
    V4,
    V6,
    Short,
    Long,
    Name,
    Text,
}

impl RecordType {
    /// Its number and its fields, of which the last may repeat.
    fn layout(self) -> (u16, &'static [Field]) {
        use Field::{Long, Name, Short, Text, V4, V6};
        match self {
            Self::A => (1, &[V4]),
            Self::Ns => (2, &[Name]),
            Self::Cname => (5, &[Name]),
            Self::Soa => (6, &[Name, Name, Long]),
            Self::Ptr => (12, &[Name]),
            Self::Hinfo => (13, &[Text]),
            Self::Mx => (15, &[Short, Name]),
            Self::Txt => (16, &[Text]),
            Self::Aaaa => (28, &[V6]),
            Self::Srv => (33, &[Short, Short, Short, Name]),
            Self::Naptr => (35, &[Short, Short, Text, Text, Text, Name]),
        }
    }
}

pub(crate) enum Answer {
    /// None, if the name is unknown.
    Records(Vec<String>),
    Truncated,
    Fault(u8),
}

pub(crate) struct Question {
    pub bytes: Vec<u8>,
    kind: RecordType,
}

impl Question {
    /// `None` if `name` cannot be a name.
    pub fn new(id: u16, name: &str, kind: RecordType) -> Option<Self> {
        let mut bytes: Vec<u8> = [id, RECURSION_DESIRED, 1, 0, 0, 0].into_iter().flat_map(u16::to_be_bytes).collect();
        for label in name.strip_suffix('.').unwrap_or(name).split('.') {
            bytes.push(u8::try_from(label.len()).ok().filter(|length| (1..64).contains(length))?);
            bytes.extend(label.bytes());
        }
        bytes.push(0);
        let fits = bytes.len() - HEADER <= LONGEST_NAME;
        bytes.extend([kind.layout().0, INTERNET].into_iter().flat_map(u16::to_be_bytes));
        fits.then_some(Self { bytes, kind })
    }

    /// `None` if `message` is malformed, or answers something else.
    pub fn read_answer(&self, message: &[u8]) -> Option<Answer> {
        let mut reader = Reader { message, at: 0 };
        let [id_high, id_low, flags, code, _, _, count_high, count_low, ..] = reader.array::<HEADER>()?;
        let asked = &self.bytes[HEADER..];
        if self.bytes[..2] != [id_high, id_low] || flags & 0x80 == 0 {
            return None;
        }
        match code & 0x0F {
            0 | 3 if !reader.bytes(asked.len())?.eq_ignore_ascii_case(asked) => return None,
            0 if flags & 0x02 != 0 => return Some(Answer::Truncated),
            0 | 3 => {}
            fault => return Some(Answer::Fault(fault)),
        }
        let (wanted, fields) = self.kind.layout();
        let mut records = Vec::new();
        for _ in 0..u16::from_be_bytes([count_high, count_low]) {
            reader.name()?;
            let [kind_high, kind_low, .., length_high, length_low] = reader.array::<10>()?;
            let end = reader.at + usize::from(u16::from_be_bytes([length_high, length_low]));
            if u16::from_be_bytes([kind_high, kind_low]) == wanted {
                let mut texts = Vec::new();
                while reader.at < end {
                    texts.push(reader.field(fields[texts.len().min(fields.len() - 1)])?);
                }
                records.push(texts.join(" "));
            }
            reader.at = end;
        }
        Some(Answer::Records(records))
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    message: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.at += count;
        self.message.get(self.at - count..self.at)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    fn field(&mut self, field: Field) -> Option<String> {
        Some(match field {
            Field::V4 => Ipv4Addr::from(self.array::<4>()?).to_string(),
            Field::V6 => Ipv6Addr::from(self.array::<16>()?).to_string(),
            Field::Short => u16::from_be_bytes(self.array()?).to_string(),
            Field::Long => u32::from_be_bytes(self.array()?).to_string(),
            Field::Name => self.name()?,
            Field::Text => {
                let [length] = self.array()?;
                let text = String::from_utf8_lossy(self.bytes(length.into())?);
                if !text.is_empty() && !text.contains([' ', '"', '\\']) {
                    return Some(text.into_owned());
                }
                format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
            }
        })
    }

    fn name(&mut self) -> Option<String> {
        let (mut name, mut cursor, mut after_pointer) = (String::new(), *self, None);
        // The bound on the steps ends a circle of pointers.
        for _ in 0..LONGEST_NAME {
            match cursor.array()? {
                [0] => {
                    self.at = after_pointer.unwrap_or(cursor.at);
                    return Some(if name.is_empty() { ".".to_owned() } else { name });
                }
                [length @ 1..64] if name.len() < LONGEST_NAME => {
                    name += &String::from_utf8_lossy(cursor.bytes(length.into())?);
                    name.push('.');
                }
                [high @ 0xC0..=0xFF] => {
                    let [low] = cursor.array()?;
                    after_pointer.get_or_insert(cursor.at);
                    cursor.at = u16::from_be_bytes([high & 0x3F, low]).into();
                }
                _ => break,
            }
        }
        None
    }
}
