use weir_api::Dialect;
use weir_processors_json::{JsonLinesWriter, JsonTreeReader};
use weir_processors_records::ConvertRecord;
use weir_testkit::{Rig, corpus};

use crate::{CsvReader, CsvRecordSetWriter};

type Settings<'a> = &'a [(&'a str, &'a str)];

const SCHEMA: (&str, &str) = (
    "Schema Text",
    r#"{"type":"record","name":"r","fields":[{"name":"id","type":"int"},{"name":"kg","type":["null","double"]}]}"#,
);

fn reading(settings: Settings) -> Rig {
    let rig = Rig::new(ConvertRecord::DESCRIPTOR).service("Record Reader", CsvReader::DESCRIPTOR, settings);
    rig.service("Record Writer", JsonLinesWriter::DESCRIPTOR, &[])
}

fn writing(settings: Settings) -> Rig {
    let rig = Rig::new(ConvertRecord::DESCRIPTOR).service("Record Reader", JsonTreeReader::DESCRIPTOR, &[]);
    rig.service("Record Writer", CsvRecordSetWriter::DESCRIPTOR, settings)
}

/// The output, or the cause of the failure.
fn result(rig: Rig) -> String {
    rig.outcome().unwrap_or_else(|cause| cause)
}

/// JSON lines without their quotes, which keeps the cases short.
fn read(rig: Rig, content: impl AsRef<[u8]>) -> String {
    result(rig.input(content)).trim_end().replace("\\\"", "'").replace('"', "").replace('\n', " ")
}

#[test]
fn a_column_with_leading_zeros_is_text_throughout() {
    let expected = "{\"zip\":\"12345\",\"n\":1}\n{\"zip\":\"01234\",\"n\":0}\n";
    assert_eq!(result(reading(&[]).input("zip,n\n12345,1\n01234,0\n")), expected);
}

#[test]
fn files_as_people_save_them_give_the_clean_records() {
    let utf16: Vec<u8> =
        "\u{feff}id\tname\tkg\n1\tä b\t1.50\n2\t007\t\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = [
        "id,name,kg\n1,ä b,1.50\n2,007,\n",
        "\u{feff}id,name,kg\r\n1,ä b,1.50\r\n2,007,",
        "id,name,kg\r1,ä b,1.50\r2,007,\r",
        "id;name;kg\n1;ä b;1,50\n2;007;\n",
        "id|name|kg\n1|ä b|1.50\n2|007|\n",
        "sep=:\nid:name:kg\n1:ä b:1.50\n2:007:\n",
        "\n,,\nid,name,kg\n\n1,ä b,1.50\n , ,\n2,007,\n\n\n",
        "Weights, March\n\nid;name;kg\n1;ä b;1,50\n2;007;\n",
        "Weights,,\nSite,North,\nid,name,kg\n1,ä b,1.50\n2,007,\n",
        "id,name,kg,\n1,ä b,1.50,\n2,007,,\n",
        "id,name,kg\n1,ä b,1.50,\n2,007,,\n",
        ",id,,name,kg\n,1,,ä b,1.50\n,2,,007,\n",
        "id, name , kg\n1, \"ä b\" , 1.50\n\"2\",\"007\",\"\"\n",
        "id,name,kg\n1,ä b,1.50\nid,name,kg\n2,007,\n",
    ];
    let rig = files.iter().fold(reading(&[]), Rig::input).input(utf16);
    let out = rig.run();
    assert_eq!(out.texts("failure"), [""; 0]);
    for (text, file) in out.texts("success").iter().zip(files.iter().chain(&["UTF-16"])) {
        assert_eq!(
            text, "{\"id\":1,\"name\":\"ä b\",\"kg\":1.50}\n{\"id\":2,\"name\":\"007\",\"kg\":null}\n",
            "{file:?}"
        );
    }
}

