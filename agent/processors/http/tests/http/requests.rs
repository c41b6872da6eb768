//! What InvokeHTTP sends.

use std::time::{Duration, Instant};
use std::{fs, io};

use flate2::read::GzDecoder;
use weir_api::Dialect;
use weir_http::testing::{FakeServer, reply};
use weir_net::testing::Daemon;
use weir_processors_http::InvokeHttp;
use weir_testkit::Rig;

use crate::support::*;

#[test]
fn items_go_out_in_order_on_one_connection_and_a_stale_one_is_replaced() {
    let mut requests = 0;
    let server = FakeServer::start(move |_| {
        requests += 1;
        if requests == 3 { String::new() } else { reply(200, &[], "ok") }
    });
    let mut agent = uplink(&server.url).start();
    for body in ["a", "b", "c", "d"] {
        agent.feed(body);
        agent.settle();
    }
    let heard: Vec<_> = server.heard().iter().map(|it| format!("{}{}", it.text(), it.connection)).collect();
    assert_eq!(heard, ["a0", "b0", "c0", "c1", "d1"]);
    assert!(agent.status().faults.is_empty());
    assert_eq!(agent.stop().texts("Original"), ["a", "b", "c", "d"]);
}

#[test]
fn only_a_native_flow_must_name_its_method() {
    let server = willing_server();
    let rig = Rig::new(InvokeHttp::DESCRIPTOR).set("HTTP URL", &server.url).input("a");
    assert_has(&rig.problems(), "name the method");
    rig.dialect(Dialect::Java).run();
    assert_eq!((server.heard()[0].line.as_str(), server.heard()[0].text().as_str()), ("GET /", ""));
}

#[test]
fn the_method_decides_whether_the_content_is_sent() {
    let server = FakeServer::start(|_| reply(200, &[], ""));
    let methods = ["post", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "PURGE", "not one"];
    let rig = methods.iter().fold(invoke("${method}", &server.url), |rig, it| rig.input_with("x", &[("method", it)]));
    assert_eq!(rig.run().one("Failure").attribute("method"), "not one");
    let heard: Vec<_> = server.heard().iter().map(|it| it.line.clone() + &it.text()).collect();
    assert_eq!(heard, ["POST /x", "PUT /x", "PATCH /x", "DELETE /", "HEAD /", "OPTIONS /", "PURGE /"]);
}

#[test]
fn properties_shape_the_request() {
    let rows = [
        (Dialect::Native, ("Request Body Enabled", "true"), "Content-Type", Some("text/csv")),
        (Dialect::Cpp, ("Send Message Body", "true"), "Content-Type", Some("application/octet-stream")),
        (Dialect::Java, ("Content-Type", "${missing}"), "Content-Type", Some("application/octet-stream")),
        (Dialect::Java, ("send-message-body", "false"), "Content-Length", Some("0")),
        (Dialect::Java, ("Use Chunked Encoding", "true"), "Transfer-Encoding", Some("chunked")),
        (Dialect::Java, ("Useragent", "gateway ${mime.type}"), "User-Agent", Some("gateway text/csv")),
        (Dialect::Java, ("Include Date Header", "False"), "Date", None),
    ];
    let server = willing_server();
    for (dialect, (property, value), header, expected) in rows {
        let rig = invoke("POST", &server.url).dialect(dialect).set(property, value);
        rig.input_with("a,b", &[("mime.type", "text/csv")]).run();
        assert_eq!(server.heard().pop().unwrap().headers.get(header), expected, "{property}");
    }
    assert!(httpdate::parse_http_date(server.heard()[0].headers.get("Date").unwrap()).is_ok());
}

#[test]
fn exported_flows_load_with_their_empty_properties() {
    let empty =
        ["Proxy Host", "Proxy Port", "Attributes to Send", "Put Response Body In Attribute", "Trusted Hostname"];
    let server = willing_server();
    let rig = empty.iter().fold(invoke("POST", &server.url).input("a"), |rig, name| rig.set(name, ""));
    let rig = rig.set_all(&[("Basic Authentication Username", ""), ("SSL Context Service", "")]);
    assert_eq!(rig.clone().dialect(Dialect::Java).run().texts("Response"), ["ok"]);
    assert_eq!(rig.dialect(Dialect::Cpp).set("Disable Peer Verification", "false").run().texts("Response"), ["ok"]);
}

#[test]
fn settings_that_cannot_work_are_named() {
    let rig = || invoke("POST", "http://127.0.0.1/").connected();
    assert_has(&rig().set("HTTP URL", "127.0.0.1/in").problems(), "http:// or https://");
    assert_has(&rig().set("Disable Peer Verification", "true").problems(), "always verified");
    assert_has(&rig().set("Read Timeout", "0 s").problems(), "silent server");
    assert_has(&rig().dynamic("Not A Header", "x").problems(), "valid header name");
    assert_has(&rig().dynamic("post:form:a", "x").problems(), "needs a name");
}

