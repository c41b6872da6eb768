//! The part of ASN.1's basic encoding that SNMP uses: one-byte tags and definite lengths.

pub(crate) const INTEGER: u8 = 2;
pub(crate) const OCTETS: u8 = 4;
pub(crate) const NULL: u8 = 5;
pub(crate) const OID: u8 = 6;
pub(crate) const SEQUENCE: u8 = 0x30;

/// Each method gives `None` for bytes that are malformed, or not what it expects.
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn any(&mut self) -> Option<(u8, &'a [u8])> {
        let (&[tag, first], mut rest) = self.0.split_first_chunk()?;
        let length = match first {
            0..=0x7F => first.into(),
            0x81..=0x84 => {
                let digits = rest.split_off(..usize::from(first - 0x80))?;
                digits.iter().fold(0, |length, &digit| length << 8 | usize::from(digit))
            }
            _ => return None,
        };
        let body = rest.split_off(..length)?;
        self.0 = rest;
        Some((tag, body))
    }

    pub fn take(&mut self, wanted: u8) -> Option<&'a [u8]> {
        self.any().filter(|(tag, _)| *tag == wanted).map(|(_, body)| body)
    }

    pub fn sequence(&mut self) -> Option<Self> {
        self.take(SEQUENCE).map(Self)
    }

    pub fn integer(&mut self) -> Option<i64> {
        signed(self.take(INTEGER)?)
    }
}

pub(crate) fn signed(bytes: &[u8]) -> Option<i64> {
    let (first, rest) = bytes.split_first().filter(|_| bytes.len() <= 8)?;
    Some(rest.iter().fold(i64::from(first.cast_signed()), |number, &byte| number << 8 | i64::from(byte)))
}

/// Many devices leave out the zero that should come before a high bit.
pub(crate) fn unsigned(bytes: &[u8]) -> Option<u64> {
    bytes.iter().try_fold(0u64, |number, &byte| Some(number.checked_mul(256)? | u64::from(byte)))
}

pub(crate) fn wrap(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    let mut out = Vec::with_capacity(length + 6);
    out.push(tag);
    let digits = length.to_be_bytes();
    let digits = &digits[(length.leading_zeros() as usize / 8).min(digits.len() - 1)..];
    out.extend((length >= 0x80).then_some(0x80 | digits.len() as u8));
    out.extend(digits);
    parts.iter().for_each(|part| out.extend_from_slice(part));
    out
}

/// The fewest bytes of two's complement.
pub(crate) fn number_bytes(number: i128) -> Vec<u8> {
    let sign_bits = if number < 0 { number.leading_ones() } else { number.leading_zeros() };
    number.to_be_bytes()[(sign_bits as usize - 1) / 8..].to_vec()
}

pub(crate) fn integer(number: i64) -> Vec<u8> {
    wrap(INTEGER, &[&number_bytes(number.into())])
}

pub(crate) fn octets(bytes: &[u8]) -> Vec<u8> {
    wrap(OCTETS, &[bytes])
}
