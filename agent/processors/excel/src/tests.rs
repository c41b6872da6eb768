use std::io::{Cursor, Write};

use weir_api::Dialect;
use weir_processors_json::JsonLinesWriter;
use weir_processors_records::ConvertRecord;
use weir_testkit::{Rig, corpus};

use crate::ExcelReader;
use crate::cell::column_letters;

type Settings<'a> = &'a [(&'a str, &'a str)];

const SCHEMA: (&str, &str) = (
    "Schema Text",
    r#"{"type":"record","name":"r","fields":[{"name":"id","type":"int"},{"name":"kg","type":["null","double"]}]}"#,
);

/// A cell is text if it starts with a letter or `'`, an error with `#`, and a formula with `=`. A number may end in
/// `d` for a date, or `h` for a duration.
fn cell(place: &str, text: &str) -> String {
    let (attributes, inner) = match (text.chars().next(), text.chars().last()) {
        (None, _) => ("", String::new()),
        (Some('#'), _) => ("t='e'", format!("<v>{text}</v>")),
        (Some('='), _) => ("", format!("<f>1+1</f><v>{}</v>", &text[1..])),
        (Some('0'..='9'), Some('d')) => ("s='1'", format!("<v>{}</v>", text.trim_end_matches('d'))),
        (Some('0'..='9'), Some('h')) => ("s='2'", format!("<v>{}</v>", text.trim_end_matches('h'))),
        (Some('0'..='9'), _) => ("", format!("<v>{text}</v>")),
        _ => ("t='inlineStr'", format!("<is><t>{}</t></is>", text.trim_start_matches('\''))),
    };
    format!("<c r='{place}' {attributes}>{inner}</c>")
}

/// Rows are parted by `;` and cells by `,`. Merged ranges follow, each after a `+`.
fn worksheet(table: &str) -> String {
    let mut parts = table.split('+');
    let mut xml = String::from("<worksheet><sheetData>");
    for (row, number) in parts.next().unwrap().split(';').zip(1..) {
        let cells = row.split(',').enumerate().map(|(at, text)| cell(&format!("{}{number}", column_letters(at)), text));
        xml += &format!("<row r='{number}'>{}</row>", cells.collect::<String>());
    }
    let merges: String = parts.map(|range| format!("<mergeCell ref='{range}'/>")).collect();
    format!("{xml}</sheetData><mergeCells>{merges}</mergeCells></worksheet>")
}

