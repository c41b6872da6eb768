//! The examples of AWS's documentation and of its signature test suite.

use weir_http::Headers;
use weir_processors_aws::signing::{Keys, Signed, sha256};

fn signature(signed: &Signed<'_>, secret: &str, given: &[(&'static str, &str)]) -> String {
    let mut headers = Headers::default();
    given.iter().for_each(|&(name, value)| headers.add(name, value));
    signed.sign(&Keys { id: "AKIDEXAMPLE".into(), secret: secret.into(), token: None }, &mut headers);
    headers.get("Authorization").unwrap().split("Signature=").nth(1).unwrap().to_owned()
}

#[test]
fn matches_the_published_examples() {
    let (empty, secret) = (sha256(b""), "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY");
    let time = "2015-08-30T12:36:00Z".parse().unwrap();
    let plain = Signed {
        method: "GET",
        path: "/",
        query: "",
        payload_hash: &empty,
        service: "service",
        region: "us-east-1",
        time,
    };
    assert_eq!(
        signature(&plain, secret, &[("Host", "example.amazonaws.com")]),
        "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"
    );
    let users = Signed { service: "iam", query: "Action=ListUsers&Version=2010-05-08", ..plain };
    let headers =
        [("Host", "iam.amazonaws.com"), ("Content-Type", "application/x-www-form-urlencoded;  charset=utf-8")];
    assert_eq!(signature(&users, secret, &headers), "5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7");

    let range = Signed { service: "s3", path: "/test.txt", time: "2013-05-24T00:00:00Z".parse().unwrap(), ..plain };
    let headers =
        [("Host", "examplebucket.s3.amazonaws.com"), ("Range", "bytes=0-9"), ("x-amz-content-sha256", &empty)];
    assert_eq!(
        signature(&range, &secret.replace('+', "/"), &headers),
        "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"
    );
}
