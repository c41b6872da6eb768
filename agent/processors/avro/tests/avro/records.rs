//! The reader and the writer.

use std::fs;

use weir_record::avro::container::Header;
use weir_record::avro::varint;

use crate::support::*;
use crate::{AVRO_IN, AVRO_OUT};

const BARE: (&str, &str) = ("Schema Write Strategy", "no-schema");

fn file_of(schema: &str, codec: &str, count: u64, block: &[u8]) -> Vec<u8> {
    let (header, mut file) = (Header::new(schema.to_owned(), codec), Vec::new());
    header.write(&mut file);
    header.write_block(count, block, &mut file);
    file
}

#[test]
fn java_and_we_read_each_others_files_in_every_codec() {
    let expected = to_json(TYPED_JSON_IN, RECORDS).unwrap();
    for codec in ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"] {
        let (seen_by_java, file) = java_writes("avro", &[codec], SCHEMA, RECORDS_FOR_JAVA);
        assert_eq!(to_json(AVRO_IN, &file).unwrap(), expected);
        let writer: Format<'_> = (AVRO_OUT.0, &[("Compression Format", codec)]);
        for ours in [convert(TYPED_JSON_IN, writer, RECORDS).unwrap(), convert(AVRO_IN, writer, &file).unwrap()] {
            assert_eq!(Header::read(&mut &ours[..]).unwrap().codec(), codec);
            assert_eq!(java_reads("avro", &ours), seen_by_java, "{codec}");
        }
    }
}

