use weir_api::Dialect;
use weir_processors_records::InferAvroSchema;
use weir_record::Schema;
use weir_testkit::Rig;

fn rig() -> Rig {
    Rig::new(InferAvroSchema::DESCRIPTOR).set("Avro Record Name", "plant.Reading")
}

fn fields(avro: &str) -> String {
    let schema = Schema::from_avro(avro).unwrap();
    assert_eq!(schema.name.as_deref(), Some("plant.Reading"));
    format!("{schema:?}")
}

#[test]
fn the_mime_type_picks_the_format() {
    let rig = rig().set("Number Of Records To Analyze", 2);
    let rig = rig.input_with(r#"{"a":1} {"b":[1.5]} {"c":"#, &[("mime.type", "application/json"), ("filename", "f")]);
    let out = rig.input_with("id;zip\r\n1;007\r\n", &[("mime.type", "text/csv; charset=utf-8")]).input("?").run();
    let found = Vec::from_iter(out.texts("success").iter().map(|avro| fields(avro)));
    assert_eq!(found, ["{a: int, b: array of double}", "{id: long, zip: string}"]);
    assert_eq!(out.on("success")[0].attribute("filename"), "f.avro");
    assert_eq!(out.texts("unsupported content"), ["?"]);
}

#[test]
fn a_header_definition_names_the_columns() {
    let rig = rig().dialect(Dialect::Java).set_all(&[
        ("Input Content Type", "csv"),
        ("Schema Output Destination", "flowfile-attribute"),
        ("Get CSV Header Definition From Data", "false"),
        ("CSV Header Definition", "name, t"),
        ("CSV Header Line Skip Count", "1"),
    ]);
    let out = rig.input("export\n'a,b',1.5\nc,2\n").input("export\n1,2,3\n").run();
    assert_eq!(fields(out.one("success").attribute("inferred.avro.schema")), "{name: string, t: double}");
    assert_eq!(out.texts("success"), out.texts("original"));
    assert_eq!(out.texts("failure"), ["export\n1,2,3\n"]);
}
