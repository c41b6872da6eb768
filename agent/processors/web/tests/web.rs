use std::fs;
use std::time::Duration;

use weir_http::testing::{FakeServer, Heard, reply};
use weir_net::testing::Daemon;
use weir_processors_http::ListenHttp;
use weir_processors_web::{
    COMPONENTS, GetHttp, HandleHttpRequest, HandleHttpResponse, PostHttp, StandardHttpContextMap,
};
use weir_rig::{Poster, command, free_port, wait_for_port};
use weir_testkit::{Delivery, Rig};

const MAP: &str = "HTTP Context Map";

/// A service that answers each request with its own body.
fn echo(port: u16) -> Rig {
    let beside = "  answer:
    { type: HandleHttpResponse, from: subject, http_context_map: map, http_status_code: 201,
      dynamic: { X-Note: '${http.query.param.note}', Content-Length: '1' } }
services:
  map: { type: StandardHttpContextMap }";
    Rig::new(HandleHttpRequest::DESCRIPTOR)
        .set("Listening Port", port)
        .set(MAP, "map")
        .knowing(COMPONENTS)
        .beside(beside)
}

/// The head and the body of the answer.
fn curl(port: u16, path: &str, options: &[&str]) -> String {
    wait_for_port(port);
    let output = command("curl").arg("-si").args(options).arg(format!("http://127.0.0.1:{port}{path}")).output();
    String::from_utf8_lossy(&output.unwrap().stdout).into_owned()
}

fn post(url: &str) -> Rig {
    Rig::new(PostHttp::DESCRIPTOR).set("URL", url).set("yield", "10 ms").set("penalty", "10 ms")
}

#[test]
fn a_request_becomes_an_item_and_the_flow_answers_it() {
    let (port, file) = (free_port(), tempfile::NamedTempFile::new().unwrap());
    let running = echo(port).set("Allowed Paths", "/a.*").set("parameters-to-attributes", "site").start();
    let answer = curl(port, "/a?note=x%0d%0aY:+z", &["-d", "site=h%C3%A9", "-b", "k=v"]);
    assert!(answer.starts_with("HTTP/1.1 201") && answer.ends_with("\r\n\r\nsite=h%C3%A9"), "{answer}");
    assert!(answer.contains("X-Note: x  Y: z\r\n"), "{answer}");
    let out = running.wait_for("success", 1);
    let names = ["method", "request.uri", "param.site", "cookie.k.value", "headers.Accept", "protocol"];
    let values = names.map(|name| out.one("success").attribute(&format!("http.{name}")));
    assert_eq!(values, ["POST", "/a", "hé", "v", "*/*", "HTTP/1.1"]);

    let large = "0123456789".repeat(200_000);
    fs::write(&file, &large).unwrap();
    assert!(curl(port, "/a", &["-T", file.path().to_str().unwrap()]).ends_with(&large));
    assert!(curl(port, "/a", &["-F", "x=first", "-F", "y=second"]).ends_with("first"));
    assert!(curl(port, "/b", &[]).starts_with("HTTP/1.1 404"));
    assert!(curl(port, "/a", &["-X", "PATCH"]).starts_with("HTTP/1.1 405"));
    assert_eq!(running.wait_for("success", 4).texts("success")[2..], ["first", "second"]);
    assert!(running.stop().dead_letters().is_empty());
}

#[test]
fn a_request_that_the_flow_does_not_answer_expires() {
    let port = free_port();
    let rig = Rig::new(HandleHttpRequest::DESCRIPTOR).set("Listening Port", port);
    let _running = rig.service(MAP, StandardHttpContextMap::DESCRIPTOR, &[("Request Expiration", "50 ms")]).start();
    assert!(curl(port, "/", &[]).starts_with("HTTP/1.1 503"));
}

