//! A mainframe's records, converted to JSON Lines.

use serde_json::json;

use super::Case;

const COPYBOOK: &str = "01 SALE. 05 SALE-ID PIC 9(9) COMP. 05 SITE PIC X(26). 05 UNITS PIC S9(6). 05 PRICE PIC S9(5)V99 COMP-3.";

pub const CASES: &[Case] = &[("EBCDICRecordReader", |run| {
    let copybook = run.new_dir().join("sale.cpy");
    std::fs::write(&copybook, COPYBOOK).expect("the copybook is written");
    let items = run.records(["", "", ""], |rng, id| {
        let site = [rng.u8(0xc1..=0xc9); 16];
        [&(id as u32).to_be_bytes()[..], &site, &[0x40; 10], b"\xf0\xf0\xf1\xf2\xf3\xc4\x00\x12\x34\x5c"].concat()
    });
    run.read(&items, json!({ "type": "EBCDICRecordReader", "copybook_path": copybook }))
})];
