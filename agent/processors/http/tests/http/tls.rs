//! The SSL context services, at both ends.

use std::fs;

use weir_api::Descriptor;
use weir_http::Method;
use weir_http::client::{Client, Request, Settings};
use weir_net::Tls;
use weir_net::testing::{Daemon, TestCa};
use weir_services_net::*;
use weir_testkit::Rig;

use crate::support::*;

const PEM: &Descriptor = SslContextService::DESCRIPTOR;
const STORES: &Descriptor = StandardSslContextService::DESCRIPTOR;

/// In a value, `@name` stands for the path of the authority's file of that name.
fn secured(rig: Rig, ca: &TestCa, service: &'static Descriptor, settings: &[(&str, &str)]) -> Rig {
    let resolve =
        |value: &str| value.strip_prefix('@').map_or(value.into(), |name| ca.path(name).display().to_string());
    let values: Vec<String> = settings.iter().map(|(_, value)| resolve(value)).collect();
    let settings: Vec<_> = settings.iter().zip(&values).map(|((name, _), value)| (*name, value.as_str())).collect();
    rig.service("SSL Context Service", service, &settings)
}

/// An nginx that requires a client's certificate, and answers with its subject.
fn nginx(ca: &TestCa) -> (Daemon, Rig) {
    let [certificate, key, authority] =
        [&ca.server.certificate, &ca.server.key, &ca.certificate].map(|it| it.display());
    let nginx = Daemon::nginx(&format!(
        "listen 127.0.0.1:PORT ssl; ssl_certificate {certificate}; ssl_certificate_key {key};
         ssl_protocols TLSv1.2 TLSv1.3; ssl_client_certificate {authority}; ssl_verify_client on;
         location / {{ return 200 '$ssl_client_s_dn $ssl_protocol'; }}"
    ));
    let rig = invoke("POST", &format!("https://127.0.0.1:{}/", nginx.port)).input("a");
    (nginx, rig)
}

#[track_caller]
fn assert_is_let_in(rig: &Rig, version: &str) {
    let out = rig.run();
    assert_eq!(out.one("Response").text(), format!("CN=client,O=weir {version}"));
    assert_eq!(out.one("Response").attribute("invokehttp.remote.dn"), "CN=localhost,O=weir");
}

#[test]
fn pem_files_and_text_get_past_nginx_also_through_tinyproxy() {
    let (ca, proxy) = (TestCa::new(), Daemon::tinyproxy());
    let (_nginx, rig) = nginx(&ca);
    ca.openssl("pkcs8 -topk8 -in client.key -passout pass:sesame -out locked.key");
    fs::write(ca.path("passphrase"), "sesame\n").unwrap();
    for passphrase in ["sesame", "@passphrase"] {
        let own = [("Client Certificate", "@client.pem"), ("Private Key", "@locked.key"), ("Passphrase", passphrase)];
        let settings = [&own[..], &[("CA Certificate", "@ca.pem")]].concat();
        assert_is_let_in(&secured(rig.clone(), &ca, PEM, &settings), "TLSv1.3");
    }
    let [key, chain, authority] =
        ["client.key", "client.pem", "ca.pem"].map(|it| fs::read_to_string(ca.path(it)).unwrap());
    let settings = [
        ("Private Key", key.as_str()),
        ("Certificate Chain", &chain),
        ("Certificate Authorities", &authority),
        ("TLS Protocol", "TLSv1.2"),
    ];
    let rig = rig.set_all(&[("Proxy Host", "127.0.0.1"), ("Proxy Username", "gateway"), ("Proxy Password", "sesame")]);
    let rig = secured(rig.set("Proxy Port", proxy.port), &ca, PemEncodedSslContextProvider::DESCRIPTOR, &settings);
    assert_is_let_in(&rig, "TLSv1.2");
    assert_has(&fs::read_to_string(proxy.directory.path().join("output.log")).unwrap(), "CONNECT 127.0.0.1");
}

#[test]
fn stores_made_by_openssl_and_keytool_get_past_nginx() {
    let ca = TestCa::new();
    let (_nginx, rig) = nginx(&ca);
    let export = "pkcs12 -export -name key -in client.pem -inkey client.key";
    ca.openssl(&format!("{export} -passout pass:sesame -out openssl.p12"));
    ca.openssl(&format!("{export} -passout pass:sesame -legacy -out legacy.p12"));
    ca.openssl(&format!("{export} -passout pass: -out open.p12"));
    ca.openssl("pkcs12 -export -nokeys -in ca.pem -passout pass:trusty -out openssl-trust.p12");
    for (kind, key_password) in [("JKS", "another"), ("PKCS12", "sesame")] {
        ca.keytool(&format!(
            "-importkeystore -srckeystore openssl.p12 -srcstorepass sesame -srcalias key -destkeystore key.{kind} \
             -deststoretype {kind} -deststorepass sesame -destkeypass {key_password}"
        ));
        ca.keytool(&format!("-importcert -file ca.pem -keystore trust.{kind} -storetype {kind} -storepass trusty"));
    }
    let stores = |keys, password, key_password, trust| {
        let own = [("Keystore Filename", keys), ("Keystore Password", password), ("key-password", key_password)];
        let settings = [&own[..], &[("Truststore Filename", trust), ("Truststore Password", "trusty")]].concat();
        secured(rig.clone(), &ca, STORES, &settings)
    };
    assert_is_let_in(&stores("@key.JKS", "sesame", "another", "@trust.JKS"), "TLSv1.3");
    assert_is_let_in(&stores("@key.PKCS12", "sesame", "", "@trust.PKCS12"), "TLSv1.3");
    assert_is_let_in(&stores("@openssl.p12", "sesame", "", "@openssl-trust.p12"), "TLSv1.3");
    assert_is_let_in(&stores("@legacy.p12", "sesame", "", "@trust.JKS"), "TLSv1.3");
    assert_is_let_in(&stores("@open.p12", "", "", "@trust.JKS"), "TLSv1.3");
    for (keys, password, fault) in [
        ("@key.JKS", "hunter2", "password is wrong"),
        ("@key.JKS", "sesame", "key password is wrong"),
        ("@key.PKCS12", "hunter2", "is the password right?"),
        ("@trust.JKS", "trusty", "no private key"),
        ("@missing", "hunter2", "No such file"),
    ] {
        let problems = stores(keys, password, "hunter2", "@trust.JKS").problems();
        assert!(problems.contains(fault) && !problems.contains("hunter2"), "{problems}");
    }
}

