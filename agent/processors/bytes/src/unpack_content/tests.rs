use weir_testkit::Rig;

use super::*;
use crate::testing::{large, shell};

const TREE: &str =
    "mkdir d; cp in d/big; printf one >top; chmod 640 top; touch -d '2020-06-15 12:00' top; ln -s top link;";

fn rig(format: &str) -> Rig {
    Rig::new(UnpackContent::DESCRIPTOR).set("Packaging Format", format)
}

#[test]
fn unpacks_what_tar_and_zip_made() {
    for (kind, command, path) in [
        ("application/x-tar", "tar c top d link", "d/"),
        ("application/x-tar", "tar c --format=pax top d link", "d/"),
        ("application/zip", "zip -qry a.zip top d link; cat a.zip", "d"),
    ] {
        let archive = shell(&format!("{TREE} {command}"), large());
        let typed = [("mime.type", kind), ("filename", "a.zip")];
        let rig = rig("use mime.type attribute").input_with(&archive, &typed);
        let out = rig.input_with(&archive[..archive.len() / 2], &typed).input("untyped").run();
        let [top, big] = out.on("success") else { panic!("{out:?}") };
        let names =
            ["filename", "path", "file.permissions", "file.size", "fragment.count", "segment.original.filename"];
        assert_eq!(names.map(|name| top.attribute(name)), ["top", "./", "rw-r-----", "3", "2", "a"]);
        assert!(top.attribute("file.lastModifiedTime").starts_with("2020-06-15T12:00:00"));
        assert!(top.text() == "one" && big.content == large() && big.attribute("path") == path);
        assert_eq!((out.on("original").len(), out.on("failure").len()), (1, 2));
    }
}

#[test]
fn filters_files_and_passes_other_types() {
    let archive = shell(&format!("{TREE} tar c d top"), "big");
    assert_eq!(rig("tar").set("File Filter", "^t").input(&archive).run().texts("success"), ["one"]);
    assert!(rig("tar").set("File Filter", "none").input(&archive).outcome().unwrap_err().contains("no file"));
    let other = rig("use mime.type attribute").input_with("text", &[("mime.type", "text/plain")]);
    assert_eq!(other.run().texts("success"), ["text"]);
}

#[test]
fn an_encrypted_zip_needs_its_password() {
    let rig = || rig("zip").input(shell("zip -q -P right a.zip in; cat a.zip", "hidden"));
    let out = rig().set("Password", "right").run();
    assert_eq!(
        (&*out.one("success").text(), out.one("success").attribute("file.encryptionMethod")),
        ("hidden", "ZIP_STANDARD")
    );
    assert!(rig().outcome().is_err() && rig().set("Password", "wrong").outcome().is_err());
}

fn package(path: &str) -> Vec<u8> {
    [b"NiFiFF3\0\x01\0\x04path\0", &[path.len() as u8][..], path.as_bytes(), &2u64.to_be_bytes(), b"hi"].concat()
}

#[test]
fn restores_packaged_flow_files() {
    let out = rig("flowfile-stream-v3").input([package("a/"), package("/")].concat()).input("NiFiFF3").run();
    assert_eq!(out.texts("success"), ["hi", "hi"]);
    assert!(out.on("success").iter().map(|it| it.attribute("path")).eq(["a/", "./"]));
    assert_eq!(out.texts("failure"), ["NiFiFF3"]);
}

#[test]
fn no_name_leads_out() {
    let tar = |prefix| shell(&format!("tar cP --transform 's,^,{prefix},' in"), "x");
    assert_eq!(rig("tar").input(tar("/top/")).run().one("success").attribute("path"), "top/");
    let zip = shell("mkdir d; cd d; zip -q a.zip ../in; cat a.zip", "x");
    for (format, archive) in [("tar", tar("a/../../")), ("zip", zip), ("flowfile-stream-v3", package("../up"))] {
        assert!(rig(format).input(archive).outcome().unwrap_err().contains("leads out"), "{format}");
    }
}

#[test]
fn names_and_counts_have_limits() {
    let long = shell(&format!("tar c --transform 's,^,{},' in", "n".repeat(5000)), "x");
    assert!(rig("tar").input(long).outcome().unwrap_err().contains("4,096"));
    assert!(entries::check_count(100_000).is_ok() && entries::check_count(100_001).is_err());
}
