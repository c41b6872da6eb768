//! Flows as the server handles them: read without touching this machine, checked, and filled in.

pub mod catalog;
pub mod check;
pub mod render;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use weir_flow::{Context, Dialect, Findings, Flow};

use crate::error::{Error, Result};
use crate::model::{FlowVersion, Parameter};
use crate::server::Fleet;
use crate::store::State;

/// Stands for any value that only the device knows.
const UNKNOWN: &str = "unknown";

pub async fn bytes_of(fleet: &Fleet, flow: &FlowVersion) -> Result<bytes::Bytes> {
    fleet.store.cached_blob(format!("flow/{}", flow.sha256)).await
}

pub async fn text_of(fleet: &Fleet, flow: &FlowVersion) -> Result<String> {
    String::from_utf8(bytes_of(fleet, flow).await?.to_vec()).map_err(Error::internal)
}

/// The names in each `#{name}` or `#{'name'}`.
pub fn mentions(text: &str) -> BTreeSet<String> {
    let names = text.split("#{").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.trim().trim_matches('\'')));
    names.filter(|name| is_parameter_name(name)).map(str::to_owned).collect()
}

pub fn is_parameter_name(name: &str) -> bool {
    (1..=128).contains(&name.len()) && name.chars().all(|c| c == ' ' || crate::model::is_name_character(c))
}

/// The device's own value, else its class's, for each parameter that the flow mentions; with its name in the store.
pub fn parameters_for(state: &State, device: &str, flow: &FlowVersion) -> BTreeMap<String, (String, Arc<Parameter>)> {
    let find = |name: &String| {
        let places = [format!("device/{device}/{name}"), format!("class/{}/{name}", flow.class)];
        places.into_iter().find_map(|place| state.parameters.get(&place).cloned().map(|it| (name.clone(), (place, it))))
    };
    flow.mentions.iter().filter_map(find).collect()
}

/// Reads a flow as a device would that has the parameters `given`. No file or variable of this machine is looked at.
pub fn read(
    text: &str,
    version: &FlowVersion,
    dialect: Option<Dialect>,
    given: &BTreeSet<String>,
    findings: &mut Findings,
) -> Option<Flow> {
    let secrets = given.iter().map(|name| (name.clone(), UNKNOWN.to_owned())).collect();
    let assets = |id: &str| version.assets.iter().any(|asset| asset.id == id).then(|| PathBuf::from(id));
    let context = Context {
        dialect: dialect.or_else(|| version.dialect.as_ref()?.parse().ok()),
        assets: Some(&assets),
        secrets: &secrets,
        elsewhere: true,
        ..Context::new(Path::new("/"))
    };
    weir_flow::read(text, context, findings)
}
