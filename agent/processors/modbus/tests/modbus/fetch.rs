use weir_api::Dialect;
use weir_processors_modbus::FetchModbusTcp;
use weir_rig::{Meters, free_port};
use weir_testkit::Rig;

fn rig(port: u16) -> Rig {
    crate::rig(FetchModbusTcp::DESCRIPTOR).set("Hostname", "127.0.0.1").set("Port", port)
}

#[test]
fn reads_each_form_of_address_and_outlasts_an_outage() {
    let port = free_port();
    let fields = [
        ("a", "holding-register:0"),
        ("b", "4x00001:INT"),
        ("c", "400004:REAL"),
        ("d", "coil:0[3]"),
        ("e", "input-register:0:USINT[2]"),
        ("f", "holding-register:${at}:CHAR"),
    ];
    let agent = rig(port).set("Unit Identifier", "${unit}").dynamic_all(&fields).connected().start();
    agent.feed_with("first", &[("unit", "2"), ("at", "16")]);
    agent.wait_for_fault("cannot connect");
    let _meters = Meters::start("tcp", port);
    agent.feed_with("no such register", &[("unit", "2"), ("at", "900")]);
    agent.feed_with("no such unit", &[("unit", "256"), ("at", "16")]);
    agent.wait_for("success", 1);
    let out = agent.wait_for("failure", 2);
    assert_eq!(out.texts("success"), [r#"[{"a":2302,"b":-5,"c":49.98,"d":[true,false,true],"e":[7,2],"f":"B"}]"#]);
    assert_eq!(out.texts("failure"), ["no such register", "no such unit"]);

    let polled = rig(port).dynamic("a", "400000").start().wait_for("success", 1);
    assert_eq!(polled.texts("success")[0], r#"[{"a":2301}]"#);
}

#[test]
fn a_failed_poll_of_an_imported_flow_is_an_empty_item() {
    let out = rig(free_port()).dialect(Dialect::Cpp).dynamic("a", "coil:1").start().wait_for("failure", 1);
    assert_eq!(out.texts("failure")[0], "");
}

#[test]
fn bad_addresses_are_refused_at_load() {
    for (address, problem) in [("register:1", "is not an address"), ("400001:REAL[63]", "more than one request")] {
        assert!(rig(502).dynamic("a", address).problems().contains(problem), "{address}");
    }
}
