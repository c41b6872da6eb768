mod expressions;
mod processor;
mod queries;
mod sqlite;

use weir_processors_json::{JsonLinesWriter, JsonTreeReader};
use weir_testkit::Rig;

use crate::QueryRecord;

fn reading(settings: &[(&str, &str)]) -> Rig {
    Rig::new(QueryRecord::DESCRIPTOR).service("Record Reader", JsonTreeReader::DESCRIPTOR, settings)
}

fn rig() -> Rig {
    reading(&[]).service("Record Writer", JsonLinesWriter::DESCRIPTOR, &[])
}

/// The JSON lines that each query gives, or the reason why it fails.
fn results(input: &str, queries: &[impl AsRef<str>]) -> Vec<Result<String, String>> {
    let mut rig = rig().dynamic("result", "${sql}").unwired("failure");
    for (number, sql) in queries.iter().enumerate() {
        rig = rig.input_with(input, &[("sql", sql.as_ref()), ("number", &number.to_string())]);
    }
    let (out, mut results) = (rig.run(), vec![Err(String::new()); queries.len()]);
    for item in out.on("result") {
        results[item.attribute("number").parse::<usize>().unwrap()] = Ok(item.text().trim_end().to_owned());
    }
    for item in out.dead_letters() {
        results[item.attribute("number").parse::<usize>().unwrap()] =
            Err(item.attribute("record.error.message").to_owned());
    }
    results
}

/// An expected result that starts with `!` is part of an error.
#[track_caller]
fn check(input: &str, cases: &[(impl AsRef<str>, impl AsRef<str>)]) {
    let queries: Vec<_> = cases.iter().map(|(sql, _)| sql.as_ref()).collect();
    let mut wrong = String::new();
    for ((sql, expected), result) in cases.iter().zip(results(input, &queries)) {
        let is_right = match (&result, expected.as_ref().strip_prefix('!')) {
            (Ok(lines), None) => lines.replace('\n', " ") == expected.as_ref(),
            (Err(reason), Some(part)) => reason.contains(part),
            _ => false,
        };
        if !is_right {
            wrong += &format!("{}\n  expected {}\n  got {result:?}\n", sql.as_ref(), expected.as_ref());
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}
