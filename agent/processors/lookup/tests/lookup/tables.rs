use std::collections::HashMap;
use std::fmt::Write;

use weir_api::{Descriptor, Dialect};
use weir_processors_lookup::{PropertiesFileLookupService, SimpleCsvFileLookupService, XmlFileLookupService};
use weir_testkit::Rig;

use crate::support::{TableFile, assert_has, by_attribute, by_record, values};

const CSV: &Descriptor = SimpleCsvFileLookupService::DESCRIPTOR;
const XML: &Descriptor = XmlFileLookupService::DESCRIPTOR;
const PROPERTIES: &Descriptor = PropertiesFileLookupService::DESCRIPTOR;

fn columns(file: &TableFile) -> Vec<(&str, &str)> {
    vec![("CSV File", &file.path), ("Lookup Key Column", "id"), ("Lookup Value Column", "name")]
}

pub fn csv(file: &TableFile) -> Rig {
    by_attribute(CSV, &columns(file))
}

fn configuration(service: &'static Descriptor, file: &TableFile) -> Rig {
    by_attribute(service, &[("Configuration File", &file.path)])
}

#[test]
fn reads_csv_as_people_save_it() {
    for text in [
        "id,name\n007,\"Mill, old\"\n8,x\n8,Kiln\n",
        "\u{feff}Sites of 2024;\r\n\r\nID;Name\r\n007;Mill, old\r\n;\r\n8; Kiln",
    ] {
        assert_eq!(values(csv(&TableFile::new(text)), &["007", "8", "7", ""]), ["Mill, old", "Kiln", "-", "-"]);
    }
}

#[test]
fn an_imported_flow_includes_empty_values() {
    let file = TableFile::new("id,name\n1,\n2,Kiln\n");
    let properties = [columns(&file), vec![("CSV Format", "default"), ("Quote Mode", "MINIMAL")]].concat();
    assert_eq!(values(by_attribute(CSV, &properties).dialect(Dialect::Java), &["1", "2", "3"]), ["", "Kiln", "null"]);
    assert_eq!(values(csv(&file), &["1", "2", "3"]), ["-", "Kiln", "-"]);
}

#[test]
fn check_names_the_fault_in_a_file() {
    let strict = |file: &TableFile| by_attribute(CSV, &[columns(file), vec![("Ignore Duplicates", "false")]].concat());
    for (text, fault) in [
        ("id,title\n1,a\n", "there is no column `name` among: id, title"),
        ("id,name\n1,a\n,b\n", "row 2 has nothing in the column `id`"),
        ("id,name\n1,a\n1,b\n", "the key `1` comes twice"),
        ("id,name\n1,a\n2,\"b\n", "row 2"),
    ] {
        assert_has(&strict(&TableFile::new(text)).problems(), fault);
    }
    let deep = "<a>".repeat(100);
    let late = format!("{}<?xml version='1.0' encoding='ISO-8859-1'?><a/>", " ".repeat(200));
    for (text, fault) in [
        ("<a><b>1</b>", "ends before its root"),
        ("<a><b></a>", "not well-formed"),
        ("<!DOCTYPE a [<!ENTITY e 'x'>]><a><b>&e;</b></a>", "entity"),
        (&deep, "nest more than 64"),
        (&late, "first 100 bytes"),
    ] {
        assert_has(&configuration(XML, &TableFile::new(text)).problems(), fault);
    }
    assert_has(&configuration(PROPERTIES, &TableFile::new("a=\\u12")).problems(), "without four digits");
    assert_has(&by_attribute(XML, &[("Configuration File", "/absent")]).problems(), "/absent: No such file");
}

#[test]
fn reads_properties() {
    let text =
        "\u{feff}a = 1 \r\n# b=2\n! c \\\nd:x, \\\r\n   y\re\\ \\=f  \\u00e9\\ud83d\\ude00\\t.\ng=C:\\dir\na2=é\na2 z";
    let found = values(configuration(PROPERTIES, &TableFile::new(text)), &["a", "b", "d", "e =f", "g", "a2"]);
    assert_eq!(found, ["1", "-", "x, y", "é😀\t.", "C:\\dir", "z"]);
    let latin = TableFile::new(b"a=\xe9\n");
    assert_eq!(values(configuration(PROPERTIES, &latin).dialect(Dialect::Java), &["a"]), ["é"]);
    assert_has(&configuration(PROPERTIES, &latin).problems(), "UTF-8");
}

#[test]
fn reads_xml() {
    let file = TableFile::new(
        b"<?xml version='1.0' encoding='ISO-8859-1'?>\n<plant v='3'>
            <site id='a'><name> M\xfchle &amp; <![CDATA[<Co>]]> </name></site>
            <site id='b'><name>Kiln</name><x.y>1</x.y></site></plant>",
    );
    let keys =
        ["site(0).name", "site.name", "site(1)[@id]", "site[@id]", "[@v]", "site.x..y", "site(0)", "site(2).name", ""];
    let expected = ["Mühle & <Co>", "[Mühle & <Co>, Kiln]", "b", "[a, b]", "3", "1", "-", "-", "-"];
    assert_eq!(values(configuration(XML, &file), &keys), expected);
}

#[test]
fn a_large_table_gives_the_same_from_disk() {
    let (mut random, mut expected) = (fastrand::Rng::with_seed(4), HashMap::new());
    let mut text = String::from("id,name\n");
    while text.len() < 4 << 20 {
        let (key, name) = (random.u32(..30_000), format!("n{}", random.u64(..)).repeat(random.usize(1..12)));
        writeln!(text, "{key},{name}").unwrap();
        expected.insert(key, name);
    }
    let (file, keys) = (TableFile::new(text), (0..30_000).step_by(7));
    let input: String = keys.clone().map(|key| format!("{{\"k\":{key}}}")).collect();
    let rig = by_record(CSV, &columns(&file)).set("Result RecordPath", "/v").dynamic("key", "/k");
    let found: Vec<serde_json::Value> = serde_json::from_slice(&rig.input(input).run().one("success").content).unwrap();
    let wanted: Vec<_> = keys.map(|key| expected.get(&key).map(String::as_str)).collect();
    assert!(found.iter().map(|record| record["v"].as_str()).eq(wanted));
}

#[test]
fn items_wait_for_a_large_table_that_is_broken_from_the_start() {
    let rows: String = (0..2200).map(|key| format!("{key},{}\n", "n".repeat(1000))).collect();
    let file = TableFile::new(format!("id,name\n{rows},no key\n"));
    let running = csv(&file).input_with("", &[("key", "1")]).start();
    running.wait_for_fault("row 2201 has nothing");
    file.rewrite("id,name\n1,Mill\n", std::time::Duration::from_secs(100));
    assert_eq!(running.wait_for("matched", 1).one("matched").attribute("value"), "Mill");
}
