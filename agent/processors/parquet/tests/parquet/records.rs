//! The reader and the writer.

use std::sync::Arc;

use bytes::Bytes;
use parquet::column::writer::ColumnWriter;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use weir_api::Dialect;

use crate::support::*;
use crate::{PARQUET_IN, PARQUET_OUT};

const OLD_LISTS: &str = "Avro Write Old List Structure";

/// The values, definition levels and repetition levels of a column of integers.
type Levels<'a> = (&'a [i64], &'a [i16], &'a [i16]);

/// A file as other writers lay it out, without an Avro schema.
fn foreign(fields: &str, columns: &[Levels<'_>]) -> Vec<u8> {
    let message = Arc::new(parse_message_type(&format!("message m {{ {fields} }}")).unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), message, Arc::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for &(values, definitions, repetitions) in columns {
        let mut column = group.next_column().unwrap().unwrap();
        let ints: Vec<_> = values.iter().map(|&value| value as i32).collect();
        match column.untyped() {
            ColumnWriter::Int32ColumnWriter(writer) => writer.write_batch(&ints, Some(definitions), Some(repetitions)),
            ColumnWriter::Int64ColumnWriter(writer) => writer.write_batch(values, Some(definitions), Some(repetitions)),
            _ => panic!("only integers are written"),
        }
        .unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn java_and_we_read_each_others_files_in_every_codec_and_layout() {
    let expected = to_json(TYPED_JSON_IN, RECORDS).unwrap();
    let rows = [
        ["UNCOMPRESSED", "PARQUET_1_0", "false"],
        ["SNAPPY", "PARQUET_1_0", "true"],
        ["GZIP", "PARQUET_1_0", "false"],
        ["GZIP", "PARQUET_2_0", "true"],
        ["ZSTD", "PARQUET_2_0", "false"],
        ["LZ4", "PARQUET_1_0", "false"],
        ["LZ4_RAW", "PARQUET_1_0", "false"],
    ];
    for options @ [codec, version, old] in rows {
        let (seen_by_java, file) = java_writes("parquet", &options, SCHEMA, RECORDS_FOR_JAVA);
        assert_eq!(to_json(PARQUET_IN, &file).unwrap(), expected, "{options:?}");
        let properties =
            [("Compression Type", codec), ("Writer Version", version), (OLD_LISTS, old), ("Schema Text", SCHEMA)];
        for (reader, input) in [(TYPED_JSON_IN, RECORDS.as_bytes()), (PARQUET_IN, &file)] {
            let ours = convert(reader, (PARQUET_OUT.0, &properties), input).unwrap();
            assert_eq!(java_reads("parquet", &ours), seen_by_java, "{options:?}");
        }
    }
}

#[test]
fn an_inherited_schema_keeps_microseconds() {
    let (_, file) = java_writes("parquet", &["SNAPPY", "PARQUET_1_0", "true"], SCHEMA, RECORDS_FOR_JAVA);
    let copy = convert(PARQUET_IN, PARQUET_OUT, &file).unwrap();
    assert!(java_reads("parquet", &copy).contains(r#""fineAt":1700000000123456,"#));
    assert_eq!(to_json(PARQUET_IN, copy), to_json(PARQUET_IN, file));
}

#[test]
fn large_content_streams_in_row_groups_and_pages() {
    let json = many_records(7000);
    let properties = [("Row Group Size", "300 KB"), ("Page Size", "4 KB"), ("Enable Dictionary Encoding", "false")];
    let out = converter(JSON_IN, (PARQUET_OUT.0, &properties)).input(&json).run();
    let file = &out.one("success").content;
    assert_eq!(out.one("success").attribute("mime.type"), "application/parquet");
    assert!(file.len() > weir_api::LARGE_CONTENT);
    assert_eq!(SerializedFileReader::new(Bytes::from(file.clone())).unwrap().num_row_groups(), 4);
    assert!(to_json(PARQUET_IN, file).unwrap() == json);
    assert!(java_reads("parquet", file).ends_with(r#""list":{"array":[{"int":6999},null,{"int":6999}]}}"#));

    let part = |dialect, attributes: Pairs<'_>| {
        let out =
            converter(PARQUET_IN, JSON_OUT).dropped("failure").dialect(dialect).input_with(file, attributes).run();
        out.one("success").text().lines().map(str::to_owned).collect::<Vec<_>>()
    };
    let offsets = [("record.offset", "5000"), ("record.count", "2")];
    assert_eq!(part(Dialect::Java, &offsets), json.lines().skip(5000).take(2).collect::<Vec<_>>());
    assert_eq!(part(Dialect::Native, &offsets).len(), 7000);
    let halves = ["endOffset", "startOffset"]
        .map(|end| part(Dialect::Java, &[(&format!("parquet.file.range.{end}"), "400000")]));
    assert!(halves.iter().all(|half| !half.is_empty()) && halves.concat().join("\n") == json);
}

#[test]
fn the_layouts_and_types_of_other_writers_are_read() {
    let two: Levels<'_> = (&[1, 2], &[1, 1], &[0, 1]);
    let rows: &[(&str, &[Levels<'_>], &str)] = &[
        ("repeated int32 a;", &[two], "[1,2]"),
        ("repeated group a { required int32 x; }", &[two], r#"[{"x":1},{"x":2}]"#),
        ("required group a (LIST) { repeated int32 element; }", &[two], "[1,2]"),
        ("required group a (LIST) { repeated group bag { required int32 item; } }", &[two], "[1,2]"),
        ("required group a (LIST) { repeated group a_tuple { required int32 x; } }", &[two], r#"[{"x":1},{"x":2}]"#),
        (
            "required group a (MAP) { repeated group map (MAP_KEY_VALUE) { required int32 k; required int32 v; } }",
            &[(&[7, 7], &[1, 1], &[0, 1]), two],
            r#"{"7":2}"#,
        ),
        ("required int32 a (UINT_32);", &[(&[-1], &[0], &[0])], "4294967295"),
        ("required int64 a (UINT_64);", &[(&[-1], &[0], &[0])], "18446744073709551615"),
        ("required int32 a (DECIMAL(5,2));", &[(&[-5], &[0], &[0])], "-0.05"),
        ("required int64 a (TIMESTAMP(NANOS,true));", &[(&[2_000_001], &[0], &[0])], "2"),
    ];
    for (fields, columns, expected) in rows {
        let file = foreign(fields, columns);
        for file in [convert(PARQUET_IN, PARQUET_OUT, &file).unwrap(), file] {
            assert_eq!(to_json(PARQUET_IN, file).unwrap(), format!(r#"{{"a":{expected}}}"#), "{fields}");
        }
    }
    let wrapping: Format<'_> = (PARQUET_IN.0, &[("Avro Add List Element Records", "true")]);
    assert_eq!(to_json(wrapping, foreign(rows[3].0, &[two])).unwrap(), r#"{"a":[{"item":1},{"item":2}]}"#);
}

#[test]
fn timestamps_are_stored_as_int96_where_asked() {
    let schema = schema_of(&schema_of(r#"{"type":"long","logicalType":"timestamp-millis"}"#).replace("\"r\"", "\"s\""));
    let json = "{\"a\":{\"a\":1700000000123}}\n{\"a\":{\"a\":-1}}";
    let file = convert(JSON_IN, (PARQUET_OUT.0, &[("Schema Text", &schema), ("INT96 Fields", "a.a")]), json).unwrap();
    assert_eq!(to_json(PARQUET_IN, &file).unwrap(), json);
    let rows = SerializedFileReader::new(Bytes::from(file)).unwrap();
    assert_eq!(rows.metadata().row_group(0).column(0).column_type(), parquet::basic::Type::INT96);
    assert!(rows.get_row_iter(None).unwrap().next().unwrap().unwrap().to_string().contains("2023-11-14"));
}

#[test]
fn what_parquet_cannot_hold_is_named() {
    let rows: &[(Pairs<'_>, &str, &str)] = &[
        (&[], r#"{"a":{}}"#, "field `a`: Parquet cannot hold a record without fields"),
        (&[(OLD_LISTS, "true")], r#"{"a":[1,null]}"#, OLD_LISTS),
        (&[("Schema Text", &schema_of(r#"["null","r"]"#))], "{}", "contains itself"),
        (&[("Schema Text", &schema_of(r#""int""#))], "{}", "allows no null"),
        (&[("INT96 Fields", "a")], r#"{"a":1}"#, "INT96 holds"),
    ];
    for &(properties, json, cause) in rows {
        assert_fails(convert(JSON_IN, (PARQUET_OUT.0, properties), json), cause);
    }
    assert!(converter(JSON_IN, (PARQUET_OUT.0, &[("Compression Type", "LZO")])).problems().contains("`LZO` is not"));
    assert_eq!(to_json(PARQUET_IN, convert(JSON_IN, PARQUET_OUT, "[]").unwrap()).unwrap(), "");
}

#[test]
fn damage_and_excess_are_named() {
    let file = convert(TYPED_JSON_IN, PARQUET_OUT, RECORDS).unwrap();
    let mut huge_page = file.clone();
    huge_page[7..12].copy_from_slice(b"\xfe\xff\xff\xff\x0f");
    let groups = b"\x35\x00\x18\x01a\x15\x02\x00".repeat(100_000);
    let footer = [&b"\x15\x02\x19\xfc\xa0\x8d\x06"[..], &groups, b"\0"].concat();
    let deep = [&b"PAR1"[..], &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    let rows = [
        (&b"a,b\n"[..], "not a Parquet file"),
        (b"", "not a Parquet file"),
        (&file[..file.len() - 1], "cut short"),
        (b"PAR1\xff\xff\xff\x7fPAR1", "64 MiB"),
        (&huge_page, "record 1: a Parquet page or footer is damaged, or larger than 64 MiB"),
        (&deep, "nested more than 100 deep"),
    ];
    for (file, cause) in rows {
        assert_fails(to_json(PARQUET_IN, file), cause);
    }
    let small = convert(JSON_IN, (PARQUET_OUT.0, &[("Writer Version", "PARQUET_2_0")]), many_records(8));
    survives_damage(PARQUET_IN, &small.unwrap(), 0);
}

#[test]
fn every_sample_of_the_corpus_is_read() {
    let Some(directory) = weir_testkit::corpus("records/parquet") else { return };
    for entry in std::fs::read_dir(directory).unwrap() {
        let file = std::fs::read(entry.unwrap().path()).unwrap();
        let rows = SerializedFileReader::new(Bytes::from(file.clone())).unwrap().metadata().file_metadata().num_rows();
        let json = to_json(PARQUET_IN, &file).unwrap();
        assert_eq!(json.lines().count(), rows as usize);
        assert_eq!(to_json(PARQUET_IN, convert(PARQUET_IN, PARQUET_OUT, file).unwrap()).unwrap(), json);
    }
}
