use weir_testkit::Delivery;

use crate::{SERVER, as_operator, endpoint, fetch, put};

#[test]
fn adds_and_then_updates_a_variable_of_each_type() {
    for (kind, first, second) in [
        ("Int64", "1", "-9223372036854775808"),
        ("UInt32", "1", "4294967295"),
        ("Int16", " 1\n", "-32768"),
        ("Boolean", "false", "True"),
        ("Float", "1", "0.1"),
        ("Double", "1", "994.44"),
    ] {
        let out = as_operator(put(kind, kind)).set("Target node browse name", "added").input(first).input(second).run();
        assert_eq!(out.routes(), ["success"], "{kind}");
        let read = fetch("String", kind).run();
        let item = read.one("success");
        assert_eq!([&item.text(), item.attribute("Typename"), item.attribute("Browsename")], [second, kind, "added"]);
    }
}

#[test]
fn a_bad_value_or_target_fails_with_the_cause() {
    for (target, kind, content, cause) in [
        ("note", "Int32", "2147483648", "not a valid Int32"),
        ("note", "Int32", "12 apples", "not a valid Int32"),
        ("note", "Int32", "12", "BadTypeMismatch"),
        ("absent", "String", "a", "cannot write ns=2;s=absent: BadNodeIdUnknown"),
    ] {
        let reason = as_operator(put(target, kind)).input(content).outcome().unwrap_err();
        assert!(reason.contains(cause), "{reason}");
    }
}

#[test]
fn passes_the_delivery_suite() {
    let rig = |port| put("log", "String").set("OPC server endpoint", endpoint(port)).set("Timeout", "1 sec");
    Delivery::sink(SERVER.port, rig, || SERVER.written()).run();
}
