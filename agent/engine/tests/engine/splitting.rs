//! One input, many parts.

use weir_testkit::Rig;

use crate::parts::{Count, numbers, start};

#[test]
fn parts_keep_their_order_and_a_bad_input_leaves_none() {
    for count in [3, 20_000] {
        let inputs = [count.to_string(), format!("{count}!"), "2".to_owned()];
        let out =
            inputs.iter().fold(Rig::new(Count::DESCRIPTOR), |rig, input| rig.input_with(input, &[("a", "b")])).run();
        assert_eq!(out.texts("success"), [numbers(0..count), numbers(0..2)].concat());
        assert!(
            out.on("success")[..count]
                .iter()
                .all(|part| part.attribute("count") == inputs[0] && part.attribute("a") == "b")
        );
        assert_eq!((out.on("original").len(), out.one("failure").text()), (2, inputs[1].clone()));
    }
}

#[test]
fn many_parts_obey_back_pressure_and_are_not_repeated_after_a_restart() {
    let mut flow = start(
        "processors:
           in: { type: Feed }
           count: { type: Count, from: in }
           out: { type: Collect, yield: 1 ms, from: [{ output: count.success, max_count: 5000 }] }",
    );
    flow.block();
    flow.feed("30000");
    flow.wait_until("the splitter is held", |flow| flow.status().processors[1].held.is_some());
    flow.restart();
    assert!(flow.status().ledger.queued < 10_000);
    flow.unblock();
    assert_eq!(flow.settle().texts("out"), numbers(0..30_000));
}
