//! Reading flow files and secret files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

const MAX_FILE_BYTES: usize = 4 << 20;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// The text of a file, without a byte order mark. The error is a clause that names the cause.
pub fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("the file cannot be read: {error}"))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(format!("the file is over the limit of {} MiB", MAX_FILE_BYTES >> 20));
    }
    if bytes.starts_with(GZIP_MAGIC) {
        return Err("the file is compressed with gzip, which weir does not read; unpack it".to_owned());
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
        format!("the file is not UTF-8 text, from line {line} on; save it as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
