//! EBCDICRecordReader.

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use weir_api::prelude::*;
use weir_api::{Subject, policy};
use weir_record::{Decoder, Formats, ReaderService, Record, Schema, Schemas};

use crate::code_page::CodePage;
use crate::copybook;
use crate::decode::Walk;
use crate::layout::Layout;

/// Reads a mainframe's records by the COBOL copybook that describes them.
///
/// A group is a record, a table (OCCURS, also with DEPENDING ON) is an array, and `CUST-ID` is named `CUST_ID`. The fields
/// of the only top group are those of the record. Text and edited numbers are strings without their trailing spaces.
/// Numbers are exact: zoned with any SIGN, COMP-3, and big-endian COMP, COMP-4 and COMP-5. COMP-1 and COMP-2 are in IBM's
/// hexadecimal format, and `PIC N` is UTF-16. A zoned or packed number of spaces or low values is null, and one of other
/// bytes fails the item. Every alternative of a REDEFINES is given, as is each of several 01 levels, with null for a
/// number that its bytes do not make.
///
/// The copybook may be in the fixed or the free form. COPY, pointers and SYNCHRONIZED inside a table are refused. A record
/// may have 1 MiB, a million values and numbers of 38 digits.
///
/// Cloudera's reader of this name has no public source; only `Copybook Path` is known to be one of its properties. This
/// one is tested against GnuCOBOL and iconv, and its descriptor words and floats on bytes written after IBM's rules.
#[derive(Service)]
#[service(name = "EBCDICRecordReader")]
pub struct EbcdicRecordReader {
    /// The copybook, which is read when the flow is loaded.
    #[property(expand)]
    copybook_path: PathBuf,
    /// IBM's 037, 273, 277, 278, 280, 284, 285, 297, 500, 870, 871, 1025, 1026, 1047 or 1140 to 1149; or `ISO-8859-1`.
    #[property(default = "IBM037")]
    code_page: String,
    /// How records follow one another.
    #[property(default = "fixed")]
    record_format: Framing,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Framing {
    /// Each has the most bytes that the copybook allows.
    #[choice(name = "fixed", alias = "F", alias = "FB")]
    Fixed,
    /// Each has as many bytes as its tables need.
    #[choice(name = "contiguous")]
    Contiguous,
    /// Each starts with a record descriptor word, whose length includes its own four bytes.
    #[choice(name = "variable", alias = "V", alias = "RDW")]
    Variable,
    /// The same, in blocks that start with a block descriptor word.
    #[choice(name = "variable-blocked", alias = "VB")]
    Blocked,
}

struct Settings {
    layout: Layout,
    page: CodePage,
    framing: Framing,
}

impl Provide for EbcdicRecordReader {
    type Service = ReaderService;

    fn provide(self, _: &mut Setup<'_>) -> Result<ReaderService> {
        let page = CodePage::named(&self.code_page).ok_or("it is not one of the known pages").or_blame("Code Page")?;
        let copybook = policy::read(&self.copybook_path).or_blame("Copybook Path")?;
        let layout = copybook::entries(&Charset::UTF_8.decode_file(&copybook))
            .and_then(Layout::new)
            .or_blame("Copybook Path")?;
        let settings = Arc::new(Settings { layout, page, framing: self.record_format });
        Ok(ReaderService::of_format(Schemas::Stated, Formats::default(), move || CobolDecoder {
            settings: Arc::clone(&settings),
            window: Window::default(),
            counts: vec![None; settings.layout.fields],
            text: String::new(),
        }))
    }
}

#[derive(Default)]
struct Window {
    input: Option<Box<dyn Read + Send>>,
    bytes: Vec<u8>,
    start: usize,
    left_in_block: usize,
}

impl Window {
    /// The next bytes: as many as are wanted, unless the content ends before.
    fn peek(&mut self, wanted: usize) -> Result<&[u8]> {
        if let Some(input) = self.input.as_mut().filter(|_| self.bytes.len() - self.start < wanted) {
            self.bytes.drain(..std::mem::take(&mut self.start));
            input.take(wanted as u64 + 32 * 1024).read_to_end(&mut self.bytes)?;
        }
        Ok(&self.bytes[self.start..self.bytes.len().min(self.start + wanted)])
    }

    /// Takes a descriptor word, and returns the length of what follows it.
    fn descriptor(&mut self, is_of_block: bool) -> Result<usize> {
        let length = match *self.peek(4)? {
            // The extended form.
            [first @ 0x80..=0xff, a, b, c] if is_of_block => u32::from_be_bytes([first & 0x7f, a, b, c]) as usize,
            [high, low, 0, 0] => u16::from_be_bytes([high, low]).into(),
            _ => 0,
        };
        let wrong = || Error::invalid("its descriptor word is missing or not valid, or it spans blocks");
        length.checked_sub(4).ok_or_else(wrong).inspect(|_| self.start += 4)
    }

    fn record_length(&mut self, is_blocked: bool) -> Result<usize> {
        if is_blocked && self.left_in_block == 0 {
            self.left_in_block = self.descriptor(true)?;
        }
        let length = self.descriptor(false)?;
        if is_blocked {
            let left = self.left_in_block.checked_sub(length + 4);
            self.left_in_block = left.ok_or_else(|| Error::invalid("it is longer than its block"))?;
        }
        Ok(length)
    }
}

struct CobolDecoder {
    settings: Arc<Settings>,
    window: Window,
    counts: Vec<Option<usize>>,
    text: String,
}

impl Decoder for CobolDecoder {
    const IS_TEXTUAL: bool = false;

    fn open(&mut self, content: &Content, _: &dyn Subject, _: Option<&Arc<Schema>>) -> Result<Option<Arc<Schema>>> {
        self.window.bytes.clear();
        self.window = Window {
            input: Some(content.reader()?),
            bytes: std::mem::take(&mut self.window.bytes),
            ..Window::default()
        };
        Ok(Some(Arc::clone(&self.settings.layout.root.schema)))
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        let (Settings { layout, page, framing }, window) = (&*self.settings, &mut self.window);
        if window.peek(1)?.is_empty() && window.left_in_block == 0 {
            return Ok(false);
        }
        let is_described = matches!(framing, Framing::Variable | Framing::Blocked);
        let length = if is_described { window.record_length(*framing == Framing::Blocked)? } else { layout.root.size };
        let bytes = window.peek(length)?;
        let cut_off = |length| Error::invalid(format!("the content ends after {} of its {length} bytes", bytes.len()));
        if bytes.len() < length && *framing != Framing::Contiguous {
            return Err(cut_off(length));
        }
        let mut walk = Walk { bytes, page, counts: &mut self.counts, text: &mut self.text };
        let end = walk.group(&layout.root, 0, record, false)?;
        window.start += match framing {
            Framing::Contiguous if end == 0 || end > bytes.len() => return Err(cut_off(end)),
            Framing::Contiguous => end,
            _ if !page.is_blank(bytes.get(layout.root.size..).unwrap_or_default()) => {
                return Err(Error::invalid(format!(
                    "it has {length} bytes, and the copybook only {}",
                    layout.root.size
                )));
            }
            _ => length,
        };
        Ok(true)
    }

    fn close(&mut self) {
        self.window.input = None;
    }
}
