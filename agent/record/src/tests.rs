use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;

use crate::*;

fn record(text: &str) -> Record {
    std::mem::take(json::parse(text).unwrap().make_record())
}

fn text(record: &Record) -> String {
    Value::Record(record.clone()).to_text().into_owned()
}

fn inferred(records: &[&str]) -> String {
    let mut schema = Arc::default();
    records.iter().for_each(|it| Schema::widen(&mut schema, &record(it)).unwrap());
    format!("{schema:?}")
}

fn converted(value: &str, kind: &str) -> Result<String, String> {
    let schema =
        Schema::from_avro(&format!(r#"{{"type":"record","name":"r","fields":[{{"name":"a","type":{kind}}}]}}"#));
    let mut record = record(&format!(r#"{{"a":{value}}}"#));
    let conformer = Conformer { formats: &Formats::default(), mode: Mode::Convert };
    conformer.record(&mut record, &schema.unwrap()).map_err(|error| error.to_string())?;
    Ok(record.get("a").to_text().into_owned())
}

fn random_value(random: &mut fastrand::Rng, depth: u32) -> Value {
    let numbers = [
        "0",
        "-0",
        "7",
        "3000000000",
        "9007199254740993",
        "1.50",
        "1e400",
        "0.12345678901234567890",
        "123456789012345678901234",
    ];
    match random.u8(..if depth == 0 { 5 } else { 8 }) {
        0 => Value::Null,
        1 => Value::Bool(random.bool()),
        2 | 3 => Value::number(random.choice(numbers).unwrap()),
        4 => "text \"é\"\n".into(),
        5 => Value::Array((0..random.u8(..3)).map(|_| random_value(random, depth - 1)).collect()),
        _ => random_record(random, depth - 1).into(),
    }
}

fn random_record(random: &mut fastrand::Rng, depth: u32) -> Record {
    let field = |_| (random.choice(["a", "b", "c", "d e", ""]).unwrap(), random_value(random, depth));
    Record::from_pairs((0..4).map(field)).unwrap()
}

#[test]
fn inference_merges_fields_and_widens_types() {
    assert_eq!(
        inferred(&[r#"{"b":1,"a":null}"#, r#"{"a":"x","b":2.5,"c":[]}"#]),
        "{b: double, a: string, c: array of any}"
    );
    assert_eq!(inferred(&[r#"{"a":1}"#, r#"{"a":3000000000}"#, r#"{"a":"x"}"#]), "{a: long or string}");
    assert_eq!(inferred(&[r#"{"a":[{"x":1},{"y":true}]}"#]), "{a: array of record {x: int, y: boolean}}");
    assert_eq!(
        inferred(&[r#"{"a":0.1234567890123456789,"b":0.30000000000000004}"#]),
        "{a: decimal(20, 19), b: double}"
    );
    assert_eq!(inferred(&[r#"{"id":9007199254740993}"#, r#"{"id":0.5}"#]), "{id: long or double}");
}

#[test]
fn an_inferred_schema_describes_every_record_and_changes_no_value() {
    let mut random = fastrand::Rng::with_seed(1);
    let present = |record: &Record| {
        let mut out = Vec::new();
        json::JsonStyle { formats: &Formats::default(), suppress: json::Suppress::Missing }
            .write_record(record, &mut out);
        serde_json::from_slice::<serde_json::Value>(
            &String::from_utf8(out).unwrap().replace("1e400", "1e300").into_bytes(),
        )
        .unwrap()
    };
    for _ in 0..500 {
        let records: Vec<_> = (0..4).map(|_| random_record(&mut random, 3)).collect();
        let mut schema = Arc::default();
        records.iter().for_each(|record| Schema::widen(&mut schema, record).unwrap());
        Schema::from_avro(&schema.to_avro()).unwrap();
        for original in records {
            assert!(schema.describes(&original), "{schema:?} {original:?}");
            assert_eq!(record(&text(&original)), original);
            let mut arranged = original.clone();
            Conformer { formats: &Formats::default(), mode: Mode::Arrange }.record(&mut arranged, &schema).unwrap();
            assert_eq!(present(&arranged), present(&original));
        }
    }
}

#[test]
fn a_schema_is_reused_only_if_inference_would_give_the_same() {
    let (mut random, mut reused) = (fastrand::Rng::with_seed(2), 0);
    let records: Vec<_> =
        (0..300).map(|_| Record::from_pairs([("a", random_value(&mut random, 2))]).unwrap()).collect();
    let infer = |record| {
        let mut schema = Arc::default();
        Schema::widen(&mut schema, record).map(|()| schema).unwrap()
    };
    for schema in records.iter().map(infer) {
        for record in records.iter().filter(|record| schema.is_inferred_from(record)) {
            assert_eq!(infer(record), schema);
            reused += 1;
        }
    }
    assert!(reused > records.len());
}

#[test]
fn text_becomes_a_number_only_if_nothing_is_lost() {
    for (text, is_number) in [
        ("007", false),
        ("+1", false),
        ("1.", false),
        ("1,5", false),
        ("1.50", true),
        ("-0", true),
        ("12345678901234567890123", true),
    ] {
        let mut value = Value::from(text);
        infer_from_text(&mut value);
        assert_eq!((value.is_number(), &*value.to_text()), (is_number, text));
    }
}

#[test]
fn conversion_keeps_values_or_says_why_not() {
    let timestamp = r#"{"type":"long","logicalType":"timestamp-millis"}"#;
    for (value, kind, expected) in [
        (r#"" 007""#, r#""int""#, "7"),
        ("4.0", r#""long""#, "4"),
        ("4", r#""double""#, "4.0"),
        (r#""994.40""#, r#""double""#, "994.40"),
        (r#""""#, r#"["null","int"]"#, ""),
        (r#""TRUE""#, r#""boolean""#, "true"),
        (r#""5""#, r#"["boolean","int"]"#, "5"),
        (r#"{"x":1}"#, r#"{"type":"map","values":"string"}"#, r#"{"x":"1"}"#),
        ("1", r#"{"type":"array","items":"string"}"#, r#"["1"]"#),
        ("1000", timestamp, "1970-01-01T00:00:01Z"),
        (r#""2027-01-04T12:00:00+01:00""#, timestamp, "2027-01-04T11:00:00Z"),
    ] {
        assert_eq!(converted(value, kind).as_deref(), Ok(expected));
    }
    assert_eq!(converted("1.5", r#""int""#).unwrap_err(), "field `a`: `1.5` is not a valid int");
    assert!(converted("3000000000", r#""int""#).is_err());
    assert!(converted(r#""inf""#, r#""double""#).is_err());
    assert!(converted(r#""01/02/2027""#, timestamp).unwrap_err().contains("timestamp_format"));
}

#[test]
fn a_given_schema_orders_drops_and_fills_in() {
    let schema = Schema::from_avro(
        r#"{"type":"record","name":"r","fields":[{"name":"a","type":"int","default":3},
            {"name":"b","type":"string","aliases":["old"]},{"name":"next","type":["null","r"]}]}"#,
    );
    let mut record = record(r#"{"other":1,"old":2}"#);
    Conformer { formats: &Formats::default(), mode: Mode::Convert }.record(&mut record, &schema.unwrap()).unwrap();
    assert_eq!(text(&record), r#"{"a":3,"b":"2","next":null}"#);
}

#[test]
fn a_schema_that_expands_without_end_is_refused() {
    let mut kind = r#"{"type":"record","name":"t0","fields":[]}"#.to_owned();
    for level in 1..30 {
        let fields = format!(r#"[{{"name":"a","type":{kind}}},{{"name":"b","type":"t{}"}}]"#, level - 1);
        kind = format!(r#"{{"type":"record","name":"t{level}","fields":{fields}}}"#);
    }
    assert!(Schema::from_avro(&kind).unwrap_err().to_string().contains("expands"));
}

#[test]
fn fields_are_added_renamed_and_removed() {
    let mut record = record(r#"{"a":1,"b":2,"a":3}"#);
    record.set("c", "x").unwrap();
    record.rename_at(0, "z").unwrap();
    assert!(record.rename_at(0, "c").is_err());
    assert_eq!((record.remove_at(1), text(&record).as_str()), (Value::Int(2), r#"{"z":3,"c":"x"}"#));
}

/// A header, and a line of values for each record.
struct Table;

impl Encoder for Table {
    const NEEDS_SCHEMA: bool = true;

    fn mime_type(&self) -> &str {
        "text/plain"
    }

    fn begin(&mut self, schema: &Arc<Schema>, _: &dyn Subject, out: &mut Vec<u8>) -> Result<()> {
        out.extend(format!("{schema:?}").bytes());
        Ok(())
    }

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        out.extend(format!(" {}", record.values().iter().map(Value::to_text).collect::<Vec<_>>().join(",")).bytes());
        Ok(())
    }

    fn finish(&mut self, _: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_header_has_the_fields_that_only_later_records_have() {
    let writer = WriterService::inheriting(|| Table).writer(Contents::default());
    let write = || {
        let mut item = Item::new();
        let mut set = writer.begin(&item, &Arc::default())?;
        [r#"{"a":1}"#, r#"{"b":true,"a":2}"#, r#"{"a":"x"}"#].iter().try_for_each(|it| set.write(&mut record(it)))?;
        set.finish(&mut item).map(|()| item)
    };
    assert_eq!(writer.attempt(write).unwrap().bytes().unwrap(), b"{a: int or string, b: boolean} 1, 2,true x,");
    assert!(write().unwrap_err().to_string().contains("do not fit"));
}
