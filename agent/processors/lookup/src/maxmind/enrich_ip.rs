//! GeoEnrichIP and ISPEnrichIP.

use std::path::PathBuf;
use std::time::Instant;

use weir_api::prelude::*;
use weir_record::Value;

use super::database::MaxMind;
use super::facts::Facts;
use crate::watched::Watched;

/// Adds the place of an IP address to the attributes, from a MaxMind city or country database.
///
/// `X` stands for the name of the address's attribute. What the database lacks is not set. Unlike NiFi, this resolves
/// no host names. The file is [reloaded when it changes](../lookups.md#files).
#[derive(Processor)]
#[processor(name = "GeoEnrichIP")]
#[route(found, "The database has the address.")]
#[route(not_found, "It does not, or the attribute is no address.", name = "not found")]
#[writes("X.geo.city", "The city's English name.")]
#[writes("X.geo.latitude", "In degrees.")]
#[writes("X.geo.longitude", "In degrees.")]
#[writes("X.geo.accuracy", "The radius in kilometres. NiFi documents this name and sets `X.accuracy`; both are set.")]
#[writes("X.geo.subdivision.N", "Each subdivision's name, counted from 0.")]
#[writes("X.geo.subdivision.isocode.N", "Its ISO code.")]
#[writes("X.geo.country", "The country's English name.")]
#[writes("X.geo.country.isocode", "Its ISO code.")]
#[writes("X.geo.postalcode", "The postal code.")]
#[writes("X.geo.lookup.micros", "How long the look-up took.")]
pub struct GeoEnrichIp {
    #[property(flatten)]
    settings: Settings,
}

/// Adds the provider of an IP address to the attributes, from a MaxMind ISP or ASN database.
///
/// `X` stands for the name of the address's attribute. What the database lacks is not set. Unlike NiFi, this resolves
/// no host names. The file is [reloaded when it changes](../lookups.md#files).
#[derive(Processor)]
#[processor(name = "ISPEnrichIP")]
#[route(found, "The database has the address.")]
#[route(not_found, "It does not, or the attribute is no address.", name = "not found")]
#[writes("X.isp.asn", "The number of the autonomous system.")]
#[writes("X.isp.asn.organization", "Its owner.")]
#[writes("X.isp.name", "The provider.")]
#[writes("X.isp.organization", "The organization that uses the address.")]
#[writes("X.isp.lookup.micros", "How long the look-up took.")]
pub struct IspEnrichIp {
    #[property(flatten)]
    settings: Settings,
}

#[derive(Properties)]
struct Settings {
    /// The `.mmdb` file.
    #[property(name = "MaxMind Database File", alias = "Geo Database File", expand)]
    path: PathBuf,
    /// The name of the attribute that holds the address.
    #[property(name = "IP Address Attribute")]
    attribute: Expr,
    /// The level at which an address that is not found is logged.
    #[property(default = "WARN", native_default = "DEBUG")]
    log_level: Expr<Level>,
}

#[derive(Choice, Clone, Copy)]
enum Level {
    /// Shown only when asked for.
    #[choice(name = "DEBUG")]
    Debug,
    /// A note.
    #[choice(name = "INFO")]
    Info,
    /// A warning.
    #[choice(name = "WARN")]
    Warn,
    /// An error.
    #[choice(name = "ERROR")]
    Error,
}

/// Gives each fact's name and value to `set`.
type Describe = fn(facts: &Facts<'_>, micros: i64, set: &mut dyn FnMut(&str, Value));

struct Enricher {
    database: Watched<MaxMind>,
    attribute: Expr,
    log_level: Expr<Level>,
    describe: Describe,
    contents: Contents,
    component: String,
    name: String,
}

impl Build for GeoEnrichIp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.settings.build(describe_place, setup)
    }
}

impl Build for IspEnrichIp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.settings.build(describe_provider, setup)
    }
}

impl Settings {
    fn build(self, describe: Describe, setup: &Setup<'_>) -> Result<Task> {
        Ok(Task::transform(Enricher {
            database: Watched::new(MaxMind, self.path, "MaxMind Database File", setup)?,
            attribute: self.attribute,
            log_level: self.log_level,
            describe,
            contents: setup.contents(),
            component: setup.name().to_owned(),
            name: String::new(),
        }))
    }
}

// Both processors declare the same routes.
impl Transform for Enricher {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let (database, input, start) = (self.database.current(&self.contents)?, item.snapshot(), Instant::now());
        let attribute = self.attribute.text(&input)?;
        let address = input.get(&attribute).unwrap_or_default();
        let Some(facts) = database.find(&address)? else {
            let level = match *self.log_level.get(&input)? {
                Level::Debug => log::Level::Debug,
                Level::Info => log::Level::Info,
                Level::Warn => log::Level::Warn,
                Level::Error => log::Level::Error,
            };
            log::log!(target: &self.component, level, "the database lacks the address `{:.60}`", address.escape_debug());
            return Ok(GeoEnrichIp::NOT_FOUND);
        };
        (self.describe)(&facts, start.elapsed().as_micros() as i64, &mut |fact, value| {
            if !value.is_null() {
                self.name.clear();
                self.name.extend([&attribute, ".", fact]);
                item.set(&self.name, value.to_text());
            }
        });
        Ok(GeoEnrichIp::FOUND)
    }

    fn is_slow(&self) -> bool {
        self.database.is_slow()
    }
}

fn describe_place(facts: &Facts<'_>, micros: i64, set: &mut dyn FnMut(&str, Value)) {
    set("geo.lookup.micros", micros.into());
    set("geo.city", facts.city.names.en.into());
    set("geo.latitude", facts.location.latitude.into());
    set("geo.longitude", facts.location.longitude.into());
    for name in ["geo.accuracy", "accuracy"] {
        set(name, facts.location.accuracy_radius.map(i64::from).into());
    }
    for (index, subdivision) in facts.subdivisions.iter().enumerate() {
        set(&format!("geo.subdivision.{index}"), subdivision.names.en.into());
        set(&format!("geo.subdivision.isocode.{index}"), subdivision.iso_code.into());
    }
    set("geo.country", facts.country.names.en.into());
    set("geo.country.isocode", facts.country.iso_code.into());
    set("geo.postalcode", facts.postal.code.into());
}

fn describe_provider(facts: &Facts<'_>, micros: i64, set: &mut dyn FnMut(&str, Value)) {
    set("isp.lookup.micros", micros.into());
    set("isp.asn", facts.autonomous_system_number.map(i64::from).into());
    set("isp.asn.organization", facts.autonomous_system_organization.into());
    set("isp.name", facts.isp.into());
    set("isp.organization", facts.organization.into());
}
