//! FlowFile packages and holds in ListenHTTP.

use std::io::{self, Write};

use weir_http::Method;
use weir_packaging::{Packer, Version};

use crate::support::*;

const V3: (&str, &str) = ("Content-Type", "application/flowfile-v3");
const HOLD: (&str, &str) = ("x-prefer-acknowledge-uri", "true");

/// Only the first entry has a filename.
fn package(version: Version, contents: &[Vec<u8>]) -> Vec<u8> {
    let (mut packer, mut out) = (Packer::new(version), Vec::new());
    for (index, content) in contents.iter().enumerate() {
        let own = [("uuid", "old"), ("restlistener.remote.user.dn", "CN=x"), ("site", "north"), ("filename", "own")];
        packer.describe(|add| own[..4 - index.min(1)].iter().for_each(|(name, value)| add(name, value))).unwrap();
        packer.write(&mut out, content.len() as u64, |out| out.write_all(content)).unwrap();
    }
    out
}

fn hold(listener: &Listening, headers: &[(&'static str, &str)], body: impl AsRef<[u8]>) -> String {
    let response = listener.post(headers, body);
    assert_eq!((response.status, response.headers.get("x-location-uri-intent")), (303, Some("flowfile-hold")));
    let path = response.headers.get("Location").unwrap().to_owned();
    assert_eq!(io::read_to_string(response).unwrap(), path);
    format!("http://127.0.0.1:{}{path}", listener.port)
}

fn confirm(url: &str) -> u16 {
    send(Method::DELETE, url, &[], None).status
}

#[test]
fn head_offers_packages_and_gzip() {
    let listener = Listening::start(|rig| rig);
    let headers = send(Method::HEAD, &listener.url(), &[], None).headers;
    assert_has(headers.get("Accept").unwrap(), "application/flowfile-v3,");
    let others = ["Accept-Encoding", "x-nifi-transfer-protocol-version"].map(|name| headers.get(name));
    assert_eq!(others, [Some("gzip"), Some("3")]);
}

#[test]
fn each_entry_becomes_an_item() {
    let few = vec![b"994.440".to_vec(), Vec::new()];
    let many = [vec![noise(600_000)], vec![noise(200); 3000]].concat();
    for (version, contents, is_gzip) in
        [(Version::V1, &few, true), (Version::V2, &few, false), (Version::V3, &few, true), (Version::V3, &many, false)]
    {
        let mut listener = Listening::start(|rig| rig);
        let body = package(version, contents);
        let flag = is_gzip.to_string();
        let headers = [("Content-Type", version.media_type()), ("flowfile-gzipped", &flag), ("filename", "header")];
        assert_eq!(listener.post(&headers, if is_gzip { gzip(&body) } else { body }).status, 200);
        let out = listener.agent.settle();
        let items = out.on("success");
        assert!(items.iter().map(|item| &item.content).eq(contents));
        let names = ["site", "restlistener.remote.user.dn", "filename"];
        assert_eq!(names.map(|name| items[0].attribute(name)), ["north", "none", "own"]);
        assert_eq!((items[1].attribute("filename"), items[1].attribute("uuid").len()), ("header", 36));
    }
}

#[test]
fn a_broken_package_leaves_none_of_its_entries() {
    let mut listener = Listening::start(|rig| rig);
    for size in [10, 300_000] {
        let body = package(Version::V3, &vec![noise(size); 3]);
        let response = listener.post(&[V3], &body[..body.len() - 1]);
        assert_eq!(response.status, 400);
        assert_has(&io::read_to_string(response).unwrap(), "ends within an entry");
    }
    assert_eq!(listener.agent.settle().ledger.accepted, 0);
}

#[test]
fn only_a_confirmed_hold_enters_the_flow_and_then_it_outlasts_a_power_cut() {
    let mut listener = Listening::start(|rig| rig);
    listener.agent.block();
    let body = package(Version::V3, &[b"a".to_vec(), b"b".to_vec()]);
    let [packaged, plain, forgotten] =
        [hold(&listener, &[V3, HOLD], body), hold(&listener, &[HOLD], "c"), hold(&listener, &[HOLD], "d")];
    assert_eq!(listener.agent.status().ledger.accepted, 0);
    assert_eq!([&packaged, &packaged, &plain].map(|url| confirm(url)), [200, 404, 200]);
    listener.agent.crash();
    listener.wait_until_bound();
    assert_eq!(confirm(&forgotten), 404);
    listener.agent.unblock();
    assert_eq!(listener.agent.settle().texts("success"), ["a", "b", "c"]);
}

#[test]
fn holds_lapse_and_are_limited() {
    let listener = Listening::start(|rig| rig.set("Max Unconfirmed Flowfile Time", "0 ms"));
    assert_eq!(confirm(&hold(&listener, &[HOLD], "late")), 404);

    let (listener, body) =
        (Listening::start(|rig| rig.set("Max Unconfirmed Flowfile Time", "1 hour")), noise(512 << 10));
    let holds: Vec<_> = (0..16).map(|_| hold(&listener, &[HOLD], &body)).collect();
    assert_eq!(listener.post(&[HOLD], "more").status, 503);
    assert_eq!(confirm(&holds[0]), 200);
    hold(&listener, &[HOLD], "more");
}
