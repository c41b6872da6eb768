//! Measures a workbook before the library, which has no limits of its own, gets to see it.

use std::io::{Read, Seek};

use memchr::memmem;
use weir_api::prelude::*;
use weir_record::MAX_RECORD_SIZE;

const MIB: u64 = 1 << 20;
/// For the parts that are kept in memory, together.
const MAX_SHARED: u64 = 32 * MIB;
const SHARED_PARTS: [&str; 4] = ["sharedstrings.xml", "styles.xml", "workbook.xml", ".rels"];
const MAX_PARTS: usize = 10_000;
const ALWAYS_UNPACKED: u64 = 64 * MIB;
const MAX_EXPANSION: u64 = 200;
const MAX_XLS_SIZE: u64 = 32 * MIB;
const MAX_XLS_CELLS: u64 = 2_000_000;

pub fn unreadable(cause: impl std::error::Error) -> Error {
    let causes = std::iter::successors(Some(&cause as &dyn std::error::Error), |error| error.source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    Error::invalid(format!("the workbook cannot be read: {:.300}", causes.join(": ")))
}

pub fn protected() -> Error {
    Error::invalid("the workbook is protected by a password; save it without one")
}

/// Unpacks every part, since stated sizes may be false. Returns whether any sheet may have merged cells.
pub fn check_xlsx(content: &Content) -> Result<bool> {
    let mut archive = zip::ZipArchive::new(content.seekable()?).map_err(unreadable)?;
    if archive.len() > MAX_PARTS {
        return Err(Error::invalid(format!("the workbook has more than {MAX_PARTS} parts")));
    }
    let allowed = content.len().saturating_mul(MAX_EXPANSION).max(ALWAYS_UNPACKED);
    let (mut total, mut shared, mut has_merges) = (0, 0, false);
    let mut piece = Vec::new();
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(unreadable)?;
        let name = String::from_utf8_lossy(part.name_raw()).to_ascii_lowercase();
        let (is_shared, is_sheet) = (SHARED_PARTS.iter().any(|end| name.ends_with(end)), name.contains("worksheets"));
        let mut since_row = 0;
        loop {
            piece.clear();
            let length = part.by_ref().take(64 * 1024).read_to_end(&mut piece).map_err(unreadable)?;
            if length == 0 {
                break;
            }
            total += length as u64;
            shared += if is_shared { length as u64 } else { 0 };
            since_row = if is_sheet && memmem::find(&piece, b"row>").is_none() { since_row + length } else { 0 };
            // The word comes at least three times, and the end of a piece can cut only one.
            has_merges = has_merges || memmem::find(&piece, b"mergeCell").is_some();
            let excess = match () {
                () if total > allowed => format!("unpacks to more than {MAX_EXPANSION} times its size"),
                () if shared > MAX_SHARED => {
                    format!("has more than {} MiB of shared text and styles", MAX_SHARED / MIB)
                }
                () if since_row > MAX_RECORD_SIZE => format!("has a row of more than {} MiB", MAX_RECORD_SIZE >> 20),
                () => continue,
            };
            return Err(Error::invalid(format!("the workbook {excess}")));
        }
    }
    Ok(has_merges)
}

/// The library keeps each sheet of an old workbook as a full grid, so one far cell costs as much as a full sheet.
pub fn check_xls(content: &Content) -> Result<()> {
    const END_OF_SHEET: u16 = 0x0A;
    const PASSWORD: u16 = 0x2F;
    /// Formula, run of numbers, rich text, shared text, number, text, truth value or error, short number.
    const CELLS: [u16; 8] = [0x06, 0xBD, 0xD6, 0xFD, 0x203, 0x204, 0x205, 0x27E];

    let too_large = |limit| Error::invalid(format!("an xls workbook may have {limit}; save it as xlsx"));
    let mut file = cfb::CompoundFile::open(content.seekable()?).map_err(unreadable)?;
    if file.exists("EncryptedPackage") {
        return Err(protected());
    } else if content.len() > MAX_XLS_SIZE {
        return Err(too_large(format!("{} MiB", MAX_XLS_SIZE / MIB)));
    }
    let mut stream = file.open_stream("Workbook").or_else(|_| file.open_stream("Book")).map_err(unreadable)?;
    let (mut cells, mut rows, mut columns, mut head) = (0, 0, 0, [0; 4]);
    let words = |bytes: [u8; 4]| (u16::from_le_bytes([bytes[0], bytes[1]]), u16::from_le_bytes([bytes[2], bytes[3]]));
    while stream.read_exact(&mut head).is_ok() {
        let (kind, mut length) = words(head);
        if kind == PASSWORD {
            return Err(protected());
        } else if kind == END_OF_SHEET {
            (cells, rows, columns) = (cells + rows * columns, 0, 0);
        } else if CELLS.contains(&kind) && length >= 6 && stream.read_exact(&mut head).is_ok() {
            let (row, column) = words(head);
            let count = if kind == 0xBD { (length - 6) / 6 } else { 1 };
            (rows, columns) = (rows.max(u64::from(row) + 1), columns.max(u64::from(column) + u64::from(count)));
            length -= 4;
        }
        if cells + rows * columns > MAX_XLS_CELLS {
            return Err(too_large(format!("{MAX_XLS_CELLS} cells, counting the empty ones before the last")));
        } else if stream.seek_relative(length.into()).is_err() {
            break;
        }
    }
    Ok(())
}
