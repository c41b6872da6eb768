//! What ListenHTTP takes in, and when it answers.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use weir_api::Dialect;
use weir_http::Method;
use weir_net::testing::{Daemon, free_port};
use weir_processors_http::ListenHttp;
use weir_testkit::Rig;

use crate::support::*;

#[test]
fn a_post_becomes_an_item() {
    let mut listener =
        Listening::start(|rig| rig.set("HTTP Headers for Attributes", "X-.*|rest.*").set("Return Code", 202));
    let headers = [("X-Site", "north"), ("Other", "1"), ("filename", "a.csv"), ("restlistener.remote.user.dn", "CN=x")];
    assert_eq!(send(Method::POST, &(listener.url() + "?a=1"), &headers, Some(b"994.44")).status, 202);
    let out = listener.agent.settle();
    let item = out.one("success");
    assert_eq!((item.text().as_str(), item.get("Other")), ("994.44", None));
    assert_eq!(["X-Site", "filename", "http.query"].map(|name| item.attribute(name)), ["north", "a.csv", "a=1"]);
    let names = ["remote.source.host", "request.uri", "remote.user.dn"];
    assert_eq!(
        names.map(|it| item.attribute(&format!("restlistener.{it}"))),
        ["127.0.0.1", "/contentListener", "none"]
    );
}

#[test]
fn each_dialect_serves_its_paths_and_methods() {
    let requests = ["POST ", "POST /below", "POST More", "GET ", "HEAD ", "PUT ", "GET /healthcheck"];
    for (dialect, expected, items) in [
        (Dialect::Native, [200, 404, 404, 405, 200, 405, 200], 1),
        (Dialect::Java, [200, 404, 404, 405, 200, 405, 200], 1),
        (Dialect::Cpp, [200, 200, 404, 200, 200, 405, 200], 4),
    ] {
        let mut listener = Listening::start(|rig| rig.dialect(dialect));
        let statuses = requests.map(|request| {
            let (method, path) = request.split_once(' ').unwrap();
            send(method.parse().unwrap(), &(listener.url() + path), &[], None).status
        });
        assert_eq!((statuses, listener.agent.settle().on("success").len()), (expected, items), "{dialect}");
    }
}

#[test]
fn it_listens_on_loopback_unless_told_otherwise() {
    let port = free_port();
    let agent = Rig::new(ListenHttp::DESCRIPTOR).set("Listening Port", port).start();
    let bound = format!("{:08X}:{port:04X} 00000000:0000 0A", u32::from_ne_bytes([127, 0, 0, 1]));
    agent.wait_until("it is bound", |_| std::fs::read_to_string("/proc/net/tcp").unwrap().contains(&bound));
}

#[test]
fn a_port_in_use_is_named_and_taken_once_it_is_free() {
    let owner = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let listener = Listening::start_on(owner.local_addr().unwrap().port(), |rig| rig);
    listener.agent.wait_for_fault("cannot listen on 127.0.0.1");
    drop(owner);
    listener.wait_until_bound();
    assert_eq!(listener.post(&[], "a").status, 200);
}

#[test]
fn what_was_answered_survives_a_power_cut() {
    let mut listener = Listening::start(|rig| rig);
    listener.agent.block();
    let bodies = [b"small".to_vec(), noise(3 << 20)];
    for body in &bodies {
        assert_eq!(listener.post(&[], body).status, 200);
        listener.agent.crash();
        listener.wait_until_bound();
    }
    listener.agent.unblock();
    assert!(listener.agent.settle().on("success").iter().map(|item| &item.content).eq(&bodies));
}

#[test]
fn no_answer_comes_while_the_item_cannot_be_stored() {
    let listener = Listening::start(|rig| rig);
    listener.agent.block();
    listener.agent.disk().fail_with_probability(1.0);
    let mut stream = listener.begin("Content-Length: 1\r\n\r\na");
    listener.agent.wait_until("it is taken in", |agent| agent.status().ledger.accepted == 1);
    stream.set_read_timeout(Some(Duration::from_millis(500))).unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    listener.agent.disk().fail_with_probability(0.0);
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    assert_eq!(status(&stream), 200);
}

