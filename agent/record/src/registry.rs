//! Registries of schemas, and how content refers to a schema in one.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use weir_api::prelude::*;

use crate::Schema;

/// What a registry's service provides.
pub enum SchemaRegistry {
    /// Schemas by name.
    Local(BTreeMap<String, Arc<Schema>>),
    Remote(Box<dyn RemoteRegistry>),
}

/// A registry on a server. Its methods may block, and its schemas have a `registered_id`.
pub trait RemoteRegistry: Send + Sync {
    /// Without a version, the latest.
    fn named(&self, name: &str, version: Option<&str>) -> Result<Arc<Schema>>;
    fn with_id(&self, id: u32) -> Result<Arc<Schema>>;
}

impl SchemaRegistry {
    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Remote(_))
    }

    pub(crate) fn named(&self, name: &str, version: Option<&str>) -> Result<Arc<Schema>> {
        match self {
            Self::Local(schemas) => {
                schemas.get(name).cloned().ok_or_else(|| Error::invalid(format!("the registry has no schema `{name}`")))
            }
            Self::Remote(registry) => registry.named(name, version),
        }
    }

    /// Reads the reference at the start of `content`, and returns its schema.
    pub fn referred_to(&self, content: &mut dyn Read) -> Result<Arc<Schema>> {
        let mut reference = Vec::new();
        content.take(5).read_to_end(&mut reference)?;
        match (self, <[u8; 5]>::try_from(reference)) {
            (Self::Remote(registry), Ok([0, id @ ..])) => registry.with_id(u32::from_be_bytes(id)),
            _ => Err(Error::invalid("the content does not start with the id of a schema")),
        }
    }
}

/// A zero byte and the schema's id in four big-endian ones, before the content.
pub struct ConfluentEncoding;

impl ConfluentEncoding {
    pub(crate) fn write(schema: &Schema, out: &mut Vec<u8>) -> Result<()> {
        let id = schema.registered_id.ok_or_else(|| Error::invalid("the schema has no id in a registry to write"))?;
        out.push(0);
        out.extend(id.to_be_bytes());
        Ok(())
    }
}
