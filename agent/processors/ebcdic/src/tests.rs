use std::sync::LazyLock;

use weir_processors_json::JsonLinesWriter;
use weir_processors_records::ConvertRecord;
use weir_rig::{command, damaged, filtered};
use weir_testkit::Rig;

use crate::EbcdicRecordReader;
use crate::code_page::{CodePage, DIFFERENCES};
use crate::layout::Layout;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");
const COPYBOOK: &str = include_str!("../tests/order.cpy");
static ORDERS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let scratch = tempfile::tempdir().unwrap();
    let source = format!("{FOLDER}/order.cob");
    filtered(command("cobc").current_dir(&scratch).args(["-x", "-std=ibm", "-I", FOLDER, "-o", "order", &source]), b"");
    filtered(&mut command(scratch.path().join("order")), b"")
});

fn with_rig<T>(copybook: &str, page: &str, format: &str, run: impl FnOnce(Rig) -> T) -> T {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, copybook).unwrap();
    let settings = [("Copybook Path", file.path().to_str().unwrap()), ("Code Page", page), ("Record Format", format)];
    let rig = Rig::new(ConvertRecord::DESCRIPTOR).service("Record Writer", JsonLinesWriter::DESCRIPTOR, &[]);
    run(rig.service("Record Reader", EbcdicRecordReader::DESCRIPTOR, &settings))
}

fn read(copybook: &str, page: &str, format: &str, content: &[u8]) -> String {
    with_rig(copybook, page, format, |rig| rig.input(content).outcome())
        .unwrap_or_else(|cause| cause)
        .replace(['"', '\n'], "")
}

#[test]
fn reads_what_gnucobol_writes_however_the_copybook_was_saved() {
    let fixed = "{ORDER_ID:42,NOTE_TEXT:a. b,ON_BOUND:-70000,SIGNS:{AT_END:-12.5,AT_START:-31,APART:-7},\
                 PACKED:{PRICE:-0.05,HUGE:12345678901234567890},THOUSANDS:12000,TINY:0.003,RATE:1.25,EDITED:  1.50-,\
                 CODE_TEXT:no,CODE_NUMBER:null,LINE_COUNT:";
    let expected = format!("{fixed}2,ORDER_LINE:[{{AMOUNT:[-2,-2]}},{{AMOUNT:[-2,-2]}}]}}{fixed}0,ORDER_LINE:[]}}");
    let free: String = COPYBOOK.lines().flat_map(|line| ["\t", &line[6..line.len().min(72)], "\n\n"]).collect();
    for copybook in [COPYBOOK, &free, &format!("\u{feff}{}\x1a", COPYBOOK.replace('\n', "\r\n"))] {
        assert_eq!(read(copybook, "ISO-8859-1", "contiguous", &ORDERS), expected);
    }
}

#[test]
fn code_pages_are_those_of_iconv() {
    for number in DIFFERENCES.iter().map(|(number, _)| *number).chain([37]) {
        let (name, bytes) = (format!("IBM{number:03}"), (0..=255).collect::<Vec<u8>>());
        let ours: String = CodePage::named(&name).unwrap().letters.iter().collect();
        assert_eq!(ours.as_bytes(), filtered(command("iconv").args(["-f", &name, "-t", "UTF-8"]), &bytes), "{name}");
    }
}

#[test]
fn formats_and_their_faults() {
    let table = "01 r. 05 n pic 9. 05 t pic x occurs 1 to 2 depending on n of r. 05 z pic s9.";
    let kinds = "01 A. 05 K PIC X. 01 B. 05 K PIC X. 05 N PIC 9.";
    let cases: &[(_, _, &[u8], _)] = &[
        (table, "fixed", b"\xf1\xc1\xd5\x00\xf2\xc1\x4a\x40", "{n:1,t:[A],z:-5}{n:2,t:[A,¢],z:null}"),
        (table, "V", b"\0\x07\0\0\xf1\xc1\xc5", "{n:1,t:[A],z:5}"),
        (table, "VB", b"\0\x12\0\0\0\x07\0\0\xf1\xc1\xc5\0\x07\0\0\xf1\xc2\xf6", "{n:1,t:[A],z:5}{n:1,t:[B],z:6}"),
        (table, "VB", b"\0\x12\0\0\0\x07\0\0\xf1\xc1\xc5", "record 2: its descriptor word is missing"),
        (table, "V", b"\0\x09\0\0\xf2\xc1\xc1\xc5\xc1", "the copybook only 4"),
        (table, "fixed", b"\xf1\xc1\xd5", "ends after 3 of its 4 bytes"),
        (table, "fixed", b"\xf3\xc1\xc1\xc1", "field `t`: its count is not from 1 to 2"),
        (table, "fixed", b"\xf1\xc1\x5b\x40", "field `z`: the bytes [5B] at offset 2 are no number"),
        (kinds, "V", b"\0\x05\0\0\xc1", "{A:{K:A},B:{K:A,N:null}}"),
        ("05 F COMP-1. 05 N PIC N.", "fixed", b"\xc2\x76\xa0\x00\x6c\x34", "{F:-118.625,N:水}"),
    ];
    for (copybook, format, content, expected) in cases {
        let outcome = read(copybook, "cp037", format, content);
        assert!(outcome.contains(expected), "{expected}: {outcome}");
    }
}

#[test]
fn a_bad_copybook_is_refused_with_its_line() {
    let cases = [
        ("01 A.\n 05 B PIC X\n 05 C PIC X.", "line 2: `05` is no known clause"),
        ("01 A PIC X OCCURS 99999999.", "1 MiB"),
        ("01 A. 05 B PIC X OCCURS 2 DEPENDING ON C.", "no whole number"),
        ("01 A. 05 B PIC X. 05 C REDEFINES D PIC X.", "what it redefines"),
        ("", "no fields"),
    ];
    for (copybook, cause) in cases {
        assert!(with_rig(copybook, "37", "fixed", |rig| rig.problems()).contains(cause), "{cause}");
    }
}

#[test]
fn damaged_records_and_copybooks_are_read_or_refused() {
    let framed = [&[0, ORDERS.len() as u8 / 2 + 12, 0, 0, 0, ORDERS.len() as u8 / 2 + 8, 0, 0][..], &ORDERS].concat();
    for (format, sample) in [("contiguous", &*ORDERS), ("fixed", &ORDERS), ("VB", &framed)] {
        let out = with_rig(COPYBOOK, "latin1", format, |rig| damaged(sample, 300).fold(rig, Rig::input).run());
        assert_eq!(out.on("success").len() + out.on("failure").len(), 300);
    }
    let is_read =
        |text: &Vec<u8>| crate::copybook::entries(&String::from_utf8_lossy(text)).and_then(Layout::new).is_ok();
    assert!((1..1000).contains(&damaged(COPYBOOK.as_bytes(), 1000).filter(is_read).count()));
}
