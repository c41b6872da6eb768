mod archives;
mod binning;
mod durability;
mod fragments;
mod output;
mod packages;

use weir_testkit::Rig;

use super::MergeContent;

type Pairs<'a> = &'a [(&'a str, &'a str)];

const MIN_ENTRIES: &str = "Minimum Number of Entries";
const MAX_ENTRIES: &str = "Maximum Number of Entries";

fn rig(properties: Pairs<'_>) -> Rig {
    Rig::new(MergeContent::DESCRIPTOR).set_all(properties)
}

/// Bytes that do not compress.
fn noise(seed: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
