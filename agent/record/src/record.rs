//! One record.

use std::fmt;
use std::sync::{Arc, LazyLock};

use weir_api::Result;

use crate::shapes::{self, Edit};
use crate::{Filler, Schema, Value};

static EMPTY: LazyLock<Arc<Schema>> = LazyLock::new(Arc::default);

/// A schema, and a value for each of its fields. Two records are equal if their names and values are.
#[derive(Clone)]
pub struct Record {
    pub(crate) schema: Arc<Schema>,
    pub(crate) values: Vec<Value>,
}

impl Default for Record {
    fn default() -> Self {
        Self::new(Arc::clone(&EMPTY))
    }
}

impl Record {
    /// Every value is `Missing`.
    pub fn new(schema: Arc<Schema>) -> Self {
        Self { values: vec![Value::Missing; schema.fields().len()], schema }
    }

    /// A record of untyped fields. Of two with one name, the later value counts.
    pub fn from_pairs<N: AsRef<str>>(pairs: impl IntoIterator<Item = (N, Value)>) -> Result<Self> {
        let mut record = Self::default();
        let mut filler = record.fill();
        pairs.into_iter().for_each(|(name, value)| *filler.field(name.as_ref()) = value);
        filler.finish()?;
        Ok(record)
    }

    #[inline]
    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    #[inline]
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    #[inline]
    pub fn values_mut(&mut self) -> &mut [Value] {
        &mut self.values
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.schema.fields().iter().map(|field| &*field.name).zip(&self.values)
    }

    /// The value of the field with this name or alias, or `Missing`.
    #[inline]
    pub fn get(&self, name: &str) -> &Value {
        self.schema.resolve(name).map_or(&Value::Missing, |index| &self.values[index])
    }

    /// The value of the field with this name or alias. An absent field is added at the end, as `Missing`.
    #[inline]
    pub fn entry(&mut self, name: &str) -> Result<&mut Value> {
        let index = self.schema.resolve(name).unwrap_or(self.values.len());
        if index == self.values.len() {
            self.schema = shapes::edited(&self.schema, Edit::Add, name)?;
            self.values.push(Value::Missing);
        }
        Ok(&mut self.values[index])
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) -> Result<()> {
        self.entry(name).map(|entry| *entry = value.into())
    }

    /// Removes a field, from the schema too.
    pub fn remove_at(&mut self, index: usize) -> Value {
        self.schema = shapes::edited(&self.schema, Edit::Remove(index), "").expect("fewer fields are as valid");
        self.values.remove(index)
    }

    /// Fails if another field has that name.
    pub fn rename_at(&mut self, index: usize, name: &str) -> Result<()> {
        self.schema = shapes::edited(&self.schema, Edit::Rename(index), name)?;
        Ok(())
    }

    /// For a reader that knows the fields. The old values stay for their buffers: overwrite every one.
    #[inline]
    pub fn reuse(&mut self, schema: &Arc<Schema>) -> &mut [Value] {
        if !Arc::ptr_eq(&self.schema, schema) {
            self.schema = Arc::clone(schema);
            self.values.resize(schema.fields().len(), Value::Missing);
        }
        &mut self.values
    }

    /// For a reader that learns the names as it goes.
    #[inline]
    pub fn fill(&mut self) -> Filler<'_> {
        Filler::new(self)
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.schema.has_names_of(&other.schema) && self.values == other.values
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
