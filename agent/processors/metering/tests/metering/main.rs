//! AggregateRecord and FilterChanges.

mod aggregate;
mod filter;

use serde_json::{Value, json};
use weir_api::Descriptor;
use weir_testkit::{Outputs, Rig};

fn rig(descriptor: &'static Descriptor) -> Rig {
    Rig::new(descriptor)
        .knowing(weir_processors_json::COMPONENTS)
        .set("Record Reader", "json")
        .set("Record Writer", "json")
}

/// Each with its name, its time in seconds, and its value.
fn readings(rows: &[(&str, i64, f64)]) -> String {
    let record = |&(name, time, value): &(&str, i64, f64)| json!({"device": "m", "name": name, "time": time * 1000, "value": value});
    rows.iter().map(record).collect::<Value>().to_string()
}

fn records(out: &Outputs, route: &str) -> Vec<Value> {
    out.on(route).iter().flat_map(|item| serde_json::from_slice::<Vec<Value>>(&item.content).unwrap()).collect()
}

/// Some fields of each record, with times in seconds.
fn shown(out: &Outputs, route: &str, fields: &[&str]) -> Vec<String> {
    let field = |record: &Value, name: &str| match name {
        "time" => (record[name].as_i64().unwrap() / 1000).to_string(),
        _ => record[name].to_string().replace('"', ""),
    };
    records(out, route)
        .iter()
        .map(|record| fields.iter().map(|name| field(record, name)).collect::<Vec<_>>().join(" "))
        .collect()
}
