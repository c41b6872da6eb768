use weir_processors_records::SampleRecord;

use crate::{Pairs, numbered, rig};

fn sample(settings: Pairs<'_>) -> String {
    let out = rig(SampleRecord::DESCRIPTOR).set_all(settings).input(numbered(1..=10)).run();
    assert_eq!(out.texts("original"), [numbered(1..=10)]);
    out.texts("success").concat()
}

#[test]
fn takes_intervals_and_ranges() {
    let interval = |every| sample(&[("Sampling Strategy", "interval"), ("Sampling Interval", every)]);
    assert_eq!([interval("4"), interval("0")], [numbered([4, 8]), numbered([])]);
    let range = sample(&[("Sampling Strategy", "range"), ("sample-record-range", "-2, 4,6-7,10-")]);
    assert_eq!(range, numbered([1, 2, 4, 6, 7, 10]));
    assert_eq!(sample(&[("Sampling Strategy", "range")]), numbered(1..=10));
}

/// With the seed 42, Java's `nextInt(100)` gives 30, 63, 48, 84, 70, 25, 5, 18, 19 and 93.
#[test]
fn a_seed_picks_what_java_picks() {
    let settings = [("Sampling Strategy", "probabilistic"), ("Sampling Probability", "31"), ("Random Seed", "42")];
    assert_eq!(sample(&settings), numbered([1, 6, 7, 8, 9]));
}

#[test]
fn a_reservoir_gives_each_record_its_chance() {
    assert_eq!(sample(&[("Reservoir Size", "50")]), numbered(1..=10));
    let mut rig = rig(SampleRecord::DESCRIPTOR).set("Reservoir Size", 3).set("Random Seed", "${seed}");
    for seed in 0..500u64 {
        rig = rig.input_with(numbered(0..10), &[("seed", &(seed * 7_919_007).to_string())]);
    }
    let taken = rig.run().texts("success").concat();
    let counts = Vec::from_iter((0..10).map(|n| taken.matches(&format!(":{n}}}")).count()));
    assert_eq!(counts.iter().sum::<usize>(), 1500);
    assert!(counts.iter().all(|count| (110..190).contains(count)), "{counts:?}");
}

#[test]
fn refuses_what_it_cannot_follow() {
    let problems = |settings| format!("{:?}", rig(SampleRecord::DESCRIPTOR).set_all(settings).problems());
    assert!(problems(&[]).contains("needs a value"));
    assert!(problems(&[("Sampling Range", "1-x")]).contains("`1-x`"));
    assert!(problems(&[("Sampling Probability", "101")]).contains("0 to 100"));
}
