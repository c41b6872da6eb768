use weir_http::testing::{FakeServer, reply};
use weir_processors_azure::*;
use weir_rig::Azurite;
use weir_testkit::Rig;

use crate::port_of;

fn put(port: u16, login: &[(&str, &str)]) -> Rig {
    let endpoints = Azurite::endpoints(port, port);
    let properties = [login, &[("Connection String", &endpoints), ("Storage Account Name", Azurite::ACCOUNT)]].concat();
    let rig = Rig::new(PutAzureBlobStorage::DESCRIPTOR).set("Container Name", "logins").unwired("failure");
    rig.service("Storage Credentials", AzureStorageCredentialsService::DESCRIPTOR, &properties).input("x")
}

#[test]
fn a_signature_serves_and_a_wrong_login_or_container_holds_the_queue() {
    let azurite = Azurite::shared();
    let (port, signature) = (azurite.blob_port, format!("?{}", azurite.signature));
    let running = put(port, &[("SAS Token", &signature)]).start();
    running.wait_for_fault("ContainerNotFound");
    azurite.create_container("logins");
    assert!(!running.wait_for("success", 1).one("success").attribute("azure.primaryUri").contains("sig"));

    for login in [("Account Key", "d3Jvbmc="), ("SAS Token", &signature.replace("sig=", "sig=hidden"))] {
        let running = put(port, &[login]).start();
        assert!(!running.wait_for_fault("check the credentials").contains("hidden"));
        let out = running.stop();
        assert!(out.routes().is_empty() && out.dead_letters().is_empty());
    }
}

#[test]
fn a_principal_keeps_its_token_until_it_is_refused() {
    let mut issued = 0;
    let server = FakeServer::start(move |heard| match heard.headers.get("Authorization") {
        None => {
            issued += 1;
            reply(200, &[], &format!(r#"{{"access_token":"t{issued}","expires_in":3599}}"#))
        }
        Some("Bearer t2") => reply(201, &[], ""),
        Some(_) => reply(401, &["x-ms-error-code: InvalidAuthenticationInfo"], ""),
    });
    let login = [
        ("Authority Host", &*server.url),
        ("Service Principal Tenant ID", "tenant"),
        ("Service Principal Client ID", "me"),
        ("Service Principal Client Secret", "a&b"),
    ];
    put(port_of(&server), &login).input("y").start().wait_for("success", 2);
    let asked: Vec<_> = server.heard().into_iter().filter(|it| it.line == "POST /tenant/oauth2/v2.0/token").collect();
    assert_eq!(asked.len(), 2);
    assert!(asked[0].text().ends_with("storage.azure.com%2F.default&client_id=me&client_secret=a%26b"));
}

#[test]
fn a_damaged_signature_holds_the_queue() {
    for (status, code) in [(400, "InvalidQueryParameterValue"), (409, "PublicAccessNotPermitted")] {
        let server = FakeServer::start(move |_| reply(status, &[&format!("x-ms-error-code: {code}")], ""));
        let running = put(port_of(&server), &[("SAS Token", "sv=20")]).start();
        running.wait_for_fault(code);
        assert!(running.stop().dead_letters().is_empty());
    }
}

#[test]
fn says_what_is_wrong_with_a_login() {
    assert!(put(1, &[]).problems().contains("exactly one"));
    assert!(put(1, &[("Credentials Type", "MANAGED_IDENTITY")]).problems().contains("MANAGED_IDENTITY"));
    let placeholder = || put(1, &[("Account Key", "not-base64")]);
    assert!(placeholder().problems().contains("not Base64"));
    assert!(placeholder().dialect(weir_api::Dialect::Cpp).warnings().contains("not Base64"));
}
