//! The types of this build, and the names of those that it leaves out.

use weir_api::Descriptor;
use weir_engine::check::{Catalog, LeftOut};

/// A crate of components, behind the Cargo feature of its name.
pub struct Family {
    pub feature: &'static str,
    /// Absent when the feature is off.
    pub components: Option<&'static [&'static Descriptor]>,
}

pub static FAMILIES: &[Family] = include!(concat!(env!("OUT_DIR"), "/families.rs"));

/// Every type of every family: feature, kind, name, then aliases. `tests/regenerate` writes it.
const TYPES: &str = include_str!("types.tsv");

/// The types of this build with their features, by name.
pub fn built_in() -> Vec<(&'static Descriptor, &'static str)> {
    let of_family = |family: &'static Family| family.components.into_iter().flatten().map(|it| (*it, family.feature));
    let mut all: Vec<_> = FAMILIES.iter().flat_map(of_family).collect();
    all.sort_by_cached_key(|(descriptor, _)| descriptor.name.to_lowercase());
    all
}

pub fn catalog() -> Catalog {
    let is_off = |feature: &str| FAMILIES.iter().any(|it| it.feature == feature && it.components.is_none());
    Catalog {
        components: built_in().into_iter().map(|(descriptor, _)| descriptor).collect(),
        left_out: listed().filter(|it| is_off(it.feature)).collect(),
    }
}

fn listed() -> impl Iterator<Item = LeftOut> {
    TYPES.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let mut cells = line.split('\t');
        let (feature, kind, name) = (cells.next()?, cells.next()?, cells.next()?);
        Some(LeftOut { name, aliases: cells.collect(), is_service: kind == "service", feature })
    })
}
