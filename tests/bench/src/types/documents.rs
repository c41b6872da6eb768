//! The types that split, reshape and validate JSON, XML, HTML, CSV and lines of logs.

use std::fs;

use serde_json::json;

use super::items::Items;
use super::{Case, Run};
use crate::inputs::Row;

const SCHEMA: &str = r#"<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"><xs:element name="table"><xs:complexType>
    <xs:sequence><xs:element name="tr" maxOccurs="unbounded"><xs:complexType><xs:sequence>
    <xs:element name="th" type="xs:token"/><xs:element name="td" type="xs:decimal"/></xs:sequence>
    <xs:attribute name="title" type="xs:dateTime"/></xs:complexType></xs:element></xs:sequence>
    </xs:complexType></xs:element></xs:schema>"#;
pub const CASES: &[Case] = &[
    ("SplitJson", |run| {
        run.pass(&objects(run, ["[", ",", "]"]), json!({ "type": "SplitJson", "jsonpath_expression": "$" }), "split")
    }),
    ("FlattenJson", |run| {
        let flatten = json!({ "type": "FlattenJson", "flatten_mode": "normal" });
        run.pass(&objects(small(run)?, ["[", ",", "]"]), flatten, "success")
    }),
    ("ValidateJson", |run| {
        let schema = r#"{"required": ["id"], "properties": {"temperature": {"type": "number", "maximum": 50}}}"#;
        let validate =
            json!({ "type": "ValidateJson", "json_schema": schema, "input_format": "JSON_LINES", "drop": ["invalid"] });
        run.pass(&objects(run, ["", "\n", "\n"]), validate, "valid")
    }),
    ("ValidateCsv", |run| {
        let items = run.records(["", "\n", "\n"], |rng, id| Row::new(rng, id, 5_000).csv());
        let schema = "NotNull, Strlen(12), ParseLong, Null, DMinMax(-20, 50), ParseInt, ParseBool, NotNull, Null";
        run.pass(&items, json!({ "type": "ValidateCsv", "schema": schema, "header": false, "drop": ["invalid"] }), "valid")
    }),
    ("ExtractGrok", |run| {
        let extract = json!({
            "type": "ExtractGrok", "grok_expression": "%{COMMONAPACHELOG}", "named_captures_only": true,
            "drop": ["unmatched"],
        });
        run.pass(&run.text(), extract, "matched")
    }),
    ("SplitXml", |run| run.pass(&table(run), json!({ "type": "SplitXml" }), "split")),
    ("ValidateXml", |run| {
        let schema = run.new_dir().join("table.xsd");
        fs::write(&schema, SCHEMA).expect("the schema is written");
        run.pass(&table(run), json!({ "type": "ValidateXml", "schema_file": schema, "drop": ["invalid"] }), "valid")
    }),
    ("EvaluateXPath", |run| {
        let evaluate =
            json!({ "type": "EvaluateXPath", "destination": "flowfile-attribute", "dynamic": { "first": "/table/tr/td" } });
        run.pass(&table(small(run)?), evaluate, "matched")
    }),
    ("GetHTMLElement", |run| {
        let get = json!({ "type": "GetHTMLElement", "css_selector": "td", "drop": ["element not found"] });
        run.pass(&table(small(run)?), get, "success")
    }),
    ("ModifyHTMLElement", |run| {
        let modify = json!({
            "type": "ModifyHTMLElement", "css_selector": "td", "output_type": "Text", "modified_value": "hidden",
            "drop": ["element not found"],
        });
        run.pass(&table(small(run)?), modify, "success")
    }),
    ("PutHTMLElement", |run| {
        let put =
            json!({ "type": "PutHTMLElement", "css_selector": "td", "put_value": "<i>K</i>", "drop": ["element not found"] });
        run.pass(&table(small(run)?), put, "success")
    }),
];

/// For types that hold the whole document, and so refuse 100 MB.
fn small<'r, 'a>(run: &'r Run<'a>) -> Option<&'r Run<'a>> {
    (!run.is_large).then_some(run)
}

fn objects(run: &Run, layout: [&str; 3]) -> Items {
    run.records(layout, |rng, id| Row::new(rng, id, 5_000).json())
}

/// Both XML and HTML.
fn table(run: &Run) -> Items {
    run.records(["<table>", "\n", "</table>"], |rng, id| {
        let Row { device, time, temperature, .. } = Row::new(rng, id, 5_000);
        format!(r#"<tr title="{time}"><th>{device}</th><td>{temperature}</td></tr>"#)
    })
}
