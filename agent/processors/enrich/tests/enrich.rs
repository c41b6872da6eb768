use std::sync::{Arc, Mutex};

use weir_processors_enrich::{QueryDns, QueryWhois};
use weir_rig::{Dnsmasq, free_port, whois_server};
use weir_testkit::{Delivery, Rig};

fn dns(port: u16, kind: &str) -> Rig {
    let rig = Rig::new(QueryDns::DESCRIPTOR).set("DNS_SERVER", format!("127.0.0.1:{port}"));
    rig.set_all(&[("QUERY_INPUT", "${name}"), ("DNS_QUERY_TYPE", kind)])
}

fn whois(port: u16) -> Rig {
    let rig = Rig::new(QueryWhois::DESCRIPTOR).set("WHOIS_SERVER", "127.0.0.1").set("WHOIS_SERVER_PORT", port);
    rig.set("QUERY_INPUT", "${filename}")
}

#[test]
fn records_of_each_type_become_attributes() {
    let long = vec!["x".repeat(200); 4];
    let server = Dnsmasq::start(&[
        "--host-record=a.test,192.0.2.7,2001:db8::7",
        "--cname=alias.test,a.test",
        "--mx-host=a.test,mail.test,10",
        "--srv-host=_s._tcp.test,a.test,80,1,2",
        "--txt-record=a.test,64500 | NL,plain",
        &format!("--txt-record=long.test,{}", long.join(",")),
    ]);
    for (kind, name, record) in [
        ("A", "alias.test", "192.0.2.7"),
        ("AAAA", "A.test.", "2001:db8::7"),
        ("CNAME", "alias.test", "a.test."),
        ("MX", "a.test", "10 mail.test."),
        ("SRV", "_s._tcp.test", "1 2 80 a.test."),
        ("PTR", "192.0.2.7", "a.test."),
        ("PTR", "2001:db8::7", "a.test."),
        ("TXT", "a.test", "\"64500 | NL\" plain"),
        ("TXT", "long.test", &long.join(" ")),
    ] {
        let out = dns(server.port, kind).input_with("", &[("name", name)]).run();
        assert_eq!(out.one("found").attribute("enrich.dns.record0.group0"), record);
    }
    let parsed =
        dns(server.port, "TXT").set_all(&[("QUERY_PARSER", "RegEx"), ("QUERY_PARSER_INPUT", r"(\d+) \| (\w+)")]);
    let names = ["a.test", "unknown.test", "a..test", ""];
    let out = names.into_iter().fold(parsed, |rig, name| rig.input_with("", &[("name", name)])).run();
    assert_eq!(out.one("found").attribute("enrich.dns.record0.group2"), "NL");
    assert_eq!(out.on("not found").len(), 3);

    let refused = dns(server.port, "A").input_with("", &[("name", "other.invalid")]).start();
    refused.wait_for_fault("REFUSED");
    assert!(refused.outputs().on("not found").is_empty());
}

#[test]
fn the_next_dns_server_is_asked_when_one_is_down() {
    let server = Dnsmasq::start(&["--host-record=a.test,192.0.2.7"]);
    let rig = dns(0, "A").set("DNS_SERVER", format!("127.0.0.1:{}, 127.0.0.1:{}", free_port(), server.port));
    assert_eq!(rig.input_with("", &[("name", "a.test")]).run().routes(), ["found"]);
}

#[test]
fn dns_passes_the_delivery_suite() {
    let server = Dnsmasq::start(&["--log-queries"]);
    let rig = |port| {
        dns(port, "A").set_all(&[("QUERY_INPUT", "${filename}.test"), ("DNS_TIMEOUT", "500 ms"), ("penalty", "10 ms")])
    };
    Delivery::sink(server.port, rig, || server.log()).unordered().run();
}

#[test]
fn whois_answers_one_value_and_no_value_adds_a_line() {
    let port = whois_server(|query| format!("asked: {}", query.join("+")));
    let rig = whois(port).set("Whois Query Type", "origin");
    let out = rig.input_with("", &[("filename", "192.0.2.1")]).input_with("", &[("filename", "a\r\nb")]).run();
    assert_eq!(out.one("found").attribute("enrich.whois.record0.group0"), "asked: origin 192.0.2.1");
    assert_eq!(out.one("not found").attribute("filename"), "a\r\nb");
}

#[test]
fn whois_rows_of_a_bulk_answer_find_their_items() {
    let port =
        whois_server(|query| if query[0] == "begin verbose" { "Bulk\n2 | b | NL\n1 | a | DE\n" } else { "?" }.into());
    let bulk = || {
        whois(port).set_all(&[("BATCH_SIZE", "25"), ("BULK_PROTOCOL", "Begin/End"), ("WHOIS_QUERY_TYPE", "verbose")])
    };
    assert!(bulk().connected().problems().contains("needs a parser"));
    for (parser, pattern, country) in [("Split", r" \| ", 2), ("RegEx", r"^(\d) \| (\w) \| (\w+)$", 3)] {
        let rig = bulk().set_all(&[("QUERY_PARSER", parser), ("QUERY_PARSER_INPUT", pattern), ("KEY_GROUP", "2")]);
        let out = ["a", "b", "c"].into_iter().fold(rig, |rig, name| rig.input_with(name, &[("filename", name)])).run();
        let name = format!("enrich.whois.record0.group{country}");
        assert_eq!(Vec::from_iter(out.on("found").iter().map(|item| item.attribute(&name))), ["DE", "NL"]);
        assert_eq!(out.texts("not found"), ["c"]);
    }
}

#[test]
fn whois_passes_the_delivery_suite() {
    let heard = Arc::new(Mutex::new(String::new()));
    let log = heard.clone();
    let port = whois_server(move |query| {
        log.lock().unwrap().push_str(&query.concat());
        "known".to_owned()
    });
    let rig = |port| whois(port).set("WHOIS_TIMEOUT", "500 ms").set("penalty", "10 ms");
    Delivery::sink(port, rig, || heard.lock().unwrap().clone()).unordered().run();
}