#[test]
fn what_could_be_misread_is_refused_with_its_cause() {
    let cases: [(&[u8], &str); 14] = [
        (b"A,B\nk,v\nx,1\ny,2\n", "`k,v` looks like a row of units or names"),
        (b"a,b\nx,1\nTotal,1\n", "record 2: `Total,1` looks like a row of totals"),
        (b"a,b\n,kg\nx,1\ny,2\n", "`,kg` looks like a row of units"),
        (b"a,b\n1,2\n3\n", "record 2: `3` has 1 values where the table has 2 columns"),
        (b"a,b\n1,2,5\n", "record 1: `1,2,5` has 3 values"),
        (b"a,b,c\n1,2,\n1,2,5,\n", "record 2: `1,2,5,` has 4 values"),
        (b"a,b\n1,\"x\n2,y\n", "record 1: the quote of `x` is never closed"),
        (b"a,b\n1,\"x\n2,\"y\"\n", "record 1: `y` follows a closing quote"),
        (b"\"a,b\n1,2\n", "the first row: the quote"),
        (b"a,b\n1,2\n3,\xe4\n", "record 2: the content is not UTF-8"),
        (b"Ann,30\nBob,25\n", "`Ann,30` may be a header or a record"),
        (b"a;b\nx;1,234\n", "record 1: field `b`: `1,234` can be read in more than one way"),
        (b"a;b\n1,5;1.234\n", "record 1: field `b`: `1.234` can be read"),
        (b"a,b\nx,\"1,5\"\n", "record 1: field `b`: `1,5` can be read"),
    ];
    for (file, cause) in cases {
        let message = read(reading(&[]), file);
        assert!(message.starts_with(cause), "{message}");
    }
    let endless = format!("a,b\n1,\"{}", "x\n".repeat(9 << 20));
    assert_eq!(read(reading(&[]), endless), "record 1: a quote may be unclosed: it does not end within 16 MiB");
}

