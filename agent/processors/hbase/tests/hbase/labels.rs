//! Visibility labels.

use crate::cluster::cluster;

#[test]
fn an_attribute_comes_before_a_property_and_a_column_before_its_family() {
    let mut hbase = cluster();
    let rig = hbase.table("labelled").set("Column Family", "${family:replaceNull('f')}");
    let rig = rig.set("Column Qualifier", "${qualifier:replaceNull('q')}");
    let out = rig
        .dynamic("visibility.f", "plant")
        .dynamic("visibility.f.q", "${label:replaceNull('office')}")
        .input_with("", &[("row", "column property")])
        .input_with("", &[("row", "family property"), ("qualifier", "other")])
        .input_with("", &[("row", "expression"), ("label", "plant&secret")])
        .input_with("", &[("row", "family attribute"), ("visibility.f", "secret")])
        .input_with("", &[("row", "column attribute"), ("visibility.f", "secret"), ("visibility.f.q", "plant")])
        .input_with("", &[("row", "open"), ("family", "g")])
        .input_with("", &[("row", "opened"), ("visibility.f", "")])
        .run();
    assert_eq!(out.routes(), ["success"]);
    assert_eq!(hbase.rows("labelled", &["plant"]), ["column attribute", "family property", "open", "opened"]);
    assert_eq!(hbase.rows("labelled", &["office"]), ["column property", "open", "opened"]);
    assert_eq!(hbase.rows("labelled", &["secret"]), ["family attribute", "open", "opened"]);
    assert!(hbase.rows("labelled", &["plant", "secret"]).contains(&"expression".to_owned()));
}

#[test]
fn an_unknown_or_malformed_label_fails_alone() {
    let mut hbase = cluster();
    let mut rig = hbase.table("mislabelled");
    for label in ["plant", "unknown", "plant&(", "office"] {
        rig = rig.input_with(label, &[("row", label), ("visibility.f", label)]);
    }
    assert_eq!(rig.run().texts("failure"), ["unknown", "plant&("]);
    assert_eq!(hbase.rows("mislabelled", &[]), ["office", "plant"]);
}

#[test]
fn a_label_is_not_sent_where_it_would_be_ignored() {
    let mut hbase = cluster();
    let rig = hbase.table("unguarded").dynamic("visibility.f", "secret");
    hbase.run(&["hide", "hbase:labels"]);
    let agent = rig.input_with("1", &[("row", "a")]).start();
    agent.wait_for_fault("does not enforce labels");
    let stored = hbase.rows("unguarded", &[]);
    hbase.run(&["unhide"]);
    assert_eq!(stored, [""; 0]);
    agent.wait_for("success", 1);
    assert_eq!(hbase.rows("unguarded", &["secret"]), ["a"]);
}
