//! Avro's integers: zigzag, then seven bits in each byte.

/// `None` if `bytes` ends first, or the number has more than 64 bits.
#[inline]
pub fn take(bytes: &mut &[u8]) -> Option<i64> {
    let mut bits = 0;
    for (at, &byte) in bytes.iter().take(MAX_SIZE).enumerate() {
        bits |= u64::from(byte & 0x7f) << (7 * at);
        if byte < 0x80 {
            *bytes = &bytes[at + 1..];
            return Some((bits >> 1) as i64 ^ -((bits & 1) as i64));
        }
    }
    None
}

/// The most bytes of one.
pub const MAX_SIZE: usize = 10;

#[inline]
pub fn put(whole: i64, out: &mut Vec<u8>) {
    let mut bits = ((whole << 1) ^ (whole >> 63)) as u64;
    while bits >= 0x80 {
        out.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    out.push(bits as u8);
}

/// Their length, then the bytes.
#[inline]
pub fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}
