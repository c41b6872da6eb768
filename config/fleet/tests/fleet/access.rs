//! Who may do what.

use std::collections::BTreeSet;

use weir_fleet::{Access, ROUTES};

use crate::support::*;

on_both_databases!(every_route_refuses_all_but_its_own_callers, secrets_are_neither_stored_nor_shown);

#[tokio::test]
async fn the_description_lists_exactly_the_routes() {
    let description = Fleet::new(&[]).await.api.get("openapi.json").await;
    let mut described = BTreeSet::new();
    for (path, methods) in description["paths"].as_object().unwrap() {
        let methods = methods.as_object().unwrap().iter();
        described.extend(methods.map(|(method, it)| format!("{method} {path} {}", it["x-access"].as_str().unwrap())));
    }
    let served = ROUTES.iter().map(|it| format!("{} {} {:?}", it.method, it.path, it.access).to_lowercase());
    assert_eq!(described, served.collect());
}

async fn every_route_refuses_all_but_its_own_callers(fleet: Fleet) {
    let (devices, _running) = fleet.online(2).await;
    let viewer = fleet.api.call("POST keys", json!({ "name": "wall", "role": "viewer" })).await;
    let viewer = Api { key: viewer["key"].as_str().unwrap().to_owned(), ..fleet.api.clone() };
    let stranger = Api { key: "0".repeat(40), ..fleet.api.clone() };
    let open: Vec<_> = ROUTES.iter().filter(|route| route.access == Access::Anyone).map(|route| route.path).collect();
    assert_eq!(open, ["/c2/enrol", "/c2/renew", "/api/v1/session", "/healthz", "/", "/web/{file}"]);
    for route in ROUTES.iter().filter(|route| route.access != Access::Anyone) {
        let fill = |part| {
            if part == "{device}" {
                "pump-00"
            } else if str::starts_with(part, '{') {
                "1"
            } else {
                part
            }
        };
        let line = format!("{} {}", route.method, route.path.split('/').map(fill).collect::<Vec<_>>().join("/"));
        assert_eq!(fleet.api.connect().await.request(&line, &[], b"{}").await.unwrap().status, 401, "{line}");
        assert_eq!(stranger.send(&line, b"{}").await.status, 401, "{line}");
        let as_viewer = viewer.send(&line, b"{}").await.status;
        match route.access {
            Access::Device => assert_eq!((as_viewer, fleet.api.send(&line, b"{}").await.status), (401, 401), "{line}"),
            Access::Operator => assert_eq!(as_viewer, 403, "{line}"),
            _ => assert!(
                [200, 204, 404].contains(&as_viewer) && (route.method == "GET" || route.path.ends_with("session"))
            ),
        }
        if route.access != Access::Device {
            let mut other = devices[1].connect(fleet.server.port).await.unwrap();
            assert_eq!(other.request(&line, &[], b"{}").await.unwrap().status, 401, "{line}");
        }
    }
}

#[tokio::test]
async fn a_session_needs_its_csrf_token_and_ends_with_the_user() {
    let Fleet { api, server, .. } = &Fleet::new(&[]).await;
    let log_in = async |content_type: &str, user: &str, password: &str| {
        let body = json!({ "user": user, "password": password }).to_string();
        api.connect()
            .await
            .request("POST /api/v1/session", &[("Content-Type", content_type)], body.as_bytes())
            .await
            .unwrap()
    };
    let password = std::fs::read_to_string(server.file("admin.password")).unwrap();
    assert!(!server.process().log().contains(password.trim()));
    assert_eq!(log_in("text/plain", "admin", password.trim()).await.status, 400);
    assert_eq!(log_in("application/json", "admin", password.trim()).await.status, 200);

    assert_eq!(api.attempt("PUT users/ada", json!({ "role": "operator", "password": "short" })).await.status, 400);
    api.call("PUT users/ada", json!({ "role": "operator", "password": "a long enough one" })).await;
    let session = log_in("application/json", "ada", "a long enough one").await;
    let (cookie, flags) = session.header("set-cookie").unwrap().split_once(';').unwrap();
    assert!(flags.ends_with("Secure; HttpOnly; SameSite=Strict"));
    let make_token = async |csrf: &str| {
        let headers = [("Cookie", cookie), ("X-CSRF-Token", csrf)];
        api.connect().await.request("POST /api/v1/tokens", &headers, br#"{"class": "a"}"#).await.unwrap().status
    };
    let csrf = session.json()["csrfToken"].as_str().unwrap().to_owned();
    assert_eq!((make_token("wrong").await, make_token(&csrf).await), (403, 200));
    assert_eq!(api.get("audit?limit=1").await["items"][0]["actor"], "ada");
    api.call("DELETE users/ada", NOTHING).await;
    assert_eq!(make_token(&csrf).await, 401);
    assert_eq!(api.attempt("DELETE users/admin", NOTHING).await.status, 409);

    for _ in 0..5 {
        assert_eq!(log_in("application/json", "admin", "a guess").await.status, 401);
    }
    let throttled = log_in("application/json", "admin", password.trim()).await;
    assert!(throttled.status == 429 && throttled.header("retry-after").is_some());
}

#[tokio::test]
async fn the_page_has_a_strict_policy_and_no_other_files() {
    let fleet = Fleet::new(&[]).await;
    let page = fleet.api.connect().await.request("GET /", &[], b"").await.unwrap();
    let policy = page.header("content-security-policy").unwrap();
    assert!(page.text().contains("<html") && policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    for path in ["/web/..%2Fopenapi.json", "/web/../Cargo.toml", "/web/none.js"] {
        assert_eq!(fleet.api.send(&format!("GET {path}"), b"").await.status, 404);
    }
}

async fn secrets_are_neither_stored_nor_shown(fleet: Fleet) {
    let ((devices, _running), api) = (fleet.online(1).await, &fleet.api);
    api.call("PUT devices/pump-00/parameters/key", json!({ "value": "first-hush", "secret": true })).await;
    api.call("PUT devices/pump-00/parameters/key", json!({ "value": "second-hush" })).await;
    fleet.install(&flow("#{key} inline-hush")).await;
    assert_eq!(proves(&devices[0], "inline").await.secrets["key"], "second-hush");
    let token = api.token(CLASS, 1).await;

    let mut seen = fleet.server.process().log();
    seen += &api.attempt("PUT devices/pump-00/parameters/key", json!({ "value": "", "secret": "hush" })).await.text();
    for path in ["audit", "tokens", "keys", "users", "devices", "devices/pump-00/parameters"] {
        seen += &api.get(path).await.to_string();
    }
    let files =
        || ["fleet.sqlite", "fleet.sqlite-wal"].map(|name| std::fs::read(fleet.server.file(name)).unwrap()).concat();
    let stored = String::from_utf8_lossy(&fleet.database.as_ref().map_or_else(files, |it| it.dump())).into_owned();
    assert!(stored.contains("device/pump-00/key") && seen.contains("parameter.set"));
    for secret in ["hush", &hex::encode("hush"), "PRIVATE KEY", &api.key, token.rsplit('.').next().unwrap()] {
        assert!(!stored.contains(secret) && !seen.contains(secret), "{secret}");
    }
}