#[test]
fn settings_of_the_reader() {
    let cases: &[(Settings, &str, &str)] = &[
        (&[], "a;b;c\n1.234;1,234;x,1\n2.000,5;7;y\n", "{a:1234,b:1.234,c:x,1} {a:2000.5,b:7,c:y}"),
        (&[], "a,b\n\"1,234.5\",C:\\new\n", r"{a:1234.5,b:C:\\new}"),
        (&[], ",a,a\n0,\" x \",\"\"\"y\"\"\"\n", "{column_1:0,a: x ,a_2:'y'}"),
        (&[], "note\na;b\nc\n", "{note:a;b} {note:c}"),
        (&[], "", ""),
        (&[], "a,b\n(1.5),(1)\n−2,(2)\n3.5-,x\n４,y\n", "{a:-1.5,b:(1)} {a:-2,b:(2)} {a:-3.5,b:x} {a:4,b:y}"),
        (&[], "a,b\nTotal,1\nx,2\n", "{a:Total,b:1} {a:x,b:2}"),
        (&[("Units and Totals", "skip")], "a,b\n,kg\nx,1\ny,2\nTotal,3\n,\n", "{a:x,b:1} {a:y,b:2}"),
        (&[("Units and Totals", "keep")], "a,b\nx,1\nTotal,1\n", "{a:x,b:1} {a:Total,b:1}"),
        (&[("Decimal Separator", "comma")], "a;b\n1,234;1.234\n", "{a:1.234,b:1234}"),
        (&[("Decimal Separator", "none")], "a;b\n1,5;2\n", "{a:1,5,b:2}"),
        (&[("Value Separator", "::")], "a::b\nx:y::\"::\"\n", "{a:x:y,b:::}"),
        (&[("Value Separator", "\\u0001"), ("Record Separator", "~")], "a\x01b~x\x01y~", "{a:x,b:y}"),
        (&[("Quote Character", "§"), ("Comment Marker", "#")], "#x\na,b\n#\"\n§x,§§§,¢\n", "{a:x,§,b:¢}"),
        (&[("Null String", "NA"), ("Trim Fields", "false")], "a,b\nNA, x\n", "{a:null,b: x}"),
        (&[("CSV Format", "mysql")], "a\tb\tc\n\\N\t\\\\N\tx\\ty\n", r"{a:null,b:\\N,c:x\ty}"),
        (&[("CSV Format", "informix-unload")], "a|b\nx\\|y|z\n", "{a:x|y,b:z}"),
        (&[("CSV Format", "tdf")], "a\tb\n\t x\n", "{a:null,b:x}"),
        (&[("Skip Lines", "1")], "\"x,y,z\na,b\nc,d\n", "{a:c,b:d}"),
        (
            &[("Allow Ragged Rows", "true")],
            "a,b\n1\n2,3,4\n",
            "{a:1,b:null,unknown_field_index_2:null} {a:2,b:3,unknown_field_index_2:4}",
        ),
        (&[("Allow Duplicate Header Names", "false")], "a,a\n1,2\n", "the header has two columns named `a`"),
        (&[("Treat First Line as Header", "false")], "1,x\n", "{column_1:1,column_2:x}"),
        (&[("Treat First Line as Header", "true")], "a,2020\nx,1\n", "{a:x,2020:1}"),
        (&[SCHEMA], "Title\nKG;Id;x\n1,5;7;y\n", "{id:7,kg:1.5}"),
        (&[SCHEMA], "7,1.5\n", "{id:7,kg:1.5}"),
        (&[SCHEMA, ("Ignore CSV Header Column Names", "true")], "kg,x\n7,1.5\n", "{id:7,kg:1.5}"),
    ];
    for (settings, file, expected) in cases {
        assert_eq!(read(reading(settings), file), *expected, "{settings:?}");
    }
    let strings = reading(&[("Schema Access Strategy", "csv-header-derived"), ("Character Set", "ISO-8859-1")]);
    assert_eq!(result(strings.input(b"a;b\n1,5;\xe4\n")), "{\"a\":\"1,5\",\"b\":\"ä\"}\n");
    let by_attribute = reading(&[("Value Separator", "${sep}")]);
    assert_eq!(result(by_attribute.clone().input_with("a b\n1 2", &[("sep", " ")])), "{\"a\":1,\"b\":2}\n");
    assert!(read(by_attribute, "a\n1").contains("Value Separator"));
    assert!(reading(&[("Quote Character", "ab")]).problems().contains("one character"));
}

#[test]
fn imported_flows_read_as_nifi_does() {
    let cases: &[(Settings, &str, &str)] = &[
        (&[], "a;b\n1;2\n", "{a;b:1;2}"),
        (&[], "a, b,c\n\nx\\,y, \"z\"\n,,\n1,\" 2 \",3,4\n", "{a:x,y,b:z,c:null} {a:null,b:null,c:null} {a:1,b:2,c:3}"),
        (&[], "a,a\n1,2\n", "{a:2}"),
        (&[("Value Separator", "${sep}")], "a,b\n1,2\n", "{a:1,b:2}"),
        (&[("CSV Format", "rfc-4180")], "a\r\n\r\n x\r\n", "{a:null} {a: x}"),
        (&[SCHEMA, ("Schema Access Strategy", "schema-text-property")], "7,1.5\n", "{id:7,kg:1.5}"),
    ];
    for (settings, file, expected) in cases {
        assert_eq!(read(reading(settings).dialect(Dialect::Java), file), *expected, "{file:?}");
    }
}

