use std::collections::HashSet;

use weir_processors_gcp::PutBigQueryBatch;
use weir_testkit::{Delivery, Rig};

use crate::google::{Google, anonymous};

fn table(port: u16) -> Rig {
    anonymous(PutBigQueryBatch::DESCRIPTOR, port).set_all(&[
        ("Dataset", "plant"),
        ("Table Name", "t"),
        ("Load file type", "CSV"),
    ])
}

#[test]
fn loads_once_repeats_a_passing_failure_and_fails_bad_rows() {
    let google = Google::start();
    google.cloud.lock().lost_answers = 1;
    let rig = table(google.port).set("Table Schema", r#"[{"name":"a","type":"STRING"}]"#).set("bq.csv.delimiter", ";");
    let out = rig.input("a\nb").input("unlucky").input("poison").start().wait_for("failure", 1);
    assert_eq!(out.on("success")[0].attribute("bq.records.count"), "2");
    assert!(out.on("success")[1].attribute("bq.job.id").ends_with("_1"));
    assert_eq!(out.one("failure").attribute("bq.error.message"), "the job failed (invalid): Too many errors");
    let jobs = google.cloud.lock().jobs.clone();
    assert_eq!(Vec::from_iter(jobs.iter().map(|job| &job.1)), ["a\nb", "unlucky", "unlucky", "poison"]);
    let load = &jobs[0].0["configuration"]["load"];
    let settings = [&load["fieldDelimiter"], &load["writeDisposition"], &load["schema"]["fields"][0]["name"]];
    assert_eq!(settings, [";", "WRITE_APPEND", "a"]);
}

#[test]
fn loads_large_content() {
    let google = Google::start();
    let out = table(google.port).input("row\n".repeat(500_000)).run();
    assert_eq!(out.one("success").attribute("bq.records.count"), "500000");
}

#[test]
fn delivery_without_repeats() {
    let google = Google::start();
    google.cloud.lock().are_jobs_instant = true;
    let loaded = || Vec::from_iter(google.cloud.lock().jobs.iter().map(|job| job.1.clone()));
    Delivery::sink(google.port, |port| table(port).set("Communications Timeout", "1 sec"), || loaded().concat()).run();
    assert_eq!(HashSet::<String>::from_iter(loaded()).len(), loaded().len());
}
