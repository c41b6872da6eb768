use serde_json::{Value, json};
use weir_api::{Descriptor, Dialect};
use weir_processors_aws::{DeleteS3Object, FetchS3Object, ListS3, PutS3Object, TagS3Object};
use weir_processors_json::JsonRecordSetWriter;
use weir_testkit::{Delivery, Rig};

use crate::{MINIO, at, bucket, list, object, through};

const ODD_KEY: &str = "a b/ü+&=%?#<x>.txt";

fn s3(descriptor: &'static Descriptor, bucket: &str) -> Rig {
    at(descriptor, &MINIO.url()).set("Bucket", bucket)
}

fn store(bucket: &str, key: &str, body: &str) -> Value {
    let object = json!({ "Bucket": bucket, "Key": key, "Body": body, "Tagging": "old=1", "Metadata": { "site": "7" } });
    MINIO.ask("s3", "put_object", object)
}

fn keys(bucket: &str) -> String {
    MINIO.ask("s3", "list_objects_v2", json!({ "Bucket": bucket }))["Contents"].to_string()
}

#[test]
fn puts_an_object_with_all_that_describes_it() {
    let out = s3(PutS3Object::DESCRIPTOR, bucket("described"))
        .set_all(&[
            ("Content Type", "text/plain"),
            ("Cache Control", "no-cache"),
            ("Storage Class", "ReducedRedundancy"),
        ])
        .set_all(&[("Object Tags Prefix", "tag."), ("Remove Tag Prefix", "true")])
        .dynamic("note", "${note}")
        .input_with("hello", &[("filename", ODD_KEY), ("tag.kind", "a b"), ("note", "x\r\nEvil: 1")])
        .input_with("", &[("filename", "empty")])
        .input_with("astray", &[("filename", "../other/x")])
        .input_with("no key", &[("filename", "/")])
        .run();
    let stored = object("described", ODD_KEY);
    let fields = ["Body", "ContentType", "CacheControl", "StorageClass"].map(|name| stored[name].as_str().unwrap());
    assert_eq!(fields, ["hello", "text/plain", "no-cache", "REDUCED_REDUNDANCY"]);
    assert_eq!(stored["Metadata"], json!({ "note": "x  Evil: 1" }));
    let tags = MINIO.ask("s3", "get_object_tagging", json!({ "Bucket": "described", "Key": ODD_KEY }));
    assert_eq!(tags["TagSet"], json!([{ "Key": "kind", "Value": "a b" }]));
    assert_eq!(stored["ETag"], format!("\"{}\"", out.on("success")[0].attribute("s3.etag")));
    assert_eq!(object("described", "empty")["Body"], "");
    assert_eq!(out.texts("failure"), ["astray", "no key"]);
}

#[test]
fn the_store_accepts_each_checksum_whole_and_in_parts() {
    bucket("sums");
    for (algorithm, threshold) in
        ["CRC32", "CRC32C", "CRC64NVME", "SHA1", "SHA256", "None"].iter().flat_map(|it| [(it, "1 MB"), (it, "1 B")])
    {
        let put = s3(PutS3Object::DESCRIPTOR, "sums").set("Checksum Algorithm", algorithm);
        let out = put.set("Multipart Threshold", threshold).input("123456789").run();
        assert_eq!(object("sums", out.one("success").attribute("s3.key"))["Body"], "123456789", "{algorithm}");
    }
}

#[test]
fn large_content_goes_in_parts_and_comes_back() {
    let content = Vec::from_iter((0..(5 << 20) + 70_001).map(|index: u32| (index % 251) as u8));
    let name = [("filename", "dir/large")];
    let put = s3(PutS3Object::DESCRIPTOR, bucket("large"));
    let out = put
        .set_all(&[("Multipart Threshold", "5 MB"), ("Multipart Part Size", "5 MB")])
        .input_with(&content, &name)
        .run();
    assert!(out.one("success").attribute("s3.etag").ends_with("-2"));
    let out = s3(FetchS3Object::DESCRIPTOR, "large").input_with("", &name).run();
    assert!(out.one("success").content == content);
    assert_eq!(["path", "filename"].map(|name| out.one("success").attribute(name)), ["dir", "large"]);
}

