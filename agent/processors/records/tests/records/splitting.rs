use weir_api::Dialect;
use weir_processors_records::SplitRecord;
use weir_testkit::Rig;

use crate::{numbered, rig};

fn split_by(size: &str) -> Rig {
    rig(SplitRecord::DESCRIPTOR).set("Records Per Split", size)
}

#[test]
fn makes_numbered_fragments() {
    let out = split_by("${size}").input_with(numbered(0..5), &[("size", "2"), ("filename", "all")]).run();
    assert_eq!(out.texts("splits"), [numbered(0..2), numbered(2..4), numbered(4..5)]);
    let (last, original) = (&out.on("splits")[2], out.one("original"));
    let names = ["fragment.index", "fragment.count", "record.count", "segment.original.filename", "mime.type"];
    assert_eq!(names.map(|name| last.attribute(name)), ["2", "3", "1", "all", "application/json"]);
    assert_eq!(original.attribute("fragment.identifier"), last.attribute("fragment.identifier"));
}

#[test]
fn a_lone_record_is_bare_except_in_cpp() {
    assert_eq!(split_by("1").input(numbered(0..2)).run().texts("splits"), [r#"{"n":0}"#, r#"{"n":1}"#]);
    assert_eq!(split_by("1").dialect(Dialect::Cpp).input(numbered([7])).run().texts("splits"), [numbered([7])]);
}

#[test]
fn a_bad_item_leaves_no_part_and_an_empty_one_makes_none() {
    let out = split_by("1").input(r#"{"n":1} {"n":"#).input("[]").run();
    assert_eq!(out.texts("failure"), [r#"{"n":1} {"n":"#]);
    assert_eq!(out.one("original").attribute("fragment.count"), "0");
    assert!(out.on("splits").is_empty());
}
