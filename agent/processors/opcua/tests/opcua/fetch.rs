use weir_testkit::Delivery;

use crate::{SERVER, endpoint, fetch, put};

#[test]
fn reads_each_variable_below_a_path_once() {
    let agent = fetch("Path", "Plant/Line").set("Path reference types", "Organizes").set("Max depth", 2).start();
    agent.wait_for_fault("Plant/Line/Broken has the status BadSensorFailure");
    agent.wait_for("failure", 1);
    let out = agent.wait_for("success", 7);
    let time = "01-03-2024 12:30:05.250";
    let guid = "00112233-4455-6677-8899-aabbccddeeff";
    assert_eq!(out.texts("success"), ["-7", "49.98", "18446744073709551615", "True", time, r#"["a\"b","c"]"#, guid]);
    let names = ["NodeID", "NodeID type", "Browsename", "Full path", "Sourcetimestamp", "Typename", "Datasize"];
    assert_eq!(
        names.map(|name| out.on("success")[0].attribute(name)),
        ["11", "numeric", "Speed", "Plant/Line/Speed", time, "Int16", "2"]
    );
    assert_eq!(out.one("failure").attribute("Typename"), "ExtensionObject");
}

#[test]
fn a_cycle_ends_and_depth_is_limited_and_many_nodes_take_several_reads() {
    let out = fetch("String", "plant").run();
    assert_eq!((out.on("success").len(), out.on("success")[0].attribute("Full path")), (7, "/Line/Speed"));
    fetch("String", "plant").set("Max depth", 2).start().wait_for_fault("there is no variable");
    assert!(fetch("String", "many").run().texts("success").into_iter().eq((0..120).map(|number| number.to_string())));
}

#[test]
fn lazy_modes_remember_across_a_restart() {
    let write = |value: &str| assert_eq!(put("lazy", "String").input(value).run().routes(), ["success"]);
    write("a");
    let mut agent = fetch("String", "lazy").set("Lazy mode", "New Value").start();
    for value in ["a", "b"] {
        agent.settle();
        agent.restart_after(|| write(value));
    }
    assert_eq!(agent.settle().texts("success"), ["a", "b"]);

    let mut agent = fetch("Int", "11").set("Lazy mode", "On").start();
    agent.settle();
    agent.restart();
    assert_eq!(agent.settle().one("success").attribute("Full path"), "/Speed");
}

#[test]
fn a_wrong_node_is_named() {
    fetch("Int", "999").start().wait_for_fault("ns=2;i=999: BadNodeIdUnknown");
    fetch("Path", "Plant/Nothing").start().wait_for_fault("the path leads to no node");
    fetch("Path", "Plant/Line").set("Path reference types", "HasProperty").start().wait_for_fault("BadNoMatch");
    assert!(fetch("Int", "abc").problems().contains("not a whole number"));
}

#[test]
fn passes_the_delivery_suite() {
    let rig = |port| {
        fetch("Int", "11").set("OPC server endpoint", endpoint(port)).set("Timeout", "1 sec").set("schedule", "50 ms")
    };
    Delivery::poller(SERVER.port, rig).run();
}
