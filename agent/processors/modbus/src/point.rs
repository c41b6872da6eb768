//! One value of a device: where it is, and how its bytes become a number.

use weir_record::Value;

use crate::frame::Table;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// True unless all these bits of the register are clear.
    Bits(u16),
    /// With its size in bytes. A single byte is the low one of its register.
    Unsigned(u8),
    Signed(u8),
    Float32,
    Float64,
    /// With its size in characters.
    Text(u8),
}

impl Kind {
    pub const BOOL: Self = Self::Bits(u16::MAX);

    /// The type with this name, which is in lower case: ours, that of IEC 61131, or one that manuals use.
    pub fn named(name: &str) -> Option<Self> {
        const NAMES: [(Kind, &str); 11] = [
            (Kind::BOOL, "bool boolean bit"),
            (Kind::Unsigned(1), "uint8 u8 usint byte"),
            (Kind::Unsigned(2), "uint16 u16 uint word int16u"),
            (Kind::Unsigned(4), "uint32 u32 udint dword int32u"),
            (Kind::Unsigned(8), "uint64 u64 ulint lword int64u"),
            (Kind::Signed(1), "int8 i8 s8 sint"),
            (Kind::Signed(2), "int16 i16 s16 int"),
            (Kind::Signed(4), "int32 i32 s32 dint"),
            (Kind::Signed(8), "int64 i64 s64 lint"),
            (Kind::Float32, "float32 f32 float real"),
            (Kind::Float64, "float64 f64 double lreal"),
        ];
        let number_after = |prefix| name.strip_prefix(prefix)?.parse::<u8>().ok();
        (meaning(&NAMES, name))
            .or_else(|| number_after("bit").filter(|bit| *bit < 16).map(|bit| Self::Bits(1 << bit)))
            .or_else(|| number_after("string").filter(|size| (1..=250).contains(size)).map(Self::Text))
    }

    pub fn registers(self) -> u16 {
        match self {
            Self::Bits(_) => 1,
            Self::Unsigned(size) | Self::Signed(size) | Self::Text(size) => size.div_ceil(2).into(),
            Self::Float32 => 2,
            Self::Float64 => 4,
        }
    }

    /// The value at `offset` registers or bits into an answer's data.
    pub fn decode(self, table: Table, data: &[u8], offset: usize, order: Order) -> Value {
        if table.has_bits() {
            return Value::Bool(data[offset / 8] >> (offset % 8) & 1 == 1);
        }
        let words = &data.as_chunks::<2>().0[offset..][..self.registers().into()];
        let word = |&[first, second]: &[u8; 2]| if order.swaps_bytes { [second, first] } else { [first, second] };
        let append = |bits: u64, next| bits << 16 | u64::from(u16::from_be_bytes(word(next)));
        let bits = if order.swaps_words { words.iter().rfold(0, append) } else { words.iter().fold(0, append) };
        let unused = |size: u8| 64 - 8 * u32::from(size);
        match self {
            Self::Bits(mask) => Value::Bool(bits as u16 & mask != 0),
            Self::Unsigned(size) => {
                let whole = bits & u64::MAX >> unused(size);
                i64::try_from(whole).map_or_else(|_| Value::number(&whole.to_string()), Value::Int)
            }
            Self::Signed(size) => Value::Int((bits << unused(size)).cast_signed() >> unused(size)),
            Self::Float32 => Value::Float(f32::from_bits(bits as u32)),
            Self::Float64 => Value::Double(f64::from_bits(bits)),
            Self::Text(size) => {
                let bytes: Vec<u8> =
                    words.iter().flat_map(word).take(size.into()).take_while(|byte| *byte != 0).collect();
                String::from_utf8_lossy(&bytes).trim_end().into()
            }
        }
    }
}

/// What `word` stands for, in a list of meanings and their words.
pub fn meaning<T: Copy>(list: &[(T, &str)], word: &str) -> Option<T> {
    list.iter().find(|(_, words)| words.split(' ').any(|known| known == word)).map(|(meaning, _)| *meaning)
}

/// How a device departs from sending the most significant byte first.
#[derive(Clone, Copy, Default)]
pub struct Order {
    pub swaps_words: bool,
    pub swaps_bytes: bool,
}

/// `(raw * factor + offset) / divisor`. With whole numbers here, 2304 at a scale of 0.1 is exactly 230.4.
#[derive(Clone, Copy)]
pub struct Scale {
    factor: f64,
    offset: f64,
    divisor: f64,
}

impl Scale {
    /// `None` if it changes nothing.
    pub fn new(factor: f64, offset: f64) -> Option<Self> {
        let mut divisors = std::iter::successors(Some(1.0), |divisor| Some(divisor * 10.0)).take(13);
        let whole = divisors.find_map(|divisor| {
            let exact = |number: f64| Some((number * divisor).round()).filter(|whole| whole / divisor == number);
            Some(Self { factor: exact(factor)?, offset: exact(offset)?, divisor })
        });
        (factor != 1.0 || offset != 0.0).then(|| whole.unwrap_or(Self { factor, offset, divisor: 1.0 }))
    }

    pub fn apply(self, raw: &Value) -> Value {
        let scaled = (raw.as_f64().unwrap_or(f64::NAN) * self.factor + self.offset) / self.divisor;
        if matches!(raw, Value::Float(_)) { Value::Float(scaled as f32) } else { Value::Double(scaled) }
    }
}

/// A row of the register map.
#[derive(Clone)]
pub struct Point {
    pub name: String,
    /// The only device that has it.
    pub device: Option<String>,
    pub table: Table,
    pub address: u16,
    pub kind: Kind,
    pub order: Order,
    pub scale: Option<Scale>,
    pub unit: Option<String>,
}

impl Point {
    /// The address after its last register.
    pub fn end(&self) -> u32 {
        u32::from(self.address) + u32::from(self.kind.registers())
    }
}
