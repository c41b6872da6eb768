use weir_api::Dialect;
use weir_processors_control::{COMPONENTS, DebugFlow, DistributeLoad, DuplicateFlowFile, RetryFlowFile};
use weir_testkit::{Rig, Running};

fn fed(rig: Rig, letters: &str) -> Rig {
    letters.chars().fold(rig, |rig, it| rig.input(it.to_string()))
}

#[test]
fn an_item_leaves_the_loop_after_its_retries() {
    let rig = || Rig::new(RetryFlowFile::DESCRIPTOR).set("penalty", "1 ms").looped("retry").input("x");
    let out = rig().dynamic("tries", "${'flowfile.retries'}").run();
    let names = ["tries", "flowfile.retries", "flowfile.retries.uuid"];
    assert_eq!(names.map(|name| out.one("retries_exceeded").get(name)), [Some("3"), None, None]);
    let out = rig().dialect(Dialect::Cpp).set("Maximum Retries", 2).run();
    assert_eq!(out.one("retries_exceeded").attribute("flowfile.retries"), "2");
}

#[test]
fn a_strange_count_fails_or_starts_again() {
    let rig = || {
        let rig = Rig::new(RetryFlowFile::DESCRIPTOR).set("penalize-retries", false).set("retry-attribute", "n");
        rig.input_with("text", &[("n", "x")]).input_with("other", &[("n", "3"), ("n.uuid", "another")])
    };
    assert_eq!(rig().set("Fail on Non-numerical Overwrite", true).run().texts("failure"), ["text", "other"]);
    let out = rig().set("reuse-mode", "Reset Reuse").run();
    assert!(out.on("retry").iter().map(|it| it.attribute("n")).eq(["1", "1"]));
}

#[test]
fn outputs_take_turns_by_weight() {
    let rig = || Rig::new(DistributeLoad::DESCRIPTOR).set("Number of Relationships", 3);
    let out = fed(rig().dynamic("2", 2), "abcdefgh").run();
    assert_eq!(["1", "2", "3"].map(|it| out.texts(it).concat()), ["ae", "bcfg", "dh"]);
    assert_eq!(out.on("3")[0].attribute("distribute.load.relationship"), "3");
    assert!(rig().dynamic("4", 1).connected().problems().contains("from 1 to 3"));
}

#[test]
fn a_full_output_is_passed_over() {
    for (strategy, expected) in [("overflow", "cdef"), ("next available", "bdef")] {
        let flow = format!(
            "processors:
  feed: {{ type: Feed }}
  deal: {{ type: DistributeLoad, from: feed, number_of_relationships: 2, distribution_strategy: {strategy} }}
  stuck:
    type: DebugFlow
    from: [{{ output: deal.1, max_count: 2 }}]
    '@OnScheduled Pause Time': 1 hour
    drop: [success]
  spare: {{ type: Collect, from: deal.2, route: spare, drop: [success] }}"
        );
        let mut running = Running::flow(&flow, COMPONENTS);
        "abcde".chars().for_each(|it| running.feed(it.to_string()));
        running.wait_for("spare", 3);
        running.wait_until("all is confirmed", |it| it.status().ledger.queued == 2);
        running.restart();
        running.feed("f");
        assert_eq!(running.wait_for("spare", 4).texts("spare").concat(), expected);
    }
}

#[test]
fn copies_are_numbered() {
    let rig = Rig::new(DuplicateFlowFile::DESCRIPTOR).set("Number of Copies", "${n}");
    let out = rig.input_with("x", &[("n", "2")]).input_with("y", &[("n", "4000000000")]).run();
    assert!(out.on("success").iter().map(|it| it.attribute("copy.index")).eq(["1", "2", "0"]));
    assert_eq!((out.texts("success").concat(), out.dead_letters()[0].text()), ("xxx".into(), "y".into()));
}

#[test]
fn debug_flow_goes_through_its_responses() {
    let rig = || Rig::new(DebugFlow::DESCRIPTOR).set("penalty", "1 ms");
    let cycle = rig().set("FlowFile Failure Iterations", 2).set("FlowFile Rollback Iterations", 2);
    let out = fed(cycle, "abcde").run();
    assert_eq!(["success", "failure"].map(|it| out.texts(it).concat()), ["ad", "bce"]);
    let throwing = rig().set("FlowFile Exception Iterations", 1).set("Write Iterations", 1);
    let mut running = fed(throwing.set("Content Size", "600 KB"), "ab").start();
    running.wait_for_fault("java.lang.RuntimeException");
    assert!(running.settle().on("success").iter().map(|it| it.content.len()).eq([600 * 1024; 2]));
    rig().set("Fail When @OnScheduled called", true).input("a").start().wait_for_fault("set to fail");
    assert!(rig().set("FlowFile Success Iterations", 0).connected().problems().contains("at least one"));
}
