//! Commands for one device: status, tap, debug bundle, start, stop and restart.

use serde::Deserialize;
use serde_json::{Value, json};
use weir_c2::Operation;

use crate::error::{Error, Result};
use crate::http::{Call, Response, file, json};
use crate::model::{Agent, Command, CommandState, now, now_in_milliseconds, numbered};
use crate::store::under;

const MOST_PENDING: usize = 16;

fn view(Command { id, kind, state, detail, has_result, author, created, .. }: &Command) -> Value {
    json!({ "id": id, "kind": kind, "state": state, "detail": detail, "hasResult": has_result, "author": author, "created": created })
}

pub async fn list(call: Call) -> Result<Response> {
    let state = call.fleet.store.read();
    state.device(&call.path[0])?;
    call.page(under(&state.commands, &call.path[0]).rev(), |(_, command)| view(command))
}

fn find(call: &Call) -> Result<(String, Command)> {
    let name = format!("{}/{}", call.path[0], numbered(call.path_number(1)?));
    let command = call.fleet.store.read().commands.get(&name).map(|command| Command::clone(command));
    Ok((name, command.ok_or_else(|| Error::missing("such command"))?))
}

pub async fn show(call: Call) -> Result<Response> {
    json(&view(&find(&call)?.1))
}

pub async fn result(call: Call) -> Result<Response> {
    let (name, command) = find(&call)?;
    let content_type = if command.kind == "debug" { "application/gzip" } else { "application/json" };
    file(content_type, call.fleet.store.blob(format!("result/{name}")).await?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewCommand {
    kind: String,
    processor: Option<String>,
    count: Option<u32>,
    seconds: Option<u32>,
}

impl NewCommand {
    fn operation(&self, id: u64, agent: Agent, url: &str) -> Result<Operation> {
        let new = |verb: &str, operand: &str| Operation::new(&id.to_string(), verb, operand);
        Ok(match (self.kind.as_str(), agent, &self.processor) {
            ("status", Agent::Weir, _) => new("DESCRIBE", "status"),
            ("status", Agent::MinifiCpp, _) => new("DESCRIBE", "metrics"),
            ("tap", Agent::Weir, processor) => {
                let (count, seconds) = (self.count.unwrap_or(10), self.seconds.unwrap_or(5));
                if !(1..=100).contains(&count) || !(1..=30).contains(&seconds) {
                    return Err(Error::invalid("a tap takes 1 to 100 items, in 1 to 30 seconds"));
                }
                let tap = new("DESCRIBE", "tap").with("count", count).with("seconds", seconds);
                processor.iter().fold(tap, |tap, name| tap.with("processor", name.as_str()))
            }
            ("debug", Agent::Weir, _) => new("TRANSFER", "debug").with("target", format!("/c2/bundles/{id}")),
            ("debug", ..) => new("TRANSFER", "debug").with("target", format!("{url}/c2/bundles/{id}")),
            ("start" | "stop", _, None) => new(&self.kind, "flow"),
            ("start" | "stop", _, Some(name)) => new(&self.kind, "processor").with("processorId", name.as_str()),
            ("restart", Agent::Weir | Agent::MinifiCpp, _) => new("RESTART", ""),
            ("status" | "tap" | "restart", ..) => {
                return Err(Error::invalid(format_args!("this MiNiFi agent has no operation for `{}`", self.kind)));
            }
            _ => return Err(Error::invalid("`kind` must be status, tap, debug, start, stop or restart")),
        })
    }
}

pub async fn create(mut call: Call) -> Result<Response> {
    let (request, device, url) = (call.json::<NewCommand>().await?, call.path[0].clone(), call.fleet.url.clone());
    call.write(move |state, change, actor| {
        let is_revoked = state.device(&device)?.revoked;
        let standing = state.standing(&device).filter(|it| it.manifest.is_some() && !is_revoked);
        let agent = standing.ok_or_else(|| Error::conflict("the device is revoked, or has never called"))?.agent;
        let earlier = || under(&state.commands, &device).map(|(_, command)| command);
        if earlier().filter(|command| command.state == CommandState::Pending).count() >= MOST_PENDING {
            return Err(Error::conflict(format_args!("the device has yet to answer {MOST_PENDING} commands")));
        }
        // A device wants rising numbers. The clock gives them even after the database was restored from a backup.
        let id = now_in_milliseconds().max(earlier().next_back().map_or(0, |last| last.id + 1));
        let operation = request.operation(id, agent, &url)?;
        change.audit(actor, &format!("device.{}", request.kind), &device, request.processor.unwrap_or_default());
        let (state, author) = (CommandState::Pending, actor.to_owned());
        let command = Command {
            id,
            kind: request.kind,
            operation,
            state,
            detail: None,
            has_result: false,
            author,
            created: now(),
        };
        change.put(&format!("{device}/{}", numbered(id)), &command);
        json(&view(&command))
    })
    .await
}
