use std::time::Duration;

use serde_json::{Value, json};
use weir_processors_lookup::{GeoEnrichIp, IpLookupService, IspEnrichIp};
use weir_rig::{command, mmdb};
use weir_testkit::{Rig, Running};

use crate::support::{TableFile, assert_has, by_attribute, by_record, values};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../config/examples/countries.mmdb");

fn place(code: &str, name: &str) -> Value {
    json!({ "iso_code": code, "names": { "en": name } })
}

fn everything() -> TableFile {
    let entry = json!({
        "city": { "names": { "de": "Köln", "en": "Cologne" } },
        "country": place("DE", "Germany"),
        "subdivisions": [place("NW", "North Rhine-Westphalia")],
        "location": { "accuracy_radius": 20, "latitude": 50.94, "longitude": -7.0, "time_zone": "Europe/Berlin" },
        "postal": { "code": "50667" },
        "isp": "Wire", "autonomous_system_number": 64496, "autonomous_system_organization": "Wire Group",
        "domain": "example.com", "connection_type": "Cable/DSL", "is_anonymous": true,
    });
    TableFile::new(mmdb("Test-City", &[("192.0.2.0/24", entry)]))
}

fn enricher(descriptor: &'static weir_api::Descriptor, file: &TableFile) -> Rig {
    Rig::new(descriptor).set("MaxMind Database File", &file.path).set("IP Address Attribute", "ip")
}

#[test]
fn the_example_table_is_current_and_libmaxminddb_reads_it() {
    let countries = [
        ("192.0.2.0/24", "192.0.2.255", "DE", "Germany"),
        ("198.51.100.0/24", "198.51.100.0", "JP", "Japan"),
        ("203.0.113.0/24", "203.0.113.7", "BR", "Brazil"),
        ("2001:db8::/32", "2001:db8::1", "KE", "Kenya"),
    ];
    let table =
        mmdb("Example-Country", &countries.map(|(net, _, code, name)| (net, json!({ "country": place(code, name) }))));
    if std::env::var_os("WEIR_REGENERATE").is_some() {
        std::fs::write(EXAMPLE, &table).unwrap();
    }
    assert!(std::fs::read(EXAMPLE).unwrap() == table, "run tests/regenerate");
    let rig = by_attribute(IpLookupService::DESCRIPTOR, &[("MaxMind Database File", EXAMPLE)]);
    for ((_, address, code, _), ours) in countries.into_iter().zip(values(rig, &countries.map(|row| row.1))) {
        let theirs =
            command("mmdblookup").args(["-f", EXAMPLE, "-i", address, "country", "iso_code"]).output().unwrap();
        assert_has(&String::from_utf8_lossy(&theirs.stdout), &format!("\"{code}\""));
        assert_has(&ours, &format!("\"isoCode\":\"{code}\""));
    }
}

#[test]
fn the_service_gives_the_parts_that_are_asked_for() {
    let file = everything();
    let parts = ["Lookup ISP", "Lookup Domain Name", "Lookup Connection Type", "lookup-anonymous-ip"];
    let settings = [&[("database-file", file.path.as_str())][..], &parts.map(|part| (part, "true"))].concat();
    let rig = by_record(IpLookupService::DESCRIPTOR, &settings).set("Result RecordPath", "/at").dynamic("ip", "/ip");
    let out = rig.input(r#"{"ip":"::ffff:192.0.2.1"} {"ip":"192.0.3.1"} {"ip":"not an address"}"#).run();
    let at = json!({
        "geo": {
            "city": "Cologne", "accuracy": 20, "latitude": 50.94, "longitude": -7.0, "postalCode": "50667",
            "subdivisions": [{ "name": "North Rhine-Westphalia", "isoCode": "NW" }],
            "country": { "name": "Germany", "isoCode": "DE" },
        },
        "isp": { "name": "Wire", "organization": null, "asn": 64496, "asnOrganization": "Wire Group" },
        "domainName": "example.com",
        "connectionType": "CABLE_DSL",
        "anonymousIp":
            { "anonymous": true, "anonymousVpn": false, "hostingProvider": false, "publicProxy": false, "torExitNode": false },
    });
    let expected = json!([{ "ip": "::ffff:192.0.2.1", "at": at }, { "ip": "192.0.3.1" }, { "ip": "not an address" }]);
    assert_eq!(serde_json::from_slice::<Value>(&out.one("success").content).unwrap(), expected);
    let by_default = values(by_attribute(IpLookupService::DESCRIPTOR, &settings[..1]), &["192.0.2.1"]);
    assert_has(&by_default[0], r#""isp":null,"domainName":null,"connectionType":null,"anonymousIp":null"#);
}

#[test]
fn the_processors_set_attributes() {
    let file = everything();
    let geo = [
        ("ip.geo.city", "Cologne"),
        ("ip.geo.longitude", "-7.0"),
        ("ip.accuracy", "20"),
        ("ip.geo.subdivision.isocode.0", "NW"),
        ("ip.geo.country.isocode", "DE"),
        ("ip.geo.postalcode", "50667"),
    ];
    let isp = [("ip.isp.asn", "64496"), ("ip.isp.asn.organization", "Wire Group"), ("ip.isp.name", "Wire")];
    for (descriptor, expected) in [(GeoEnrichIp::DESCRIPTOR, &geo[..]), (IspEnrichIp::DESCRIPTOR, &isp)] {
        let rig = enricher(descriptor, &file).input_with("", &[("ip", "192.0.2.9")]);
        let out = rig.input_with("other", &[("ip", "2001:db8::1")]).input("none").run();
        expected.iter().for_each(|(name, value)| assert_eq!(out.one("found").attribute(name), *value));
        assert_eq!(out.one("found").get("ip.isp.organization"), None);
        assert_eq!(out.texts("not found"), ["other", "none"]);
    }
}

#[test]
fn a_large_database_may_be_cut_short_and_rewritten_in_place() {
    let large = |code| {
        let padding = ("198.51.100.0/24", json!({ "padding": "x".repeat(3 << 20) }));
        mmdb("Test-Country", &[padding, ("192.0.2.0/24", json!({ "country": place(code, "") }))])
    };
    let ask = |running: &Running| {
        let count = running.outputs().on("found").len();
        running.feed_with("", &[("ip", "192.0.2.1")]);
        running.wait_for("found", count + 1).on("found")[count].attribute("ip.geo.country.isocode").to_owned()
    };
    let file = TableFile::new(large("DE"));
    let rig = enricher(GeoEnrichIp::DESCRIPTOR, &file);
    let running = rig.start();
    assert_eq!(ask(&running), "DE");
    for length in [10, 3 << 20] {
        file.rewrite(&large("JP")[..length], Duration::from_secs(600));
        assert_eq!(ask(&running), "DE");
        assert_has(&rig.problems(), "not a whole, unpacked MaxMind database");
    }
    file.rewrite(large("JP"), Duration::from_secs(600));
    running.wait_until("the new database is used", |running| ask(running) == "JP");
}
