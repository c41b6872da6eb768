//! The JSON Schema of native flows, for editors. `frame.json` is the part that does not depend on the types.

use serde_json::{Map, Value, json};
use weir::reference::{key, one_line, short_names, summary};
use weir_api::{Descriptor, Field, PropertyInfo, ValueKind};
use weir_engine::check::{Catalog, is_service};
use weir_flow::{Dialect, PROCESSOR_KEYS, SERVICE_KEYS};

pub fn text(catalog: &Catalog) -> String {
    let mut schema: Value = serde_json::from_str(include_str!("frame.json")).unwrap();
    let definitions = &mut schema["definitions"];
    for key in PROCESSOR_KEYS {
        assert!(definitions["processor"]["properties"].get(key).is_some(), "frame.json lacks `{key}`");
    }
    for (kind, of_services) in [("processor", false), ("service", true)] {
        let (mut all_names, mut cases) = (Vec::new(), Vec::new());
        for descriptor in catalog.components.iter().filter(|it| is_service(it) == of_services) {
            let names = [&[descriptor.name], descriptor.aliases].concat();
            let condition = json!({ "properties": { "type": { "enum": names } }, "required": ["type"] });
            cases.push(json!({ "if": condition, "then": link(descriptor.name) }));
            all_names.extend(names);
            definitions[descriptor.name] = component(descriptor, catalog);
        }
        definitions[kind]["properties"]["type"] = json!({ "enum": all_names });
        definitions[kind]["allOf"] = cases.into();
    }
    schema.sort_all_objects();
    layout(&schema, 4) + "\n"
}

fn link(definition: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{definition}") })
}

fn component(descriptor: &Descriptor, catalog: &Catalog) -> Value {
    let own = if is_service(descriptor) { SERVICE_KEYS } else { PROCESSOR_KEYS };
    let own = own.iter().filter(|key| **key != "dynamic" || descriptor.dynamic().is_some());
    let mut properties: Map<_, _> = own.map(|key| ((*key).to_owned(), Value::Bool(true))).collect();
    for field in descriptor.all_fields() {
        match field {
            Field::Property(info) => {
                properties.insert(key(info.name), property(info, catalog));
                for alias in info.aliases {
                    let same = link(&format!("{}/properties/{}", descriptor.name, key(info.name).replace(' ', "%20")));
                    properties.entry(key(alias)).or_insert(same);
                }
            }
            Field::Unsupported(it) if it.inert => {
                properties.insert(key(it.name), json!({ "description": format!("No effect: {}.", it.reason) }));
            }
            _ => {}
        }
    }
    json!({ "description": summary(descriptor), "properties": properties, "additionalProperties": false })
}

/// Any value may be a parameter or come from a file, so choices are offered and left for `weir check` to enforce.
fn property(info: &PropertyInfo, catalog: &Catalog) -> Value {
    let mut forms = vec![link("value")];
    match info.value.kind {
        ValueKind::Choice(choices) => forms.push(json!({ "enum": Vec::from_iter(choices.iter().map(|it| it.name)) })),
        ValueKind::Boolean => forms.push(json!({ "type": "boolean" })),
        ValueKind::Service(_) => forms.push(link("service")),
        _ => {}
    }
    let short_names = short_names(info.value.kind, catalog);
    forms.extend((!short_names.is_empty()).then(|| json!({ "enum": short_names })));
    let mut property = json!({ "description": one_line(info.doc), "anyOf": forms });
    if let Some(default) = info.default(Dialect::Native) {
        property["default"] = default.into();
    }
    property
}

/// Spreads only the outer levels over lines, which gives one line to each property.
fn layout(value: &Value, levels: usize) -> String {
    let (entries, open, close): (Vec<_>, _, _) = match value {
        Value::Object(members) if levels > 0 => {
            let member = |(key, value): (&String, _)| format!("{}: {}", json!(key), layout(value, levels - 1));
            (members.iter().map(member).collect(), '{', '}')
        }
        Value::Array(items) if levels > 0 => (items.iter().map(Value::to_string).collect(), '[', ']'),
        _ => return value.to_string(),
    };
    format!("{open}\n  {}\n{close}", entries.join(",\n").replace('\n', "\n  "))
}
