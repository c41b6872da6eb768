use weir_processors_records::MergeRecord;
use weir_testkit::Rig;

use crate::{numbered, rig, rig_with, schema};

fn merging(count: u64) -> Rig {
    rig(MergeRecord::DESCRIPTOR).set("min-records", count).set("max-records", count)
}

#[test]
fn fills_a_bin_without_dividing_an_item() {
    let rig = merging(3).input_with(numbered(0..2), &[("same", "1"), ("differs", "a")]);
    let out = rig.input_with(numbered(2..4), &[("same", "1"), ("differs", "b")]).run();
    let merged = out.one("merged");
    assert_eq!(out.texts("merged"), [numbered(0..4)]);
    let names = ["record.count", "merge.count", "merge.completion.reason", "same"];
    assert_eq!(names.map(|name| merged.attribute(name)), ["4", "2", "Bin is full", "1"]);
    assert_eq!(merged.get("differs"), None);
    assert_eq!(out.on("original")[1].attribute("merge.uuid"), merged.attribute("uuid"));
}

#[test]
fn keeps_schemas_and_correlations_apart() {
    let mut rig = merging(2).set("Correlation Attribute Name", "site");
    for _ in 0..2 {
        rig = rig.input(r#"{"n":1}"#).input(r#"{"m":1}"#).input_with(r#"{"n":2}"#, &[("site", "b")]);
    }
    assert_eq!(rig.run().texts("merged"), [&numbered([1, 1]), r#"[{"m":1},{"m":1}]"#, &numbered([2, 2])]);
}

#[test]
fn sizes_are_those_of_the_output() {
    let mut rig = rig(MergeRecord::DESCRIPTOR).set("Minimum Bin Size", "14 B").set("Maximum Bin Size", "14 B");
    for n in 0..4 {
        rig = rig.input(format!("{{ \"n\" :          {n} }}"));
    }
    assert_eq!(rig.run().texts("merged"), [numbered(0..2), numbered(2..4)]);
}

#[test]
fn an_item_that_cannot_be_read_or_written_fails_alone() {
    let rig = rig_with(MergeRecord::DESCRIPTOR, &[], &[("Schema Text", &schema(&[("n", r#""int""#)]))]);
    let unwritable = r#"{"n":"5"} {"n":"x"}"#;
    let out = rig.set("min-records", 4).input(r#"{"n":"1"}"#).input("{").input(unwritable).input(r#"{"n":"2"}"#).run();
    assert_eq!(out.texts("merged"), [numbered([1, 2])]);
    assert_eq!(out.texts("failure"), ["{", unwritable]);
}

#[test]
fn puts_fragments_in_order_and_fails_an_incomplete_set() {
    let mut rig = rig(MergeRecord::DESCRIPTOR).set("Merge Strategy", "Defragment").set("max.bin.count", 1);
    for (set, index) in [("lost", 0), ("whole", 1), ("next", 0), ("whole", 0)] {
        let attributes =
            [("fragment.identifier", set), ("fragment.index", &index.to_string()), ("fragment.count", "2")];
        rig = rig.input_with(numbered([index]), &attributes);
    }
    let out = rig.run();
    assert_eq!(out.texts("merged"), [numbered(0..2)]);
    assert_eq!(out.one("failure").attribute("fragment.identifier"), "lost");
}

#[test]
fn a_large_bin_survives_a_crash() {
    let mut running = merging(70_000).start();
    running.feed(numbered(0..68_000));
    (68_000..69_999).for_each(|n| running.feed(numbered([n])));
    running.wait_until_safe();
    running.crash();
    running.feed(numbered([69_999]));
    assert!(running.wait_for("merged", 1).texts("merged") == [numbered(0..70_000)]);
}
