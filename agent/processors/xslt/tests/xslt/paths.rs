use weir_processors_xslt::EvaluateXPath;
use weir_testkit::Rig;

use crate::{PLANT, saxon};

fn rig(path: &str) -> Rig {
    Rig::new(EvaluateXPath::DESCRIPTOR).dynamic("value", path)
}

#[test]
fn gives_the_texts_that_saxon_gives() {
    let paths = [
        ("a", "/plant/r[1]"),
        ("b", "//r/@id"),
        ("c", "/plant/*:note"),
        ("d", "//missing"),
        ("e", "count(//r[@line = 'B'])"),
        ("f", "sum(//r) div 2"),
        ("g", "string-join(for $r in //r return lower-case($r/@line), '+')"),
        ("h", "replace(/*/@site, '(\\p{Ll})', '$1$1')"),
        ("i", "xs:dateTime(//r[last()]/@at) - xs:dateTime(//r[1]/@at)"),
        ("j", "//*[local-name() = 'note']/following-sibling::r[2]/@id > 9"),
    ];
    let rig = Rig::new(EvaluateXPath::DESCRIPTOR).set("Destination", "flowfile-attribute").dynamic_all(&paths);
    let out = rig.input(PLANT).run();
    for (name, path) in paths {
        assert_eq!(out.one("matched").attribute(name), saxon(path), "{path}");
    }
}

#[test]
fn the_content_takes_exactly_one_node() {
    assert_eq!(rig("//r[1]/text()").input(PLANT).run().texts("matched"), ["994.440"]);
    let element = rig("//*:note").input(PLANT).run().one("matched").text();
    assert!(element.starts_with("<?xml") && element.contains(r#"<m:note xmlns:m="urn:meta">a &amp;"#), "{element}");
    assert_eq!(rig("//missing").input(PLANT).run().texts("unmatched"), [PLANT]);
    assert_eq!(rig("//r").input(PLANT).run().texts("failure"), [PLANT]);
    for path in ["//r[", "'a' || 'b'", "parse-json('1')"] {
        assert!(rig(path).problems().contains("value"), "{path}");
    }
}

#[test]
fn reads_files_as_they_are_saved_and_nothing_else() {
    let utf16: Vec<u8> = "\u{feff}<a>€</a>".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let dir = tempfile::tempdir().unwrap();
    let entity = format!("<!DOCTYPE a [<!ENTITY e SYSTEM '{}'>]><a>&e;</a>", crate::save(&dir, "other", "text"));
    let good: [&[u8]; 3] =
        [&utf16, b"<?xml version='1.0' encoding='windows-1252'?>\r\n<a>\x80</a>", "<!DOCTYPE a><a>€</a>".as_bytes()];
    let deep = format!("{}{}", "<a>".repeat(300), "</a>".repeat(300));
    let bad = [&entity, "<!DOCTYPE a [<!ATTLIST a b CDATA 'c'>]><a/>", &deep, "", "<a>", "<a/><a/>"];
    let rig = || rig("/a/text()");
    let out = bad.iter().fold(good.iter().fold(rig().set("Allow DTD", true), Rig::input), Rig::input).run();
    assert_eq!(out.texts("matched"), ["€"; 3]);
    assert_eq!(out.texts("failure"), bad);
    assert_eq!(rig().input(good[2]).run().routes(), ["failure"]);
}
