//! `weir init`.

use std::fs;

use weir_rig::{Process, Signal, wait_until};

use crate::Desk;

#[test]
fn the_starter_flow_is_valid_and_delivers() {
    let desk = Desk::new();
    assert!(desk.weir(&["init"]).succeeds().out.contains("weir run flow.yml --data-dir weir-data"));
    assert!(desk.weir(&["check", "flow.yml"]).out.ends_with("is valid: 0 errors, 0 warnings\n"));
    let agent = Process::spawn(&mut desk.command(&["run", "flow.yml", "--data-dir", "weir-data"]), &desk.path("log"));
    wait_until("a reading is delivered", || agent.log().contains("report: delivered plant-7-"));
    assert!(agent.end(Signal::SIGINT).success());
    let file = desk.path("weir-out").read_dir().unwrap().next().unwrap().unwrap();
    let reading: serde_json::Value = serde_json::from_slice(&fs::read(file.path()).unwrap()).unwrap();
    assert!(reading["celsius"].is_number(), "{reading}");
}

#[test]
fn nothing_is_overwritten() {
    let desk = Desk::with_flow("mine");
    desk.weir(&["init"]).fails_with("flow.yml exists");
    assert_eq!(fs::read_to_string(desk.path("flow.yml")).unwrap(), "mine");
    std::os::unix::fs::symlink("target.yml", desk.path("link.yml")).unwrap();
    desk.weir(&["init", "link.yml"]).fails_with("link.yml exists");
    desk.weir(&["init", "absent/flow.yml"]).fails_with("cannot create absent/flow.yml");
}
