//! What InvokeHTTP makes of answers.

use std::fs;

use weir_api::Dialect::{Cpp, Java, Native};
use weir_http::testing::{FakeServer, reply};
use weir_net::testing::{Daemon, free_port};
use weir_processors_http::InvokeHttp;
use weir_testkit::Running;

use crate::support::*;

/// Answers with the status that the body names.
fn obliging_server() -> FakeServer {
    let headers = ["Content-Type: text/plain", "X-Tag: a", "X-Tag: b"];
    FakeServer::start(move |heard| reply(heard.text().parse().unwrap(), &headers, "because"))
}

#[test]
fn each_dialect_routes_by_status() {
    let server = obliging_server();
    let statuses = ["200", "201", "302", "400", "401", "403", "404", "408", "413", "422", "429", "500", "503"];
    for dialect in [Native, Java, Cpp] {
        let out = statuses.iter().fold(invoke("POST", &server.url).dialect(dialect), |rig, it| rig.input(it)).run();
        let expected = match dialect {
            Native => ["200 201", "302 401 403 404 408 429 500 503", "400 413 422", ""],
            _ => ["200 201", "500 503", "302 400 401 403 404 408 413 422 429", ""],
        };
        assert_eq!(["Original", "Retry", "No Retry", "Failure"].map(|route| out.texts(route).join(" ")), expected);
        assert_eq!(out.texts("Response"), ["because"; 2]);
    }
}

#[test]
fn each_dialect_routes_a_refused_connection() {
    let url = format!("http://127.0.0.1:{}", free_port());
    let class = Some("java.net.ConnectException");
    for (dialect, route, class) in [(Native, "Retry", class), (Java, "Failure", class), (Cpp, "Failure", None)] {
        let out = invoke("POST", &url).dialect(dialect).input("a").run();
        assert_eq!(out.one(route).get("invokehttp.java.exception.class"), class);
    }
}

#[test]
fn java_describes_the_exchange() {
    let server = obliging_server();
    let out = invoke("POST", &server.url).dialect(Java).input_with("200", &[("site", "north")]).input("400").run();
    let (original, response, url) = (out.one("Original"), out.one("Response"), format!("{}/", server.url));
    let names = ["status.code", "status.message", "request.url", "response.url"];
    for item in [original, response] {
        assert_eq!(names.map(|name| item.attribute(&format!("invokehttp.{name}"))), ["200", "Scripted", &url, &url]);
        assert!(item.attribute("invokehttp.request.duration").parse::<u64>().is_ok());
    }
    assert_eq!(["site", "mime.type", "X-Tag"].map(|name| response.attribute(name)), ["north", "text/plain", "a, b"]);
    let id = "invokehttp.tx.id";
    assert_eq!(original.attribute(id), response.attribute(id));
    assert_ne!(original.attribute(id), out.one("No Retry").attribute(id));
    assert_eq!(original.get("X-Tag"), None);
    assert_eq!(out.one("No Retry").attribute("invokehttp.response.body"), "because");
}

#[test]
fn cpp_describes_less() {
    let out = invoke("POST", &obliging_server().url).dialect(Cpp).input("200").input("400").run();
    let response = out.one("response");
    assert_eq!(response.attribute("invokehttp.status.message"), "HTTP/1.1 200 Scripted");
    assert_eq!([response.get("X-Tag"), out.one("no retry").get("invokehttp.response.body")], [None; 2]);
}

#[test]
fn properties_say_where_the_answer_goes() {
    let server = obliging_server();
    let run = |status, settings: &[(&str, &str)]| invoke("POST", &server.url).set_all(settings).input(status).run();
    let in_attribute = [("Response Body Attribute Name", "answer"), ("Response Body Attribute Size", "3")];
    let out = run("200", &in_attribute);
    assert_eq!((out.routes(), out.one("Original").attribute("answer")), (vec!["Original"], "bec"));

    let out = run("400", &[in_attribute[0], in_attribute[1], ("Always Output Response", "true")]);
    assert_eq!((out.one("No Retry").attribute("answer"), out.one("Response").text()), ("bec", "because".into()));

    assert_eq!(run("200", &[("Response Body Ignored", "true")]).texts("Response"), [""]);

    let headers = [("Add Response Headers to Request", "true"), ("Response Header Request Attributes Prefix", "in.")];
    assert_eq!(run("200", &headers).one("Original").attribute("in.X-Tag"), "a, b");
}

