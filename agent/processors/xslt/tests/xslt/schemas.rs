use weir_processors_xslt::ValidateXml;
use weir_testkit::Rig;

use crate::save;

const XS: &str = r#"xmlns:xs="http://www.w3.org/2001/XMLSchema""#;
const TYPES: &str = r#"<xs:simpleType name="Tag"><xs:restriction base="xs:token"><xs:pattern value="\p{Lu}-\d+"/>
    </xs:restriction></xs:simpleType><xs:simpleType name="Level"><xs:restriction base="xs:decimal">
    <xs:maxExclusive value="1000"/><xs:fractionDigits value="2"/></xs:restriction></xs:simpleType>"#;
const BATCH: &str = r#"<xs:element name="batch"><xs:complexType><xs:sequence><xs:element name="r" maxOccurs="unbounded">
    <xs:complexType><xs:simpleContent><xs:extension base="Level"><xs:attribute name="tag" type="Tag" use="required"/>
    <xs:attribute name="on" type="xs:date"/></xs:extension></xs:simpleContent></xs:complexType></xs:element>
    <xs:element name="end" type="xs:int" minOccurs="0" nillable="true"/></xs:sequence></xs:complexType>
    <xs:unique name="tags"><xs:selector xpath="r"/><xs:field xpath="@tag"/></xs:unique></xs:element>"#;

fn schema(dir: &tempfile::TempDir, include: &str) -> Rig {
    let text = format!(r#"<xs:schema {XS}><xs:include schemaLocation="{include}"/>{BATCH}</xs:schema>"#);
    Rig::new(ValidateXml::DESCRIPTOR).set("Schema File", save(dir, "batch.xsd", &text))
}

#[test]
fn judges_as_xmllint_does() {
    let dir = tempfile::TempDir::with_prefix("my schemas").unwrap();
    save(&dir, "types.xsd", &format!("<xs:schema {XS}>{TYPES}</xs:schema>"));
    let many: String = (0..5000).map(|number| format!("<r tag='Ä-{number}'>994.44</r>\r\n")).collect();
    let nil = "<r tag='A-1'>1</r><end xmlns:i='http://www.w3.org/2001/XMLSchema-instance' i:nil='true'/>";
    let bodies = [
        "<r tag='A-1'>1000</r>",
        &many,
        nil,
        "",
        "<r tag='a-1'>1</r>",
        "<r tag='A-1'>1.005</r>",
        "<r tag='A-1' on='2023-02-29'>1</r>",
        "<r tag='A-1'>1</r><r tag=' A-1'>2</r>",
        "<end>1</end><r tag='A-1'>1</r>",
        "<r tag='A-1'>1",
    ];
    let mut documents = bodies.map(|body| format!("\u{feff}<batch>{body}</batch>")).to_vec();
    documents.push("<other/>".to_owned());
    let out = documents.iter().fold(schema(&dir, "types.xsd"), Rig::input).run();
    documents.retain(|document| {
        save(&dir, "document.xml", document);
        let mut xmllint = weir_rig::command("xmllint");
        xmllint
            .current_dir(&dir)
            .args(["--noout", "--schema", "batch.xsd", "document.xml"])
            .output()
            .unwrap()
            .status
            .success()
    });
    assert_eq!(documents.len(), 2);
    assert!(out.texts("valid") == documents);
    let fault = out.on("invalid")[0].attribute("validatexml.invalid.error");
    assert!(fault.starts_with("/batch[1]/r[1]: "), "{fault}");
}

#[test]
fn without_a_schema_the_xml_must_be_well_formed() {
    let rig = || Rig::new(ValidateXml::DESCRIPTOR);
    let out = rig().input("<a><b/></a>").input("<a><b></a>").input("<p:a/>").input("").run();
    assert_eq!((out.texts("valid"), out.on("invalid").len()), (vec!["<a><b/></a>".to_owned()], 3));
    let out = rig().set("XML Source Attribute", "xml").input_with("has it", &[("xml", "<a/>")]).input("<a/>").run();
    assert_eq!([out.texts("valid"), out.texts("invalid")], [["has it"], ["<a/>"]]);
}

#[test]
fn a_schema_must_be_whole_and_in_files() {
    let (dir, server) = (tempfile::tempdir().unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    for include in ["missing.xsd".to_owned(), format!("http://{}/types.xsd", server.local_addr().unwrap())] {
        assert!(!schema(&dir, &include).problems().is_empty());
    }
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}
