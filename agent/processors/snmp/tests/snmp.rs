use std::net::UdpSocket;

use tempfile::TempDir;
use weir_processors_snmp::{GetSnmp, ListenTrapSnmp, SetSnmp};
use weir_rig::{Snmpd, free_port, snmp_program};
use weir_testkit::{Delivery, Rig, Running};

const LOCATION: &str = "1.3.6.1.2.1.1.6.0";
const TRAP: &str = "1.3.6.1.4.1.8072.2.3.0.1";
const TEXT: &str = "1.3.6.1.4.1.8072.2.3.2.2";
/// Net-SNMP's names, then NiFi's.
const SUITES: [[&str; 4]; 7] = [
    ["MD5", "DES", "MD5", "DES"],
    ["SHA", "AES", "SHA", "AES128"],
    ["SHA", "AES-256", "SHA", "AES256"],
    ["SHA-224", "AES-192", "HMAC128SHA224", "AES192"],
    ["SHA-256", "AES", "HMAC192SHA256", "AES128"],
    ["SHA-384", "DES", "HMAC256SHA384", "DES"],
    ["SHA-512", "AES-256", "HMAC384SHA512", "AES256"],
];

fn ask(rig: Rig, port: u16) -> Rig {
    rig.set("SNMP Agent Hostname", "127.0.0.1").set("SNMP Agent Port", port)
}

fn get(port: u16, oid: &str) -> Rig {
    ask(Rig::new(GetSnmp::DESCRIPTOR), port).set("OID", oid)
}

#[test]
fn values_are_read_walked_and_written() {
    let agent = Snmpd::start("sysLocation Hall 7");
    for version in ["SNMPv1", "SNMPv2c"] {
        let get = |oid| get(agent.port, oid).set("snmp-version", version).input("");
        let out = get(LOCATION).set("Textual OID", "place").run();
        for (name, value) in [("1.3.6.1.2.1.1.6.0$4", "Hall 7"), ("textualOid", "place"), ("type", "-94")] {
            assert_eq!(out.one("success").attribute(&format!("snmp${name}")), value);
        }
        let out = get("1.3.6.1.2.1.1").set("SNMP Strategy", "WALK").run();
        let walked = &out.one("success").attributes;
        assert!(walked.contains_key("snmp$1.3.6.1.2.1.1.3.0$67") && walked.len() > 25, "{walked:?}");
        assert!(walked.keys().all(|name| !name.starts_with("snmp$") || name.starts_with("snmp$1.3.6.1.2.1.1.")));
        assert_eq!(get("1.3.6.1.2.1.1.99.0").run().routes(), ["failure"]);
        assert_eq!(get("1.3.6.1.2.1.1.99").set("SNMP Strategy", "WALK").run().routes(), ["failure"]);
    }
    let set = ask(Rig::new(SetSnmp::DESCRIPTOR), agent.port)
        .set_all(&[("SNMP Community", "private"), ("SNMP Version", "v2c")]);
    let set = set.input_with("name", &[("snmp$1.3.6.1.2.1.1.5.0", "Pümp")]).input("none");
    let out =
        set.input_with("fixed", &[("snmp$1.3.6.1.2.1.1.6.0", "x")]).input_with("unfit", &[("snmp$1.3.6$2", "x")]).run();
    assert_eq!(out.texts("success"), ["name"]);
    assert_eq!(out.texts("failure"), ["none", "fixed", "unfit"]);
    assert_eq!(out.on("failure")[1].attribute("snmp$errorStatusText"), "Not writable");
    let out = get(agent.port, LOCATION).input_with("", &[("snmp$1.3.6.1.2.1.1.5.0", "")]).run();
    assert_eq!(out.one("success").attribute("snmp$1.3.6.1.2.1.1.5.0$4"), "Pümp");
}

#[test]
fn version_3_reads_with_every_protocol_and_names_a_wrong_passphrase() {
    let user = |(n, [hash, cipher, ..]): (usize, &[&str; 4])| {
        format!("createUser u{n} {hash} sesame-one {cipher} sesame-two\nrouser u{n} priv\n")
    };
    let agent = Snmpd::start(&(SUITES.iter().enumerate().map(user).collect::<String>() + "sysLocation Hall 7"));
    let rig = |number: usize| {
        get(agent.port, LOCATION).set("SNMP Security Name", format!("u{number}")).input("").set_all(&[
            ("SNMP Authentication Protocol", SUITES[number][2]),
            ("SNMP Authentication Passphrase", "sesame-one"),
            ("snmp-private-protocol", SUITES[number][3]),
            ("snmp-private-protocol-passphrase", "sesame-two"),
        ])
    };
    for number in 0..SUITES.len() {
        assert_eq!(
            rig(number).start().wait_for("success", 1).one("success").attribute("snmp$1.3.6.1.2.1.1.6.0$4"),
            "Hall 7"
        );
    }
    rig(1).set("SNMP Authentication Passphrase", "not-sesame").start().wait_for_fault("authentication passphrase");
    assert!(rig(1).set("SNMP Authentication Passphrase", "short").problems().contains("at least 8"));
}