#[test]
fn settings_of_the_writer() {
    let records = r#"{"a":"x,\"y\"","b":1.50} {"b":-2,"c":" =1\\"}"#;
    let cases: &[(Settings, &str)] = &[
        (&[], "a,b,c\n\"x,\"\"y\"\"\",1.50,\n,-2,\" =1\\\"\n"),
        (&[("CSV Format", "excel")], "a,b,c\r\n\"x,\"\"y\"\"\",1.50,\r\n,-2,' =1\\\r\n"),
        (&[("CSV Format", "mysql")], "a\tb\tc\nx,\"y\"\t1.50\t\\N\n\\N\t-2\t =1\\\\\n"),
        (&[("Quote Mode", "NON_NUMERIC"), ("Quote Character", "'")], "'a','b','c'\n'x,\"y\"',1.50,\n,-2,' =1\\'\n"),
        (&[("Quote Mode", "ALL"), ("Include Header Line", "false")], "\"x,\"\"y\"\"\",\"1.50\",\n,\"-2\",\" =1\\\"\n"),
        (&[("Quote Mode", "NONE"), ("Escape Character", "%")], "a,b,c\nx%,\"y\",1.50,\n,-2, =1\\\n"),
        (&[("Quote Mode", "NONE")], "record 1: `x,\"y\"` needs quotes or an `escape_character`"),
        (
            &[("Value Separator", "\\t|"), ("Record Separator", "~"), ("Include Trailing Delimiter", "true")],
            "a\t|b\t|c\t|~\"x,\"\"y\"\"\"\t|1.50\t|\t|~\t|-2\t|\" =1\\\"\t|~",
        ),
    ];
    for (settings, expected) in cases {
        assert_eq!(result(writing(settings).input(records)), *expected, "{settings:?}");
    }
    assert_eq!(result(writing(&[]).dialect(Dialect::Java).input(r#"{"a":" x\\ "}"#)), "a\n\"x\\\\\"\n");
    let protected = writing(&[("Protect Formulas", "true")]).input(r#"{"@a":"-5","b":"-1+A1","c":"x;=1"}"#);
    assert_eq!(result(protected), "'@a,b,c\n-5,'-1+A1,\"x;=1\"\n");
    let latin = writing(&[("Character Set", "ISO-8859-1")]);
    assert_eq!(latin.clone().input(r#"{"a":"ä"}"#).run().one("success").content, b"a\n\xe4\n");
    assert!(result(latin.input(r#"{"a":"水"}"#)).contains("lacks"));
}

/// The tables are longer than the reader's window, so rows and characters lie across its edge.
#[test]
fn random_tables_pass_unchanged_and_agree_with_the_csv_crate() {
    let pieces = ["x", "é", "水", ",", ";", "\"", "\n", "\r\n", "\\", " ", "#", "\t"];
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut cell = || (0..random.usize(..9)).map(|_| *random.choice(&pieces).unwrap()).collect::<String>();
        let mut table = vec![["a", "b", "c"].map(String::from)];
        table.extend((0..4000).map(|_| [(); 3].map(|()| cell())));
        let mut theirs = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
        table.iter().for_each(|row| theirs.write_record(row).unwrap());
        let rig = Rig::new(ConvertRecord::DESCRIPTOR).knowing(crate::COMPONENTS);
        let ours =
            result(rig.set("Record Reader", "csv").set("Record Writer", "csv").input(theirs.into_inner().unwrap()));
        let again = csv::ReaderBuilder::new().has_headers(false).from_reader(ours.as_bytes()).into_records();
        assert!(again.map(Result::unwrap).eq(table.iter().map(|row| row.to_vec())), "{seed}");
    }
}

#[test]
fn reads_the_public_samples() {
    let Some(folder) = corpus("records/csv") else { return };
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (name, file) = (entry.file_name().into_string().unwrap(), std::fs::read(entry.path()).unwrap());
        let settings: Settings = match &*name {
            "test_sep_escape_comment.csv" => &[("Escape Character", "%"), ("Comment Marker", "#")],
            "data.int_float_string.without_header.csv" => &[("Treat First Line as Header", "false")],
            _ => &[],
        };
        let is_row = |line: &&str| line.contains(char::is_alphanumeric) && !line.starts_with('#');
        let rows =
            String::from_utf8_lossy(&file).lines().filter(is_row).count() - usize::from(!name.contains("without"));
        let records = result(reading(settings).input(file));
        assert!(records.starts_with('{') && records.lines().count() == rows, "{name}: {records}");
    }
}
