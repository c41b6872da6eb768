//! Turning a flow of any format into weir's own YAML.

use weir_api::{Field, ValueInfo, ValueKind};
use weir_flow::{Component, Context, Finding, Kind, Meaning, Place, Property};

use super::{Catalog, dialect, native_key, read};

/// The flow as native YAML, unless its file is malformed, and what reading it has found. It need not be able to run:
/// types, files and secrets may be missing here.
pub fn convert(text: &str, context: Context, catalog: &Catalog) -> (Option<String>, Vec<Finding>) {
    let (flow, mut findings) = read(text, context, catalog);
    let converted = flow.filter(|_| !findings.is_malformed()).map(|flow| {
        let dialect = dialect::shown(&flow, catalog, &mut findings);
        if dialect.is_none() {
            let message =
                "the file does not show which MiNiFi agent it is for; `--dialect` writes that into the result";
            findings.warning(Kind::Dialect, Place::default(), message);
        }
        weir_flow::print(&flow, dialect, &|component, property| meaning(component, property, flow.imported, catalog))
    });
    (converted, findings.into_sorted())
}

fn meaning(component: &Component, property: &Property, is_imported: bool, catalog: &Catalog) -> Meaning {
    let Some(descriptor) = catalog.find(&component.type_name) else { return Meaning::Unknown };
    let names_service = |info: ValueInfo| matches!(info.kind, ValueKind::Service(_));
    match (descriptor.field(&property.name).filter(|_| !property.dynamic), descriptor.dynamic()) {
        (Some(Field::Property(info)), _) => {
            Meaning::Own { key: native_key(info.name), names_service: names_service(info.value) }
        }
        (None, Some((_, info))) if is_imported || property.dynamic => {
            Meaning::Dynamic { names_service: names_service(info) }
        }
        _ => Meaning::Other,
    }
}