#[test]
fn attributes_stay_text_in_the_url_and_the_headers() {
    let server = willing_server();
    let attributes = [
        ("note", "a\r\nX-Added: 1"),
        ("mime.type", "text/plain\r\nX-Added: 2"),
        ("two words\r\nX-Added", "3"),
        ("Content-Length", "1"),
        ("Transfer-Encoding", "chunked"),
        ("Host", "other"),
        ("X-Fixed", "replaced"),
        ("invokehttp.status.code", "500"),
    ];
    let rig = invoke("POST", &format!("{}/${{note}}", server.url)).set("Attributes to Send", "(?s).*");
    rig.dynamic("X-Note", "${note}").dynamic("X-Fixed", "kept").input_with("body", &attributes).run();
    let [heard] = &server.heard()[..] else { panic!("there should be one request") };
    assert_eq!((heard.line.as_str(), heard.text().as_str()), ("POST /a%0D%0AX-Added:%201", "body"));
    let values = |name| heard.headers.all(name).collect::<Vec<_>>();
    assert_eq!([values("note"), values("X-Note")], [["a  X-Added: 1"]; 2]);
    assert_eq!([values("X-Fixed"), values("two-words--X-Added")], [["kept"], ["3"]]);
    assert_eq!(values("Host"), [server.url.trim_start_matches("http://")]);
    assert!(["X-Added", "Transfer-Encoding", "path", "invokehttp.status.code"].iter().all(|it| values(it).is_empty()));
}

#[test]
fn an_item_that_makes_no_request_fails_alone() {
    let server = willing_server();
    let rig =
        uplink("${url}").set("Attributes to Send", "x.*").set("Invalid HTTP Header Field Handling Strategy", "fail");
    let (url, long) = (("url", server.url.as_str()), "x".repeat(70_000));
    let rig = rig.input("no URL").input_with("name", &[url, ("x y", "1")]).input_with("long", &[url, ("x", &long)]);
    let out = rig.input_with("good", &[url]).run();
    assert_eq!(bodies(&server), ["good"]);
    assert_eq!(out.dead_letters().len(), 3);
    for (item, reason) in out.dead_letters().iter().zip(["URL is not valid", "name of a header", "64 KiB"]) {
        assert_has(item.attribute("dead.letter.reason"), reason);
    }
}

#[test]
fn speed_limits_hold_both_ways() {
    let server = FakeServer::start(|heard| reply(200, &[], &heard.text()));
    for limit in ["Upload Speed Limit", "Download Speed Limit"] {
        let start = Instant::now();
        let out = invoke("POST", &server.url).set(limit, "100 KB/s").input("x".repeat(50 * 1024)).run();
        assert_eq!(out.one("Response").content.len(), 50 * 1024);
        assert!(start.elapsed() >= Duration::from_millis(490), "{limit}");
    }
}

#[test]
fn gzip_compresses_the_body() {
    let server = willing_server();
    uplink(&server.url).set("Content-Encoding", "GZIP").input("reading").run();
    let heard = &server.heard()[0];
    assert_eq!(heard.headers.get("Content-Encoding"), Some("gzip"));
    assert_eq!(io::read_to_string(GzDecoder::new(&heard.body[..])).unwrap(), "reading");
}

#[test]
fn a_form_arrives_as_its_parts() {
    let mut listener = Listening::start(|rig| rig);
    let rig =
        uplink(&listener.url()).set("Request Multipart Form-Data Name", "file").dynamic("post:form:site", "${site}");
    rig.input_with("a,b", &[("site", "north"), ("filename", "a\"\r\n.csv"), ("mime.type", "text/csv")]).run();
    let out = listener.agent.settle();
    assert_eq!(out.texts("success"), ["north", "a,b"]);
    let names = ["name", "filename", "content.type", "size", "fragments.sequence.number", "fragments.total.number"];
    let values = names.map(|name| out.on("success")[1].attribute(&format!("http.multipart.{name}")));
    assert_eq!(values, ["file", "a%22%0D%0A.csv", "text/csv", "3", "2", "2"]);
}

#[test]
fn large_content_goes_to_nginx_and_comes_back() {
    let nginx = Daemon::nginx("listen 127.0.0.1:PORT; dav_methods PUT; client_max_body_size 6m;");
    let (url, content) = (format!("http://127.0.0.1:{}/${{filename}}", nginx.port), noise(5 << 20));
    let put = invoke("PUT", &url).input_with(noise(7 << 20), &[("filename", "larger")]);
    let out = put.input_with(&content, &[("filename", "large")]).run();
    assert_eq!(out.one("No Retry").attribute("invokehttp.status.code"), "413");
    assert!(fs::read(nginx.directory.path().join("large")).unwrap() == content);
    assert!(invoke("GET", &url).input_with("", &[("filename", "large")]).run().one("Response").content == content);
}
