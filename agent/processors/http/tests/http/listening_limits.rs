//! What ListenHTTP refuses.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::thread;
use std::time::{Duration, Instant};

use weir_processors_http::ListenHttp;
use weir_testkit::Rig;

use crate::support::*;

const GZIP: (&str, &str) = ("Content-Encoding", "gzip");
const FORM: (&str, &str) = ("Content-Type", "multipart/form-data; boundary=b");

fn parts(count: usize, content: &str) -> String {
    format!("--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n{content}\r\n").repeat(count) + "--b--\r\n"
}

#[test]
fn a_bad_request_leaves_nothing_and_the_next_is_taken() {
    let mut listener = Listening::start(|rig| rig.set("Request Max Size", "1 KB"));
    let (compressed, form, long) = (gzip(&noise(500)), parts(2, "x"), "x".repeat(9000));
    let rows = [
        (("Other", ""), vec![0; 1025], 413),
        (("Other", &long), vec![], 431),
        (GZIP, gzip(&[0; 1025]), 413),
        (GZIP, b"this is not gzip".to_vec(), 400),
        (GZIP, compressed[..5].to_vec(), 400),
        (GZIP, compressed[..200].to_vec(), 400),
        (GZIP, compressed[..compressed.len() - 4].to_vec(), 400),
        (FORM, form[..form.len() - 9].into(), 400),
        (FORM, parts(1001, "x").into(), 413),
        (FORM, parts(200, &long).into(), 413),
        (("Content-Type", "multipart/form-data"), form.into(), 400),
        (("Content-Type", "application/flowfile-v3"), vec![], 400),
        (("Content-Type", "application/flowfile-v4"), vec![0], 415),
    ];
    for (row, (header, body, status)) in rows.into_iter().enumerate() {
        assert_eq!(listener.post(&[header], body).status, status, "row {row}");
    }
    let chunked = format!("Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{long}\r\n0\r\n\r\n", long.len());
    assert_eq!(status(&listener.begin(&chunked)), 413);
    let cut_short = listener.begin("Content-Length: 9\r\n\r\nhalf");
    cut_short.shutdown(Shutdown::Write).unwrap();
    assert_eq!(status(&cut_short), 400);

    assert_eq!(listener.post(&[], [0; 1024]).status, 200);
    assert_eq!(listener.agent.settle().ledger.accepted, 1);
}

#[test]
fn a_large_part_is_taken_where_the_limit_allows() {
    let mut listener = Listening::start(|rig| rig.set("Multipart Request Max Size", "3 MB"));
    let content = "x".repeat(1 << 20);
    assert_eq!(listener.post(&[FORM], parts(2, &content)).status, 200);
    assert!(listener.agent.settle().texts("success") == [content.as_str(); 2]);
}

#[test]
fn a_full_disk_is_a_reason_to_come_back() {
    let listener = Listening::start(|rig| rig);
    listener.agent.disk().fill();
    assert_eq!(listener.post(&[], noise(4 << 20)).status, 503);
    listener.agent.disk().unfill();
    listener.agent.wait_until("it takes requests again", |_| listener.post(&[], noise(1 << 20)).status == 200);
    assert_eq!(listener.agent.stop().ledger.accepted, 1);
}

#[test]
fn silent_and_dribbling_clients_are_sent_away() {
    let listener = Listening::start(|rig| rig.set("Idle Timeout", "300 ms"));
    assert_eq!(status(&listener.begin("Content-Length: 9\r\n\r\nhalf")), 408);
    assert_eq!(listener.begin("").read(&mut [0]).unwrap(), 0);
    for start in ["Slow: ", "Content-Length: 999999\r\n\r\n"] {
        let mut stream = listener.begin(start);
        listener.agent.wait_until("the connection is closed", |_| {
            thread::sleep(Duration::from_millis(50));
            stream.write_all(b"a").is_err()
        });
    }
    assert_eq!(listener.agent.stop().ledger.accepted, 0);
}

#[test]
fn silent_clients_make_way_for_one_that_sends() {
    let listener = Listening::start(|rig| rig.set("Max Connections", 2).set("Idle Timeout", "1 hour"));
    let _silent = [listener.begin(""), listener.begin("")];
    assert_eq!(listener.post(&[], "a").status, 200);
}

#[test]
fn the_rate_is_limited() {
    let listener = Listening::start(|rig| rig.set("Max Data to Receive per Second", "100 KB"));
    let start = Instant::now();
    assert_eq!(listener.post(&[], vec![0; 50 * 1024]).status, 200);
    assert!(start.elapsed() >= Duration::from_millis(490));
}

#[test]
fn settings_that_cannot_work_are_named() {
    for (property, value, problem) in [
        ("health-check-port", "8080", "must differ"),
        ("Return Code", "99", "from 200 to 599"),
        ("Authorized DN Pattern", "CN=a", "needs TLS"),
        ("Client Authentication", "REQUIRED", "only with TLS"),
        ("HTTP Protocols", "H2", "HTTP/2"),
    ] {
        assert_has(
            &Rig::new(ListenHttp::DESCRIPTOR).set("Listening Port", 8080).set(property, value).problems(),
            problem,
        );
    }
}
