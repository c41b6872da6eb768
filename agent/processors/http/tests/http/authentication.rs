//! Logins, tokens and proxies.

use std::fs;

use weir_api::Dialect;
use weir_http::testing::{FakeServer, Heard, reply};
use weir_net::testing::Daemon;
use weir_processors_http::{InvokeHttp, StandardOauth2AccessTokenProvider};
use weir_services_net::ProxyConfigurationService;
use weir_testkit::{Rig, Running};

use crate::support::*;

const CLIENT: [(&str, &str); 3] = [("Grant Type", "client_credentials"), ("Client ID", "me"), ("Client Secret", "s&1")];

fn logins(server: &FakeServer) -> Vec<String> {
    server.heard().iter().map(|heard| heard.headers.get("Authorization").unwrap_or_default().to_owned()).collect()
}

fn with_tokens(rig: Rig, issuer: &FakeServer, settings: &[(&str, &str)]) -> Rig {
    let settings = [&[("Authorization Server URL", issuer.url.as_str())], settings].concat();
    rig.service("Request OAuth2 Access Token Provider", StandardOauth2AccessTokenProvider::DESCRIPTOR, &settings)
}

/// Issues `t1`, `t2` and so on, with `more` in each answer.
fn issuer(more: &'static str) -> FakeServer {
    let mut numbers = 1..;
    FakeServer::start(move |_| reply(200, &[], &format!(r#"{{"access_token": "t{}"{more}}}"#, numbers.next().unwrap())))
}

#[track_caller]
fn assert_fault_hides(rig: &Rig, fault: &str, secret: &str) {
    let agent = rig.start();
    agent.feed("a");
    agent.wait_for_fault(fault);
    let status = format!("{:?}", agent.status());
    assert!(!status.contains(secret), "{status}");
    let out = agent.stop();
    assert_eq!((out.ledger.queued, out.dead_letters().len()), (1, 0));
}

#[test]
fn nginx_accepts_a_basic_login_and_a_wrong_one_waits() {
    let nginx =
        Daemon::nginx("listen 127.0.0.1:PORT; dav_methods PUT; auth_basic x; auth_basic_user_file DIRECTORY/users;");
    fs::write(nginx.directory.path().join("users"), "me:{PLAIN}sé@same\n").unwrap();
    let at = |login| uplink(&format!("http://{login}127.0.0.1:{}/item", nginx.port)).set("HTTP Method", "PUT");
    let named = at("").set("Request Username", "me");
    assert_eq!(named.clone().set("Request Password", "sé@same").input("a").run().texts("Original"), ["a"]);
    let out = at("me:s%C3%A9%40same@").input("a").run();
    assert!(!format!("{:?}", out.one("Original")).contains("same"));
    assert_fault_hides(&named.set("Request Password", "hunter2"), "401", "hunter2");
}

#[test]
fn a_digest_challenge_is_answered_without_the_password() {
    let server = FakeServer::start(|heard| match heard.headers.get("Authorization") {
        Some(_) => reply(200, &[], ""),
        None => reply(401, &[r#"WWW-Authenticate: Digest realm="plant", nonce="abc""#], ""),
    });
    let rig = uplink(&format!("{}/in?x=1", server.url)).set("Digest Authentication", "true");
    rig.set("Request Username", "me").set("Request Password", "secret").input("a").input("b").run();
    assert_eq!(bodies(&server), ["a", "a", "b"]);
    // MD5(MD5("me:plant:secret") + ":abc:" + MD5("POST:/in?x=1"))
    assert_has(&logins(&server)[1], "3b318ec9e52377fb48f9ad17e9181f7a");
}

#[test]
fn a_fixed_token_is_sent_and_never_shown() {
    let server = FakeServer::start(|_| reply(403, &[], "hunter2 is wrong"));
    let rig = |url| uplink(&format!("{url}/hunter2?key=hunter2")).dynamic("Authorization", "Bearer hunter2");
    assert_fault_hides(&rig(&server.url), "403", "hunter2");
    assert_eq!(logins(&server)[0], "Bearer hunter2");
    assert_fault_hides(&rig(&FakeServer::start(|_| String::new()).url), "no answer from 127.0.0.1", "hunter2");
    assert!(!uplink("http://me:hunter2@127.0.0.1:port/").problems().contains("hunter2"));
}

#[test]
fn a_token_is_used_until_it_expires() {
    let rows = [
        ("", "0 s", "t1"),
        (r#", "expires_in": 3600"#, "0 s", "t1"),
        (r#", "expires_in": 3600"#, "1 hour", "t2"),
        (r#", "expires_in": "0""#, "0 s", "t2"),
        (r#", "expires_in": 0.0"#, "0 s", "t2"),
    ];
    for (expiry, window, second) in rows {
        let (server, settings) = (willing_server(), [&CLIENT[..], &[("Refresh Window", window)]].concat());
        with_tokens(uplink(&server.url), &issuer(expiry), &settings).input("a").input("b").run();
        assert_eq!(logins(&server), ["Bearer t1".to_owned(), format!("Bearer {second}")], "{expiry}");
    }
}

#[test]
fn each_grant_sends_its_fields() {
    let basic = [&CLIENT[..], &[("Client Authentication Strategy", "BASIC_AUTHENTICATION")]].concat();
    let rows: [(&[_], _, _); 4] = [
        (&CLIENT, "grant_type=client_credentials&client_id=me&client_secret=s%261", ""),
        (&basic, "grant_type=client_credentials", "Basic bWU6cyYx"),
        (
            &[("Username", "u"), ("Password", "p"), ("Scope", "a b")],
            "grant_type=password&username=u&password=p&scope=a+b",
            "",
        ),
        (&[("Grant Type", "refresh_token"), ("Refresh Token", "r")], "grant_type=refresh_token&refresh_token=r", ""),
    ];
    for (settings, form, login) in rows {
        let issuer = issuer("");
        with_tokens(uplink(&willing_server().url), &issuer, settings).input("a").run();
        assert_eq!([bodies(&issuer), logins(&issuer)], [[form], [login]]);
    }
    assert_has(&with_tokens(uplink("http://127.0.0.1"), &issuer(""), &[]).problems(), "required for this grant type");
}

#[test]
fn added_fields_go_to_the_issuer() {
    let (server, issuer) = (willing_server(), issuer(""));
    let flow = format!(
        "processors:
           feed: {{ type: Feed }}
           uplink:
             type: InvokeHTTP
             from: feed
             http_method: POST
             http_url: {}
             request_oauth2_access_token_provider:
               type: StandardOauth2AccessTokenProvider
               authorization_server_url: {}
               grant_type: client_credentials
               client_id: me
               dynamic: {{ FORM.tenant: north }}",
        server.url, issuer.url
    );
    let mut agent = Running::flow(&flow, &[InvokeHttp::DESCRIPTOR, StandardOauth2AccessTokenProvider::DESCRIPTOR]);
    agent.feed("a");
    agent.settle();
    assert_eq!(bodies(&issuer), ["grant_type=client_credentials&client_id=me&tenant=north"]);
}

#[test]
fn a_refresh_token_is_given_up_only_when_it_is_refused() {
    let mut statuses = [200, 503, 400, 200].into_iter();
    let answer = r#"{"access_token": "t", "expires_in": 0, "refresh_token": "new"}"#;
    let issuer = FakeServer::start(move |_| reply(statuses.next().unwrap(), &[], answer));
    let settings = [("Grant Type", "refresh_token"), ("Refresh Token", "old")];
    with_tokens(uplink(&willing_server().url), &issuer, &settings).input("a").input("b").run();
    let sent = ["old", "new", "new", "old"].map(|token| format!("grant_type=refresh_token&refresh_token={token}"));
    assert_eq!(bodies(&issuer), sent);
}

#[test]
fn a_revoked_token_is_replaced_where_the_strategy_says_so() {
    let picky =
        |it: &Heard| reply(if it.headers.get("Authorization") == Some("Bearer t1") { 401 } else { 200 }, &[], "");
    let server = FakeServer::start(picky);
    assert_eq!(with_tokens(uplink(&server.url), &issuer(""), &CLIENT).input("a").run().texts("Original"), ["a"]);
    let java = with_tokens(invoke("POST", &server.url), &issuer(""), &CLIENT).dialect(Dialect::Java);
    assert_eq!(java.input("a").input("b").run().texts("No Retry"), ["a", "b"]);
}

#[test]
fn items_wait_while_there_is_no_token() {
    let server = willing_server();
    for (answer, fault) in [
        (reply(400, &[], r#"{"error": "invalid_client", "error_description": "s&1"}"#), "400 invalid_client"),
        (reply(200, &[], r#"{"access_token": ""}"#), "no valid `access_token`"),
        (reply(200, &[], r#"{"access_token": "s&1\r\nX: 1"}"#), "no valid `access_token`"),
        (reply(307, &[&format!("Location: {}", server.url)], ""), "307"),
    ] {
        let issuer = FakeServer::start(move |_| answer.clone());
        assert_fault_hides(&with_tokens(uplink(&server.url), &issuer, &CLIENT), fault, "s&1");
    }
    assert!(server.heard().is_empty());
}

#[test]
fn tinyproxy_carries_requests_with_its_login() {
    let (server, proxy) = (willing_server(), Daemon::tinyproxy());
    let port = proxy.port.to_string();
    let through = |kind, password| {
        let place = [("Proxy Type", kind), ("Proxy Server Host", "127.0.0.1"), ("Proxy Server Port", &port)];
        let settings = [&place[..], &[("Proxy User Name", "gateway"), ("Proxy User Password", password)]].concat();
        uplink(&server.url).service("Proxy Configuration Service", ProxyConfigurationService::DESCRIPTOR, &settings)
    };
    through("HTTP", "sesame").input("a").input("b").run();
    let own = uplink(&server.url).set("Proxy Host", "127.0.0.1").set("Proxy Port", &port);
    own.set("invokehttp-proxy-username", "gateway").set("invokehttp-proxy-password", "sesame").input("c").run();
    through("DIRECT", "").input("d").run();
    assert_fault_hides(&through("HTTP", "hunter2"), "answered 40", "hunter2");
    let proxied: Vec<_> = server.heard().iter().map(|heard| heard.headers.get("Via").is_some()).collect();
    assert_eq!(proxied, [true, true, true, false]);
    assert!(server.heard().iter().all(|heard| heard.headers.get("Proxy-Authorization").is_none()));
}
