use md5::{Digest, Md5};
use serde_json::json;
use weir_http::testing::{FakeServer, reply};
use weir_processors_azure::*;
use weir_processors_json::JsonRecordSetWriter;
use weir_rig::{Azurite, Valve};
use weir_testkit::Rig;

use crate::{in_container, port_of, through};

const MIB: usize = 1 << 20;

fn md5(content: impl AsRef<[u8]>) -> String {
    hex::encode(Md5::digest(content))
}

fn large() -> Vec<u8> {
    (0..5 * MIB + 17).map(|index| (index % 251) as u8).collect()
}

#[test]
fn stores_blobs_with_their_metadata_and_tags() {
    let out = in_container(PutAzureBlobStorageV12::DESCRIPTOR, "stored")
        .set_all(&[("Create Container", "true"), ("Blob Tag Prefix", "tag."), ("Remove Tag Prefix", "true")])
        .set("Content MD5", "${md5}")
        .dynamic("site", "${site}")
        .input_with(
            "one",
            &[("filename", "a b/é+?#%.txt"), ("site", "north\r\nx: 1"), ("tag.line", "7"), ("md5", &md5("one"))],
        )
        .input_with("", &[("filename", "empty")])
        .input_with("escapes", &[("filename", "../other/x")])
        .input_with("damaged", &[("filename", "small"), ("md5", &md5("other"))])
        .input_with(large(), &[("filename", "large"), ("md5", &md5("other"))])
        .run();
    assert_eq!((out.on("success").len(), out.on("failure").len()), (2, 3));
    let first = &out.on("success")[0];
    assert_eq!((first.attribute("azure.length"), first.attribute("azure.blobtype")), ("3", "BlockBlob"));
    assert!(first.attribute("azure.primaryUri").ends_with("/plant/stored/a%20b/%C3%A9%2B%3F%23%25.txt"));
    let found = Azurite::shared().read_back("blobs", "stored");
    assert_eq!(found.as_object().unwrap().len(), 2);
    let blob = &found["a b/é+?#%.txt"];
    assert_eq!((&blob["md5"], &blob["tags"]), (&json!(md5("one")), &json!({ "line": "7" })));
    assert_eq!(blob["metadata"]["site"], "north  x: 1");
}

#[test]
fn resolves_conflicts() {
    Azurite::shared().create_container("conflicts");
    Azurite::shared().put_blob("conflicts/x", b"old");
    let put = |strategy| {
        let rig = in_container(PutAzureBlobStorageV12::DESCRIPTOR, "conflicts").set("Blob Name", "x");
        rig.set("Conflict Resolution Strategy", strategy).input("new").run()
    };
    let stored = || in_container(FetchAzureBlobStorage::DESCRIPTOR, "conflicts").set("Blob", "x").input("").outcome();
    assert_eq!(put("fail").one("failure").attribute("azure.error.code"), "BlobAlreadyExists");
    assert_eq!(put("ignore").one("success").attribute("azure.ignored"), "true");
    assert_eq!(stored().unwrap(), "old");
    put("replace").one("success");
    assert_eq!(stored().unwrap(), "new");
}

#[test]
fn an_upload_goes_on_after_a_power_cut_and_a_download_after_an_outage() {
    let azurite = Azurite::shared();
    azurite.create_container("large");
    let transfer = |descriptor, content: Vec<u8>, crashes| {
        let valve = Valve::start(azurite.blob_port, 3 * MIB + MIB / 2);
        let mut running =
            through(descriptor, valve.port).set_all(&[("Container Name", "large"), ("Blob", "x")]).start();
        running.feed(content);
        running.wait_until_safe();
        valve.wait_until_shut();
        running.wait_for_fault("");
        if crashes {
            running.crash();
        }
        valve.open();
        let out = running.wait_for("success", 1);
        assert!(valve.passed() < 6 * MIB, "{} bytes were sent", valve.passed());
        out
    };
    transfer(PutAzureBlobStorage::DESCRIPTOR, large(), true);
    assert_eq!(azurite.read_back("blobs", "large")["x"]["md5"], md5(large()));
    assert!(transfer(FetchAzureBlobStorage::DESCRIPTOR, Vec::new(), false).one("success").content == large());
}

#[test]
fn fetches_ranges_and_fails_what_is_missing() {
    Azurite::shared().create_container("fetched");
    Azurite::shared().put_blob("fetched/x", b"0123456789");
    let out = in_container(FetchAzureBlobStorageV12::DESCRIPTOR, "fetched")
        .set_all(&[("Range Start", "${start}"), ("Range Length", "${length}")])
        .input_with("", &[("azure.blobname", "x")])
        .input_with("", &[("azure.blobname", "x"), ("start", "2 B"), ("length", "3 B")])
        .input_with("beyond", &[("azure.blobname", "x"), ("start", "20 B")])
        .input_with("missing", &[("azure.blobname", "y")])
        .run();
    assert_eq!(out.texts("success"), ["0123456789", "234"]);
    assert_eq!(out.on("success")[0].attribute("mime.type"), "text/plain");
    assert_eq!(out.texts("failure"), ["beyond", "missing"]);
}

#[test]
fn lists_by_prefix_and_size_as_items_or_records() {
    Azurite::shared().create_container("listed");
    for (name, content) in [("in/a&b", "12"), ("in/small", "1"), ("out/c", "12")] {
        Azurite::shared().put_blob(&format!("listed/{name}"), content.as_bytes());
    }
    let rig = || {
        in_container(ListAzureBlobStorage::DESCRIPTOR, "listed")
            .set_all(&[("Prefix", "in/"), ("Minimum File Size", "2 B")])
    };
    let out = rig().run();
    let attributes = ["azure.blobname", "filename", "azure.length"].map(|name| out.one("success").attribute(name));
    assert_eq!(attributes, ["in/a&b", "a&b", "2"]);
    let out = rig().service("Record Writer", JsonRecordSetWriter::DESCRIPTOR, &[]).run();
    let records: serde_json::Value = serde_json::from_slice(&out.one("success").content).unwrap();
    assert_eq!((&records[0]["blobName"], &records[0]["length"]), (&json!("in/a&b"), &json!(2)));
}

#[test]
fn follows_every_page_even_an_empty_one() {
    let server = FakeServer::start(|heard| {
        let blob = |name| {
            let time = "<Last-Modified>Mon, 01 Jan 2024 00:00:00 GMT</Last-Modified>";
            format!("<Blob>{name}<Properties>{time}<Content-Length>1</Content-Length></Properties></Blob>")
        };
        let (blobs, next) = match &heard.line {
            line if line.contains("marker=2%21") => (String::new(), "3"),
            line if line.contains("marker=3") => (blob(r#"<Name Encoded="true">b%EF%BF%BE</Name>"#), ""),
            _ => (blob("<Name>a</Name>"), "2!"),
        };
        reply(
            200,
            &[],
            &format!(
                "\u{feff}<EnumerationResults><Blobs>{blobs}</Blobs><NextMarker>{next}</NextMarker></EnumerationResults>"
            ),
        )
    });
    let rig: Rig = through(ListAzureBlobStorage::DESCRIPTOR, port_of(&server)).set("Container Name", "c");
    let mut names: Vec<_> = rig.run().on("success").iter().map(|item| item.attribute("filename").to_owned()).collect();
    names.sort();
    assert_eq!(names, ["a", "b\u{fffe}"]);
}
