use std::io::Read;

use weir_processors_json::{COMPONENTS, JsonPathReader};
use weir_processors_records::ConvertRecord;
use weir_testkit::Running;

use crate::{Settings, outcome, rig};

#[test]
fn the_writer_lays_records_out_as_asked() {
    let input = r#"{"a":1.5e3,"b":null} {"a":-25E-4}"#;
    let cases: [(Settings<'_>, &str); 5] = [
        (&[], r#"[{"a":1.5e3,"b":null},{"a":-25E-4,"b":null}]"#),
        (&[("suppress-nulls", "Suppress Missing Values")], r#"[{"a":1.5e3,"b":null},{"a":-25E-4}]"#),
        (&[("suppress-nulls", "always"), ("Allow Scientific Notation", "false")], r#"[{"a":1500.0},{"a":-0.0025}]"#),
        (&[("suppress-nulls", "always"), ("Output Grouping", "output-oneline")], "{\"a\":1.5e3}\n{\"a\":-25E-4}"),
        (
            &[("suppress-nulls", "always"), ("Pretty Print JSON", "true")],
            "[ {\n  \"a\" : 1.5e3\n}, {\n  \"a\" : -25E-4\n} ]",
        ),
    ];
    for (settings, expected) in cases {
        assert_eq!(outcome(rig(&[], settings), input).unwrap(), expected);
    }
    assert!(rig(&[], &[("Pretty Print JSON", "true"), ("Output Grouping", "oneline")]).problems().contains("one line"));
}

#[test]
fn dates_change_their_pattern() {
    let rig = rig(&[("Date Format", "dd.MM.yyyy")], &[("Date Format", "yyyy-MM-dd")]);
    assert_eq!(outcome(rig, r#"{"d":"04.01.2027","t":"x"}"#).unwrap(), r#"[{"d":"2027-01-04","t":"x"}]"#);
}

#[test]
fn the_output_may_be_compressed() {
    let input = format!("[{}{{\"a\":0}}]", r#"{"a":12345},"#.repeat(9000));
    let formats = [
        ("gzip", "gzip"),
        ("bzip2", "x-bzip2"),
        ("xz-lzma2", "x-xz"),
        ("snappy", "x-snappy"),
        ("snappy framed", "x-snappy-framed"),
        ("zstd", "zstd"),
    ];
    for (format, media_type) in formats {
        let out = rig(&[], &[("compression-format", format)]).input(&input).input(&input).run();
        assert_eq!(out.on("success").len(), 2);
        for output in out.on("success") {
            assert!(unpack(format, &output.content) == input, "{format}");
            assert_eq!(output.attribute("mime.type"), format!("application/{media_type}"));
        }
    }
}

fn unpack(format: &str, packed: &[u8]) -> String {
    let reader: Box<dyn Read> = match format {
        "gzip" => Box::new(flate2::read::GzDecoder::new(packed)),
        "bzip2" => Box::new(bzip2::read::BzDecoder::new(packed)),
        "xz-lzma2" => Box::new(lzma_rust2::XzReader::new(packed, false)),
        "snappy framed" => Box::new(snap::read::FrameDecoder::new(packed)),
        "zstd" => Box::new(zstd::Decoder::new(packed).unwrap()),
        _ => {
            let (mut rest, mut text) = (&packed.strip_prefix(b"\x82SNAPPY\0").unwrap()[8..], Vec::new());
            while let Some((length, after)) = rest.split_first_chunk() {
                let block;
                (block, rest) = after.split_at(u32::from_be_bytes(*length) as usize);
                text.extend(snap::raw::Decoder::new().decompress_vec(block).unwrap());
            }
            Box::new(std::io::Cursor::new(text))
        }
    };
    std::io::read_to_string(reader).unwrap()
}

#[test]
fn json_paths_pick_the_fields() {
    let reader = |fields| {
        rig(&[], &[]).service("Record Reader", JsonPathReader::DESCRIPTOR, &[]).service_dynamic("Record Reader", fields)
    };
    let input = r#"[{"at":{"city":"Oslo"},"r":[{"v":1.50},{"v":2}]},{"r":[]}]"#;
    let output = outcome(reader(&[("city", "$.at.city"), ("values", "$.r[*].v")]), input);
    assert_eq!(output.unwrap(), r#"[{"city":"Oslo","values":[1.50,2]},{"city":null,"values":[]}]"#);
    assert!(reader(&[]).problems().contains("at least one field"));
}

#[test]
fn attributes_choose_the_reader_the_schema_and_the_writer() {
    let flow = r#"
services:
  schemas:
    type: AvroSchemaRegistry
    dynamic: { reading: '{"type":"record","name":"r","fields":[{"name":"a","type":"int"}]}' }
  typed: { type: JsonTreeReader, schema_registry: schemas }
  named: { type: JsonRecordSetWriter, schema_write_strategy: schema-name }
  readers: { type: ReaderLookup, service_to_use: "${kind}", dynamic: { plain: json, typed: typed } }
  writers: { type: RecordSetWriterLookup, service_to_use: "${kind}", dynamic: { plain: jsonl, typed: named } }
processors:
  feed: { type: Feed }
  convert: { type: ConvertRecord, from: feed, record_reader: readers, record_writer: writers }
  done: { type: Collect, from: convert }
"#;
    let mut agent = Running::flow(flow, &[COMPONENTS, &[ConvertRecord::DESCRIPTOR]].concat());
    for kind in ["plain", "typed", "other"] {
        agent.feed_with(r#"{"a":"1","b":2}"#, &[("kind", kind), ("schema.name", "reading")]);
    }
    agent.settle();
    let out = agent.stop();
    assert_eq!(out.texts("done"), ["{\"a\":\"1\",\"b\":2}\n", r#"[{"a":1}]"#]);
    assert!(out.dead_letters()[0].attribute("record.error.message").contains("not one of: plain, typed"));
}
