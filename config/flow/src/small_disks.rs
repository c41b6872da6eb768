//! What a queue does on a device with a small disk or no clock of its own.

use std::time::Duration;

use crate::fields::{Fields, one_of};
use crate::{Findings, parse_duration, parse_size};

/// Below this, starting and stopping alone would use up much of a day's budget.
const LEAST_FLASH_BUDGET: u64 = 1 << 20;

/// What becomes of a queue's backlog when the store nears its quota.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AtQuota {
    #[default]
    Hold,
    DropOldest,
    ThinOut,
}

impl AtQuota {
    pub(crate) const NAMES: &[(&str, Self)] =
        &[("hold", Self::Hold), ("drop_oldest", Self::DropOldest), ("thin_out", Self::ThinOut)];
}

/// How a queue keeps its items.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Keeping {
    pub at_quota: AtQuota,
    /// How long after the agent's start the queue's processor waits for the clock to be set.
    pub await_clock: Option<Duration>,
}

impl Keeping {
    pub(crate) fn read(fields: &mut Fields, findings: &mut Findings) -> Self {
        Self {
            at_quota: fields.value("at_quota", |text| one_of(text, AtQuota::NAMES), findings).unwrap_or_default(),
            await_clock: fields.value("await_clock", parse_duration, findings),
        }
    }
}

/// Bytes a day.
pub(crate) fn flash_budget(text: &str) -> Result<u64, String> {
    let size = parse_size(text)?;
    if size < LEAST_FLASH_BUDGET { Err("expected the bytes of one day, at least 1 MB".to_owned()) } else { Ok(size) }
}