#[test]
fn an_item_without_a_request_fails_and_one_from_before_a_restart_goes_on() {
    let rig = Rig::new(HandleHttpResponse::DESCRIPTOR).service(MAP, StandardHttpContextMap::DESCRIPTOR, &[]);
    let earlier = [("http.context.identifier", "0e0f2f4c-6f0b-4b52-9d36-0b6f6a1c2d3e")];
    let out = rig.set("HTTP Status Code", 200).input("none").input_with("earlier", &earlier).run();
    assert_eq!([out.texts("failure"), out.texts("success")], [["none"], ["earlier"]]);
}

#[test]
fn a_service_passes_the_delivery_suite() {
    let send = |port, texts: &[String]| {
        let poster = Poster::new(port, "", Duration::from_secs(1));
        texts.iter().take_while(|text| poster.post(text.as_bytes()).is_ok()).count()
    };
    Delivery::listener(echo, send).run();
}

#[test]
fn an_unchanged_body_is_fetched_once_even_across_a_restart() {
    let server = Daemon::nginx("listen 127.0.0.1:PORT; access_log DIRECTORY/asked;");
    let (file, log) = (server.directory.path().join("a.txt"), server.directory.path().join("asked"));
    fs::write(&file, "one").unwrap();
    let rig = Rig::new(GetHttp::DESCRIPTOR).set("URL", format!("http://127.0.0.1:{}/a.txt", server.port));
    let mut running = rig.set("Filename", "a").set("schedule", "20 ms").start();
    assert_eq!(running.wait_for("success", 1).one("success").attribute("filename"), "a");
    running.restart();
    let unchanged = || fs::read_to_string(&log).unwrap().matches("\" 304 ").count();
    let before = unchanged();
    running.wait_until("it asks again", |_| unchanged() > before);
    fs::write(file.with_extension("new"), "longer").unwrap();
    fs::rename(file.with_extension("new"), &file).unwrap();
    assert_eq!(running.wait_for("success", 2).texts("success"), ["one", "longer"]);
    fs::remove_file(file).unwrap();
    running.wait_for_fault("404");
}

#[test]
fn packages_reach_a_listener_with_their_attributes() {
    let (port, large) = (free_port(), "0123456789".repeat(100_000));
    let listener = Rig::new(ListenHttp::DESCRIPTOR).set("Listening Port", port).start();
    let rig = post(&format!("http://127.0.0.1:{port}/contentListener"))
        .set("Send as FlowFile", true)
        .set("Compression Level", 1);
    wait_for_port(port);
    rig.input("a").input_with(&large, &[("site", "7")]).input("b").start().wait_for("success", 3);
    let out = listener.wait_for("success", 3);
    assert!(out.texts("success") == ["a", &large, "b"]);
    assert_eq!(out.on("success")[1].attribute("site"), "7");
}

#[test]
fn one_refused_item_does_not_fail_its_package() {
    let server = FakeServer::start(|heard| match heard.text().contains("poison") {
        true => reply(400, &[], ""),
        false => reply(200, &["Accept: application/flowfile-v2"], ""),
    });
    let out = post(&server.url).set("Send as FlowFile", true).input("a").input("poison").input("b").run();
    assert_eq!([out.texts("success"), out.texts("failure")], [vec!["a", "b"], vec!["poison"]]);
}

#[test]
fn posting_passes_the_delivery_suite() {
    let server = FakeServer::start(|_| reply(200, &[], ""));
    let port = server.url.rsplit(':').next().unwrap().parse().unwrap();
    let rig = |port| post(&format!("http://127.0.0.1:{port}/")).set("Data Timeout", "1 sec");
    Delivery::sink(port, rig, || server.heard().iter().map(Heard::text).collect()).run();
}

#[test]
fn fetching_passes_the_delivery_suite() {
    let server = Daemon::nginx("listen 127.0.0.1:PORT; return 200 reading;");
    let rig = |port| Rig::new(GetHttp::DESCRIPTOR).set("URL", format!("http://127.0.0.1:{port}/"));
    Delivery::poller(server.port, |port| rig(port).set("Data Timeout", "1 sec").set("schedule", "20 ms")).run();
}
