use weir_api::Dialect;

use super::{MIN_ENTRIES, Pairs, rig};

#[test]
fn joins_bytes_unchanged_with_delimiters() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a"), b"\0\r\n").unwrap();
    let (fixed, by_item) = (format!("{}/a", folder.path().display()), format!("{}/${{key}}", folder.path().display()));
    let rows: &[(Pairs<'_>, &[u8])] = &[
        (&[], b"\xff994.440"),
        (&[("Demarcator", "\n")], b"\xff\n\n994.440"),
        (&[("Header", "${key}["), ("Demarcator", " "), ("Footer", "]")], b"a[\xff  994.440]"),
        (&[("Delimiter Strategy", "Do Not Use Delimiters"), ("Header", "[")], b"\xff994.440"),
        (
            &[("Delimiter Strategy", "Filename"), ("Header File", &fixed), ("Footer File", &by_item)],
            b"\0\r\n\xff994.440\0\r\n",
        ),
    ];
    for (properties, expected) in rows {
        let out =
            rig(properties).set(MIN_ENTRIES, 3).input_with(b"\xff", &[("key", "a")]).input("").input("994.440").run();
        assert_eq!(out.one("merged").content, *expected, "{properties:?}");
    }
}

#[test]
fn a_missing_delimiter_file_fails_the_bin() {
    let out =
        rig(&[("Delimiter Strategy", "Filename"), ("Header", "/no/such/${filename}")]).input("a").input("b").run();
    assert_eq!((out.routes(), out.texts("failure").concat()), (vec!["failure"], "ab".into()));
}

#[test]
fn inherits_attributes() {
    const UNIQUE: (&str, &str) = ("Attribute Strategy", "Keep All Unique Attributes");
    let names = ["same", "differs", "once", "mime.type", "merge.count", "fragment.count"];
    let rows: &[(Dialect, Pairs<'_>, _)] = &[
        (Dialect::Java, &[], ["1", "-", "-", "text/csv", "2", "-"]),
        (Dialect::Java, &[UNIQUE], ["1", "-", "3", "text/csv", "2", "-"]),
        (Dialect::Cpp, &[], ["1", "-", "-", "application/octet-stream", "-", "2"]),
    ];
    for (dialect, properties, expected) in rows {
        let rig = rig(properties).dialect(*dialect).set(MIN_ENTRIES, 2);
        let rig = rig.input_with("", &[("same", "1"), ("differs", "1"), ("mime.type", "text/csv")]);
        let out =
            rig.input_with("", &[("same", "1"), ("differs", "2"), ("once", "3"), ("mime.type", "text/csv")]).run();
        assert_eq!(names.map(|name| out.one("merged").get(name).unwrap_or("-")), *expected);
    }
}

#[test]
fn originals_point_to_the_merged_item_or_are_consumed() {
    let rig = rig(&[(MIN_ENTRIES, "2")]).input("a").input("b");
    let out = rig.run();
    assert_eq!(out.texts("original"), ["a", "b"]);
    assert!(out.on("original").iter().all(|item| item.get("merge.uuid") == out.one("merged").get("uuid")));
    let ledger = rig.unwired("original").run().ledger;
    assert_eq!((ledger.consumed, ledger.created, ledger.delivered), (2, 1, 1));
}

#[test]
fn a_lone_item_keeps_its_filename() {
    let out = rig(&[("Merge Format", "TAR")]).input_with("", &[("filename", "day.log")]).run();
    assert_eq!(out.one("merged").attribute("filename"), "day.log.tar");
}
