//! Searches bytes eight at a time, for tests that `memchr` does not offer.
//!
//! A test sets the top bit of the first byte that it is looking for, and of no earlier one.

const ONES: u64 = u64::MAX / 255;
pub(crate) const TOP_BITS: u64 = ONES << 7;

/// Tests for a byte below `limit`, which is ASCII.
#[inline]
pub(crate) fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & TOP_BITS
}

#[inline]
pub(crate) fn equal(word: u64, byte: u8) -> u64 {
    below(word ^ (ONES * u64::from(byte)), 1)
}

/// How many bytes come before the first that `test` finds. The test must not find the letter `a`.
#[inline]
pub(crate) fn count_until(bytes: &[u8], test: impl Fn(u64) -> u64) -> usize {
    let offset = |found: u64| found.trailing_zeros() as usize / 8;
    let Some(last) = bytes.last_chunk::<8>() else {
        let padded = bytes.iter().rfold(ONES * u64::from(b'a'), |word, &byte| word << 8 | u64::from(byte));
        return offset(test(padded)).min(bytes.len());
    };
    for (index, word) in bytes.as_chunks::<8>().0.iter().enumerate() {
        let found = test(u64::from_le_bytes(*word));
        if found != 0 {
            return index * 8 + offset(found);
        }
    }
    bytes.len() - 8 + offset(test(u64::from_le_bytes(*last)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_plain_loop_finds() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let bytes: Vec<u8> = (0..random.usize(..30)).map(|_| random.u8(..)).collect();
            let expected = bytes.iter().take_while(|&&byte| byte >= 14 && byte != b'"').count();
            assert_eq!(count_until(&bytes, |word| below(word, 14) | equal(word, b'"')), expected, "{bytes:?}");
        }
    }
}