#[test]
fn polling_passes_the_delivery_suite() {
    let agent = Snmpd::start("");
    Delivery::poller(agent.port, |port| get(port, LOCATION).set("Timeout", "500").set("schedule", "20 ms")).run();
}

fn listener(port: u16) -> Rig {
    Rig::new(ListenTrapSnmp::DESCRIPTOR).set("SNMP Manager Port", port)
}

fn listen(port: u16, rig: Rig) -> Running {
    let (running, prober) = (rig.start(), UdpSocket::bind("127.0.0.1:0").unwrap());
    running.wait_until("it listens", |running| {
        prober.send_to(b"nonsense", ("127.0.0.1", port)).unwrap();
        format!("{:?}", running.status().faults).contains("not SNMP")
    });
    running
}

/// Whether the program succeeded, which for an inform means that it was acknowledged.
fn notify(program: &str, options: &str, port: u16, what: &str) -> bool {
    let (dir, line) = (TempDir::new().unwrap(), format!("{options} 127.0.0.1:{port} {what}"));
    snmp_program(program, dir.path()).args(line.split(' ')).output().unwrap().status.success()
}

#[test]
fn traps_of_the_community_become_items() {
    let port = free_port();
    let running = listen(port, listener(port));
    notify("snmptrap", "-v2c -c other", port, &format!("5 {TRAP}"));
    running.wait_for_fault("community differs");
    notify("snmptrap", "-v1 -c public", port, &format!("1.3.6.1.4.1.8072 192.0.2.1 6 17 55 {TEXT} x 00ff"));
    notify("snmptrap", "-v2c -c public", port, &format!("8640123 {TRAP} {TEXT} i -5"));
    let out = running.wait_for("success", 2);
    let facts =
        |item: usize, names: [&str; 3]| names.map(|name| out.on("success")[item].attribute(&format!("snmp${name}")));
    assert_eq!(facts(0, ["agentAddress", "specificTrapType", &format!("{TEXT}$4")]), ["192.0.2.1", "17", "00:ff"]);
    assert_eq!(
        facts(1, ["typeString", "1.3.6.1.2.1.1.3.0$67", &format!("{TEXT}$2")]),
        ["TRAP", "1 day, 0:00:01.23", "-5"]
    );
}

#[test]
fn version_3_admits_traps_and_informs_of_its_users_only() {
    let users = r#"[{"securityName": "u", "authProtocol": "HMAC192SHA256", "authPassphrase": "sesame-one",
        "privProtocol": "AES128", "privPassphrase": "sesame-two"}]"#;
    let (port, what) = (free_port(), format!("5 {TRAP} {TEXT} s hot"));
    let running = listen(port, listener(port).set("USM Users JSON Content", users));
    let private = "-v3 -t 20 -u u -l authPriv -a SHA-256 -A sesame-one -x AES -X sesame-two";
    for (options, fault) in [
        (&*private.replace("authPriv", "noAuthNoPriv"), "level is too low"),
        (&private.replace("-one", "-six"), "authentication passphrase"),
        (&private.replace("-two", "-six"), "privacy passphrase"),
        ("-v2c -c public", "version differs"),
    ] {
        notify("snmptrap", options, port, &what);
        running.wait_for_fault(fault);
    }
    assert!(notify("snmptrap", private, port, &what) && notify("snmpinform", private, port, &what));
    let out = running.wait_for("success", 2);
    assert_eq!(
        Vec::from_iter(out.on("success").iter().map(|item| item.attribute("snmp$typeString"))),
        ["TRAP", "INFORM"]
    );
}

#[test]
fn informs_pass_the_delivery_suite() {
    let inform = |port, text: &String| {
        notify("snmpinform", "-v2c -c public -t 0.5 -r 0", port, &format!("5 {TRAP} {TEXT} s {text}"))
    };
    Delivery::listener(listener, |port, texts| texts.iter().take_while(|text| inform(port, text)).count()).run();
}
