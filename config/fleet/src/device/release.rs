//! Which release a device is due, for weir and stock agents alike.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_c2::{Release, ReleaseState, Signed};

use super::enrolment::recognise;
use crate::error::Result;
use crate::flows::{self, check};
use crate::http::Link;
use crate::model::{FlowVersion, Offer, Parameter};
use crate::rollout;
use crate::server::Fleet;

/// A flow that validates for a device, with all that goes with it.
pub struct Due {
    pub offer: Offer,
    pub flow: Arc<FlowVersion>,
    /// By name, each with its name in the store.
    pub parameters: BTreeMap<String, (String, Arc<Parameter>)>,
}

impl Offer {
    /// What the agent calls the flow. A stock agent ignores a flow with the id that it has, so each release has its own.
    pub fn flow_id(&self) -> String {
        format!("{}-v{}-r{}", self.class, self.version, self.sequence)
    }
}

/// The release that the device should have, numbered `least` or higher. There is none while its manifest is unknown,
/// or if the flow does not validate.
pub async fn due(fleet: &Fleet, link: &Link, id: &str, least: u64) -> Result<Option<Due>> {
    loop {
        let (due, catalog, is_recorded) = {
            let state = fleet.store.read();
            let (device, standing) = (recognise(&state, link)?, fleet.presence.report(&state, id).standing);
            let catalog = standing.manifest.as_ref().and_then(|hash| state.manifests.get_key_value(hash));
            let (Some(wanted), Some((hash, catalog))) = (rollout::wanted(&state, id, device, Some(&standing)), catalog)
            else {
                fleet.presence.set_unfit(id, None);
                return Ok(None);
            };
            let flow = state.flow(&wanted.class, wanted.version)?.clone();
            let parameters = flows::parameters_for(&state, id, &flow);
            let sealed: Vec<_> = parameters.values().map(|(_, parameter)| &parameter.sealed).collect();
            let stamp = weir_c2::sha256(format!("{} {sealed:?}", wanted.id).as_bytes())[..24].to_owned();
            let last = state.offers_to(id).next().filter(|last| last.stamp == stamp && last.sequence >= least);
            // Going back to what it ran needs no probation, in which it could revert to the very flow that is withdrawn.
            let is_return = state.offers_to(id).any(|offer| offer.stamp == stamp)
                && standing.taken.as_ref().is_some_and(|taken| taken.offer.rollout > wanted.id);
            let offer = last.cloned().unwrap_or_else(|| Offer {
                sequence: least.max(1),
                rollout: wanted.id,
                class: wanted.class.clone(),
                version: wanted.version,
                stamp,
                probation: if is_return { 0 } else { wanted.probation },
            });
            let has_it = standing.taken.is_some_and(|it| it.offer == offer && it.state != ReleaseState::Fetching);
            if last.is_some() && has_it {
                fleet.presence.set_unfit(id, None);
                return Ok(Some(Due { offer, flow, parameters }));
            }
            (Due { offer, flow, parameters }, (hash.clone(), catalog.clone()), last.is_some())
        };
        let names = due.parameters.keys().cloned().collect();
        let fault = check::first_error(fleet, &due.flow, catalog, names).await?;
        fleet.presence.set_unfit(id, fault.clone().map(|fault| (due.offer.rollout, fault)));
        if fault.is_some() || is_recorded {
            return Ok(fault.is_none().then_some(due));
        }
        fleet.offers.record(id, due.offer).await?;
    }
}

impl Due {
    /// The values of the parameters that are secret, or of those that are not.
    pub fn values(&self, fleet: &Fleet, secret: bool) -> Result<BTreeMap<String, String>> {
        let chosen = self.parameters.iter().filter(|(_, (_, parameter))| parameter.secret == secret);
        chosen.map(|(name, (place, it))| Ok((name.clone(), fleet.vault.unseal_text(place, &it.sealed)?))).collect()
    }

    pub async fn sign(&self, fleet: &Fleet, device: &str) -> Result<Signed<Release>> {
        Ok(fleet.authority.signing.sign(&Release {
            device: device.to_owned(),
            sequence: self.offer.sequence,
            flow_id: self.offer.flow_id(),
            flow: flows::text_of(fleet, &self.flow).await?,
            dialect: self.flow.dialect.clone(),
            parameters: self.values(fleet, false)?,
            secrets: self.values(fleet, true)?,
            assets: self.flow.assets.clone(),
            probation: Some(self.offer.probation),
        }))
    }
}
