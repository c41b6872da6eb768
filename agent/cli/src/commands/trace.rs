//! `weir trace`.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use weir_api::ItemId;
use weir_engine::Monitor;
use weir_engine::provenance::{Trace, TraceEvent};

use crate::admin::{Answer, Replies, Request, client};
use crate::failure::Outcome;
use crate::text;

#[derive(clap::Args)]
pub struct ShowTrace {
    /// The item's `uuid`
    uuid: ItemId,
    /// The agent's data directory
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Lineage {
    uuid: String,
}

impl Answer for Lineage {
    async fn answer(self, monitor: &Monitor, replies: &mut Replies) -> Result<(), String> {
        let (item, monitor) = (self.uuid.parse()?, monitor.clone());
        replies.send(&weir_api::blocking(move || monitor.trace(item)).await).await
    }
}

impl ShowTrace {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        let request = Request::Trace(Lineage { uuid: self.uuid.to_string() });
        for trace in client::stream::<Trace>(&self.data_dir, &request)? {
            let trace = trace?;
            if trace.events.is_empty() {
                let (uuid, reach) = (&trace.uuid, reach(&trace));
                return Err(
                    format!("the agent no longer holds events of {uuid}, or never had the item: {reach}").into()
                );
            }
            if self.json { text::json(out, &trace) } else { describe(out, &trace) }?;
        }
        Ok(())
    }
}

fn reach(trace: &Trace) -> String {
    match trace.held_since {
        Some(time) => format!("its events reach back to {:.0}", text::timestamp(time)),
        None => "it has moved no item since it started".to_owned(),
    }
}

fn describe(out: &mut dyn Write, trace: &Trace) -> io::Result<()> {
    if !trace.complete {
        writeln!(out, "The agent no longer holds this item's first events: {}.\n", reach(trace))?;
    }
    let name = |uuid: &str| if uuid == trace.uuid { "this item".to_owned() } else { uuid.to_owned() };
    let row = |event: &TraceEvent| {
        let others = |word: &str, uuids: &[String]| match uuids {
            [] => None,
            [one] => (*one != event.uuid).then(|| format!("{word} {}", name(one))),
            many => Some(format!("{word} {} items", many.len())),
        };
        let route = event.route.as_ref().map(|route| format!("route {route}"));
        let details = [others("from", &event.parents), others("into", &event.children), route, event.details.clone()];
        let details = details.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let time = format!("{:.3}", text::timestamp(event.time));
        [time, event.kind.name().to_owned(), event.processor.clone(), name(&event.uuid), details]
    };
    let header = ["TIME", "EVENT", "PROCESSOR", "ITEM", ""].map(str::to_owned);
    text::table(out, [header].into_iter().chain(trace.events.iter().map(row)))?;
    match trace.relatives_left_out {
        0 => Ok(()),
        count => writeln!(out, "\nThe events of {count} more relatives are left out; --json has their uuids."),
    }
}
