//! Puts the local policy in force.

use std::io::ErrorKind;
use std::path::Path;

use weir_policy::{Access, Policy};

use crate::Settings;
use crate::assets::Assets;
use crate::pilot::COMPONENT;

const USUAL_FILE: &str = "policy.conf";

/// Binds every flow of this process to the policy in `file`, or else in the data directory. `own` are the agent's
/// other places, with all that a flow may do there. Call it before the agent starts threads.
pub fn enforce_policy(settings: &Settings, file: Option<&Path>, own: &[(&Path, Access)]) -> Result<(), String> {
    let path = file.map_or_else(|| settings.data_dir.join(USUAL_FILE), Path::to_owned);
    let text = match std::fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound && file.is_none() => Ok(String::new()),
        read => read.map_err(|error| error.to_string()),
    };
    let policy = text.and_then(|text| Policy::parse(&text));
    let mut policy = policy.map_err(|cause| format!("the policy {} cannot be used: {cause}", path.display()))?;
    let assets = Assets::new(settings);
    let binary = std::env::current_exe().ok();
    let (single, synced) = (&*assets.single, &*assets.synced);
    for place in [single, synced] {
        // Landlock can only allow what exists. A failure shows when an asset comes.
        _ = std::fs::create_dir_all(place);
    }
    for place in [single, synced].into_iter().chain(binary.as_deref()) {
        policy.reserve(place, Access::Read);
    }
    own.iter().for_each(|&(place, access)| policy.reserve(place, access));
    settings.plain.iter().flat_map(|plain| &plain.keys).for_each(|key| policy.reserve(key, Access::Tls));
    policy.reserve(&settings.data_dir, Access::None);
    policy.reserve(&path, Access::None);
    if !policy.enforce(&[&settings.data_dir, single, synced]) {
        log::debug!(target: COMPONENT, "the kernel has no Landlock, so only the agent itself enforces the policy");
    }
    Ok(())
}
