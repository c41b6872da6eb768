use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use serde_json::{Value, json};
use weir_http::testing::{FakeServer, Heard, reply};
use weir_processors_gcp::PublishGcPubSub;
use weir_testkit::Rig;

use crate::google::{Google, logged_in};

fn publisher(google: &Google, login: &[(&str, &str)]) -> Rig {
    logged_in(PublishGcPubSub::DESCRIPTOR, google.port, login)
        .set("Topic Name", "t")
        .unwired("retry")
        .unwired("failure")
}

fn field(heard: &Heard, name: &str) -> String {
    form_urlencoded::parse(&heard.body).find(|field| field.0 == name).unwrap().1.into_owned()
}

fn token(value: &str, seconds: u32) -> String {
    reply(200, &[], &json!({ "access_token": value, "expires_in": seconds }).to_string())
}

fn tokens_used(google: &Google) -> Vec<String> {
    google
        .server
        .heard()
        .iter()
        .map(|heard| heard.headers.get("Authorization").unwrap().replace("Bearer ", ""))
        .collect()
}

#[test]
fn signs_with_a_key_waits_while_it_is_refused_and_renews_tokens() {
    let key = weir_rig::command("openssl").args(["genpkey", "-quiet", "-algorithm", "RSA"]).output().unwrap().stdout;
    let mut answers = vec![token("long", 3600), token("short", 0), reply(400, &[], r#"{"error":"invalid_grant"}"#)];
    let (issuer, google) = (FakeServer::start(move |_| answers.pop().unwrap()), Google::start());
    let file = tempfile::NamedTempFile::new().unwrap();
    let account = json!({ "type": "service_account", "project_id": "p", "client_email": "me@example.com",
        "private_key": str::from_utf8(&key).unwrap(), "token_uri": issuer.url });
    std::fs::write(&file, account.to_string()).unwrap();
    let login = [
        ("Service Account JSON File", file.path().to_str().unwrap()),
        ("Delegation Strategy", "Delegated Account"),
        ("Delegation User", "you@example.com"),
    ];
    let running = publisher(&google, &login).set("Batch Size", 1).input("a").input("b").input("c").start();
    running.wait_for_fault("400 invalid_grant");
    running.wait_for("success", 3);
    assert_eq!(tokens_used(&google), ["short", "long", "long"]);

    let assertion = field(&issuer.heard()[0], "assertion");
    let (signed, signature) = assertion.rsplit_once('.').unwrap();
    let decode = |text| BASE64_URL_SAFE_NO_PAD.decode(text).unwrap();
    let pair = RsaKeyPair::from_pkcs8(pem::parse(key).unwrap().contents()).unwrap();
    UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, pair.public_key())
        .verify(signed.as_bytes(), &decode(signature))
        .unwrap();
    let claims: Value = serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
    assert_eq!([&claims["iss"], &claims["sub"], &claims["aud"]], ["me@example.com", "you@example.com", &issuer.url]);
}

#[test]
fn gives_up_a_token_that_is_refused() {
    let mut answers = vec![token("second", 3600), token("first", 3600)];
    let (issuer, google) = (FakeServer::start(move |_| answers.pop().unwrap()), Google::start());
    google.cloud.lock().mishaps.push(reply(401, &[], ""));
    let user = json!({ "type": "authorized_user", "client_id": "i", "client_secret": "s", "refresh_token": "r",
        "token_uri": issuer.url });
    let running =
        publisher(&google, &[("Service Account JSON", &user.to_string())]).set("Project ID", "p").input("a").start();
    running.wait_for("success", 1);
    assert_eq!(tokens_used(&google), ["first", "second"]);
}

#[test]
fn exchanges_the_token_of_another_provider() {
    let issuer = FakeServer::start(|heard| match &*heard.line {
        "POST /exchange" => token(&format!("for-{}", field(heard, "subject_token")), 3600),
        _ => token("foreign", 3600),
    });
    let google = Google::start();
    let exchange = format!("{}/exchange", issuer.url);
    let login = [
        ("Authentication Strategy", "Workload Identity Federation"),
        ("Audience", "pool"),
        ("STS Token Endpoint", &exchange),
    ];
    let subject = [
        ("type", "StandardOauth2AccessTokenProvider"),
        ("Authorization Server URL", &issuer.url),
        ("Grant Type", "client_credentials"),
        ("Client ID", "me"),
    ];
    let rig = publisher(&google, &login).set("Project ID", "p").knowing(weir_processors_http::COMPONENTS);
    rig.service_of_service("GCP Credentials Provider Service", "Subject Token Provider", &subject).input("a").run();
    assert_eq!(tokens_used(&google), ["for-foreign"]);
}

#[test]
fn a_bad_key_is_named_and_not_shown() {
    let key = r#"{"type":"service_account","client_email":"me","private_key":"hidden"}"#;
    let problems = publisher(&Google::start(), &[("Service Account JSON", key)]).problems();
    assert!(problems.contains("not an RSA key") && !problems.contains("hidden"), "{problems}");
}
