//! `weir status`.

use std::io::{self, Write};

use weir_engine::status::{
    CounterStatus, Fault, FlashState, FlashStatus, Ledger, LinkStatus, ProcessorStatus, QueueKind, QueueStatus, Status,
};

use crate::admin::Request;
use crate::admin::client::{Holder, ask_or_lock, require_directory};
use crate::data_dir::DataDir;
use crate::failure::Outcome;
use crate::text::{self, size};

#[derive(clap::Args)]
pub struct ShowStatus {
    #[command(flatten)]
    data_dir: DataDir,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl ShowStatus {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        let data_dir = self.data_dir.path.display();
        require_directory(&self.data_dir.path)?;
        let status = match ask_or_lock(&self.data_dir.path, &Request::Status)? {
            Holder::Agent(status) => status,
            Holder::Us(disk) => weir_engine::stored_status(self.data_dir.unlock(disk)?)
                .map_err(|error| format!("cannot read {data_dir}: {error}"))?,
        };
        Ok(if self.json { text::json(out, &status) } else { describe(out, &status) }?)
    }
}

/// The ledger in one line.
pub fn summary(ledger: &Ledger) -> String {
    let Ledger { accepted, created, delivered, consumed, queued, dead_lettered, dropped } = ledger;
    let causes: Vec<_> = dropped.iter().map(|(cause, count)| format!("{cause}: {count}")).collect();
    let causes = if causes.is_empty() { String::new() } else { format!(" ({})", causes.join(", ")) };
    format!(
        "{accepted} accepted, {created} created; {delivered} delivered, {consumed} consumed, {queued} queued, \
         {dead_lettered} dead-lettered, {} dropped{causes}",
        dropped.values().sum::<u64>()
    )
}

fn describe(out: &mut dyn Write, status: &Status) -> io::Result<()> {
    let Status { running, ledger, queues, processors, faults, store, .. } = status;
    let quota = if *running { format!(" of {}", size(store.quota_bytes)) } else { String::new() };
    let full = if store.full && store.flash.state != FlashState::Spent { "; full, so sources are held" } else { "" };
    let overview = [
        ["Agent".to_owned(), if *running { "running" } else { "stopped" }.to_owned()],
        ["Store".to_owned(), format!("{}{quota}{full}", size(store.used_bytes))],
        ["Flash".to_owned(), flash(&store.flash)],
        ["Ledger".to_owned(), summary(ledger)],
    ];
    text::table(out, overview)?;
    section(out, ["QUEUE", "ITEMS", "SIZE", ""], queues, queue_row)?;
    section(out, ["PROCESSOR", "TYPE", "IN", "OUT", "RESTARTS", "STATE"], processors, processor_row)?;
    section(out, ["LINK", "TODAY", "THIS MONTH", "STATE"], &status.links, link_row)?;
    section(out, ["COUNTER", "PROCESSOR", "VALUE"], &status.counters, counter_row)?;
    section(out, ["LAST FAULT", "COMPONENT", "COUNT", "MESSAGE"], faults, fault_row)
}

fn flash(flash: &FlashStatus) -> String {
    let written = match flash.bytes_per_day {
        Some(bytes) => format!("{} written a day", size(bytes)),
        None => format!("{} written in {} min", size(flash.recent_bytes), flash.recent_millis.div_ceil(60_000)),
    };
    let budget = flash.budget_bytes.map_or_else(String::new, |bytes| format!(", of {} a day", size(bytes)));
    let state = match flash.state {
        FlashState::Normal => "",
        FlashState::Saving => "; checkpoints are rarer",
        FlashState::Spent => "; spent, so sources are held",
    };
    format!("{written}{budget}{state}")
}

fn section<T, const N: usize>(
    out: &mut dyn Write,
    header: [&str; N],
    entries: &[T],
    row: fn(&T) -> [String; N],
) -> io::Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    text::table(out, [header.map(str::to_owned)].into_iter().chain(entries.iter().map(row)))
}

fn queue_row(queue: &QueueStatus) -> [String; 4] {
    let remark = if queue.kind == QueueKind::Parked { "parked: the flow no longer has this connection" } else { "" };
    [queue.name.clone(), queue.items.to_string(), size(queue.bytes), remark.to_owned()]
}

fn processor_row(processor: &ProcessorStatus) -> [String; 6] {
    let ProcessorStatus { name, type_name, taken, sent, restarts, .. } = processor;
    [name.clone(), type_name.clone(), taken.to_string(), sent.to_string(), restarts.to_string(), state(processor)]
}

pub fn state(processor: &ProcessorStatus) -> String {
    match (&processor.fault, &processor.held) {
        (Some(fault), _) => format!("retrying: {fault}"),
        (None, Some(cause)) => format!("held: {cause}"),
        (None, None) => "ok".to_owned(),
    }
}

fn link_row(link: &LinkStatus) -> [String; 4] {
    let used = |bytes, budget: Option<u64>| match budget {
        Some(budget) => format!("{} of {}", size(bytes), size(budget)),
        None => size(bytes),
    };
    let limited = link.bytes_per_second.map(|rate| format!("at most {}/s", size(rate)));
    let state = link.held.as_ref().map(|cause| format!("held: {cause}")).or(limited).unwrap_or_default();
    [link.name.clone(), used(link.today_bytes, link.daily_budget), used(link.month_bytes, link.monthly_budget), state]
}

fn counter_row(counter: &CounterStatus) -> [String; 3] {
    [counter.name.clone(), counter.processor.clone(), counter.value.to_string()]
}

fn fault_row(fault: &Fault) -> [String; 4] {
    [
        format!("{:.0}", text::timestamp(fault.last)),
        fault.component.clone(),
        fault.count.to_string(),
        fault.message.clone(),
    ]
}