#[test]
fn no_retry_is_penalized_only_on_request() {
    let server = obliging_server();
    let rig = invoke("POST", &server.url).dialect(Java).set("penalty", "1 hour").input("400").input("404").input("200");
    assert_eq!(rig.run().texts("No Retry"), ["400", "404"]);

    let agent = rig.set("Penalize on \"No Retry\"", "true").start();
    agent.wait_for("Original", 1);
    let out = agent.stop();
    assert_eq!((out.on("No Retry").len(), out.ledger.queued), (0, 2));
}

#[test]
fn a_redirect_that_drops_the_body_is_not_a_delivery() {
    let nginx = Daemon::nginx(
        "listen 127.0.0.1:PORT; dav_methods PUT;
         location /302 { return 302 /landing; } location /landing { return 200 welcome; }
         location /307 { return 307 /stored; }",
    );
    let base = format!("http://127.0.0.1:{}", nginx.port);
    let rig =
        invoke("PUT", &format!("{base}/${{to}}")).input_with("a", &[("to", "302")]).input_with("b", &[("to", "307")]);
    let out = rig.run();
    assert_eq!(out.texts("Retry"), ["a"]);
    assert_eq!(out.one("Original").attribute("invokehttp.response.url"), format!("{base}/stored"));
    assert_eq!(fs::read_to_string(nginx.directory.path().join("stored")).unwrap(), "b");
    assert_eq!(rig.set("Follow Redirects", "false").run().texts("Retry"), ["a", "b"]);
    assert_eq!(invoke("GET", &format!("{base}/302")).input("").run().texts("Response"), ["welcome"]);
}

#[test]
fn without_an_input_it_polls() {
    let server = willing_server();
    let rig = |dialect| invoke("GET", &format!("{}/a/b.csv", server.url)).dialect(dialect).set("schedule", "1 hour");
    let out = rig(Java).set("Response FlowFile Naming Strategy", "URL_PATH").run();
    assert_eq!((out.routes(), out.one("Response").attribute("filename")), (vec!["Response"], "b.csv"));
    assert_eq!(rig(Cpp).run().routes(), ["Original", "Response"]);
    assert_eq!(rig(Native).set("Response Body Attribute Name", "a").run().one("Original").attribute("a"), "ok");
    assert_eq!(rig(Java).set("HTTP Method", "POST").run().ledger.accepted, 0);
    assert_eq!(server.heard().len(), 3);
}

#[test]
fn a_poller_with_only_a_loop_for_input_still_polls() {
    let server = willing_server();
    let rig = invoke("GET", &server.url).dialect(Java).set("schedule", "1 hour").looped("Retry").looped("Failure");
    assert_eq!(rig.run().texts("Response"), ["ok"]);
}

#[test]
fn a_pollers_name_stands_for_its_responses_and_it_outlasts_errors() {
    let mut statuses = [503, 404].into_iter();
    let server = FakeServer::start(move |_| reply(statuses.next().unwrap_or(200), &[], "reading"));
    let flow = format!(
        "processors:
           poll: {{ type: InvokeHTTP, http_url: '{}', schedule: 5 ms, yield: 1 ms }}
           keep: {{ type: Collect, from: poll, route: kept, drop: [success] }}",
        server.url
    );
    let out = Running::flow(&flow, &[InvokeHttp::DESCRIPTOR]).wait_for("kept", 1);
    assert_eq!(out.on("kept")[0].attribute("invokehttp.status.code"), "200");
}

#[test]
fn cookies_and_cached_answers_are_used_when_asked_for() {
    let server = FakeServer::start(|heard| match heard.headers.get("If-None-Match") {
        Some("\"1\"") => reply(304, &[], ""),
        _ => reply(200, &["ETag: \"1\"", "Set-Cookie: id=7"], "table"),
    });
    let rig = invoke("GET", &server.url).input("").input("");
    rig.run();
    let out = rig.set_all(&[("Response Cache Enabled", "true"), ("Response Cookie Strategy", "ACCEPT_ALL")]).run();
    assert_eq!(out.texts("Response"), ["table"; 2]);
    for header in ["Cookie", "If-None-Match"] {
        let sent: Vec<_> = server.heard().iter().map(|heard| heard.headers.get(header).is_some()).collect();
        assert_eq!(sent, [false, false, false, true], "{header}");
    }
}
