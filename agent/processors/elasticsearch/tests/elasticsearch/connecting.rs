//! The client service, against a fake: the OpenSearch that can be installed has no security.

use serde_json::json;
use weir_http::testing::{FakeServer, reply};
use weir_processors_elasticsearch::COMPONENTS;
use weir_processors_http::StandardOauth2AccessTokenProvider;
use weir_processors_json::JsonTreeReader;
use weir_testkit::Running;

use crate::{accept, put_with};

#[test]
fn logs_in() {
    for (settings, expected) in [
        (&[("el-cs-username", "ann"), ("el-cs-password", "pw")][..], Some("Basic YW5uOnB3")),
        (&[("authorization-scheme", "API_KEY"), ("api-key-id", "ann"), ("api-key", "pw")], Some("ApiKey YW5uOnB3")),
        (&[("API Key", "ZW5jb2RlZA==")], Some("ApiKey ZW5jb2RlZA==")),
        (&[("Authorization Scheme", "NONE"), ("Username", "ann")], None),
    ] {
        let server = FakeServer::start(accept);
        let service =
            [settings, &[("HTTP Hosts", &server.url), ("Path Prefix", "a/b/"), ("Run As User", "bo")]].concat();
        let rig = put_with(&service, "i").service_dynamic("Client Service", &[("X-Site", "7"), ("X-Item", "none")]);
        rig.dynamic("HEADER:X-Item", "${n}").input_with("{}", &[("n", "1")]).run();
        let request = &server.heard()[0];
        assert!(request.line.starts_with("POST /a/b/_bulk?"));
        let headers = ["Authorization", "es-security-runas-user", "X-Site", "X-Item"].map(|it| request.headers.get(it));
        assert_eq!(headers, [expected, Some("bo"), Some("7"), Some("1")]);
    }
    let problems =
        |scheme| put_with(&[("HTTP Hosts", "http://127.0.0.1"), ("Authorization Scheme", scheme)], "i").problems();
    assert!(["PKI", "API_KEY", "JWT"].into_iter().all(|scheme| problems(scheme).contains("needs a value")));
}

#[test]
fn renews_a_token_that_is_refused() {
    let mut issued = 0;
    let server = FakeServer::start(move |request| match (&*request.line, request.headers.get("Authorization")) {
        ("POST /token", _) => {
            issued += 1;
            reply(200, &[], &json!({"access_token": format!("t{issued}"), "expires_in": 3600}).to_string())
        }
        (_, Some("Bearer t2")) => accept(request),
        _ => reply(401, &[], "{}"),
    });
    let tokens = json!({
        "type": "StandardOauth2AccessTokenProvider", "Authorization Server URL": format!("{}/token", server.url),
        "Grant Type": "client_credentials", "Client ID": "a", "Client secret": "b",
    });
    let service = [("HTTP Hosts", &*server.url), ("JWT Shared Secret", "s"), ("el-cs-oauth2-token-provider", "TOKENS")];
    let flow = put_with(&service, "i").unwired("retry").connected().flow().replace("\"TOKENS\"", &tokens.to_string());
    let types = [COMPONENTS, &[JsonTreeReader::DESCRIPTOR, StandardOauth2AccessTokenProvider::DESCRIPTOR]].concat();
    let agent = Running::flow(&flow, &types);
    agent.feed("{}");
    agent.wait_for("original", 1);
    assert_eq!(server.heard()[3].headers.get("ES-Client-Authentication"), Some("sharedsecret s"));
}

#[test]
fn uses_the_nodes_that_the_cluster_names() {
    let (master, data) = (FakeServer::start(accept), FakeServer::start(accept));
    let node = |roles: &[&str], server: &FakeServer| json!({"roles": roles, "http": {"publish_address": server.url.replace("http://", "127.0.0.1/")}});
    let nodes = json!({"nodes": {"a": node(&["master"], &master), "b": node(&["master", "data_hot"], &data)}});
    let seed = FakeServer::start(move |_| reply(200, &[], &nodes.to_string()));
    let service = [("HTTP Hosts", &*seed.url), ("Sniff Cluster Nodes", "true"), ("Sniffer Request Timeout", "1 min")];
    put_with(&[&service[..], &[("Node Selector", "SKIP_DEDICATED_MASTERS")]].concat(), "i").input("{}").run();
    assert_eq!([&seed, &master, &data].map(|server| server.heard().len()), [1, 0, 1]);
}

#[test]
fn leaves_a_host_that_is_unavailable_and_heeds_warnings() {
    let busy = FakeServer::start(|_| reply(503, &[], ""));
    let warning = FakeServer::start(|request| accept(request).replacen("\r\n", "\r\nWarning: 299 - \"old\"\r\n", 1));
    let hosts = format!("{},{}", busy.url, warning.url);
    let out = put_with(&[("HTTP Hosts", &hosts)], "i").set("Batch Size", 1).input("{} {}").run();
    assert_eq!((out.on("original").len(), busy.heard().len(), warning.heard().len()), (1, 1, 2));
    let out = put_with(&[("HTTP Hosts", &hosts), ("Strict Deprecation", "true")], "i").input("{}").run();
    assert!(out.one("failure").attribute("elasticsearch.put.error").contains("old"));
}
