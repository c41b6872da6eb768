use std::sync::LazyLock;

use serde_json::{Value, json};
use weir_processors_json::JsonLinesWriter;
use weir_processors_records::ConvertRecord;
use weir_rig::{damaged, filtered, python_program};
use weir_testkit::Rig;

use crate::Jasn1Reader;
use crate::model::Model;

const CALLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/calls.asn");
static BATCH: LazyLock<Vec<u8>> =
    LazyLock::new(|| filtered(python_program("python").arg(CALLS.replace("calls.asn", "encoder.py")), b""));

fn reading(settings: &[(&str, &str)]) -> Rig {
    let rig = Rig::new(ConvertRecord::DESCRIPTOR).service("Record Reader", Jasn1Reader::DESCRIPTOR, settings);
    rig.service("Record Writer", JsonLinesWriter::DESCRIPTOR, &[])
}

fn rig(file: &str, root: &str, field: &str) -> Rig {
    reading(
        &[("ASN.1 Files", file), ("Root Model Name", root), ("Record Field", field)]
            [..2 + usize::from(!field.is_empty())],
    )
}

fn records(rig: Rig) -> Vec<Value> {
    rig.outcome().unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn by_types(types: &str, field: &str, content: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}M DEFINITIONS ::= BEGIN\r\n{types}\r\nEND")).unwrap();
    let rig = rig(file.path().to_str().unwrap(), "T", field);
    match rig.problems() {
        problems if problems.is_empty() => {
            rig.input(content).outcome().unwrap_or_else(|cause| cause).replace(['"', '\n'], "")
        }
        problems => problems,
    }
}

#[test]
fn reads_what_asn1tools_encodes() {
    let text = rig(CALLS, "Calls.Batch", "calls").input(&*BATCH).outcome().unwrap();
    assert!(text.starts_with(r#"{"id":-1180591620717411303424,"#), "{text}");
    let calls = records(rig(CALLS, "Calls.Batch", "calls").input([&BATCH[..], b"\0\xff\xff", &BATCH].concat()));
    let second = json!({
        "id": 128, "callType": 1, "end": { "party": null, "nobody": true }, "cost": -0.1, "flags": "1010", "raw": "01AB",
        "oid": "1.2.840.113549", "wide": "水", "paid": true, "tree": { "children": [{ "children": [] }] },
    });
    assert_eq!((calls.len(), &calls[3], &calls[2]), (4, &second, &calls[0]));
    assert_eq!(
        (&calls[0]["callType"], &calls[0]["end"]["party"]),
        (&json!(2), &json!({ "number": "123", "name": "é" }))
    );
    assert_eq!(records(rig(CALLS, "Batch", "").input(&*BATCH))[0]["calls"][1], second);
    assert_eq!(records(rig(CALLS, "Batch", "calls.end.party").input(&*BATCH)), [calls[0]["end"]["party"].clone()]);
}

#[test]
fn forms_of_the_encoding_and_their_faults() {
    let lists = "T ::= SEQUENCE { a SEQUENCE OF INTEGER, b SEQUENCE OF INTEGER }";
    let indefinite = b"\x30\x80\x30\x80\x02\x01\x01\0\0\x30\x80\x02\x01\x02\x02\x01\x03\0\0\0\0";
    let cases: &[(_, _, &[u8], _)] = &[
        (lists, "", indefinite, "{a:[1],b:[2,3]}"),
        (lists, "b", indefinite, "{value:2}{value:3}"),
        (lists, "b", &indefinite[..19], "cut off"),
        (lists, "c", b"", "no field `c`"),
        (lists, "", b"\x30\x02\x30\x00", "`b` is missing"),
        (lists, "", b"\x30\x84\x7f\xff\xff\xff", "larger than 16 MiB"),
        (lists, "", b"text", "no place here for the tag [APPLICATION 20]"),
        (lists, "", &b"\x30\x80".repeat(999), "nested more than 64"),
        ("T ::= OCTET STRING", "", b"\x24\x80\x04\x01\x01\x04\x01\x02\0\0", "{value:0102}"),
        ("T ::= SEQUENCE { a ANY, ... }", "", b"\x30\x05\x02\x01\x07\x85\x00", "{a:020107}"),
        ("T ::= REAL", "", b"\x09\x04\x021,5", "{value:1.5}"),
        ("T ::= SET { a NULL }", "", b"\x31\x04\x05\0\x05\0", "`a` comes twice"),
        ("T ::= U", "", b"", "has no type `U`"),
        ("T ::= U U ::= [0] T", "", b"", "defined as itself"),
        ("T ::= SEQUENCE { a INTEGER b NULL }", "", b"", "line 2 has `b` where `,` should be"),
    ];
    for (types, field, content, expected) in cases {
        let outcome = by_types(types, field, content);
        assert!(outcome.contains(expected), "{types}: {outcome}");
    }
}

#[test]
fn reads_the_public_samples() {
    let Some(folder) = weir_testkit::corpus("records/asn1") else { return };
    let files =
        ["example", "simple_types", "complex_types", "tbcd_string"].map(|it| format!("{}/{it}.asn", folder.display()));
    let read = |name: &str, root: &str| {
        let rig = reading(&[
            ("asn-files", &files.join(",")),
            ("root-model-class-name", "org.apache.nifi.jasn1.example.${root}"),
        ]);
        records(rig.input_with(std::fs::read(folder.join(name)).unwrap(), &[("root", root)]))
    };
    let basic = read("multi-record.dat", "BasicTypes");
    assert_eq!((&basic[0]["octStr"], &basic[1]["i"]), (&json!("0102030405"), &json!(456)));
    assert_eq!(read("composite.dat", "Composite")[0]["child"]["i"], 789);
}

#[test]
fn damaged_values_and_modules_are_read_or_refused() {
    for field in ["", "calls"] {
        let out = damaged(&BATCH, 500).fold(rig(CALLS, "Batch", field), Rig::input).run();
        assert_eq!(out.on("success").len() + out.on("failure").len(), 500);
    }
    let compiles = |text: &Vec<u8>| {
        crate::parser::modules(&String::from_utf8_lossy(text)).and_then(|modules| Model::new(&modules, "Batch")).is_ok()
    };
    assert!((1..1000).contains(&damaged(&std::fs::read(CALLS).unwrap(), 1000).filter(compiles).count()));
}
