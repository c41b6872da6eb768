use std::collections::BTreeMap;
use std::io::Read;

use weir_packaging::{Unpacker, Version};

use super::{MIN_ENTRIES, noise, rig};

#[test]
fn a_package_holds_each_item_with_all_its_attributes() {
    for format in ["FlowFile Stream, v3", "FlowFile Stream, v2", "FlowFile Tar, v1"] {
        let rig = rig(&[("Merge Format", format), (MIN_ENTRIES, "2")]);
        let out = rig.input_with("994.440", &[("site", "größe")]).input(noise(1, 700_000)).run();
        let merged = out.one("merged");
        assert!(merged.attribute("filename").ends_with(".pkg"));
        assert!(merged.attribute("mime.type").ends_with(&format[format.len() - 2..]));
        let version = Version::of_media_type(merged.attribute("mime.type")).unwrap();
        let mut unpacker = Unpacker::new(version, &merged.content[..]);
        for original in out.on("original") {
            let (mut attributes, mut content) = (BTreeMap::new(), Vec::new());
            unpacker.next_entry(&mut |name, value| drop(attributes.insert(name.into(), value.into()))).unwrap();
            unpacker.read_to_end(&mut content).unwrap();
            attributes.insert("merge.uuid".to_owned(), merged.attribute("uuid").to_owned());
            assert_eq!(attributes, original.attributes);
            assert!(content == original.content);
        }
        assert_eq!(unpacker.next_entry(&mut |_, _| {}).unwrap(), None);
    }
}

#[test]
fn an_item_that_a_package_cannot_hold_fails_alone() {
    let rig = rig(&[("Merge Format", "FlowFile Tar, v1"), (MIN_ENTRIES, "2")]);
    assert!(rig.warnings().contains("only the first item"));
    let out = rig.input_with("odd", &[("a", "\0")]).input("plain").run();
    assert_eq!((out.texts("failure").concat(), out.texts("original").concat()), ("odd".into(), "plain".into()));
}
