//! The limit on what a compressed body may expand to.

use std::io::{self, Read, Take};

use flate2::read::MultiGzDecoder;

const FREE: u64 = 64 * 1024 * 1024;
const MOST_TIMES: u64 = 250;

/// The most bytes that `compressed` bytes may become.
pub fn most_expanded(compressed: u64) -> u64 {
    FREE.saturating_add(compressed.saturating_mul(MOST_TIMES))
}

/// Expands gzip, and fails past [`most_expanded`].
pub(crate) struct Expanding<R> {
    /// The `Take` only counts.
    decoder: MultiGzDecoder<Take<R>>,
    expanded: u64,
}

impl<R: Read> Expanding<R> {
    pub fn new(compressed: R) -> Self {
        Self { decoder: MultiGzDecoder::new(compressed.take(u64::MAX)), expanded: 0 }
    }
}

impl<R: Read> Read for Expanding<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer)?;
        self.expanded += length as u64;
        if self.expanded > most_expanded(u64::MAX - self.decoder.get_ref().limit()) {
            return Err(io::Error::other("the body expands to more than 64 MiB plus 250 times its size"));
        }
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::GzEncoder;

    use super::*;

    #[test]
    fn expansion_ends_at_the_limit() {
        let mut mebibyte = Vec::new();
        GzEncoder::new(io::repeat(0).take(1 << 20), Compression::best()).read_to_end(&mut mebibyte).unwrap();
        let expand = |times| io::copy(&mut Expanding::new(&mebibyte.repeat(times)[..]), &mut io::sink());
        assert_eq!(expand(65).unwrap(), 65 << 20);
        assert!(expand(200).unwrap_err().to_string().contains("expands to more than"));
    }
}
