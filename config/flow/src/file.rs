//! Reading flow files and secret files.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

const MAX_FILE_BYTES: usize = 16 << 20;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// The text of a file, unpacked and without a byte order mark. The error is a clause that names the cause.
pub fn read_text(path: &Path) -> Result<String, String> {
    decode_text(BufReader::new(weir_policy::open(path).map_err(unreadable)?))
}

/// Like [`read_text`], from the bytes of a file.
pub fn decode_text(mut input: impl BufRead) -> Result<String, String> {
    let (mut bytes, limit) = (Vec::new(), MAX_FILE_BYTES as u64 + 1);
    if input.fill_buf().map_err(unreadable)?.starts_with(GZIP_MAGIC) {
        let unpacked = MultiGzDecoder::new(input.take(limit)).take(limit).read_to_end(&mut bytes);
        unpacked.map_err(|error| format!("the gzip data of the file is damaged: {error}"))?;
    } else {
        input.take(limit).read_to_end(&mut bytes).map_err(unreadable)?;
    }
    if bytes.len() > MAX_FILE_BYTES {
        return Err(format!("the file is over the limit of {} MiB", MAX_FILE_BYTES >> 20));
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
        format!("the file is not UTF-8 text, from line {line} on; save it as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn unreadable(error: io::Error) -> String {
    format!("the file cannot be read: {error}")
}
