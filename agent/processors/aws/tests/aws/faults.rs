//! What the real servers cannot be made to do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use weir_http::testing::{FakeServer, Heard, reply};
use weir_processors_aws::*;
use weir_testkit::{Delivery, Rig};

use crate::{KEYS, at, list};

fn json_of(request: &Heard) -> Value {
    serde_json::from_slice(&request.body).unwrap()
}

#[test]
fn an_upload_resumes_after_a_power_cut() {
    let is_up = Arc::new(AtomicBool::new(false));
    let takes_all = is_up.clone();
    let server = FakeServer::start(move |request| match &*request.line {
        "POST /b/k?uploads=" => {
            reply(200, &[], "<InitiateMultipartUploadResult><UploadId>u</UploadId></InitiateMultipartUploadResult>")
        }
        "POST /b/k?uploadId=u" => {
            reply(200, &[], "<CompleteMultipartUploadResult><ETag>e</ETag></CompleteMultipartUploadResult>")
        }
        line if line.contains("partNumber=1") || takes_all.load(Ordering::SeqCst) => reply(200, &["ETag: p"], ""),
        _ => reply(503, &[], "<Error><Code>SlowDown</Code></Error>"),
    });
    let mut running = at(PutS3Object::DESCRIPTOR, &server.url)
        .set_all(&[
            ("Bucket", "b"),
            ("Object Key", "k"),
            ("Multipart Threshold", "5 MB"),
            ("Multipart Part Size", "5 MB"),
        ])
        .unwired("failure")
        .input(vec![b'x'; (5 << 20) + 3])
        .start();
    running.wait_for_fault("SlowDown");
    running.feed("only to force a checkpoint");
    running.wait_until_safe();
    running.crash_and(|| is_up.store(true, Ordering::SeqCst));
    assert_eq!(running.wait_for("success", 1).on("success")[0].attribute("s3.etag"), "e");
    let count = |part| server.heard().iter().filter(|request| request.line.contains(part)).count();
    assert_eq!([count("uploads="), count("partNumber=1")], [1, 1]);
}