#[test]
fn a_server_that_another_authority_vouches_for_gets_nothing_and_the_item_waits() {
    let (_nginx, rig) = nginx(&TestCa::new());
    let agent = secured(rig.unwired("Retry"), &TestCa::new(), PEM, &[("CA Certificate", "@ca.pem")]).start();
    agent.wait_for_fault("certificate");
    let out = agent.stop();
    assert_eq!((out.ledger.queued, out.dead_letters().len()), (1, 0));
}

#[test]
fn a_400_from_nginx_for_a_fault_of_tls_is_not_blamed_on_the_item() {
    let (ca, stranger) = (TestCa::new(), TestCa::new());
    let (nginx, rig) = nginx(&ca);
    let [certificate, key] = [&stranger.client.certificate, &stranger.client.key].map(|it| it.to_str().unwrap());
    let trust = ("CA Certificate", "@ca.pem");
    for (rig, fault) in [
        (secured(rig.clone(), &ca, PEM, &[trust]), "No required SSL certificate"),
        (
            secured(rig.clone(), &ca, PEM, &[trust, ("Certificate", certificate), ("Private Key", key)]),
            "certificate error",
        ),
        (rig.set("HTTP URL", format!("http://127.0.0.1:{}", nginx.port)), "sent to HTTPS port"),
    ] {
        let agent = rig.start();
        agent.wait_for_fault(fault);
        assert_has(agent.wait_for("Retry", 1).one("Retry").attribute("invokehttp.response.body"), "<html>");
    }
}

fn status_with(tls: Tls, method: Method, port: u16, path: &str) -> Option<u16> {
    let url = format!("https://127.0.0.1:{port}/contentListener{path}").parse().unwrap();
    Client::new(Settings { tls, ..Settings::default() }).send(Request::new(method, url)).ok().map(|it| it.status)
}

#[test]
fn a_listener_lets_in_only_the_clients_that_it_names() {
    let (ca, health_port) = (TestCa::new(), weir_net::testing::free_port());
    let settings =
        [("Certificate", "@localhost.pem"), ("Private Key", "@localhost.key"), ("CA Certificate", "@ca.pem")];
    let mut listener = Listening::start(|rig| {
        secured(rig, &ca, PEM, &settings)
            .set("Authorized DN Pattern", "CN=client, .*")
            .set("health-check-port", health_port)
    });
    let (other, stranger) = (ca.issue("other", &[]), TestCa::new());
    let clients = [Some(&ca.client), Some(&other), Some(&stranger.client), None];
    let statuses = clients.map(|identity| status_with(ca.tls(identity), Method::POST, listener.port, ""));
    assert_eq!(statuses, [Some(200), Some(403), None, None]);
    assert_eq!(status_with(ca.tls(None), Method::GET, health_port, "/healthcheck"), Some(200));
    assert_eq!(status_with(ca.tls(None), Method::POST, health_port, ""), Some(404));
    let out = listener.agent.settle();
    let names = ["user", "issuer"].map(|it| out.one("success").attribute(&format!("restlistener.remote.{it}.dn")));
    assert_eq!(names, ["CN=client, O=weir", "CN=Test CA, O=weir"]);
}

#[test]
fn a_listener_serves_a_self_signed_rsa_key_from_keytool() {
    let ca = TestCa::new();
    ca.keytool(
        "-genkeypair -keyalg RSA -keysize 2048 -dname CN=gateway -ext san=ip:127.0.0.1 -keystore own -storepass sesame",
    );
    let service = StandardRestrictedSslContextService::DESCRIPTOR;
    let keys = [("Keystore Filename", "@own"), ("Keystore Password", "sesame"), ("Keystore Type", "PKCS12")];
    let listener = Listening::start(|rig| secured(rig, &ca, service, &keys));
    let trust = [("Truststore Filename", "@own"), ("Truststore Password", "sesame")];
    let out = secured(invoke("POST", &listener.url().replace("http", "https")), &ca, service, &trust).input("a").run();
    assert_eq!(out.texts("Original"), ["a"]);
}
