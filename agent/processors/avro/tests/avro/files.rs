//! SplitAvro, and MergeContent's Avro format.

use weir_processors_avro::SplitAvro;
use weir_processors_content::MergeContent;
use weir_record::avro::container::Header;
use weir_testkit::{Outputs, Rig};

use crate::support::*;
use crate::{AVRO_IN, AVRO_OUT};

fn file(json: &str, codec: &str, metadata: Pairs<'_>) -> Vec<u8> {
    let file = convert(JSON_IN, (AVRO_OUT.0, &[("Compression Format", codec)]), json).unwrap();
    let (mut blocks, mut out) = (&file[..], Vec::new());
    let mut header = Header::read(&mut blocks).unwrap();
    header.metadata = metadata.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    header.write(&mut out);
    [&out, blocks].concat()
}

fn metadata(mut file: &[u8]) -> Vec<String> {
    Header::read(&mut file).unwrap().metadata.into_iter().map(|(key, _)| key).collect()
}

fn split(properties: Pairs<'_>, file: &[u8]) -> Outputs {
    Rig::new(SplitAvro::DESCRIPTOR).set_all(properties).unwired("failure").input_with(file, &[("filename", "f")]).run()
}

fn merge(strategy: &str, files: &[&[u8]]) -> Outputs {
    let rig = Rig::new(MergeContent::DESCRIPTOR).set("Merge Format", "Avro").set("Metadata Strategy", strategy);
    files.iter().fold(rig.set("Minimum Number of Entries", files.len()), Rig::input).run()
}

#[test]
fn parts_of_javas_file_merge_into_the_same_records() {
    let (seen_by_java, file) = java_writes("avro", &["snappy"], SCHEMA, RECORDS_FOR_JAVA);
    let out = split(&[("Output Size", "2"), ("Split Strategy", "Record")], &file);
    let [first, second] = out.on("split") else { panic!("there should be two parts") };
    assert_eq!(java_reads("avro", &first.content) + &java_reads("avro", &second.content), seen_by_java);
    let names = ["fragment.index", "fragment.count", "segment.original.filename"];
    assert_eq!(names.map(|name| second.attribute(name)), ["1", "2", "f"]);
    assert_eq!(out.one("original").attribute("fragment.identifier"), first.attribute("fragment.identifier"));

    let out = merge("Do Not Merge Uncommon Metadata", &[&first.content, &second.content, &file]);
    assert_eq!(out.one("merged").attribute("mime.type"), "application/avro-binary");
    assert_eq!(java_reads("avro", &out.one("merged").content), seen_by_java.repeat(2));
}

#[test]
fn metadata_goes_to_headers_or_attributes() {
    let file = file(r#"{"a":1}{"a":2}"#, "NONE", &[("site", "north")]);
    assert_eq!(metadata(&split(&[], &file).on("split")[1].content), ["site"]);
    assert!(metadata(&split(&[("Transfer Metadata", "false")], &file).on("split")[1].content).is_empty());
    let out = split(&[("Output Strategy", "Bare Record")], &file);
    let part = &out.on("split")[1];
    assert_eq!(part.attribute("site"), "north");
    let reader: Format<'_> = (AVRO_IN.0, &[("Schema Text", part.attribute("avro.schema"))]);
    assert_eq!(to_json(reader, &part.content).unwrap(), r#"{"a":2}"#);
}

#[test]
fn a_damaged_file_gives_no_parts_and_spoils_no_merge() {
    let json = many_records(7000);
    let whole = file(&json, "NONE", &[]);
    let cut = &whole[..whole.len() - 1];
    let out = split(&[("Output Size", "1000")], cut);
    assert!(out.on("split").is_empty() && reason(&out).unwrap().contains("cut short"));
    let out = merge("Ignore Metadata", &[b"junk", cut, &whole[..1000], &whole]);
    assert_eq!(out.on("failure").len(), 3);
    assert!(to_json(AVRO_IN, &out.one("merged").content).unwrap() == json);
}

#[test]
fn only_like_files_are_merged() {
    let files = [
        file(r#"{"a":1}"#, "NONE", &[("site", "north")]),
        file(r#"{"a":2}"#, "NONE", &[("site", "north"), ("line", "4")]),
        file(r#"{"a":3}"#, "NONE", &[("site", "south")]),
        file(r#"{"a":4}"#, "DEFLATE", &[("site", "north")]),
        file(r#"{"b":5}"#, "NONE", &[("site", "north")]),
    ];
    let rows = [
        ("Do Not Merge Uncommon Metadata", 1, 1),
        ("Keep Only Common Metadata", 2, 1),
        ("Use First Metadata", 3, 1),
        ("Ignore Metadata", 3, 0),
    ];
    for (strategy, count, keys) in rows {
        let out = merge(strategy, &files.each_ref().map(Vec::as_slice));
        let merged = &out.one("merged").content;
        assert_eq!(to_json(AVRO_IN, merged).unwrap().lines().count(), count, "{strategy}");
        assert_eq!((out.on("failure").len(), metadata(merged).len()), (5 - count, keys), "{strategy}");
    }
}
