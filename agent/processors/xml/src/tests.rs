use weir_api::{Descriptor, Dialect};
use weir_processors_json::{JsonLinesWriter, JsonTreeReader};
use weir_processors_records::ConvertRecord;
use weir_testkit::{Rig, corpus};

use crate::{WindowsEventLogReader, XmlReader, XmlRecordSetWriter};

type Settings<'a> = &'a [(&'a str, &'a str)];

const AS_ARRAY: (&str, &str) = ("Expect Records as Array", "true");

fn reading(reader: &'static Descriptor, settings: Settings) -> Rig {
    let rig = Rig::new(ConvertRecord::DESCRIPTOR).service("Record Reader", reader, settings);
    rig.service("Record Writer", JsonLinesWriter::DESCRIPTOR, &[])
}

fn writing(settings: Settings) -> Rig {
    let rig = Rig::new(ConvertRecord::DESCRIPTOR).service("Record Reader", JsonTreeReader::DESCRIPTOR, &[]);
    rig.service("Record Writer", XmlRecordSetWriter::DESCRIPTOR, settings)
}

/// The records on one line and with single quotes, or the cause of the failure.
fn brief(rig: Rig) -> String {
    rig.outcome().unwrap_or_else(|cause| cause).trim_end().replace('"', "'").replace('\n', " ")
}

fn read(settings: Settings, content: impl AsRef<[u8]>) -> String {
    brief(reading(XmlReader::DESCRIPTOR, settings).input(content))
}

#[test]
fn files_as_people_save_them_give_the_clean_records() {
    let clean = "<rows><row id='007'><a>ä &amp; b</a><kg>1.50</kg></row><row id='x'><a/><kg>2</kg></row></rows>";
    let declared = |name| format!("<?xml version='1.0' encoding='{name}'?>\r\n{clean}");
    let files: [Vec<u8>; 12] = [
        clean.into(),
        format!("\u{feff}{}", declared("UTF-8")).into(),
        declared("utf-16").into(),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        declared("UTF-16").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        declared("ISO-8859-1").chars().map(|character| character as u8).collect(),
        format!("<!DOCTYPE rows SYSTEM 'rows.dtd' [<!ENTITY e 'a>b'>]><?style x?>{clean}<!-- end -->\n").into(),
        clean.replace("><", ">\r\n  <").replace("ä &amp; b", "\r\n   ä &amp; b\r\n  ").into(),
        clean.replace("ä &amp; b", "\n <![CDATA[ä & b]]>\n").replace("1.50", " 1.<!-- c -->50 ").into(),
        clean.replace("row", "n:row").replace("<n:rows", "<n:rows xmlns='u' xmlns:n='v' xsi:schemaLocation='w'").into(),
        clean.replace("<a/>", "<a xsi:nil='true'/>").replace('ä', "&#xE4;").into(),
        clean.replace("</row><row", "</row></rows>\n<?xml version='1.0'?><rows><row").into(),
    ];
    for (index, file) in files.iter().enumerate() {
        assert_eq!(read(&[], file), "{'id':'007','a':'ä & b','kg':1.50} {'id':'x','a':null,'kg':2}", "{index}");
    }
}

#[test]
fn finds_the_records() {
    let export = "<x at='1'><title>T</title><rows><r a='1'/><r a='2'/></rows></x>";
    let schema = r#"{"type":"record","name":"r","fields":[{"name":"id","type":"string"},{"name":"kg","type":"double"},
        {"name":"t","type":{"type":"array","items":"int"}},{"name":"m","type":{"type":"map","values":"int"}}]}"#;
    let row = "<r id='1'><kg unit='kg'>2.5</kg><t>3</t><m z='z'><k>4</k></m><other/></r>";
    let typed = "{'id':'1','kg':2.5,'t':[3],'m':{'k':4}}";
    let cases: [(Settings, &str, &str); 12] = [
        (&[], "<rows/>", ""),
        (&[], "<rows><row><a>1</a></row></rows>", "{'a':1}"),
        (&[], "<r><a>1</a></r><r><a>2</a></r>", "{'a':1} {'a':2}"),
        (&[], "<r><t>1</t><b u='C'>x</b><t>2</t></r>", "{'t':[1,2],'b':{'u':'C','value':'x'}}"),
        (&[], "<r xml:space='preserve'><a>\n x</a></r>", "{'a':'\\n x'}"),
        (&[("Name of Record Tag", "r")], export, "{'a':1} {'a':2}"),
        (&[("record_format", "false")], "<x><r a='1'/><r a='2'/></x>", "{'r':[{'a':1},{'a':2}]}"),
        (&[AS_ARRAY], "<x n='2'><p a='1'/><q a='2'/></x>", "{'a':1} {'a':2}"),
        (&[("Attribute Prefix", "@"), ("content_field_name", "text")], "<r a='1'>x</r>", "{'@a':1,'text':'x'}"),
        (&[("Parse XML Attributes", "false")], "<r a='1'><b c='2'>x</b></r>", "{'b':'x'}"),
        (&[("Schema Text", schema)], row, typed),
        (&[("Schema Text", schema), ("Attribute Prefix", "@")], &format!("<rows n='1'>{row}</rows>"), typed),
    ];
    for (settings, file, records) in cases {
        assert_eq!(read(settings, file), records, "{file}");
    }
    let imported =
        reading(XmlReader::DESCRIPTOR, &[("record_format", "${xml.stream.is.array}")]).dialect(Dialect::Java);
    let imported = imported.input_with("<x><r><b u='C'>x</b></r></x>", &[("xml.stream.is.array", "TRUE")]);
    assert_eq!(brief(imported), "{'b':{'u':'C'}}");
}

