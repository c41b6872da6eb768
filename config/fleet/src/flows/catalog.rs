//! What a manifest says that a check needs. It is stored once under its own hash. The hash that an agent claims is
//! believed only for that agent, so that no device can speak for another's manifest.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_c2::{ComponentType, Description, Manifest, scalar, sha256};
use weir_flow::{normalize, without_package};

use crate::error::{Error, Result};
use crate::model::{Agent, clipped, now};
use crate::server::Fleet;

#[derive(Serialize, Deserialize)]
pub struct Catalog {
    pub agent: Agent,
    pub version: String,
    pub types: Vec<Type>,
    /// Indexes of `types`, by every normalized name.
    names: BTreeMap<String, usize>,
    pub stored: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Type {
    pub name: String,
    pub is_service: bool,
    pub properties: Vec<Property>,
    pub has_dynamic_properties: bool,
    /// Absent if a flow can add its own.
    pub relationships: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
pub struct Property {
    pub name: String,
    /// Normalized.
    pub spellings: Vec<String>,
    /// It is required and has no default.
    pub is_needed: bool,
    pub is_sensitive: bool,
    pub choices: Vec<String>,
}

impl Catalog {
    fn of(manifest: &Manifest, is_enrolled: bool) -> Self {
        let (mut types, mut names) = (Vec::new(), BTreeMap::new());
        let processors = manifest.processors().map(|it| (it, false));
        for (component, is_service) in processors.chain(manifest.services().map(|it| (it, true))) {
            for name in component.aliases.iter().chain([&component.name]) {
                names.entry(normalize(without_package(name))).or_insert(types.len());
            }
            types.push(Type::of(component, is_service));
        }
        let agent = match manifest.agent_type.as_str() {
            "weir" => Agent::Weir,
            _ if is_enrolled => Agent::Weir,
            "cpp" => Agent::MinifiCpp,
            _ => Agent::MinifiJava,
        };
        let version = if manifest.version.is_empty() { &manifest.build_info.version } else { &manifest.version };
        Self { agent, version: clipped(version, 64), types, names, stored: 0 }
    }

    pub fn find(&self, written: &str) -> Option<&Type> {
        self.types.get(*self.names.get(&normalize(without_package(written)))?)
    }
}

impl Type {
    fn of(component: &ComponentType, is_service: bool) -> Self {
        let properties = component.property_descriptors.iter().map(|(name, it)| {
            let spellings = [name].into_iter().chain(&it.display_name).chain(&it.aliases).map(|name| normalize(name));
            let choices = it.allowable_values.iter().flat_map(|choice| [&choice.value, &choice.display_name]);
            let mut choices: Vec<_> =
                choices.filter_map(scalar).filter(|_| it.type_provided_by_value.is_none()).collect();
            choices.dedup();
            let is_needed = it.required && it.default_value.is_null();
            Property {
                name: name.clone(),
                spellings: spellings.collect(),
                is_needed,
                is_sensitive: it.sensitive,
                choices,
            }
        });
        let relationships = component.supported_relationships.iter().map(|it| it.name.clone()).collect();
        Self {
            name: without_package(&component.name).to_owned(),
            is_service,
            properties: properties.collect(),
            has_dynamic_properties: component.supports_dynamic_properties,
            relationships: (component.supports_dynamic_relationships != Some(true)).then_some(relationships),
        }
    }
}

/// An agent's hash of its manifest, at a fixed size.
pub fn claim_of(hash: &str) -> String {
    sha256(hash.as_bytes())[..16].to_owned()
}

/// Takes a new manifest out of `description` and stores it, unless it is there already. Returns its hash.
pub async fn store(fleet: &Fleet, device: &str, description: &mut Description) -> Result<Option<String>> {
    let Some(info) = description.agent_info.as_mut() else { return Ok(None) };
    let Some(manifest) = info.agent_manifest.take() else { return Ok(None) };
    let is_enrolled = {
        let state = fleet.store.read();
        let standing = fleet.presence.report(&state, device).standing;
        let is_same = info.agent_manifest_hash.as_deref().map(claim_of) == Some(standing.manifest_claim);
        if is_same && standing.manifest.is_some() {
            return Ok(None);
        }
        state.device(device)?.token.is_some()
    };
    let catalog = Catalog::of(&manifest, is_enrolled);
    drop(manifest);
    let hash = sha256(&serde_json::to_vec(&catalog).map_err(Error::internal)?);
    if !fleet.store.read().manifests.contains_key(&hash) {
        let name = hash.clone();
        let write = fleet.store.write(move |state, change| {
            if !state.manifests.contains_key(&name) {
                change.put(&name, &Catalog { stored: now(), ..catalog });
            }
            Ok(())
        });
        write.await?;
    }
    Ok(Some(hash))
}
