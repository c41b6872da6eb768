use weir_api::Dialect;
use weir_testkit::Rig;

use super::{MAX_ENTRIES, MIN_ENTRIES, Pairs, rig};

/// Each word is an item, with its first letter in the attribute `key`.
fn with_words(rig: Rig, words: &str) -> Rig {
    words.split(' ').fold(rig, |rig, word| rig.input_with(word, &[("key", &word[..1])]))
}

#[test]
fn ends_a_bin_for_each_reason() {
    const NEVER: (&str, &str) = (MIN_ENTRIES, "100");
    const BY_KEY: (&str, &str) = ("Correlation Attribute Name", "key");
    const AT_X: (&str, &str) = ("Bin Termination Check", "${key:equals('x')}");
    const INSERT: &str = "FlowFile Insertion Strategy";
    let rows: &[(Pairs<'_>, &str, &[&str], &str)] = &[
        (&[], "a b c", &["abc"], "MIN_THRESHOLDS_REACHED"),
        (&[("Batch Size", "2")], "a b c", &["ab", "c"], "MIN_THRESHOLDS_REACHED"),
        (&[(MIN_ENTRIES, "2"), (MAX_ENTRIES, "2")], "a b c d e", &["ab", "cd"], "MAX_ENTRIES_THRESHOLD_REACHED"),
        (
            &[NEVER, ("Maximum Group Size", "3 B")],
            "aa bb c large d",
            &["aa", "bbc", "large"],
            "MAX_BYTES_THRESHOLD_REACHED",
        ),
        (&[("Minimum Group Size", "3 B"), BY_KEY], "a1 b1 a2", &["a1a2"], "MIN_THRESHOLDS_REACHED"),
        (&[NEVER, BY_KEY, ("Max Bin Age", "20 ms")], "a1 b1 a2", &["a1a2", "b1"], "TIMEOUT"),
        (&[NEVER, BY_KEY, ("Maximum number of Bins", "2")], "a1 b1 a2 c1", &["a1a2"], "BIN_MANAGER_FULL"),
        (&[NEVER, AT_X], "a x b", &["ax"], "BIN_TERMINATION_SIGNAL"),
        (&[NEVER, AT_X, (INSERT, "First in New Bin")], "a x b x", &["a", "xb"], "BIN_TERMINATION_SIGNAL"),
        (&[NEVER, AT_X, (INSERT, "Isolated")], "a x b", &["a", "x"], "BIN_TERMINATION_SIGNAL"),
    ];
    for (properties, words, expected, reason) in rows {
        let running = with_words(rig(properties), words).start();
        running.wait_for("merged", expected.len());
        let out = running.stop();
        assert_eq!(out.texts("merged"), *expected, "{properties:?}");
        assert!(out.on("merged").iter().all(|item| item.attribute("merge.reason") == *reason), "{out:#?}");
    }
}

#[test]
fn only_nifi_lets_a_small_item_overtake() {
    for (dialect, expected) in [(Dialect::Java, ["aac", "bb"]), (Dialect::Native, ["aa", "bbc"])] {
        let rig = rig(&[(MIN_ENTRIES, "100"), ("Maximum Group Size", "3 B")]).dialect(dialect);
        assert_eq!(with_words(rig, "aa bb c").run().texts("merged"), expected);
    }
}

#[test]
fn a_bin_waits_its_age() {
    let running = rig(&[(MIN_ENTRIES, "2"), ("Max Bin Age", "150 ms")]).input("a").start();
    let age: u64 = running.wait_for("merged", 1).one("merged").attribute("merge.bin.age").parse().unwrap();
    assert!(age >= 150);
}

#[test]
fn checks_its_settings() {
    let rows: &[(Pairs<'_>, &str)] = &[
        (&[(MIN_ENTRIES, "1001")], "which is 1000"),
        (&[("Minimum Group Size", "2 MB"), ("Maximum Group Size", "1 MB")], "above Maximum Group Size"),
        (&[("Merge Format", "ZIP"), ("Compression Level", "10")], "from 0 to 9"),
        (&[("Delimiter Strategy", "Filename"), ("Header File", "/no/such/file")], "/no/such/file"),
    ];
    for (properties, expected) in rows {
        let problems = rig(properties).problems();
        assert!(problems.contains(expected), "{problems}");
    }
    assert!(rig(&[(MIN_ENTRIES, "2")]).warnings().contains("items wait"));
    assert!(rig(&[("Demarcator", ",")]).dialect(Dialect::Java).warnings().contains("it is ignored"));
}
