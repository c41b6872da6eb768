//! The types that an agent has. `aliases` is weir's addition; a name also matches whatever its case and punctuation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Manifest {
    pub identifier: String,
    /// `minifi-java`, `cpp` or `weir`.
    pub agent_type: String,
    pub version: String,
    pub build_info: BuildInfo,
    pub bundles: Vec<Bundle>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub scheduling_defaults: Value,
    pub supported_operations: Vec<SupportedOperation>,
}

impl Manifest {
    pub fn processors(&self) -> impl Iterator<Item = &ComponentType> {
        self.bundles.iter().flat_map(|bundle| &bundle.component_manifest.processors)
    }

    pub fn services(&self) -> impl Iterator<Item = &ComponentType> {
        self.bundles.iter().flat_map(|bundle| &bundle.component_manifest.controller_services)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BuildInfo {
    pub version: String,
    pub compiler: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_arch: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bundle {
    pub group: String,
    pub artifact: String,
    pub version: String,
    pub component_manifest: Components,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Components {
    pub processors: Vec<ComponentType>,
    pub controller_services: Vec<ComponentType>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ComponentType {
    /// MiNiFi's names have a Java package, and weir's have none.
    #[serde(rename = "type")]
    pub name: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    pub type_description: String,
    /// By name.
    pub property_descriptors: BTreeMap<String, PropertyType>,
    pub supports_dynamic_properties: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_requirement: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub supported_relationships: Vec<Relationship>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supports_dynamic_relationships: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger_serially: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_single_threaded: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub provided_api_implementations: Vec<TypeName>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PropertyType {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display_name: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    pub description: String,
    pub required: bool,
    pub sensitive: bool,
    /// Text, except that MiNiFi C++ has also written numbers and booleans.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub default_value: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowable_values: Vec<AllowableValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expression_language_scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub type_provided_by_value: Option<TypeName>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AllowableValue {
    pub value: Value,
    pub display_name: Value,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Relationship {
    pub name: String,
    pub description: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TypeName {
    #[serde(rename = "type")]
    pub name: String,
    pub group: String,
    pub artifact: String,
}

/// Names are upper case in the Java dialect and lower case in the C++ one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SupportedOperation {
    #[serde(rename = "type")]
    pub verb: String,
    /// By operand.
    pub properties: BTreeMap<String, Value>,
}