#[test]
fn fetches_lists_and_deletes_versions() {
    let versioning = json!({ "Bucket": bucket("versions"), "VersioningConfiguration": { "Status": "Enabled" } });
    MINIO.ask("s3", "put_bucket_versioning", versioning);
    let first = store("versions", "d/k", "first")["VersionId"].as_str().unwrap().to_owned();
    store("versions", "d/k", "second");
    let fetch = || s3(FetchS3Object::DESCRIPTOR, "versions").input_with("", &[("filename", "d/k")]);
    let out = fetch().dialect(Dialect::Cpp).input_with("kept", &[("filename", "absent")]).run();
    let fetched = out.one("success");
    assert_eq!([&fetched.text(), fetched.attribute("site"), fetched.attribute("filename")], ["second", "7", "k"]);
    assert_eq!([&out.one("failure").text(), out.one("failure").attribute("s3.errorCode")], ["kept", "NoSuchKey"]);
    assert_eq!(
        fetch().set_all(&[("Version", &first), ("Range Start", "1 B"), ("Range Length", "3 B")]).outcome().unwrap(),
        "irs"
    );

    let out = s3(ListS3::DESCRIPTOR, "versions").set("Use Versions", true).run();
    assert_eq!(Vec::from_iter(out.on("success").iter().map(|it| it.attribute("s3.isLatest"))), ["false", "true"]);
    s3(DeleteS3Object::DESCRIPTOR, "versions").set("Version", first).input_with("", &[("filename", "d/k")]).run();
    assert_eq!(list(&MINIO.ask("s3", "list_object_versions", json!({ "Bucket": "versions" }))["Versions"]).len(), 1);
}

#[test]
fn tags_and_deletes() {
    store(bucket("tags"), ODD_KEY, "x");
    let with_inputs = |rig: Rig| rig.input_with("", &[("filename", ODD_KEY)]).input_with("", &[("filename", "absent")]);
    let tag = || with_inputs(s3(TagS3Object::DESCRIPTOR, "tags")).set_all(&[("tag-key", "new"), ("tag-value", "2")]);
    let tags = || MINIO.ask("s3", "get_object_tagging", json!({ "Bucket": "tags", "Key": ODD_KEY }))["TagSet"].clone();
    let out = tag().run();
    assert_eq!((out.one("success").attribute("s3.tag.old"), list(&tags()).len()), ("1", 2));
    assert_eq!(out.one("failure").attribute("s3.statusCode"), "404");
    tag().set("Append Tag", false).run();
    assert_eq!(tags(), json!([{ "Key": "new", "Value": "2" }]));
    assert_eq!(with_inputs(s3(DeleteS3Object::DESCRIPTOR, "tags")).run().on("success").len(), 2);
    assert_eq!(keys("tags"), "null");
}

#[test]
fn lists_each_object_once() {
    store(bucket("listed"), ODD_KEY, "abc");
    store("listed", "top", "x");
    let lister = || s3(ListS3::DESCRIPTOR, "listed").set("schedule", "50 ms");
    let mut running = lister().set_all(&[("Write Object Tags", "true"), ("Write User Metadata", "true")]).start();
    let first = running.wait_for("success", 2).on("success")[0].clone();
    let attributes = ["filename", "s3.length", "s3.tag.old", "s3.user.metadata.site"].map(|name| first.attribute(name));
    assert_eq!(attributes, [ODD_KEY, "3", "1", "7"]);
    running.restart();
    store("listed", "top", "changed");
    running.wait_for("success", 3);
    assert_eq!(running.stop().on("success").len(), 3);

    assert_eq!(
        lister().set_all(&[("Delimiter", "/"), ("List Type", "1")]).run().one("success").attribute("filename"),
        "top"
    );
    assert!(lister().set("Minimum Object Age", "1 hour").run().on("success").is_empty());
    let out = lister().set("Prefix", "a b/").service("Record Writer", JsonRecordSetWriter::DESCRIPTOR, &[]).run();
    let records: Value = serde_json::from_slice(&out.one("success").content).unwrap();
    assert_eq!((list(&records).len(), &records[0]["key"], &records[0]["size"]), (1, &json!(ODD_KEY), &json!(3)));
}

#[test]
fn putting_passes_the_delivery_suite() {
    bucket("put-suite");
    let rig = |port| through(PutS3Object::DESCRIPTOR, port).set("Bucket", "put-suite");
    Delivery::sink(MINIO.port, rig, || keys("put-suite")).unordered().run();
}

#[test]
fn listing_passes_the_delivery_suite() {
    bucket("list-suite");
    let rig = |port| through(ListS3::DESCRIPTOR, port).set_all(&[("Bucket", "list-suite"), ("schedule", "200 ms")]);
    Delivery::source(MINIO.port, rig, |key| _ = store("list-suite", key, "")).unordered().run();
}