#[test]
fn what_could_be_misread_is_refused_with_its_cause() {
    let (deep, long) = ("<a>".repeat(101), format!("<r><a>{}</a></r>", "x".repeat(17 << 20)));
    let cases: [(&[u8], &str); 15] = [
        (b"<x><y><rows><r n='1'/><r n='2'/></rows></y></x>", "`name_of_record_tag: r`"),
        (b"<order id='7'><item n='1'/><item n='2'/></order>", "`name_of_record_tag: item`"),
        (b"<x><title>T</title><r n='1'/><r n='2'/></x>", "`name_of_record_tag: r`"),
        (b"<x><r n='1'/><r n='2'/><sum>3</sum></x>", "record 3: the root has <r> beside"),
        (b"<x><r n='1'/><r n='2'/><r>", "record 3: in <r>: the XML is malformed: it ends before"),
        (b"<x><a>1</b></x>", "</a>"),
        (b"<x><a>R & D</a></x>", "in <a>: the XML is malformed"),
        (b"<x><a>1 < 2</a></x>", "`&lt;`"),
        (b"<!DOCTYPE x [<!ENTITY e SYSTEM 'other.xml'>]><x>&e;</x>", "`&e;` is not one of XML's own"),
        (b"<x>\xE4</x>", "not UTF-8"),
        (b"<?xml version='1.0' encoding='runes'?><x/>", "`runes`"),
        (b"a,b\n1,2\n", "outside any element"),
        (b"<x value='1'>2</x>", "`field_name_for_content`"),
        (deep.as_bytes(), "100 deep"),
        (long.as_bytes(), "16 MiB"),
    ];
    for (file, cause) in cases {
        let outcome = read(&[], file);
        assert!(outcome.contains(cause), "{cause}: {outcome:.300}");
    }
    assert!(read(&[("Name of Record Tag", "Row")], "<x><row/></x>").contains("no element <Row>"));
}

#[test]
fn rows_may_add_up_to_more_than_a_record_may_have() {
    let file = format!("<rows>{}</rows>", format!("<row><a>{}</a></row>", "€".repeat(20_001)).repeat(300));
    let out = reading(XmlReader::DESCRIPTOR, &[]).input(file).run();
    assert_eq!(out.one("success").attribute("record.count"), "300");
}

