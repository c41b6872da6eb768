//! Roll-outs. No device is assigned a flow: what it should run follows from its class's roll-outs, so that opening
//! the last wave or rolling back is one write, however many devices there are and wherever they are.

pub mod progress;
pub mod step;

use std::sync::Arc;

use crate::model::{Device, Rollout, RolloutState, Standing};
use crate::store::State;

/// The roll-out whose flow the device should run: the newest that has reached it.
pub fn wanted<'a>(
    state: &'a State,
    id: &str,
    device: &Device,
    standing: Option<&Standing>,
) -> Option<&'a Arc<Rollout>> {
    let taken = standing.and_then(|standing| standing.taken.as_ref()).map(|taken| taken.offer.rollout);
    state.rollouts_of(&device.class).filter(|rollout| device.has(&rollout.labels)).find(|rollout| match rollout.state {
        RolloutState::Done => true,
        RolloutState::RolledBack => false,
        RolloutState::Running => rollout.wave_of(id) <= rollout.wave,
        // It stays where it has arrived, and goes no further.
        RolloutState::Paused | RolloutState::Halted | RolloutState::Superseded => taken == Some(rollout.id),
    })
}

impl Rollout {
    pub fn last_wave(&self) -> usize {
        self.waves.len() - 1
    }

    pub fn wave_of(&self, device: &str) -> usize {
        self.picked.get(device).copied().unwrap_or(self.last_wave())
    }

    /// Whether it may still move.
    pub fn is_open(&self) -> bool {
        matches!(self.state, RolloutState::Running | RolloutState::Paused | RolloutState::Halted)
    }
}