#[test]
fn the_newest_logical_types_are_read_and_written() {
    let rows = [
        (
            r#"{"type":"fixed","name":"f","size":16,"logicalType":"uuid"}"#,
            r#""0123456789abcdef""#,
            r#""30313233-3435-3637-3839-616263646566""#,
        ),
        (r#"{"type":"bytes","logicalType":"big-decimal"}"#, r#""\u000409\u0006""#, r#""12.345""#),
        (r#"{"type":"long","logicalType":"timestamp-nanos"}"#, "1700000000123456789", "1700000000123"),
        (r#"{"type":"long","logicalType":"no-such-type"}"#, "5", "5"),
    ];
    for (kind, stored, json) in rows {
        let (seen_by_java, file) = java_writes("avro", &["null"], &schema_of(kind), &format!(r#"{{"a":{stored}}}"#));
        assert_eq!(to_json(AVRO_IN, &file).unwrap(), format!(r#"{{"a":{json}}}"#));
        assert_eq!(java_reads("avro", &convert(AVRO_IN, AVRO_OUT, &file).unwrap()), seen_by_java);
    }
}

#[test]
fn the_last_second_of_the_year_9999_survives() {
    let schema = schema_of(r#"{"type":"long","logicalType":"timestamp-millis"}"#);
    let (seen_by_java, file) = java_writes("avro", &["null"], &schema, r#"{"a":253402300799000}"#);
    assert_eq!(to_json(AVRO_IN, &file).unwrap(), seen_by_java);
    for properties in [&[("Schema Text", schema.as_str())][..], &[]] {
        assert_eq!(java_reads("avro", &convert(AVRO_IN, (AVRO_OUT.0, properties), &file).unwrap()), seen_by_java);
    }
}

#[test]
fn a_recursive_schema_is_kept() {
    let schema =
        r#"{"type":"record","name":"n","fields":[{"name":"v","type":"int"},{"name":"next","type":["null","n"]}]}"#;
    let records = r#"{"v":1,"next":{"n":{"v":2,"next":{"n":{"v":3,"next":null}}}}}"#;
    let (seen_by_java, file) = java_writes("avro", &["null"], schema, records);
    assert_eq!(to_json(AVRO_IN, &file).unwrap(), r#"{"v":1,"next":{"v":2,"next":{"v":3,"next":null}}}"#);
    assert_eq!(java_reads("avro", &convert(AVRO_IN, AVRO_OUT, &file).unwrap()), seen_by_java);
    let loose = r#"{"v":1,"next":{"next":{"v":"3"},"v":2}}"#;
    let written = convert(JSON_IN, (AVRO_OUT.0, &[("Schema Text", schema)]), loose);
    assert_eq!(java_reads("avro", &written.unwrap()), seen_by_java);
    assert_fails(to_json(AVRO_IN, file_of(schema, "null", 1, &[2; 1000])), "nested more than 200 deep");
}

#[test]
fn a_union_of_records_has_the_fields_of_them_all() {
    let other = r#"{"type":"record","name":"s","fields":[{"name":"b","type":"int"},{"name":"a","type":"string"}]}"#;
    let schema = format!("[{},{other}]", schema_of(r#""int""#));
    let json = to_json(AVRO_IN, file_of(&schema, "null", 2, b"\x00\x02\x02\x04\x02x"));
    assert_eq!(json.unwrap(), "{\"a\":1,\"b\":null}\n{\"a\":\"x\",\"b\":2}");
}

#[test]
fn a_bad_default_matters_only_in_a_schema_that_is_given() {
    let schema = schema_of(r#"["null","int"],"default":"none""#);
    assert_eq!(to_json(AVRO_IN, file_of(&schema, "null", 1, b"\x02\x02")).unwrap(), r#"{"a":1}"#);
    assert!(converter((AVRO_IN.0, &[("Schema Text", &schema)]), JSON_OUT).problems().contains("its default"));
}

#[test]
fn an_inferred_schema_is_valid_and_loses_nothing() {
    let json = "{\"a b\":1,\"in\":{\"x y\":1,\"x_y\":2},\"big\":123456789012345678901234567890,\"mixed\":[1,\"two\",null]}\n\
                {\"a b\":\"x\",\"in\":null,\"big\":1,\"mixed\":[]}";
    let file = convert(JSON_IN, AVRO_OUT, json).unwrap();
    assert!(java_reads("avro", &file).starts_with(r#"{"a_b":{"int":1},"#));
    let renamed = json.replace("a b", "a_b").replace("x_y", "x_y_2").replace("x y", "x_y");
    assert_eq!(to_json(AVRO_IN, file).unwrap(), renamed);
    assert_eq!(java_reads("avro", &convert(JSON_IN, AVRO_OUT, "[]").unwrap()), "");
}

#[test]
fn large_content_streams_as_a_file_and_as_bare_records() {
    let json = many_records(7000);
    let out =
        converter(JSON_IN, (AVRO_OUT.0, &[("Schema Write Strategy", "full-schema-attribute")])).input(&json).run();
    let bare = out.one("success");
    assert_eq!(bare.attribute("mime.type"), "application/avro-binary");
    assert!(bare.content.len() > weir_api::LARGE_CONTENT);
    let reader: Format<'_> = (AVRO_IN.0, &[("Schema Text", bare.attribute("avro.schema"))]);
    let file = convert(reader, AVRO_OUT, &bare.content).unwrap();
    assert!(to_json(reader, &file).unwrap() == json);
    assert_fails(to_json(reader, &bare.content[..bare.content.len() - 1]), "record 7000: the content is cut short");
    assert_fails(to_json((AVRO_IN.0, &[("Schema Text", SCHEMA)]), file), "differs from the one that is given");
}

#[test]
fn a_value_that_does_not_fit_is_an_error() {
    let rows = [
        (r#""int""#, "null", "record 1: field `a`: it has no value"),
        (r#""int""#, "3000000000", "not a valid int"),
        (r#"{"type":"array","items":"int"}"#, "[null]", "allows no null"),
        (r#"{"type":"fixed","name":"f","size":2}"#, r#""abc""#, "2 bytes"),
        (r#"{"type":"bytes","logicalType":"decimal","precision":2,"scale":1}"#, "9.96", "decimal(2, 1)"),
    ];
    for (kind, value, cause) in rows {
        let writer: Format<'_> = (AVRO_OUT.0, &[("Schema Text", &schema_of(kind))]);
        assert_fails(convert(JSON_IN, writer, format!(r#"{{"a":{value}}}"#)), cause);
    }
    let problems = converter(JSON_IN, (AVRO_OUT.0, &[BARE, ("Compression Format", "LZO")])).problems();
    assert!(problems.contains("embedded schema"), "{problems}");
}

#[test]
fn damage_and_excess_are_named() {
    let (text, nulls) = (schema_of(r#""string""#), schema_of(r#"{"type":"array","items":"null"}"#));
    let mut huge = Vec::new();
    varint::put(1 << 40, &mut huge);
    let mut bad_marker = file_of(&text, "null", 1, b"\x02a");
    *bad_marker.last_mut().unwrap() ^= 1;
    let rows = [
        (b"{}".to_vec(), "not an Avro file"),
        (bad_marker, "marker"),
        (file_of(&text, "lz9", 1, b""), "codec \"lz9\""),
        (file_of(&text, "snappy", 1, b"\x02\x04\x02a\0\0\0\0"), "checksum"),
        (file_of(&text, "deflate", 1, b"\xff\xff"), "deflate data is damaged"),
        (file_of(&text, "null", 2, b"\x02a"), "record 2: the Avro file is damaged"),
        (file_of(&text, "null", 1, b"\x02ab"), "bytes after its last record"),
        (file_of(&text, "null", 1, b"\x02\xff"), "field `a`: a string is not valid UTF-8"),
        (file_of(&text, "null", 1, &huge), "16 MiB"),
        (file_of(&nulls, "null", 1, &huge), "2000000 values"),
        (file_of(&schema_of(r#""null""#), "null", 1 << 40, b""), "2000 times its size"),
        (file_of(&text, "zstandard", 1, &zstd::encode_all(&vec![0; 65 << 20][..], 1).unwrap()), "more than 64 MiB"),
        (file_of(r#""string""#, "null", 1, b"\x02a"), "not a record"),
    ];
    for (file, cause) in rows {
        assert_fails(to_json(AVRO_IN, file), cause);
    }
    // Avro has no end mark, so a header alone is a file.
    survives_damage(AVRO_IN, &convert(JSON_IN, AVRO_OUT, RECORDS).unwrap(), 1);
}

#[test]
fn every_sample_of_the_corpus_is_read() {
    let Some(directory) = weir_testkit::corpus("records/avro") else { return };
    let mut count = 0;
    for path in fs::read_dir(&directory).unwrap().map(|entry| entry.unwrap().path()) {
        let content = fs::read(&path).unwrap();
        if path.extension().unwrap() == "avsc" {
            let text = String::from_utf8(content).unwrap();
            weir_record::Schema::from_avro(&text).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        } else if let Ok(schema) = fs::read_to_string(path.with_extension("avsc")) {
            let copy = convert((AVRO_IN.0, &[("Schema Text", &schema)]), (AVRO_OUT.0, &[BARE]), &content);
            assert_eq!(copy, Ok(content), "{path:?}");
        } else {
            let copy = convert(AVRO_IN, AVRO_OUT, &content).unwrap();
            assert_eq!(to_json(AVRO_IN, &copy).unwrap(), to_json(AVRO_IN, &content).unwrap(), "{path:?}");
        }
        count += 1;
    }
    assert!(count > 10);
}
