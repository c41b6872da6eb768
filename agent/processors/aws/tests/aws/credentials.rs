use std::{env, fs};

use weir_http::testing::{FakeServer, reply};
use weir_processors_aws::*;
use weir_rig::{AwsServer, command};
use weir_testkit::Rig;

use crate::{KEYS, MINIO, bucket, object, without_keys};

const SERVICE: &str = "AWS Credentials Provider service";
const ROLE: (&str, &str) = ("Assume Role ARN", "arn:aws:iam::123456789012:role/edge");

fn put(url: &str, bucket: &str) -> Rig {
    without_keys(PutS3Object::DESCRIPTOR, url).set_all(&[("Bucket", bucket), ("Object Key", "k")]).unwired("failure")
}

fn put_as(url: &str, bucket: &str, service: &[(&str, &str)]) -> Rig {
    put(url, bucket).service(SERVICE, AwsCredentialsProviderControllerService::DESCRIPTOR, service)
}

#[test]
fn wrong_keys_hold_the_queue_until_their_file_is_mended() {
    let (file, put) = (tempfile::NamedTempFile::new().unwrap(), put(&MINIO.url(), bucket("mended")));
    assert!(put.problems().contains("Use Default Credentials"));
    let write =
        |secret| fs::write(&file, format!("\u{feff}accessKey = {}\r\nsecretKey={secret}\r\n", AwsServer::ACCESS_KEY));
    write("hush-hush").unwrap();
    let service = [("Credentials File", file.path().to_str().unwrap())];
    let running = put.service(SERVICE, AwsCredentialsService::DESCRIPTOR, &service).input("kept").start();
    assert!(!running.wait_for_fault("credentials were refused").contains("hush"));
    write(AwsServer::SECRET_KEY).unwrap();
    running.wait_for("success", 1);
    assert_eq!(object("mended", "k")["Body"], "kept");
}

#[test]
fn assumes_a_role() {
    let url = MINIO.url();
    let service = [KEYS[0], KEYS[1], ROLE, ("assume-role-sts-endpoint", &url)];
    put_as(&url, bucket("role"), &service).input("as a role").run();
    assert_eq!(object("role", "k")["Body"], "as a role");
}

/// Gives keys whose id says where they came from, and that last until `end` by a clock that stands still in 2001.
fn issuer(end: &'static str) -> FakeServer {
    FakeServer::start(move |request| {
        let (text, expiry) = (request.text(), format!("2001-02-03T{end}Z"));
        let json =
            |id| format!(r#"{{"AccessKeyId":"{id}","SecretAccessKey":"s","Token":"t","Expiration":"{expiry}"}}"#);
        let has = |header| request.headers.get(header) == Some("pass");
        let body = match &*request.line {
            "POST /" => {
                let action = text.split(['=', '&']).nth(1).unwrap();
                let keys = format!("<AccessKeyId>{action}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>");
                format!("<{action}Response>{keys}<Expiration>{expiry}</Expiration></{action}Response>")
            }
            "PUT /latest/api/token" => "pass".into(),
            "GET /container" if has("Authorization") => json("container"),
            line if line.ends_with("/edge") && has("X-aws-ec2-metadata-token") => json("instance"),
            _ => "edge".into(),
        };
        reply(200, &["Date: Sat, 03 Feb 2001 04:00:00 GMT"], &body)
    })
}

#[test]
fn temporary_keys_are_renewed_by_the_issuers_clock() {
    for (end, requests) in [("05:00:00", 1), ("04:00:00", 3)] {
        let (sts, store) = (issuer(end), FakeServer::start(|_| reply(200, &["ETag: e"], "")));
        let service = [KEYS[0], KEYS[1], ROLE, ("assume-role-sts-endpoint", &sts.url)];
        put_as(&store.url, "b", &service).input("a").input("b").input("c").run();
        assert_eq!(sts.heard().len(), requests);
    }
}

/// Runs itself again in each environment. Every address that could be asked is that of a fake.
#[test]
fn finds_default_credentials() {
    if let Ok(expected) = env::var("WEIR_TEST_EXPECTED_KEY") {
        let store = FakeServer::start(|_| reply(200, &["ETag: e"], ""));
        put_as(&store.url, "b", &[("Use Default Credentials", "true")]).input("").run();
        return assert!(store.heard()[0].headers.get("Authorization").unwrap().contains(&format!("={expected}/")));
    }
    let (fake, home) = (issuer("05:00:00"), tempfile::tempdir().unwrap());
    let (dir, container) = (home.path().join(".aws"), format!("{}/container", fake.url));
    fs::create_dir(&dir).unwrap();
    fs::write(dir.join("credentials"), "[base]\naws_access_key_id = profile\naws_secret_access_key = s\n").unwrap();
    fs::write(dir.join("config"), "[profile role]\nrole_arn = arn:aws:iam::1:role/r\nsource_profile = base\n").unwrap();
    let token = dir.join("config");
    for (expected, variables) in [
        ("variable", &[("AWS_ACCESS_KEY_ID", "variable"), ("AWS_SECRET_ACCESS_KEY", "s")][..]),
        (
            "AssumeRoleWithWebIdentity",
            &[("AWS_ROLE_ARN", ROLE.1), ("AWS_WEB_IDENTITY_TOKEN_FILE", token.to_str().unwrap())],
        ),
        ("profile", &[("AWS_PROFILE", "base")]),
        ("AssumeRole", &[("AWS_PROFILE", "role")]),
        (
            "container",
            &[("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container), ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pass")],
        ),
        ("instance", &[]),
    ] {
        let mut test = command(env::current_exe().unwrap());
        test.arg("finds_default_credentials").env("HOME", home.path()).env("WEIR_TEST_EXPECTED_KEY", expected);
        test.env("AWS_EC2_METADATA_SERVICE_ENDPOINT", &fake.url).env("AWS_ENDPOINT_URL_STS", &fake.url);
        let output = test.envs(variables.iter().copied()).output().unwrap();
        assert!(output.status.success(), "{expected}: {}", String::from_utf8_lossy(&output.stdout));
    }
}
