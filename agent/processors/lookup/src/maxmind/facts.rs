//! The parts of an entry that are used. Each kind of database has only some.

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Facts<'a> {
    pub city: Place<'a>,
    pub subdivisions: Vec<Place<'a>>,
    pub country: Place<'a>,
    pub postal: Postal<'a>,
    pub location: Location,
    pub isp: Option<&'a str>,
    pub organization: Option<&'a str>,
    pub autonomous_system_number: Option<u32>,
    pub autonomous_system_organization: Option<&'a str>,
    pub domain: Option<&'a str>,
    pub connection_type: Option<&'a str>,
    pub is_anonymous: bool,
    pub is_anonymous_vpn: bool,
    pub is_hosting_provider: bool,
    pub is_public_proxy: bool,
    pub is_tor_exit_node: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Place<'a> {
    pub iso_code: Option<&'a str>,
    pub names: Names<'a>,
}

#[derive(Default, Deserialize)]
pub struct Names<'a> {
    pub en: Option<&'a str>,
}

#[derive(Default, Deserialize)]
pub struct Postal<'a> {
    pub code: Option<&'a str>,
}

#[derive(Default, Deserialize)]
pub struct Location {
    pub accuracy_radius: Option<u32>,
    pub latitude: Option<f64>,
    pub longitude: Option<f64>,
}
