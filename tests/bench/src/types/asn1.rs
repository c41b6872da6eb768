//! ASN.1, converted to JSON Lines.

use serde_json::json;

use super::Case;

const MODULE: &str = "Calls DEFINITIONS AUTOMATIC TAGS ::= BEGIN TBCD-STRING ::= OCTET STRING
    Call ::= SEQUENCE { id INTEGER, number TBCD-STRING, cell OCTET STRING, site UTF8String, paid BOOLEAN } END";

pub const CASES: &[Case] = &[("JASN1Reader", |run| {
    let module = run.new_dir().join("calls.asn");
    std::fs::write(&module, MODULE).expect("the module is written");
    let items = run.records(["", "", ""], |rng, _| {
        let (id, cell) = (rng.u32(1 << 24..1 << 31).to_be_bytes(), rng.u32(..).to_be_bytes());
        [&b"\x30\x20\x80\x04"[..], &id, b"\x81\x06\x94\x71\x21\x43\x65\xf7\x82\x04", &cell, b"\x83\x07plant-7\x84\x01\xff"].concat()
    });
    run.read(&items, json!({ "type": "JASN1Reader", "asn_files": module, "root_model_name": "Call" }))
})];