#[test]
fn an_upload_whose_item_went_elsewhere_is_aborted() {
    let server = FakeServer::start(|request| match &*request.line {
        "POST /b/k?uploads=" => {
            reply(200, &[], "<InitiateMultipartUploadResult><UploadId>u</UploadId></InitiateMultipartUploadResult>")
        }
        line if line.contains("partNumber") => reply(500, &[], ""),
        _ => reply(200, &["ETag: e"], ""),
    });
    let put = at(PutS3Object::DESCRIPTOR, &server.url).dialect(weir_api::Dialect::Java);
    let out = put
        .set_all(&[
            ("Bucket", "b"),
            ("Object Key", "k"),
            ("Multipart Threshold", "1 B"),
            ("Server Side Encryption", "aws_kms"),
        ])
        .set_all(&[
            ("Multipart Upload Max Age Threshold", "0 sec"),
            ("Canned ACL", "PublicRead"),
            ("Read ACL User List", "1, a@b"),
        ])
        .input("in parts")
        .input("w")
        .run();
    assert_eq!([out.texts("failure"), out.texts("success")], [["in parts"], ["w"]]);
    let heard = server.heard();
    assert_eq!(heard.last().unwrap().line, "DELETE /b/k?uploadId=u");
    let sent = ["x-amz-server-side-encryption", "x-amz-acl", "x-amz-grant-read-acp"]
        .map(|it| heard[0].headers.get(it).unwrap());
    assert_eq!(sent, ["aws:kms", "public-read", r#"id="1", emailAddress="a@b""#]);
}

#[test]
fn a_download_resumes_where_it_broke() {
    let server = FakeServer::start(|request| match (request.headers.get("Range"), request.headers.get("If-Match")) {
        (Some("bytes=3-"), Some("e")) => reply(206, &["ETag: e"], "def"),
        _ => "HTTP/1.1 200 OK\r\nETag: e\r\nContent-Length: 6\r\n\r\nabc".into(),
    });
    let fetch =
        at(FetchS3Object::DESCRIPTOR, &server.url).set_all(&[("Bucket", "b"), ("Communications Timeout", "1 sec")]);
    assert_eq!(fetch.input("").outcome().unwrap(), "abcdef");
}

#[test]
fn a_listing_follows_every_page() {
    for (setting, root, element, marker, asked) in [
        (("List Type", "1"), "ListBucketResult", "Contents", "", "marker=a"),
        (
            ("List Type", "2"),
            "ListBucketResult",
            "Contents",
            "<NextContinuationToken>t+</NextContinuationToken>",
            "token=t%2B",
        ),
        (("Use Versions", "true"), "ListVersionsResult", "Version", "<NextKeyMarker>a</NextKeyMarker>", "key-marker=a"),
    ] {
        let server = FakeServer::start(move |request| {
            let (key, more) = if request.line.contains(asked) { ("b", false) } else { ("a", true) };
            let entry = format!("<{element}><Key>{key}</Key></{element}>");
            reply(200, &[], &format!("<{root}><IsTruncated>{more}</IsTruncated>{marker}{entry}</{root}>"))
        });
        assert_eq!(
            at(ListS3::DESCRIPTOR, &server.url).set_all(&[("Bucket", "b"), setting]).run().on("success").len(),
            2
        );
    }
}

#[test]
fn a_wrong_clock_is_corrected() {
    let server =
        FakeServer::start(|request| match request.headers.get("X-Amz-Date").unwrap().starts_with("20010203T04") {
            true => reply(204, &[], ""),
            false => {
                reply(403, &["Date: Sat, 03 Feb 2001 04:05:06 GMT"], "<Error><Code>RequestTimeTooSkewed</Code></Error>")
            }
        });
    let out = at(DeleteS3Object::DESCRIPTOR, &server.url).set("Bucket", "b").input("").input("").run();
    assert_eq!((out.on("success").len(), server.heard().len()), (2, 3));
}

#[test]
fn a_bad_message_fails_alone() {
    let server = FakeServer::start(|request| {
        if request.text().contains("spoils") {
            return reply(400, &[], r#"{"__type":"com.amazonaws.sqs#InvalidParameterValue","message":"no"}"#);
        }
        let entries = list(&json_of(request)["Entries"]).to_vec();
        let verdict =
            |entry: &Value| json!({ "Id": entry["Id"], "SenderFault": true, "Code": "InvalidMessageContents" });
        let group =
            |is_bad| Vec::from_iter(entries.iter().filter(|it| (it["MessageBody"] == "bad") == is_bad).map(verdict));
        reply(200, &[], &json!({ "Successful": group(false), "Failed": group(true) }).to_string())
    });
    let put = at(PutSqs::DESCRIPTOR, &server.url).set("Queue URL", "q").unwired("failure");
    let out = ["a", "bad", "b", "spoils", "c"].into_iter().fold(put, Rig::input).run();
    assert_eq!(out.texts("success"), ["a", "b", "c"]);
    assert!(out.dead_letters()[0].attribute("dead.letter.reason").contains("InvalidMessageContents"));
}

#[test]
fn only_what_was_throttled_is_sent_again() {
    let mut is_first = true;
    let server = FakeServer::start(move |request| {
        let mut results = vec![json!({ "ShardId": "s" }); list(&json_of(request)["Records"]).len()];
        if std::mem::take(&mut is_first) {
            results[0] = json!({ "ErrorCode": "ProvisionedThroughputExceededException" });
        }
        reply(200, &[], &json!({ "Records": results }).to_string())
    });
    let put = at(PutKinesisStream::DESCRIPTOR, &server.url).set("Stream Name", "s").unwired("failure");
    put.input("a").input("b").start().wait_for("success", 2);
    assert_eq!(server.heard().iter().map(|request| list(&json_of(request)["Records"]).len()).sum::<usize>(), 3);

    let server = FakeServer::start(|request| {
        let left =
            list(&json_of(request)["RequestItems"]["t"]).iter().find(|it| it.to_string().contains("late")).cloned();
        reply(200, &[], &json!({ "UnprocessedItems": { "t": Vec::from_iter(left) } }).to_string())
    });
    let put = at(PutDynamoDb::DESCRIPTOR, &server.url).set_all(&[("Table Name", "t"), ("Json Document", "doc")]);
    let out = put.set_all(&[("Hash Key Name", "id"), ("Hash Key Value", "${uuid}")]).input("early").input("late").run();
    assert_eq!([out.texts("success"), out.texts("unprocessed")], [["early"], ["late"]]);
}

#[test]
fn a_function_that_throws_fails_its_item() {
    let server =
        FakeServer::start(|_| reply(200, &["X-Amz-Function-Error: Unhandled", "X-Amz-Log-Result: bG9n"], "boom"));
    let out = at(PutLambda::DESCRIPTOR, &server.url).set("Amazon Lambda Name", "f").input("{}").run();
    let written =
        ["function.error", "log", "payload"].map(|it| out.one("failure").attribute(&format!("aws.lambda.result.{it}")));
    assert_eq!(written, ["Unhandled", "log", "boom"]);
}

fn gateway(url: &str) -> Rig {
    let settings = [("aws-gateway-api-endpoint", url), ("aws-gateway-resource", "/a b"), ("HTTP Method", "POST")];
    Rig::new(InvokeAwsGatewayApi::DESCRIPTOR).set_all(&settings).set_all(&KEYS).set("penalty", "1 ms")
}

#[test]
fn the_gateway_routes_by_status() {
    let server =
        FakeServer::start(|request| reply(request.text().parse().unwrap_or(200), &["Content-Type: a/b"], "answer"));
    let api = || {
        gateway(&format!("{}/prod/", server.url))
            .set_all(&[("Query Parameters", "z=1&a=b+c"), ("aws-gateway-api-key", "k")])
    };
    let out = api().input("200").input("422").input("500").run();
    assert_eq!(
        ["Original", "No Retry", "Retry", "Response"].map(|route| out.one(route).text()),
        ["200", "422", "500", "answer"]
    );
    assert_eq!(out.one("No Retry").attribute("aws.gateway.api.response.body"), "answer");
    let request = &server.heard()[0];
    assert_eq!((&*request.line, request.headers.get("x-api-key")), ("POST /prod/a%20b?a=b%20c&z=1", Some("k")));
    assert!(request.headers.get("Authorization").unwrap().contains("/us-west-2/execute-api/aws4_request"));
    assert_eq!(api().start().wait_for("Response", 1).on("Response")[0].attribute("mime.type"), "a/b");
}

#[test]
fn the_gateway_passes_the_delivery_suite() {
    let server = FakeServer::start(|_| reply(200, &[], ""));
    let rig = |port| gateway(&format!("http://127.0.0.1:{port}")).set("Read Timeout", "1 sec").connected();
    let port = server.url.rsplit(':').next().unwrap().parse().unwrap();
    Delivery::sink(port, rig, || server.heard().iter().map(Heard::text).collect()).run();
}
