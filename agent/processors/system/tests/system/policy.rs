use std::process::Command;

use weir_api::policy::Policy;
use weir_processors_system::{ConsumeJournald, ExecuteProcess, ExecuteStreamCommand};
use weir_testkit::Rig;

/// A policy binds its process for good, so the test runs again in one of its own. Returns true in that one.
fn under(policy: &str, test: &str) -> bool {
    if std::env::var_os("WEIR_TEST_HIDDEN").is_some() {
        Policy::parse(policy).unwrap().enforce(&[]);
        return true;
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    let output = again.arg(test).env("WEIR_TEST_HIDDEN", "1").env("TZ", "UTC").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
    false
}

#[test]
fn the_default_policy_refuses_programs() {
    if under("", "the_default_policy_refuses_programs") {
        let rigs = [
            Rig::new(ExecuteProcess::DESCRIPTOR).set("Command", "true"),
            Rig::new(ExecuteStreamCommand::DESCRIPTOR).set("Command Path", "/bin/${name}").connected(),
            Rig::new(ConsumeJournald::DESCRIPTOR),
        ];
        assert!(rigs.iter().all(|rig| rig.problems().contains("does not let a flow run programs")));
    }
}

#[test]
fn a_program_gets_only_the_variables_that_the_flow_may_see() {
    if under("allow programs", "a_program_gets_only_the_variables") {
        let seen = Rig::new(ExecuteProcess::DESCRIPTOR).set("Command", "env").run().one("success").text();
        assert!(seen.contains("TZ=UTC") && !seen.contains("WEIR_TEST_HIDDEN"));
    }
}
