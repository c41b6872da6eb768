//! The manifest, made from the declarations of this build's types whenever it is asked for.

use serde_json::{Value, json};
use weir_api::{Descriptor, Dialect, Factory, Input, PropertyInfo, ValueKind};
use weir_c2::{
    AllowableValue, BuildInfo, Bundle, ComponentType, Components, Manifest, PropertyType, Relationship,
    SupportedOperation, TypeName, sha256,
};
use weir_engine::check::{Catalog, is_service};

use crate::Plain;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const NAME: &str = "weir";

/// Verbs with their operands: for any agent, and for one that is not enrolled.
const OPERATIONS: &[(&str, &[&str])] = &[
    ("acknowledge", &[]),
    ("heartbeat", &[]),
    ("describe", &["manifest"]),
    ("transfer", &["debug"]),
    ("start", &["flow", "processor"]),
    ("stop", &["flow", "processor"]),
    ("pause", &[]),
    ("resume", &[]),
    ("restart", &[]),
];
const PLAIN_OPERATIONS: &[(&str, &[&str])] =
    &[("update", &["configuration", "properties", "asset"]), ("sync", &["resource"])];

/// Of what the manifest depends on, since making it would bring every description into memory.
pub fn hash(catalog: &Catalog, plain: Option<&Plain>) -> String {
    let types: Vec<_> = catalog.components.iter().map(|it| it.name).collect();
    sha256(json!([VERSION, std::env::consts::ARCH, types, plain.map(Plain::changeable)]).to_string().as_bytes())
}

pub fn build(catalog: &Catalog, plain: Option<&Plain>) -> Manifest {
    let dialect = plain.map_or(Dialect::Native, |plain| plain.dialect);
    let of_kind = |services| {
        let descriptors = catalog.components.iter().filter(|it| is_service(it) == services);
        descriptors.map(|descriptor| component(descriptor, catalog, dialect)).collect()
    };
    let component_manifest = Components { processors: of_kind(false), controller_services: of_kind(true) };
    let spelt = |name: &str| if dialect == Dialect::Cpp { name.to_owned() } else { name.to_ascii_uppercase() };
    let operations = OPERATIONS.iter().chain(plain.map_or(&[][..], |_| PLAIN_OPERATIONS)).map(|(verb, operands)| {
        SupportedOperation {
            verb: spelt(verb),
            properties: operands.iter().map(|operand| (spelt(operand), details(operand, plain))).collect(),
        }
    });
    let target_arch = Some(std::env::consts::ARCH.to_owned());
    Manifest {
        identifier: NAME.to_owned(),
        // A plain server picks the format of its flows by this.
        agent_type: match dialect {
            Dialect::Native => NAME,
            Dialect::Java => "minifi-java",
            Dialect::Cpp => "cpp",
        }
        .to_owned(),
        version: VERSION.to_owned(),
        build_info: BuildInfo { version: VERSION.to_owned(), compiler: "rustc".to_owned(), target_arch },
        bundles: vec![Bundle {
            group: NAME.to_owned(),
            artifact: NAME.to_owned(),
            version: VERSION.to_owned(),
            component_manifest,
        }],
        scheduling_defaults: json!({
            "defaultSchedulingStrategy": "TIMER_DRIVEN",
            "defaultSchedulingPeriodMillis": 0,
            "penalizationPeriodMillis": 30_000,
            "yieldDurationMillis": 1000,
            "defaultRunDurationNanos": 0,
            "defaultMaxConcurrentTasks": if dialect == Dialect::Cpp { json!(1) } else { json!("1") },
        }),
        supported_operations: operations.collect(),
    }
}

fn details(operand: &str, plain: Option<&Plain>) -> Value {
    let available = plain.into_iter().flat_map(Plain::changeable);
    let available =
        available.map(|(name, value)| json!({"propertyName": name, "propertyValue": value, "validator": "VALID"}));
    match operand {
        "properties" => json!({"availableProperties": available.collect::<Vec<_>>()}),
        "resource" => json!({"resolveAssetReferences": true}),
        _ => json!({}),
    }
}

fn component(descriptor: &Descriptor, catalog: &Catalog, dialect: Dialect) -> ComponentType {
    let properties = descriptor.properties().map(|info| (info.name.to_owned(), property(info, catalog, dialect)));
    let mut component = ComponentType {
        name: descriptor.name.to_owned(),
        aliases: aliases(descriptor.aliases, dialect),
        type_description: summary(descriptor.doc),
        property_descriptors: properties.collect(),
        supports_dynamic_properties: descriptor.dynamic().is_some(),
        ..ComponentType::default()
    };
    if let Factory::Service { provides, .. } = descriptor.factory {
        component.provided_api_implementations.extend(interface(provides(), catalog));
        return component;
    }
    let input = match descriptor.input {
        Input::Required => "INPUT_REQUIRED",
        Input::Optional => "INPUT_ALLOWED",
        Input::Forbidden => "INPUT_FORBIDDEN",
    };
    let routes = descriptor
        .routes
        .iter()
        .filter(|route| dialect == Dialect::Native || route.only.is_none_or(|only| only == dialect));
    ComponentType {
        input_requirement: Some(input.to_owned()),
        supported_relationships: routes
            .map(|it| Relationship { name: it.name.to_owned(), description: summary(it.doc) })
            .collect(),
        // Routes are added only while building, and are named by dynamic properties.
        supports_dynamic_relationships: Some(component.supports_dynamic_properties),
        trigger_serially: (dialect != Dialect::Cpp).then_some(descriptor.serial),
        is_single_threaded: (dialect == Dialect::Cpp).then_some(descriptor.serial),
        ..component
    }
}

fn property(info: &PropertyInfo, catalog: &Catalog, dialect: Dialect) -> PropertyType {
    let choices = if let ValueKind::Choice(choices) = info.value.kind { choices } else { &[] };
    PropertyType {
        name: info.name.to_owned(),
        display_name: Some(info.name.to_owned()),
        aliases: aliases(info.aliases, dialect),
        description: summary(info.doc),
        required: !info.value.optional,
        sensitive: info.value.secret,
        default_value: info.default(dialect).into(),
        allowable_values: choices
            .iter()
            .map(|it| AllowableValue { value: it.name.into(), display_name: it.name.into() })
            .collect(),
        expression_language_scope: Some(if info.value.expression { "FLOWFILE_ATTRIBUTES" } else { "NONE" }.to_owned()),
        type_provided_by_value: if let ValueKind::Service(wanted) = info.value.kind {
            interface(wanted(), catalog)
        } else {
            None
        },
    }
}

/// What services provide has no name of its own, so it goes by that of the first type which provides it.
fn interface(provided: std::any::TypeId, catalog: &Catalog) -> Option<TypeName> {
    let first = catalog
        .components
        .iter()
        .find(|it| matches!(it.factory, Factory::Service { provides, .. } if provides() == provided))?;
    Some(TypeName { name: first.name.to_owned(), group: NAME.to_owned(), artifact: NAME.to_owned() })
}

/// Only weir's own server knows of them.
fn aliases(names: &[&str], dialect: Dialect) -> Vec<String> {
    names.iter().filter(|_| dialect == Dialect::Native).map(|&name| name.to_owned()).collect()
}

fn summary(doc: &str) -> String {
    doc.split("\n\n").next().unwrap_or_default().replace('\n', " ")
}
