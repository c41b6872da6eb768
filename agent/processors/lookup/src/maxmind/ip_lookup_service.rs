//! IPLookupService.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Entries, Field, LookupService, Record, Schema, Type, Value};

use super::database::{Database, MaxMind};
use super::facts::{Facts, Place};
use crate::watched::{FileLookup, Format, Watched};

const IP: &str = "ip";

/// Looks up the coordinate `ip` in a MaxMind database.
///
/// It gives a record with these fields, each null unless it is asked for:
///
/// | Field | Holds |
/// |---|---|
/// | `geo` | `city`, `accuracy`, `latitude`, `longitude`, `subdivisions`, `country` and `postalCode`; a subdivision or country has `name` and `isoCode` |
/// | `isp` | `name`, `organization`, `asn`, `asnOrganization` |
/// | `domainName`, `connectionType` | Text |
/// | `anonymousIp` | `anonymous`, `anonymousVpn`, `hostingProvider`, `publicProxy`, `torExitNode` |
///
/// Any kind of database serves, and what it lacks is null. Text that is not an IP address has no match: unlike NiFi,
/// this resolves no host names. The file is [reloaded when it changes](../lookups.md#files).
#[derive(Service)]
#[service(name = "IPLookupService")]
pub struct IpLookupService {
    /// The `.mmdb` file.
    #[property(name = "MaxMind Database File", alias = "database-file", expand)]
    path: PathBuf,
    #[property(flatten)]
    wanted: Wanted,
}

#[derive(Clone, Copy, Properties)]
struct Wanted {
    /// Whether to give `geo`.
    #[property(name = "Lookup Geo Enrichment", alias = "lookup-city", default = "true")]
    geo: bool,
    /// Whether to give `isp`.
    #[property(name = "Lookup ISP", default = "false")]
    isp: bool,
    /// Whether to give `domainName`.
    #[property(name = "Lookup Domain Name", alias = "lookup-domain", default = "false")]
    domain: bool,
    /// Whether to give `connectionType`, such as `CABLE_DSL` or `CELLULAR`.
    #[property(name = "Lookup Connection Type", default = "false")]
    connection: bool,
    /// Whether to give `anonymousIp`.
    #[property(name = "Lookup Anonymous IP Information", alias = "lookup-anonymous-ip", default = "false")]
    anonymity: bool,
}

impl Provide for IpLookupService {
    type Service = LookupService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<LookupService> {
        Ok(Box::new(FileLookup(Watched::new(self.wanted, self.path, "MaxMind Database File", setup)?, IP)))
    }
}

impl Format for Wanted {
    type Loaded = Addresses;

    const IS_LINES: bool = false;

    fn check(&self, file: File) -> Result<()> {
        MaxMind.check(file)
    }

    fn load(&self, file: File, disk: Option<&Contents>) -> Result<Addresses> {
        Ok(Addresses(MaxMind.load(file, disk)?, *self))
    }
}

struct Addresses(Database, Wanted);

impl Entries for Addresses {
    fn find(&self, coordinates: &Record, _item: &dyn Subject) -> Result<Option<Value>> {
        let Self(database, wanted) = self;
        let Some(facts) = database.find::<Facts<'_>>(&coordinates.get(IP).to_text())? else { return Ok(None) };
        let connection = facts.connection_type.filter(|_| wanted.connection);
        let parts = [
            wanted.geo.then(|| geo(&facts)).into(),
            wanted.isp.then(|| isp(&facts)).into(),
            facts.domain.filter(|_| wanted.domain).into(),
            connection.map(|kind| kind.to_uppercase().replace('/', "_")).into(),
            wanted.anonymity.then(|| anonymity(&facts)).into(),
        ];
        Ok((!parts.iter().all(Value::is_null)).then(|| record(&ALL, parts)))
    }
}

type Shared = LazyLock<Arc<Schema>>;

static PLACE: Shared = LazyLock::new(|| schema([("name", Type::String), ("isoCode", Type::String)]));
static GEO: Shared = LazyLock::new(|| {
    schema([
        ("city", Type::String),
        ("accuracy", Type::Int),
        ("latitude", Type::Double),
        ("longitude", Type::Double),
        ("subdivisions", Type::Array(Box::new(Type::Record(PLACE.clone())))),
        ("country", Type::Record(PLACE.clone())),
        ("postalCode", Type::String),
    ])
});
static ISP: Shared = LazyLock::new(|| {
    let text = |name| (name, Type::String);
    schema([text("name"), text("organization"), ("asn", Type::Long), text("asnOrganization")])
});
static ANONYMITY: Shared = LazyLock::new(|| {
    schema(["anonymous", "anonymousVpn", "hostingProvider", "publicProxy", "torExitNode"].map(|it| (it, Type::Boolean)))
});
static ALL: Shared = LazyLock::new(|| {
    schema([
        ("geo", Type::Record(GEO.clone())),
        ("isp", Type::Record(ISP.clone())),
        ("domainName", Type::String),
        ("connectionType", Type::String),
        ("anonymousIp", Type::Record(ANONYMITY.clone())),
    ])
});

fn schema<const N: usize>(fields: [(&str, Type); N]) -> Arc<Schema> {
    Arc::new(Schema::new(fields.map(|(name, kind)| Field::new(name, kind))).expect("the names differ"))
}

fn record<const N: usize>(schema: &Arc<Schema>, mut values: [Value; N]) -> Value {
    let mut record = Record::new(Arc::clone(schema));
    record.values_mut().swap_with_slice(&mut values);
    record.into()
}

fn geo(Facts { city, subdivisions, country, postal, location, .. }: &Facts<'_>) -> Value {
    let place = |place: &Place<'_>| record(&PLACE, [place.names.en.into(), place.iso_code.into()]);
    let values = [
        city.names.en.into(),
        location.accuracy_radius.map(i64::from).into(),
        location.latitude.into(),
        location.longitude.into(),
        Value::Array(subdivisions.iter().map(place).collect()),
        place(country),
        postal.code.into(),
    ];
    record(&GEO, values)
}

fn isp(facts: &Facts<'_>) -> Value {
    let (number, owner) = (facts.autonomous_system_number.map(i64::from), facts.autonomous_system_organization);
    record(&ISP, [facts.isp.into(), facts.organization.into(), number.into(), owner.into()])
}

fn anonymity(it: &Facts<'_>) -> Value {
    let flags = [it.is_anonymous, it.is_anonymous_vpn, it.is_hosting_provider, it.is_public_proxy, it.is_tor_exit_node];
    record(&ANONYMITY, flags.map(Value::Bool))
}