#[test]
fn senders_are_asked_to_come_back_while_it_is_held() {
    let mut listener = Listening::start(|rig| rig);
    listener.agent.hold();
    for body in [vec![0], vec![0; 4 << 20]] {
        let response = listener.post(&[], body);
        assert_eq!((response.status, response.retry_after()), (503, Some(Duration::from_secs(1))));
    }
    listener.agent.wait_for_fault("the flow is full");
    assert_eq!(get(&(listener.url() + "/healthcheck")), (200, "OK".into()));
    listener.agent.release();
    assert_eq!(listener.post(&[], "later").status, 200);
    assert_eq!(listener.agent.settle().texts("success"), ["later"]);
}

#[test]
fn gzip_is_expanded_except_for_cpp() {
    let large = noise(1 << 20);
    for (dialect, expected) in [(Dialect::Java, large.clone()), (Dialect::Cpp, gzip(&large))] {
        let mut listener = Listening::start(|rig| rig.dialect(dialect));
        assert_eq!(listener.post(&[("Content-Encoding", "gzip")], gzip(&large)).status, 200);
        assert!(listener.agent.settle().one("success").content == expected);
    }
}

#[test]
fn nginx_passes_requests_on_to_it() {
    let mut listener = Listening::start(|rig| rig);
    let nginx = Daemon::nginx(&format!(
        "listen 127.0.0.1:PORT; client_max_body_size 0; location /old {{ proxy_pass {0}; }}
         location /streamed {{ proxy_pass {0}; proxy_http_version 1.1; proxy_request_buffering off; }}",
        listener.url()
    ));
    let body = noise(2 << 20);
    for path in ["old", "streamed"] {
        let rig =
            invoke("POST", &format!("http://127.0.0.1:{}/{path}", nginx.port)).set("Use Chunked Encoding", "true");
        assert_eq!(rig.input(&body).run().on("Original").len(), 1);
    }
    assert!(listener.agent.settle().on("success").iter().map(|item| &item.content).eq([&body; 2]));
}

#[test]
fn an_input_sets_the_body_of_answers() {
    let attributes = [("http.type", "response_body"), ("filename", "state"), ("mime.type", "text/plain")];
    let mut listener =
        Listening::start(|rig| rig.dialect(Dialect::Cpp).input_with("running", &attributes).input("stray"));
    listener.agent.wait_until("the inputs are taken", |agent| agent.status().ledger.dead_lettered == 1);
    listener.agent.restart();
    listener.wait_until_bound();
    assert_eq!(get(&(listener.url() + "/state")), (200, "running".into()));
    assert_has(listener.agent.stop().dead_letters()[0].attribute("dead.letter.reason"), "http.type");
}

#[test]
fn a_clean_stop_refuses_half_a_request_and_frees_the_port() {
    let listener = Listening::start(|rig| rig);
    let mut idle = listener.begin("Content-Length: 1\r\n\r\na");
    assert_eq!(status(&idle), 200);
    let mut half = listener.begin("Expect: 100-continue\r\nContent-Length: 9\r\n\r\n");
    assert_eq!(status(&half), 100);
    half.write_all(b"half").unwrap();
    assert_eq!(listener.agent.stop().ledger.accepted, 1);
    assert_has(&std::io::read_to_string(half).unwrap(), "HTTP/1.1 503");
    idle.read_to_end(&mut Vec::new()).unwrap();
    assert!(TcpStream::connect(("127.0.0.1", listener.port)).is_err());
}

#[test]
fn records_are_converted_before_the_answer() {
    let rig = |rig: Rig| rig.knowing(weir_processors_json::COMPONENTS).set("Record Reader", "json");
    assert!(rig(Rig::new(ListenHttp::DESCRIPTOR)).set("Port", 0).problems().contains("needs one"));
    let mut listener = Listening::start(|plain| rig(plain).set("Record Writer", "jsonl"));
    let large = format!("[{}{{}}]", r#"{"t": 994.40},"#.repeat(50_000));
    let statuses = [r#"[{"t": 1}, {"t": 2}]"#, r#"{"t":1} {"t""#, &large].map(|body| listener.post(&[], body).status);
    assert_eq!(statuses, [200, 400, 200]);
    let out = listener.agent.settle();
    assert_eq!(out.texts("success")[0], "{\"t\":1}\n{\"t\":2}\n");
    assert_eq!(Vec::from_iter(out.on("success").iter().map(|item| item.attribute("record.count"))), ["2", "50001"]);
}
