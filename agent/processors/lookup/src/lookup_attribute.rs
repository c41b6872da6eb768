//! LookupAttribute.

use weir_api::prelude::*;
use weir_record::{LookupService, Record};

/// Sets attributes to what a lookup service has for their keys.
#[derive(Processor)]
#[route(matched, "At least one attribute was set.")]
#[route(unmatched, "None was.")]
#[route(failure, "A look-up failed.")]
pub struct LookupAttribute {
    /// A service that takes one coordinate. A record that it gives is written as JSON.
    #[property]
    lookup_service: Service<LookupService>,
    /// Whether a blank value sets its attribute to nothing, and an absent one sets it to `null`. Every item then
    /// counts as matched.
    #[property(default = "true", native_default = "false")]
    include_empty_values: bool,
    /// An attribute, and the key of its value.
    #[property(dynamic)]
    keys: Dynamic<Expr>,
}

struct AttributeLookup {
    settings: LookupAttribute,
    coordinate: String,
    coordinates: Record,
    contents: Contents,
}

impl Build for LookupAttribute {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.keys.is_empty() {
            return Err(Error::fatal("it needs a dynamic property: an attribute, and the key to look up"));
        }
        let coordinate = only_coordinate(&self.lookup_service)?;
        let (coordinates, contents) = (Record::default(), setup.contents());
        Ok(Task::transform(AttributeLookup { settings: self, coordinate, coordinates, contents }))
    }
}

pub fn only_coordinate(service: &LookupService) -> Result<String> {
    let [key] = service.required_keys().try_into().map_err(|keys: Vec<_>| {
        Error::property("Lookup Service", format!("it must require one coordinate, and requires {}", keys.len()))
    })?;
    Ok(key)
}

impl Transform for AttributeLookup {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let LookupAttribute { lookup_service, include_empty_values, keys } = &self.settings;
        let (entries, input) = (lookup_service.entries(&self.contents)?, item.snapshot());
        let mut route = LookupAttribute::UNMATCHED;
        for (attribute, key) in keys {
            self.coordinates.entry(&self.coordinate)?.set_str(&key.text(&input)?);
            let found = entries.find(&self.coordinates, &input)?;
            match found.as_ref().map(|value| value.to_text()) {
                Some(text) if !text.trim().is_empty() => item.set(attribute, text),
                _ if !include_empty_values => continue,
                Some(_) => item.set(attribute, ""),
                None => item.set(attribute, "null"),
            }
            route = LookupAttribute::MATCHED;
        }
        Ok(route)
    }

    fn is_slow(&self) -> bool {
        self.settings.lookup_service.is_slow()
    }
}
