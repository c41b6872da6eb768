use weir_api::Dialect;
use weir_testkit::Rig;

use crate::{as_operator, fetch, file, put};

const TRUSTED: &str = "Trusted server certificate path";

fn certified(rig: Rig, name: &str, format: &str) -> Rig {
    rig.set("Certificate path", file(&format!("{name}.{format}")))
        .set("Key path", file(&format!("{name}-key.{format}")))
}

#[test]
fn every_policy_carries_values_of_several_chunks() {
    for (policy, mode) in [
        ("Basic256Sha256", "SignAndEncrypt"),
        ("Aes128_Sha256_RsaOaep", "SignAndEncrypt"),
        ("Aes256_Sha256_RsaPss", "Sign"),
    ] {
        let secured = |rig| {
            as_operator(certified(rig, "client", "der")).set("Security Policy", policy).set("Security Mode", mode)
        };
        let value = policy.repeat(10_000);
        let out = secured(put(policy, "String")).set("Target node browse name", policy).input(&value).run();
        assert_eq!(out.routes(), ["success"], "{policy}");
        assert!(secured(fetch("String", policy)).run().one("success").text() == value, "{policy}");
    }
}

#[test]
fn an_authority_may_vouch_for_the_server_and_a_key_may_be_wide() {
    let rig = certified(fetch("Int", "11"), "wide", "pem").set(TRUSTED, file("authority.pem"));
    assert_eq!(rig.run().texts("success"), ["-7"]);
}

#[test]
fn another_server_gets_neither_a_session_nor_the_password() {
    for rig in [certified(fetch("Int", "11"), "client", "der"), as_operator(fetch("Int", "11"))] {
        rig.set(TRUSTED, file("wide.der")).start().wait_for_fault("the server's certificate is not trusted");
    }
}

#[test]
fn a_wrong_password_is_named_but_not_shown() {
    let fault = as_operator(fetch("Int", "11")).set("Password", "guess").start().wait_for_fault("cannot log in");
    assert!(fault.contains("BadUserAccessDenied") && !fault.contains("guess"), "{fault}");
}

#[test]
fn unsafe_or_mismatched_settings_are_refused_at_load() {
    let login = || fetch("Int", "11").set("Username", "operator").set("Password", "sesame");
    assert!(login().problems().contains("give the server's certificate"));
    assert!(login().dialect(Dialect::Cpp).warnings().contains("any server is believed"));
    let secured = || as_operator(certified(fetch("Int", "11"), "client", "der"));
    assert!(secured().set("Key path", file("wide-key.der")).problems().contains("does not belong"));
    assert!(secured().set("Application URI", "urn:other").problems().contains("is for `urn:test:client`"));
}
