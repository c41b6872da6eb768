use super::{MAX_ENTRIES, MIN_ENTRIES, noise, rig};

#[test]
fn held_items_survive_power_cuts_in_order() {
    let mut running = rig(&[(MIN_ENTRIES, "4"), ("Demarcator", ",")]).start();
    for word in ["a", "b", "c"] {
        running.feed(word);
        running.wait_until_safe();
        running.crash();
    }
    running.feed("d");
    assert_eq!(running.wait_for("merged", 1).texts("merged"), ["a,b,c,d"]);
    assert_eq!(running.stop().ledger.queued, 0);
}

#[test]
fn large_items_merge_and_the_result_survives_a_power_cut() {
    let parts = [noise(1, 3 << 20), noise(2, 10), noise(3, 400_000), noise(4, 1 << 20)];
    let mut running = rig(&[(MIN_ENTRIES, "4")]).unwired("original").start();
    running.block();
    parts.iter().for_each(|part| running.feed(part));
    running.wait_for_fault("blocks the outputs");
    running.wait_until_safe();
    running.crash();
    running.unblock();
    assert!(running.settle().one("merged").content == parts.concat());
}

#[test]
fn a_bin_larger_than_memory_comes_back_from_the_disk() {
    let (count, line) = (20_000, |number: usize| format!("{number:0999}\n"));
    let running = rig(&[]).set(MIN_ENTRIES, count).set(MAX_ENTRIES, count).start();
    (0..count - 1).for_each(|number| running.feed(line(number)));
    running.wait_until_safe();
    running.feed(line(count - 1));
    running.wait_for("original", count);
    running.wait_for("merged", 1);
    let (out, expected) = (running.stop(), (0..count).map(line).collect::<String>());
    assert!(out.one("merged").text() == expected && out.texts("original").concat() == expected);
}

#[test]
fn draining_merges_all_that_is_held() {
    for count in [1, 1024, 1025] {
        let rig = rig(&[(MIN_ENTRIES, "5000"), (MAX_ENTRIES, "5000")]).unwired("original");
        let out = (0..count).fold(rig, |rig, _| rig.input("x")).run();
        assert_eq!(out.texts("merged"), ["x".repeat(count)]);
    }
}