/// Sheets are parted by `|`, and named `S0` and so on.
fn workbook(tables: &str, other_parts: &[(&str, &str)]) -> Vec<u8> {
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: &str| {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let link =
        |id: &str, kind, target: &str| format!("<Relationship Id='{id}' Type='{KINDS}/{kind}' Target='{target}'/>");
    let (mut sheets, mut links) = (String::new(), String::new());
    for (at, table) in tables.split('|').enumerate() {
        add(&format!("xl/worksheets/{at}.xml"), &worksheet(table));
        sheets += &format!("<sheet name='S{at}' r:id='r{at}'/>");
        links += &link(&format!("r{at}"), "worksheet", &format!("worksheets/{at}.xml"));
    }
    add("_rels/.rels", &format!("<Relationships>{}</Relationships>", link("r", "officeDocument", "xl/workbook.xml")));
    add("xl/_rels/workbook.xml.rels", &format!("<Relationships>{links}</Relationships>"));
    add("xl/workbook.xml", &format!("<workbook xmlns:r='{KINDS}'><sheets>{sheets}</sheets></workbook>"));
    let styles = "<xf numFmtId='0'/><xf numFmtId='22'/><xf numFmtId='46'/>";
    add("xl/styles.xml", &format!("<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>"));
    other_parts.iter().for_each(|(name, xml)| add(name, xml));
    zip.finish().unwrap().into_inner()
}

fn compound_file(name: &str, bytes: &[u8]) -> Vec<u8> {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_stream(name).unwrap().write_all(bytes).unwrap();
    file.into_inner().into_inner()
}

fn reading(settings: Settings) -> Rig {
    let formats =
        [("Date Format", "yyyy-MM-dd"), ("Time Format", "HH:mm:ss"), ("Timestamp Format", "yyyy-MM-dd HH:mm")];
    let rig = Rig::new(ConvertRecord::DESCRIPTOR).service("Record Reader", ExcelReader::DESCRIPTOR, settings);
    rig.service("Record Writer", JsonLinesWriter::DESCRIPTOR, &formats)
}

/// The records on one line and with single quotes, or the cause of the failure.
fn outcome(rig: Rig, file: Vec<u8>) -> String {
    rig.input(file).outcome().unwrap_or_else(|cause| cause).trim_end().replace('"', "'").replace('\n', " ")
}

fn read(settings: Settings, tables: &str) -> String {
    outcome(reading(settings), workbook(tables, &[]))
}

#[test]
fn sheets_as_people_lay_them_out_give_the_clean_records() {
    let cases: [(Settings, &str); 13] = [
        (&[], "id,kg;1,2.5;2,2.5"),
        (&[], "Weights;;id,kg;1,2.5;,;2,2.5;;+A1:B1"),
        (&[], ";,id,,kg;,1,,2.5;,id,,kg;,2,,=2.5"),
        (&[], "id,kg;1,2.5;2,+B2:B3"),
        (&[], "|id,kg;1,2.5|Title;kg,id;2.5,2"),
        (&[("Starting Row", "2")], "id,Load;,kg;1,2.5;2,2.5+A1:A2"),
        (&[("Starting Row", "2")], "a,#N/A,c;id,kg;1,2.5;2,2.5"),
        (&[("Required Sheets", "s2, S1")], "Notes|id,kg;2,2.5|id,kg;1,2.5"),
        (&[("Units and Totals", "skip")], "id,kg;,kg;1,2.5;2,2.5;Total,=5"),
        (&[("Input File Type", "XLS"), ("Protection Type", "UNPROTECTED")], "id,kg;1,2.5;2,2.5"),
        (&[SCHEMA], "Weights;KG,ID,other;2.5,1,x;'2.5,'2,y"),
        (&[SCHEMA], "1,2.5;2,2.5"),
        (&[SCHEMA, ("Starting Row", "2")], "a,b;1,2.5;2,2.5"),
    ];
    for (settings, tables) in cases {
        assert_eq!(read(settings, tables), "{'id':1,'kg':2.5} {'id':2,'kg':2.5}", "{tables}");
    }
}

#[test]
fn cells_keep_their_values() {
    let cases = [
        ("'007", "'007'"),
        ("'12", "'12'"),
        ("994.44", "994.44"),
        ("4006381333931", "4006381333931"),
        ("1.23456789012345E18", "1234567890123450000"),
        ("45351d", "'2024-02-29'"),
        ("45351.75d", "'2024-02-29 18:00'"),
        ("0.5104166666666666d", "'12:15:00'"),
        ("0d", "'00:00:00'"),
        ("1.5h", "'36:00:00'"),
        ("#N/A", "'#N/A'"),
    ];
    for (cell, value) in cases {
        assert_eq!(read(&[("Bad Cells", "keep")], &format!("a;{cell}")), format!("{{'a':{value}}}"));
    }
    assert_eq!(read(&[], "a;45351d;45351.5d"), "{'a':'2024-02-29 00:00'} {'a':'2024-02-29 12:00'}");
    assert_eq!(read(&[("Bad Cells", "null")], "a,b;1,#REF!"), "{'a':1,'b':null}");
}

#[test]
fn what_could_be_misread_is_refused_with_its_place() {
    let cases: [(Settings, &str, &str); 11] = [
        (&[], "a,b;1,2;;3,#DIV/0!", "sheet `S0`, row 4: B4 has the error #DIV/0!"),
        (&[], "a,b;1,=", "row 2: B2 has a formula whose result was not saved"),
        (&[], "a;1234567890123456789", "row 2: A2 has more digits"),
        (&[], "a;60d", "A2 has 60, which is no date"),
        (&[], "id,Load,,x;,min,max;1,2,3,4+B1:C1", "sheet `S0`: row 1 has one name for the columns B to C"),
        (&[], "1,2;3,4", "row 1 may be a header or a record"),
        (&[], "a,b;x,1;Total,1", "row 3: it looks like a row of totals"),
        (&[], "a,b;1,2|Notes;none", "sheet `S1` has none of the first sheet's columns"),
        (&[("Required Sheets", "Data")], "a;1", "no sheet `Data`, only `S0`"),
        (&[SCHEMA], "a,b;1,2", "row 1 may be a header or a record"),
        (&[SCHEMA], "id,kg;1,2|id,kg;;1.5,2", "sheet `S1`, row 3: field `id`: `1.5` is not a valid int"),
    ];
    for (settings, tables, cause) in cases {
        let outcome = read(settings, tables);
        assert!(outcome.contains(cause), "{tables}: {outcome}");
    }
}

#[test]
fn what_is_no_readable_workbook_is_refused() {
    let far_number = [[3, 2, 14, 0, 255, 255, 255, 0].as_slice(), &[0; 10]].concat();
    let cases = [
        (b"a,b\n1,2".to_vec(), "neither xlsx nor xls"),
        (workbook("a;1", &[])[..400].to_vec(), "cannot be read"),
        (compound_file("EncryptedPackage", b"x"), "password"),
        (compound_file("Workbook", &[0x2F, 0, 0, 0]), "password"),
        (compound_file("Workbook", &far_number), "2000000 cells"),
        (workbook("a;1", &[("xl/sharedStrings.xml", &" ".repeat(33 << 20))]), "32 MiB of shared text"),
        (workbook("a;1", &[("xl/worksheets/9.xml", &" ".repeat(17 << 20))]), "a row of more than 16 MiB"),
        (workbook("a;1", &[("xl/other.xml", &" ".repeat(65 << 20))]), "200 times"),
    ];
    for (file, cause) in cases {
        let outcome = outcome(reading(&[]), file);
        assert!(outcome.contains(cause), "{cause}: {outcome}");
    }
    assert!(format!("{:?}", reading(&[("Protection Type", "PASSWORD")]).problems()).contains("not decrypted"));
}

#[test]
fn an_imported_flow_goes_by_position() {
    let read = |settings, tables| outcome(reading(settings).dialect(Dialect::Java), workbook(tables, &[]));
    let records = "{'a':1,'column_1':2,'a_1':'#N/A'} {'a':4,'column_1':null,'a_1':null}";
    assert_eq!(read(&[], "a,,a;1,2,#N/A|x,y;4"), records);
    assert_eq!(read(&[("Schema Access Strategy", "infer-schema")], "a,1"), "{'column_0':'a','column_1':1}");
}

#[test]
fn reads_past_the_rows_that_show_the_layout() {
    let table: String = (0..100).map(|id| format!(";{id},x")).collect();
    let records = read(&[], &format!("id,name{table};100,y,z"));
    assert_eq!(records.matches('{').count(), 101);
    assert!(records.ends_with("{'id':100,'name':'y','column_3':'z'}"), "{records}");
}

#[test]
fn reads_the_public_samples() {
    let Some(folder) = corpus("records/excel") else { return };
    let samples = [
        ("Unsupported.xls", 3, "{'ColumnA':'a1','ColumnB':'b1'}"),
        ("dataWithSharedFormula.xlsx", 88, "'Units':50,'Unit_price':500,'Sale_amt':25000}"),
        ("databooleans.xlsx", 8, "'Money':123.45,'Boolean':false}"),
        ("dataformatting.xlsx", 8, "{'Numbers':1234.456,'Timestamps':'2017-01-01 12:00',"),
        ("hyperlinks.xlsx", 9, "'#Sheet1'"),
        ("olderFormat.xls", 3, "{'A':7,'B':8,'C':9}"),
        ("simpleDataFormatting.xlsx", 6, "{'Numbers':789,"),
        ("twoSheets.xlsx", 5, "{"),
        ("with-blank-cells.xlsx", 8, "'A':null,'B':'B2','C':'C2','D':null"),
    ];
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), samples.len());
    for (name, count, part) in samples {
        let settings: Settings =
            if name == "twoSheets.xlsx" { &[("Required Sheets", "TestSheetA,TestSheetB")] } else { &[] };
        let records = outcome(reading(settings), std::fs::read(folder.join(name)).unwrap());
        assert!(records.matches('{').count() == count && records.contains(part), "{name}: {records}");
    }
}
