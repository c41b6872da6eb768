use weir_processors_json::{JsonLinesWriter, JsonRecordSetWriter};

use super::{reading, rig};

const LOG: &str = "{\"status\":\"200\",\"size\":1.50}\n{\"status\":\"404\",\"size\":2}\n";

#[test]
fn each_query_has_its_output() {
    let queries = [
        ("found", "SELECT *, 'plant-7' AS site FROM FLOWFILE WHERE status <> '404'"),
        ("first", "SELECT status FROM FLOWFILE LIMIT 1"),
        ("all", "SELECT * FROM FLOWFILE"),
        ("count", "SELECT COUNT(*) AS n FROM FLOWFILE UNION ALL SELECT 0"),
        ("none", "SELECT * FROM FLOWFILE WHERE size > 5"),
    ];
    let out = rig().dynamic_all(&queries).input_with(LOG, &[("origin", "web")]).run();
    assert_eq!(out.texts("found"), ["{\"status\":\"200\",\"size\":1.50,\"site\":\"plant-7\"}\n"]);
    assert_eq!(out.texts("first"), ["{\"status\":\"200\"}\n"]);
    assert_eq!(out.texts("count"), ["{\"n\":2}\n{\"n\":0}\n"]);
    assert_eq!([out.texts("all"), out.texts("original")], [[LOG], [LOG]]);
    assert_eq!(out.one("original").attribute("QueryRecord.Route"), "original");
    let attributes = ["QueryRecord.Route", "record.count", "origin"].map(|name| out.one("none").attribute(name));
    assert_eq!(attributes, ["none", "0", "web"]);

    let out = rig().dynamic_all(&queries).set("include-zero-record-flowfiles", "false").input(LOG).run();
    assert_eq!((out.on("none").len(), out.on("all").len()), (0, 1));
}

#[test]
fn a_failure_leaves_no_result() {
    let queries = [("good", "SELECT * FROM FLOWFILE"), ("bad", "SELECT 1 / (status - 404) FROM FLOWFILE")];
    let out = rig().dynamic_all(&queries).input(LOG).input("{\"status\":1} {").run();
    assert!(["good", "bad", "original"].iter().all(|route| out.on(route).is_empty()));
    assert_eq!(out.texts("failure"), [LOG, "{\"status\":1} {"]);
    assert!(out.on("failure").iter().all(|item| item.attribute("QueryRecord.Route") == "failure"));
}

#[test]
fn a_writers_schema_does_not_change_what_other_queries_see() {
    let schema = r#"{"type":"record","name":"r","fields":[{"name":"size","type":"string"}]}"#;
    let settings = [("Schema Access Strategy", "schema-text-property"), ("Schema Text", schema)];
    let queries =
        ["200", "404", "2%"].map(|status| format!("SELECT *, 1 AS one FROM FLOWFILE WHERE status LIKE '{status}'"));
    let rig = reading(&[]).service("Record Writer", JsonLinesWriter::DESCRIPTOR, &settings);
    let out = rig.dynamic("a", &queries[0]).dynamic("b", &queries[1]).dynamic("c", &queries[2]).input(LOG).run();
    assert_eq!(
        ["a", "b", "c"].map(|route| out.one(route).text()),
        ["1.50", "2", "1.50"].map(|it| format!("{{\"size\":\"{it}\"}}\n"))
    );
}

#[test]
fn the_result_has_a_schema_even_when_empty() {
    let sql = "SELECT status, COUNT(*) AS n, CAST(MAX(size) AS DECIMAL) AS d FROM FLOWFILE WHERE FALSE GROUP BY status";
    let rig = reading(&[]).service(
        "Record Writer",
        JsonRecordSetWriter::DESCRIPTOR,
        &[("Schema Write Strategy", "full-schema-attribute")],
    );
    let out =
        rig.set("dbf-default-precision", "12").set("Default Decimal Scale", "3").dynamic("q", sql).input(LOG).run();
    let schema: serde_json::Value = serde_json::from_str(out.one("q").attribute("avro.schema")).unwrap();
    let kinds = [0, 1, 2].map(|index| schema["fields"][index]["type"].to_string());
    assert!(kinds[0].contains("string") && kinds[1].contains("long"), "{schema}");
    assert!(kinds[2].contains(r#""precision":12"#) && kinds[2].contains(r#""scale":3"#), "{schema}");
}

#[test]
fn results_that_begin_alike_may_each_outgrow_their_schema() {
    let settings = [("Schema Write Strategy", "full-schema-attribute")];
    let rig = reading(&[]).service("Record Writer", JsonRecordSetWriter::DESCRIPTOR, &settings);
    let queries = ["a", "b"].map(|name| format!("SELECT RPATH(r, '/{name}') AS v FROM FLOWFILE"));
    let out = rig.dynamic("a", &queries[0]).dynamic("b", &queries[1]).input(r#"{"r":{}} {"r":{"a":1,"b":"x"}}"#).run();
    assert_eq!([out.one("a").text(), out.one("b").text()], [r#"[{"v":null},{"v":1}]"#, r#"[{"v":null},{"v":"x"}]"#]);
}

#[test]
fn maps_and_decimals_of_a_given_schema() {
    let schema = r#"{"type":"record","name":"r","fields":[{"name":"m","type":{"type":"map","values":"string"}},
        {"name":"d","type":{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}}]}"#;
    let rig = reading(&[("Schema Access Strategy", "schema-text-property"), ("Schema Text", schema)]);
    let rig = rig.service("Record Writer", JsonLinesWriter::DESCRIPTOR, &[]);
    let sql = "SELECT RPATH(m, '.[''k'']') a, m['k'] b, d * 3 c FROM FLOWFILE";
    let out = rig.dynamic("q", sql).input(r#"{"m":{"k":"v"},"d":0.10}"#).run();
    assert_eq!(out.texts("q"), ["{\"a\":\"v\",\"b\":\"v\",\"c\":0.30}\n"]);
}

#[test]
fn one_query_follows_changing_schemas() {
    let rig = rig().dynamic("q", "SELECT b FROM FLOWFILE");
    let out = rig.input(r#"{"a":1,"b":2}"#).input(r#"{"b":3}"#).input(r#"{"a":1,"b":4}"#).run();
    assert_eq!(out.texts("q").concat(), "{\"b\":2}\n{\"b\":3}\n{\"b\":4}\n");
}

#[test]
fn needs_a_query_with_a_name_of_its_own() {
    assert!(rig().problems().contains("there is no query"));
    assert!(rig().dynamic("failure", "SELECT 1").problems().contains("built-in output"));
}
