//! Bad items fail alone, and a bad set-up makes items wait.

use weir_api::Dialect;

use crate::cluster::cluster;
use crate::{putting, served};

#[test]
fn an_item_that_names_no_place_fails_alone() {
    let mut hbase = cluster();
    hbase.run(&["create", "places"]);
    let mut rig = hbase.rig("${table}").set("Column Family", "${family}").unwired("failure");
    let cases = [
        ("places", "a", "f", ""),
        ("place", "b", "f", "the table `place` does not exist"),
        ("placesx", "b", "f", "the table `placesx` does not exist"),
        ("places,b", "b", "f", "is not a table name"),
        ("", "b", "f", "is not a table name"),
        ("places", "", "f", "the row id has 0 bytes"),
        ("places", &"r".repeat(32_768), "f", "the row id has 32768 bytes"),
        ("places", "b", "", "the column family has 0 bytes"),
        ("places", "b", "h", "NoSuchColumnFamilyException"),
        ("places", "c", "g", ""),
    ];
    for (table, row, family, reason) in cases {
        rig = rig.input_with(reason, &[("table", table), ("row", row), ("family", family)]);
    }
    let out = rig.run();
    assert_eq!(hbase.rows("places", &[]), ["a", "c"]);
    assert_eq!(out.dead_letters().len(), cases.len() - 2);
    for letter in out.dead_letters() {
        assert!(letter.attributes.values().any(|value| value.contains(&letter.text())), "{:?}", letter.attributes);
    }
}

#[test]
fn a_cell_past_the_limit_of_the_client_fails_alone() {
    let mut hbase = cluster();
    hbase.run(&["create", "limited"]);
    let limit = [("hbase.client.keyvalue.maxsize", "100")];
    let rig = served(putting("limited"), &[("ZooKeeper Quorum", &hbase.zookeeper)], &limit);
    let out = rig.input_with([0; 78], &[("row", "a")]).input_with([0; 77], &[("row", "b")]).run();
    assert_eq!(out.one("failure").attribute("row"), "a");
    assert_eq!(hbase.rows("limited", &[]), ["b"]);
}

#[test]
fn a_cell_past_the_limit_of_the_server_fails_alone() {
    let mut hbase = cluster();
    let rig = hbase.table("oversized").input_with("1", &[("row", "a")]);
    let out = rig.input_with(vec![0; 1 << 20], &[("row", "b")]).input_with("3", &[("row", "c")]).run();
    assert_eq!(out.one("failure").attribute("row"), "b");
    assert_eq!(hbase.lines("oversized"), ["a f:q 1", "c f:q 3"]);
}

#[test]
fn items_wait_for_a_fixed_table_to_be_created() {
    let mut hbase = cluster();
    let agent = hbase.rig("late").input_with("1", &[("row", "a")]).input_with("2", &[("row", "b")]).start();
    agent.wait_for_fault("the table `late` does not exist");
    hbase.run(&["create", "late"]);
    assert_eq!(agent.wait_for("success", 2).texts("success"), ["1", "2"]);
    assert_eq!(hbase.rows("late", &[]), ["a", "b"]);
}

#[test]
fn a_fixed_family_that_is_missing_holds_items_unless_a_flow_from_nifi_routes_them() {
    let mut hbase = cluster();
    let rig = hbase.table("narrow").set("Column Family", "h").set("penalty", "1 ms").input_with("1", &[("row", "a")]);
    let agent = rig.start();
    agent.wait_for_fault("NoSuchColumnFamilyException");
    assert_eq!(agent.stop().routes(), [""; 0]);
    assert_eq!(rig.dialect(Dialect::Java).start().wait_for("failure", 1).texts("failure"), ["1"]);
}

#[test]
fn a_wrong_znode_parent_is_named() {
    let hbase = cluster();
    let properties = [("ZooKeeper Quorum", &hbase.zookeeper[..]), ("ZooKeeper ZNode Parent", "/other")];
    let agent = served(putting("t"), &properties, &[]).input_with("1", &[("row", "a")]).start();
    assert!(agent.wait_for_fault("has another ZNode parent").contains("/other/meta-region-server"));
}