#[test]
fn writes_as_the_properties_say() {
    let wrap = |how| [("array_wrapping", how), ("Array Tag Name", "w")];
    let cases: [(Settings, &str); 5] = [
        (&[], "<records><record><a>1</a><a>2</a><n></n></record></records>"),
        (&wrap("use-property-as-wrapper"), "<records><record><w><a>1</a><a>2</a></w><n></n></record></records>"),
        (&wrap("Use Property for Elements"), "<records><record><a><w>1</w><w>2</w></a><n></n></record></records>"),
        (
            &[("suppress_nulls", "always-suppress"), ("root_tag_name", "x"), ("record_tag_name", "r")],
            "<x><r><a>1</a><a>2</a></r></x>",
        ),
        (
            &[("Pretty Print XML", "true")],
            "<records>\n  <record>\n    <a>1</a>\n    <a>2</a>\n    <n></n>\n  </record>\n</records>\n",
        ),
    ];
    for (settings, xml) in cases {
        let settings = [settings, &[("Omit XML Declaration", "true")]].concat();
        assert_eq!(writing(&settings).input(r#"{"a":[1,2],"n":null}"#).outcome().unwrap(), xml);
    }
    assert!(brief(writing(&[]).input(r#"{"1 <":"\u0001"}"#)).contains("<_x0031__x0020__x003C_>_x0001_</"));
    assert_eq!(writing(&[]).dialect(Dialect::Java).input("[{},{}]").run().on("failure").len(), 1);
}

#[test]
fn any_text_is_read_back_by_us_and_by_another_parser() {
    let pieces = ["<", ">", "&", "]]>", "\"", "'", " ", "\n", "\r", "\t", "ä", "µ", "€", "漢", "😀", "x", ":", "&amp;"];
    let mut random = fastrand::Rng::with_seed(7);
    let mut text = || (0..random.usize(1..7)).map(|_| *random.choice(&pieces).unwrap()).collect::<String>();
    let texts: Vec<String> = (0..300).map(|_| text()).collect();
    let lines = |name: fn(&str) -> &str| -> String {
        texts.iter().map(|text| format!("{}\n", serde_json::json!({ name(text): text }))).collect()
    };
    let xml = writing(&[("suppress_nulls", "always-suppress")]).input(lines(|text| text)).outcome().unwrap();
    let theirs = roxmltree::Document::parse(&xml).unwrap();
    assert!(theirs.descendants().filter(|node| node.is_text()).map(|node| node.text().unwrap()).eq(&texts));
    for charset in ["UTF-8", "UTF-16", "ISO-8859-1"] {
        let out = writing(&[("Character Set", charset), ("Pretty Print XML", "true")]).input(lines(|_| "a")).run();
        let again = reading(XmlReader::DESCRIPTOR, &[]).input(&out.one("success").content).outcome();
        assert_eq!(again.unwrap(), lines(|_| "a"), "{charset}");
    }
}

#[test]
fn reads_windows_events() {
    let event = "<Event><System><Provider Name='p'/><EventID Qualifiers='16384'>7036</EventID><Computer>12</Computer>\
        <Security UserID='S-1'/></System><EventData><Data Name='n'>3</Data><Data>up</Data><Binary>10</Binary></EventData>\
        <UserData><a>b</a></UserData></Event>";
    let rig = || reading(WindowsEventLogReader::DESCRIPTOR, &[]);
    let record = brief(rig().input(event));
    assert!(record.starts_with("{'System':{'Provider':{'Guid':null,'Name':'p'},'EventID':7036,'Qualifiers':16384,"));
    let end = "'Computer':'12','Security':'S-1'},'EventData':{'n':3,'param2':'up','Binary':'10'},'UserData':{'a':'b'}}";
    assert!(record.ends_with(end), "{record}");
    assert_eq!(brief(rig().input(event.repeat(2))), format!("{record} {record}"));
    assert!(brief(rig().dialect(Dialect::Java).input(event)).contains("{'n':3,'up':'10'}"));
    assert!(brief(rig().input("<rows/>")).contains("<rows> is neither"));
}

#[test]
fn reads_the_public_samples() {
    for (part, reader) in [("xml", XmlReader::DESCRIPTOR), ("windows-event-xml", WindowsEventLogReader::DESCRIPTOR)] {
        let Some(folder) = corpus(&format!("records/{part}")) else { return };
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let file = std::fs::read_to_string(&path).unwrap();
            let people = file.matches("<PERSON").count();
            let settings: Settings = if file.contains("<PEOPLE") { &[AS_ARRAY] } else { &[] };
            let ours = reading(reader, settings).input(&file).outcome().map(|records| records.lines().count());
            let expected = roxmltree::Document::parse(&file).ok().map(|_| people.max(1));
            assert_eq!(ours.clone().ok(), expected, "{path:?}: {ours:?}");
        }
    }
}

#[test]
fn plain_elements_read_as_they_do_through_the_parser() {
    let texts = ["", " ", "x", " 1.50 ", "a > b", "水", "a&amp;b", "\n x\n", "<c>1</c>", "y<c>1</c> <d/> <c>2</c>"];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut field = |_| {
            let (indent, name) = (["", "\n  ", " "][random.usize(..3)], ["a", "b.c", "a-1"][random.usize(..3)]);
            format!("{indent}<{name}>{}</{name}>", texts[random.usize(..texts.len())])
        };
        let plain = format!("<r><row>{}</row></r>", (0..5).map(&mut field).collect::<String>());
        // A space in each end tag changes nothing, but leaves all to the parser.
        let spaced = ["a", "b.c", "a-1", "c"]
            .iter()
            .fold(plain.clone(), |text, name| text.replace(&format!("</{name}>"), &format!("</{name} >")));
        assert_eq!(read(&[AS_ARRAY], &plain), read(&[AS_ARRAY], spaced), "{plain}");
    }
}
