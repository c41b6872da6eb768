//! What devices send back for operations.

use std::convert::Infallible;

use weir_c2::{Acknowledgement, Applied, LARGEST_REPORT, ReleaseState};

use super::heartbeat::{LONGEST_REASON, MANIFEST_OPERATION, described};
use super::minifi;
use crate::error::{Error, Result};
use crate::flows::catalog;
use crate::http::{Call, Response, empty};
use crate::model::{Command, CommandState, clipped, numbered};

pub async fn operation(mut call: Call) -> Result<Response> {
    let mut message: Acknowledgement = call.json_up_to(LARGEST_REPORT).await?;
    let (fleet, device) = (&call.fleet, &call.actor);
    let succeeded = matches!(message.operation_state.state, Applied::Fully | Applied::NothingToDo);
    let detail = message.operation_state.details.as_deref().map(|text| clipped(text, LONGEST_REASON));
    if message.operation_id == MANIFEST_OPERATION {
        let manifest = catalog::store(fleet, device, &mut message.description).await?;
        let state = fleet.store.read();
        let report = described(fleet, &state, &call.link, &message.description, manifest);
        fleet.presence.record(fleet, &state, device, report, None);
        fleet.wakers.wake(device);
    } else if let Some(sequence) = minifi::release_of(&message.operation_id) {
        // Success shows in the next heartbeat.
        let state = fleet.store.read();
        if let Some(offer) = state.offers_to(device).next().filter(|it| it.sequence == sequence && !succeeded) {
            let mut report = fleet.presence.report(&state, device);
            report.standing.take(offer.clone(), ReleaseState::Refused, detail.as_deref());
            fleet.presence.record(fleet, &state, device, report, None);
        }
    } else {
        let result = match (message.samples, message.health) {
            (Some(samples), _) => Some(serde_json::to_vec(&samples)),
            (_, Some(health)) => Some(serde_json::to_vec(&health)),
            _ => (!message.results.is_empty()).then(|| serde_json::to_vec(&message.results)),
        };
        let state = if succeeded { CommandState::Done } else { CommandState::Failed };
        let result = result.transpose().map_err(Error::internal)?;
        update(&call, &message.operation_id, result, move |command| (command.state, command.detail) = (state, detail))
            .await?;
    }
    empty()
}

pub async fn bundle(mut call: Call) -> Result<Response> {
    let name = format!("{}/{}", call.actor, numbered(call.path_number(0)?));
    call.fleet.store.catch_up().await?;
    let is_asked = call.fleet.store.read().commands.get(&name).is_some_and(|command| command.kind == "debug");
    if !is_asked {
        return Err(Error::missing("such request for this device's debug bundle"));
    }
    let malformed = |error| Error::invalid(format_args!("the body is not a multipart form: {error}"));
    let boundary = multer::parse_boundary(call.header("content-type").unwrap_or_default()).map_err(malformed)?;
    let upload = call.read(LARGEST_REPORT + (64 << 10)).await?;
    let mut form = multer::Multipart::new(futures_util::stream::iter([Ok::<_, Infallible>(upload.bytes)]), boundary);
    let field = form.next_field().await.map_err(malformed)?.ok_or_else(|| Error::invalid("the form has no file"))?;
    update(&call, &call.path[0], Some(field.bytes().await.map_err(malformed)?.into()), |_| {}).await?;
    drop(upload.share);
    empty()
}

/// Changes one of the caller's own commands, unless it is finished.
async fn update(
    call: &Call,
    id: &str,
    result: Option<Vec<u8>>,
    alter: impl FnOnce(&mut Command) + Send + 'static,
) -> Result<()> {
    let unknown = || Error::missing("such operation for this device");
    let name = format!("{}/{}", call.actor, numbered(id.parse().map_err(|_| unknown())?));
    let write = call.fleet.store.write(move |state, change| {
        let mut command = Command::clone(state.commands.get(&name).ok_or_else(unknown)?);
        if command.state == CommandState::Pending {
            if let Some(result) = result.filter(|_| !command.has_result) {
                change.put_blob(format!("result/{name}"), result);
                command.has_result = true;
            }
            alter(&mut command);
            change.put(&name, &command);
        }
        Ok(())
    });
    write.await
}
