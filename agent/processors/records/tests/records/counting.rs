use weir_processors_json::JsonTreeReader;
use weir_processors_records::CalculateRecordStats;
use weir_testkit::Rig;

use crate::numbered;

fn stats(limit: u32, input: String, names: &[&str]) -> Vec<Option<String>> {
    let rig =
        Rig::new(CalculateRecordStats::DESCRIPTOR).service("record-stats-reader", JsonTreeReader::DESCRIPTOR, &[]);
    let out = rig.set("Record Stats Limit", limit).dynamic("n", "/n").input(input).run();
    names.iter().map(|name| out.one("success").get(name).map(str::to_owned)).collect()
}

#[test]
fn counts_the_most_frequent_values() {
    let input = r#"{"n":"b"} {"n":"a"} {} {"n":null} {"n":"c"} {"n":"c"} {"n":"c"}"#;
    let names = [
        "record.count",
        "recordStats.n",
        "recordStats.n.c",
        "recordStats.n.<null>",
        "recordStats.n.a",
        "recordStats.n.b",
    ];
    let expected = [Some("7"), Some("5"), Some("3"), Some("2"), Some("1"), None];
    assert_eq!(stats(3, input.into(), &names), expected.map(|count| count.map(str::to_owned)));
}

#[test]
fn stays_exact_with_more_values_than_memory_holds() {
    let input = numbered((0..60_000).chain([5, 30_000, 5]));
    let found = stats(2, input, &["recordStats.n.5", "recordStats.n.30000", "recordStats.n.0"]);
    assert_eq!(found, [Some("3".to_owned()), Some("2".to_owned()), None]);
}
