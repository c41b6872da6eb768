use weir_testkit::Rig;

use super::{MAX_ENTRIES, Pairs, rig};

/// Each word is an item such as `a1/2`: its identifier, index and perhaps count.
fn defragment(properties: Pairs<'_>, prefix: &str, words: &str) -> Rig {
    let names = ["identifier", "index", "count"].map(|name| format!("{prefix}.{name}"));
    words.split(' ').fold(rig(properties).set("Merge Strategy", "Defragment"), |rig, word| {
        let values = std::iter::once(&word[..1]).chain(word[1..].split('/'));
        let attributes = names.iter().map(String::as_str).zip(values).chain([("segment.original.filename", "whole")]);
        rig.input_with(word.split('/').next().unwrap(), &attributes.collect::<Vec<_>>())
    })
}

#[test]
fn puts_sets_in_order() {
    let rows: &[(Pairs<'_>, &str, &str, &[&str])] = &[
        (&[], "fragment", "a2/3 b1/2 a10/3 b0/2 a1/3", &["b0b1", "a1a2a10"]),
        (&[], "segment", "a2/2 a1/2", &["a1a2"]),
        (&[], "fragment", "a0 a2/3 a1", &["a0a1a2"]),
        (&[], "fragment", "a0/2 a0/2 a1/2 a1/2", &["a0a1", "a0a1"]),
        (&[(MAX_ENTRIES, "1"), ("Maximum Group Size", "1 B")], "fragment", "a0/2 a1/2", &["a0a1"]),
    ];
    for (properties, prefix, words, expected) in rows {
        let out = defragment(properties, prefix, words).run();
        assert_eq!(out.texts("merged"), *expected);
        assert_eq!(out.on("merged")[0].attribute("filename"), "whole");
    }
}

#[test]
fn a_bad_set_fails_with_its_cause() {
    const BRIEF: (&str, &str) = ("Max Bin Age", "10 ms");
    let rows: &[(Pairs<'_>, &str, usize, &str)] = &[
        (&[BRIEF], "a0/3 a2/3", 2, "2 of its 3 fragments arrived"),
        (&[BRIEF], "a0", 1, "no fragment has a fragment.count"),
        (&[("Maximum Number of Bins", "1")], "a0/2 b0/2", 1, "cannot put `a` together"),
        (&[], "a0/3 a1/2", 2, "both 3 and 2"),
        (&[], "ax/2", 1, "fragment.index is not a whole number"),
    ];
    for (properties, words, count, cause) in rows {
        let running = defragment(properties, "fragment", words).start();
        running.wait_for_fault(cause);
        assert_eq!(running.wait_for("failure", *count).routes(), ["failure"]);
    }
}

#[test]
fn an_incomplete_set_outlasts_a_drain_and_a_power_cut() {
    let mut running = defragment(&[], "fragment", "a2/3 a0/3").start();
    assert_eq!(running.settle().ledger.queued, 2);
    running.wait_until_safe();
    running.crash();
    running.feed_with("a1", &[("fragment.identifier", "a"), ("fragment.index", "1")]);
    assert_eq!(running.settle().texts("merged"), ["a0a1a2"]);
}
