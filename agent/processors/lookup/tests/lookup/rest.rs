use weir_api::Dialect;
use weir_http::testing::{FakeServer, reply};
use weir_processors_lookup::RestLookupService;
use weir_testkit::Rig;

use crate::support::{Pairs, by_record};

fn rig(server: &FakeServer, properties: Pairs<'_>) -> Rig {
    let url = format!("{}${{base}}/${{id}}", server.url);
    let properties = [&[("URL", url.as_str()), ("Record Reader", "json")], properties].concat();
    by_record(RestLookupService::DESCRIPTOR, &properties)
        .set_all(&[("Result RecordPath", "/r"), ("Routing Strategy", "route-to-matched-unmatched"), ("yield", "1 ms")])
        .dynamic("id", "/id")
}

fn lines(server: &FakeServer) -> Vec<String> {
    server.heard().into_iter().map(|heard| heard.line).collect()
}

#[test]
fn asks_with_encoded_coordinates_and_caches_within_an_item() {
    let server = FakeServer::start(|heard| match heard.line.ends_with("/9") {
        true => reply(404, &[], r#"{"user":{"name":"nobody"}}"#),
        false => reply(200, &[], r#"{"user":{"name":"Ada"}}"#),
    });
    let login = [("Basic Authentication Username", "u"), ("Basic Authentication Password", "p")];
    let rig = rig(&server, &[&login[..], &[("Record Path", "/user/name")]].concat()).set("Cache Size", 10);
    let out = rig.input_with(r#"{"id":"a/b?c"}{"id":9}{"id":"a/b?c"}{"id":9}"#, &[("base", "/v1/users")]).run();
    assert_eq!(out.texts("matched"), [r#"[{"id":"a/b?c","r":{"name":"Ada"}},{"id":"a/b?c","r":{"name":"Ada"}}]"#]);
    assert_eq!(out.texts("unmatched"), [r#"[{"id":9},{"id":9}]"#]);
    assert_eq!(lines(&server), ["GET /v1/users/a%2Fb%3Fc", "GET /v1/users/9"]);
    assert_eq!(server.heard()[1].headers.get("Authorization"), Some("Basic dTpw"));
    assert_eq!(server.heard()[1].connection, 0);
}

#[test]
fn coordinates_shape_the_request() {
    let server = FakeServer::start(|_| reply(204, &[], ""));
    let rig = rig(&server, &[]).dynamic_all(&[("request.method", "/m"), ("request.body", "/b"), ("mime.type", "/t")]);
    let record = |id, method| format!(r#"{{"id":"{id}","m":"{method}","b":"hello","t":"text/plain"}}"#);
    let out = rig.input(record("1", "POST")).input(record("2", "trace")).input(record("..", "get")).run();
    assert_eq!((out.on("unmatched").len(), out.on("failure").len()), (1, 2));
    let heard = &server.heard()[0];
    assert_eq!(lines(&server), ["POST /1"]);
    assert_eq!((&*heard.text(), heard.headers.get("Content-Type")), ("hello", Some("text/plain")));
}

#[test]
fn an_outage_is_waited_out() {
    let mut answers = [reply(503, &[], "{}"), String::new(), reply(401, &[], "{}"), reply(429, &[], "{}")].into_iter();
    let server = FakeServer::start(move |_| answers.next().unwrap_or_else(|| reply(200, &[], r#"{"n":1}"#)));
    let running = rig(&server, &[("Response Handling Strategy", "RETURNED")]).input(r#"{"id":1}"#).start();
    running.wait_for_fault("127.0.0.1 answered 503");
    let out = running.wait_for("matched", 1);
    assert_eq!((out.routes(), out.one("matched").text()), (vec!["matched"], r#"[{"id":1,"r":{"n":1}}]"#.to_owned()));
}

#[test]
fn a_refusal_means_what_the_strategy_says() {
    let server = FakeServer::start(|heard| reply(heard.line[5..].parse().unwrap(), &[], r#"{"error":1}"#));
    let evaluated = [("rest-lookup-response-handling-strategy", "Evaluated")];
    for (rig, status, route) in [
        (rig(&server, &[]), 400, "failure"),
        (rig(&server, &[]), 410, "unmatched"),
        (rig(&server, &evaluated), 404, "failure"),
        (rig(&server, &[]).dialect(Dialect::Java), 404, "matched"),
    ] {
        assert_eq!(rig.input(format!(r#"{{"id":{status}}}"#)).run().routes(), [route], "{status}");
    }
}
