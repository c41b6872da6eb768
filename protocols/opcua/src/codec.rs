//! The binary encoding of the built-in types.

use std::fmt;

use crate::error::{Error, Result, Status, error};

pub fn malformed() -> Error {
    error("the server's answer is malformed")
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Identifier {
    Numeric(u32),
    String(String),
    Guid([u8; 16]),
    Bytes(Vec<u8>),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NodeId {
    pub namespace: u16,
    pub identifier: Identifier,
}

impl NodeId {
    pub(crate) const fn standard(number: u32) -> Self {
        Self { namespace: 0, identifier: Identifier::Numeric(number) }
    }
}

impl fmt::Display for Identifier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Numeric(number) => number.fmt(formatter),
            Self::String(text) => formatter.write_str(text),
            Self::Guid(bytes) => [3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15].iter().try_for_each(|&index| {
                write!(formatter, "{}{:02x}", if matches!(index, 5 | 7 | 8 | 10) { "-" } else { "" }, bytes[index])
            }),
            Self::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(formatter, "{byte:02x}")),
        }
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.identifier {
            Identifier::Numeric(_) => 'i',
            Identifier::String(_) => 's',
            Identifier::Guid(_) => 'g',
            Identifier::Bytes(_) => 'b',
        };
        write!(formatter, "ns={};{kind}={}", self.namespace, self.identifier)
    }
}

#[derive(Default)]
pub struct Encoder(pub Vec<u8>);

impl Encoder {
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn u8(&mut self, number: u8) -> &mut Self {
        self.raw(&[number])
    }

    pub fn u32(&mut self, number: u32) -> &mut Self {
        self.raw(&number.to_le_bytes())
    }

    /// A string, a byte string or an array that is absent.
    pub fn null(&mut self) -> &mut Self {
        self.u32(u32::MAX)
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.u32(bytes.len() as u32).raw(bytes)
    }

    pub fn bytes_or_null(&mut self, bytes: &[u8]) -> &mut Self {
        if bytes.is_empty() { self.null() } else { self.bytes(bytes) }
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.bytes_or_null(text.as_bytes())
    }

    pub fn localized(&mut self, text: &str) -> &mut Self {
        self.u8(2).text(text)
    }

    pub fn qualified(&mut self, namespace: u16, name: &str) -> &mut Self {
        self.raw(&namespace.to_le_bytes()).text(name)
    }

    /// The id of a node that the specification defines.
    pub fn standard(&mut self, number: u16) -> &mut Self {
        self.raw(&[1, 0]).raw(&number.to_le_bytes())
    }

    pub fn node(&mut self, node: &NodeId) -> &mut Self {
        let namespace = node.namespace.to_le_bytes();
        match &node.identifier {
            Identifier::Numeric(number) => self.u8(2).raw(&namespace).u32(*number),
            Identifier::String(text) => self.u8(3).raw(&namespace).text(text),
            Identifier::Guid(bytes) => self.u8(4).raw(&namespace).raw(bytes),
            Identifier::Bytes(bytes) => self.u8(5).raw(&namespace).bytes(bytes),
        }
    }

    /// An extension object, by the id of its binary encoding.
    pub fn object(&mut self, encoding: u16, body: &Self) -> &mut Self {
        self.standard(encoding).u8(1).bytes(&body.0)
    }
}

pub struct Decoder<'a>(pub &'a [u8]);

impl<'a> Decoder<'a> {
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(malformed)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| malformed())
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn status(&mut self) -> Result<Status> {
        self.u32().map(Status)
    }

    /// The length of an array or a string. An absent one is empty.
    pub fn count(&mut self) -> Result<usize> {
        let count = usize::try_from(self.u32()?.cast_signed()).unwrap_or(0);
        if count > self.0.len() { Err(malformed()) } else { Ok(count) }
    }

    /// The length of an array that must have this one.
    pub fn expect_count(&mut self, count: usize) -> Result<()> {
        if self.count()? == count { Ok(()) } else { Err(malformed()) }
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.count()?;
        self.take(length)
    }

    pub fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    pub fn skip_texts(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.bytes().map(drop))
    }

    pub fn skip_text_array(&mut self) -> Result<()> {
        let count = self.count()?;
        self.skip_texts(count)
    }

    pub fn localized(&mut self) -> Result<String> {
        let mask = self.u8()?;
        self.skip_texts((mask & 1).into())?;
        if mask & 2 == 0 { Ok(String::new()) } else { self.text() }
    }

    pub fn qualified(&mut self) -> Result<String> {
        self.u16()?;
        self.text()
    }

    /// A node id, which may be an expanded one. `None` if it is on another server or names its namespace by URI.
    pub fn node(&mut self) -> Result<Option<NodeId>> {
        let form = self.u8()?;
        let (namespace, identifier) = match form & 0x3F {
            0 => (0, Identifier::Numeric(self.u8()?.into())),
            1 => (self.u8()?.into(), Identifier::Numeric(self.u16()?.into())),
            2 => (self.u16()?, Identifier::Numeric(self.u32()?)),
            3 => (self.u16()?, Identifier::String(self.text()?)),
            4 => (self.u16()?, Identifier::Guid(self.array()?)),
            5 => (self.u16()?, Identifier::Bytes(self.bytes()?.to_vec())),
            _ => return Err(malformed()),
        };
        let has_uri = form & 0x80 != 0 && !self.bytes()?.is_empty();
        let is_remote = form & 0x40 != 0 && self.u32()? != 0;
        Ok((!has_uri && !is_remote).then_some(NodeId { namespace, identifier }))
    }

    pub fn skip_object(&mut self) -> Result<()> {
        self.node()?;
        let has_body = self.u8()? != 0;
        self.skip_texts(has_body.into())
    }

    pub fn skip_diagnostics(&mut self) -> Result<()> {
        loop {
            let mask = self.u8()?;
            self.take(4 * (mask & 0x0F).count_ones() as usize)?;
            self.skip_texts((mask >> 4 & 1).into())?;
            self.take(4 * usize::from(mask >> 5 & 1))?;
            if mask & 0x40 == 0 {
                return Ok(());
            }
        }
    }
}
