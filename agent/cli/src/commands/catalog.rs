//! `weir catalog`.

use std::io::Write;

use serde_json::{Value, json};
use weir_api::{Descriptor, PropertyInfo, RouteInfo, ValueKind};
use weir_engine::check::{Catalog, LeftOut, is_service};
use weir_flow::Dialect;

use crate::failure::Outcome;
use crate::{families, reference, text};

#[derive(clap::Args)]
pub struct ShowCatalog {
    /// The type to describe, by any of its names
    #[arg(value_name = "TYPE")]
    name: Option<String>,
    /// Print an array of {name, kind, aliases, feature, available, properties, relationships}
    #[arg(long)]
    json: bool,
}

impl ShowCatalog {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        let catalog = families::catalog();
        let (mut built_in, mut left_out) = (families::built_in(), catalog.left_out.clone());
        if let Some(name) = &self.name {
            let found = catalog.find(name).map(|descriptor| descriptor.name);
            built_in.retain(|(descriptor, _)| Some(descriptor.name) == found);
            left_out.retain(|absent| self.json && found.is_none() && absent.answers_to(name));
            if built_in.is_empty() && left_out.is_empty() {
                return Err(catalog.explain_absence(name).into());
            }
        }
        if self.json {
            let available = built_in.iter().map(|(descriptor, feature)| describe(descriptor, feature, &catalog));
            text::json(out, &available.chain(left_out.iter().map(describe_absent)).collect::<Vec<_>>())?;
        } else if let (Some(_), [(descriptor, feature)]) = (&self.name, built_in.as_slice()) {
            out.write_all(reference::page(descriptor, feature, &catalog).as_bytes())?;
        } else {
            let row = |name: &str, is_service, text| [name.to_owned(), reference::kind(is_service).to_owned(), text];
            let available = built_in
                .iter()
                .map(|(it, _)| row(it.name, is_service(it), reference::summary(it) + &reference::shortly(it)));
            let remark = |feature| format!("(left out; build with `--features {feature}`)");
            text::table(
                out,
                available.chain(left_out.iter().map(|it| row(it.name, it.is_service, remark(it.feature)))),
            )?;
        }
        Ok(())
    }
}

fn describe(descriptor: &Descriptor, feature: &str, catalog: &Catalog) -> Value {
    json!({
        "name": descriptor.name,
        "kind": reference::kind(is_service(descriptor)),
        "aliases": descriptor.aliases,
        "short_names": descriptor.short_names(),
        "feature": feature,
        "available": true,
        "description": descriptor.doc,
        "properties": descriptor.properties().map(|info| property(info, catalog)).collect::<Vec<_>>(),
        "dynamic_properties": descriptor.dynamic().map(|(doc, _)| doc),
        "relationships": descriptor.routes.iter().map(relationship).collect::<Vec<_>>(),
    })
}

fn describe_absent(absent: &LeftOut) -> Value {
    json!({
        "name": absent.name,
        "kind": reference::kind(absent.is_service),
        "aliases": absent.aliases,
        "feature": absent.feature,
        "available": false,
        "properties": [],
        "relationships": [],
    })
}

fn property(info: &PropertyInfo, catalog: &Catalog) -> Value {
    let allowed = match info.value.kind {
        ValueKind::Choice(choices) => choices.iter().map(|choice| choice.name).collect(),
        other => Vec::from_iter(reference::providers(other, catalog).iter().map(|it| it.name)),
    };
    json!({
        "name": info.name,
        "key": reference::key(info.name),
        "aliases": info.aliases,
        "description": info.doc,
        "type": reference::value_kind(info.value.kind),
        "allowed": allowed,
        "short_names": reference::short_names(info.value.kind, catalog),
        "required": reference::is_required(info),
        "default": info.default(Dialect::Native),
        "java_default": info.default(Dialect::Java),
        "cpp_default": info.default(Dialect::Cpp),
        "expression": info.value.expression || info.expand,
        "secret": info.value.secret,
    })
}

fn relationship(route: &RouteInfo) -> Value {
    let role = format!("{:?}", route.role).to_lowercase();
    json!({ "name": route.name, "aliases": route.aliases, "description": route.doc, "role": role })
}
