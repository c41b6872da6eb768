//! The values of variables.

use jiff::Timestamp;

use crate::codec::{Decoder, Encoder, Identifier, malformed};
use crate::error::{Result, Status, error};

/// The start of 1970, in OPC UA's tenths of a microsecond since 1601.
const EPOCH: i64 = 116_444_736_000_000_000;
const DEEPEST: u8 = 16;
/// Of the elements of all arrays in one answer, which take more memory than their bytes.
pub const MOST_ELEMENTS: usize = 250_000;

/// The built-in types from number 1 on, and the sizes of those that have one.
const TYPES: [(&str, u8); 25] = [
    ("Boolean", 1),
    ("SByte", 1),
    ("Byte", 1),
    ("Int16", 2),
    ("UInt16", 2),
    ("Int32", 4),
    ("UInt32", 4),
    ("Int64", 8),
    ("UInt64", 8),
    ("Float", 4),
    ("Double", 8),
    ("String", 0),
    ("DateTime", 8),
    ("Guid", 16),
    ("ByteString", 0),
    ("XmlElement", 0),
    ("NodeId", 0),
    ("ExpandedNodeId", 0),
    ("StatusCode", 4),
    ("QualifiedName", 0),
    ("LocalizedText", 0),
    ("ExtensionObject", 0),
    ("DataValue", 0),
    ("Variant", 0),
    ("DiagnosticInfo", 0),
];

pub(crate) fn now() -> [u8; 8] {
    (Timestamp::now().as_microsecond() * 10 + EPOCH).to_le_bytes()
}

pub enum Scalar {
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    Float(f32),
    Double(f64),
    /// Also names and ids.
    Text(String),
    Bytes(Vec<u8>),
    Time(Timestamp),
    /// A structure, which has no meaning without the server's description of it.
    Opaque,
}

#[derive(Default)]
pub struct Variant {
    /// The number of the built-in type, which is 0 for no value.
    pub kind: u8,
    pub is_array: bool,
    /// An array of several dimensions is flat.
    pub elements: Vec<Scalar>,
}

#[derive(Default)]
pub struct DataValue {
    pub value: Variant,
    pub status: Status,
    /// The source's time, or else the server's.
    pub time: Option<Timestamp>,
}

impl Variant {
    /// One value of the type with this name.
    pub fn scalar(type_name: &str, value: Scalar) -> Self {
        let kind = TYPES.iter().position(|(name, _)| *name == type_name).map_or(0, |index| index as u8 + 1);
        Self { kind, is_array: false, elements: vec![value] }
    }

    fn description(&self) -> (&'static str, u8) {
        *TYPES.get(usize::from(self.kind).wrapping_sub(1)).unwrap_or(&("", 0))
    }

    pub fn type_name(&self) -> &'static str {
        self.description().0
    }

    /// The size of one element, or 0 if it varies.
    pub fn element_size(&self) -> usize {
        self.description().1.into()
    }

    /// Only single truth values, numbers and strings are written.
    pub(crate) fn encode(&self, out: &mut Encoder) {
        let (out, size) = (out.u8(self.kind), self.element_size());
        match &self.elements[..] {
            [Scalar::Bool(truth)] => out.u8((*truth).into()),
            [Scalar::Signed(number)] => out.raw(&number.to_le_bytes()[..size]),
            [Scalar::Unsigned(number)] => out.raw(&number.to_le_bytes()[..size]),
            [Scalar::Float(number)] => out.raw(&number.to_le_bytes()),
            [Scalar::Double(number)] => out.raw(&number.to_le_bytes()),
            [Scalar::Text(text)] => out.bytes(text.as_bytes()),
            _ => unreachable!("no other value is made for writing"),
        };
    }
}

impl Decoder<'_> {
    /// `room` is how many more elements may be read.
    pub(crate) fn data_value(&mut self, depth: u8, room: &mut usize) -> Result<DataValue> {
        let (mask, mut data) = (self.u8()?, DataValue::default());
        if mask & 1 != 0 {
            data.value = self.variant(depth, room)?;
        }
        if mask & 2 != 0 {
            data.status = self.status()?;
        }
        for (time, picoseconds) in [(0x04, 0x10), (0x08, 0x20)] {
            if mask & time != 0 {
                data.time = data.time.or(Some(self.time()?));
            }
            if mask & picoseconds != 0 {
                self.u16()?;
            }
        }
        Ok(data)
    }

    fn time(&mut self) -> Result<Timestamp> {
        let ticks = i64::from_le_bytes(self.array()?).max(0);
        Ok(Timestamp::from_microsecond((ticks - EPOCH).div_euclid(10)).unwrap_or(Timestamp::MAX))
    }

    fn variant(&mut self, depth: u8, room: &mut usize) -> Result<Variant> {
        let mask = self.u8()?;
        let mut variant = Variant { kind: mask & 0x3F, is_array: mask & 0x80 != 0, elements: Vec::new() };
        let count = if variant.is_array { self.count()? } else { (variant.kind != 0).into() };
        let left = room.checked_sub(count).filter(|_| depth < DEEPEST);
        *room = left.ok_or_else(|| error("the values have more than 250,000 elements or 16 levels"))?;
        for _ in 0..count {
            variant.elements.push(self.scalar(&variant, depth + 1, room)?);
        }
        if mask & 0x40 != 0 {
            let dimensions = self.count()?;
            self.take(4 * dimensions)?;
        }
        Ok(variant)
    }

    fn scalar(&mut self, of: &Variant, depth: u8, room: &mut usize) -> Result<Scalar> {
        let size = of.element_size();
        let mut bits = || self.take(size).map(|bytes| bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte)));
        Ok(match of.kind {
            1 => Scalar::Bool(bits()? != 0),
            2 | 4 | 6 | 8 => Scalar::Signed((bits()? << (64 - 8 * size)).cast_signed() >> (64 - 8 * size)),
            3 | 5 | 7 | 9 | 19 => Scalar::Unsigned(bits()?),
            10 => Scalar::Float(f32::from_bits(bits()? as u32)),
            11 => Scalar::Double(f64::from_bits(bits()?)),
            12 | 16 => Scalar::Text(self.text()?),
            13 => Scalar::Time(self.time()?),
            14 => Scalar::Text(Identifier::Guid(self.array()?).to_string()),
            15 => Scalar::Bytes(self.bytes()?.to_vec()),
            17 | 18 => self.node()?.map_or(Scalar::Opaque, |node| Scalar::Text(node.to_string())),
            20 => Scalar::Text(self.qualified()?),
            21 => Scalar::Text(self.localized()?),
            22 => self.skip_object().map(|()| Scalar::Opaque)?,
            23 => self.data_value(depth, room).map(|_| Scalar::Opaque)?,
            24 => self.variant(depth, room).map(|_| Scalar::Opaque)?,
            25 => self.skip_diagnostics().map(|()| Scalar::Opaque)?,
            _ => return Err(malformed()),
        })
    }
}
