use serde_json::Value;
use weir_processors_system::{AppendHostInfo, ProcFsMonitor};
use weir_testkit::Rig;

#[test]
fn an_item_gets_the_name_and_the_chosen_addresses() {
    let run = |filter| Rig::new(AppendHostInfo::DESCRIPTOR).set("Network Interface Filter", filter).input("").run();
    let (out, name) = (run("lo"), std::process::Command::new("uname").arg("-n").output().unwrap().stdout);
    assert_eq!(out.one("success").attribute("source.hostname").as_bytes(), name.trim_ascii());
    assert!(out.one("success").attribute("source.ipv4").starts_with("127.0.0.1"));
    assert_eq!(run("l").one("success").get("source.ipv4"), None);
}

#[test]
fn reports_on_this_machine() {
    let report = |rig: Rig, index: usize| -> Value {
        let out = rig.set("schedule", "50 ms").start().wait_for("success", index + 1);
        serde_json::from_slice(&out.on("success")[index].content).unwrap()
    };
    let rig = || Rig::new(ProcFsMonitor::DESCRIPTOR);
    let totals = report(rig(), 0);
    assert!(totals["Memory"]["MemTotal"].as_u64() > Some(1 << 20));
    assert!(totals["Process"][std::process::id().to_string()]["RES"].as_u64() > Some(1 << 20));
    let rates = report(rig().set("Result Type", "Relative").set("Output Format", "OpenTelemetry"), 1);
    assert_eq!(rates["Resource"]["host.ip"]["lo"][0], "127.0.0.1");
    assert!(rates["Body"]["Network"]["lo"]["Bytes Received/sec"].is_f64());
}
