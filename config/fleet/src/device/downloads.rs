//! Sending flows and assets. A device gets only those of its own releases.

use std::time::Duration;

use bytes::Bytes;
use tokio::sync::OwnedSemaphorePermit;

use super::release;
use crate::error::{Error, Result};
use crate::flows::{self, render};
use crate::http::{Call, Response, file};
use crate::model::FlowVersion;
use crate::server::Fleet;

/// What one of the places for downloads stands for.
const PLACE_BYTES: usize = 64 << 10;

/// Waits for room for a response that is made for one device from `flow`, or else for one that devices share.
pub async fn turn(fleet: &Fleet, flow: Option<&FlowVersion>) -> Result<OwnedSemaphorePermit> {
    let own_bytes = match flow {
        Some(flow) => flows::bytes_of(fleet, flow).await?.len(),
        None => 0,
    };
    let places = 1 + (own_bytes / PLACE_BYTES) as u32;
    let turn =
        tokio::time::timeout(Duration::from_secs(10), fleet.download_room.clone().acquire_many_owned(places)).await;
    turn.ok().and_then(|turn| turn.ok()).ok_or_else(|| Error::busy("many downloads at once", fastrand::u64(5..60)))
}

/// Gives `turn` back when the last byte is written.
pub fn send(content_type: &'static str, content: Bytes, turn: Option<OwnedSemaphorePermit>) -> Result<Response> {
    struct UnderWay {
        content: Bytes,
        _turn: Option<OwnedSemaphorePermit>,
    }
    impl AsRef<[u8]> for UnderWay {
        fn as_ref(&self) -> &[u8] {
            &self.content
        }
    }
    file(content_type, Bytes::from_owner(UnderWay { content, _turn: turn }))
}

pub async fn asset(call: Call) -> Result<Response> {
    let (fleet, sha256) = (&call.fleet, &call.path[0]);
    let is_own = || {
        let state = fleet.store.read();
        let offers = state.offers_to(&call.actor).chain(state.standing(&call.actor).and_then(|it| it.running.as_ref()));
        let flows = offers.filter_map(|offer| state.flow(&offer.class, offer.version).ok());
        flows.flat_map(|flow| &flow.assets).any(|asset| asset.sha256 == *sha256)
    };
    if !is_own() {
        fleet.store.catch_up().await?;
        is_own().then_some(()).ok_or_else(|| Error::missing("such asset in this device's flow"))?;
    }
    let turn = turn(fleet, None).await?;
    send("application/octet-stream", fleet.store.cached_blob(format!("asset/{sha256}")).await?, Some(turn))
}

/// A stock agent fetches its flow, with its parameters written into it.
pub async fn flow(call: Call) -> Result<Response> {
    let fleet = &call.fleet;
    fleet.store.catch_up().await?;
    let due = release::due(fleet, &call.link, &call.actor, 1).await?.filter(|due| due.offer.flow_id() == call.path[0]);
    let due = due.ok_or_else(|| Error::missing("such flow for this device"))?;
    let turn = turn(fleet, Some(&due.flow)).await?;
    let mut values = due.values(fleet, false)?;
    values.extend(due.values(fleet, true)?);
    let text = render::for_minifi(&flows::text_of(fleet, &due.flow).await?, &values, &due.flow.assets)?;
    send(if text.trim_start().starts_with('{') { "application/json" } else { "text/yml" }, text.into(), Some(turn))
}
