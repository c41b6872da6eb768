//! The picture, as lines of text.

use weir_engine::status::{Fault, ProcessorStatus, QueueKind, QueueStatus, Status};

use super::trend::Trend;
use crate::commands::status::state;
use crate::text::{self, printable, size};

/// What each queue's figures take, beside its name.
const QUEUE_FIGURES: usize = 48;
const NARROWEST_NAME: usize = 9;

/// `room` is in columns and rows. Where not all fits, what needs attention is kept.
pub fn draw(trend: &Trend, problem: Option<&str>, room: Option<(usize, usize)>) -> Vec<String> {
    let (status, (columns, rows)) = (trend.now(), room.unwrap_or((usize::MAX, usize::MAX)));
    let mut lines = overview(trend, problem);
    let sections = [queues(trend, columns), processors(trend, columns), faults(status)];
    let sections: Vec<_> = sections.into_iter().filter(|section| !section.rows.is_empty()).collect();
    // The rows are dealt out in turn, so a short section leaves its share to the others.
    let (mut shares, mut left) = (vec![0; sections.len()], rows.saturating_sub(lines.len() + 2 * sections.len()));
    for round in 0..sections.iter().map(|section| section.rows.len()).max().unwrap_or(0) {
        for (share, _) in shares.iter_mut().zip(&sections).filter(|(_, it)| it.rows.len() > round).take(left) {
            (*share, left) = (*share + 1, left - 1);
        }
    }
    for (section, share) in sections.into_iter().zip(shares) {
        lines.extend([String::new(), section.header.clone()]);
        lines.extend(section.best(share));
    }
    lines.iter().take(rows).map(|line| fit(line, columns)).collect()
}

pub fn fit(text: &str, columns: usize) -> String {
    let text = printable(text.trim_end()).replace('\t', " ");
    match text.chars().nth(columns) {
        Some(_) => text.chars().take(columns.saturating_sub(1)).chain(['~']).collect(),
        None => text,
    }
}

struct Section {
    header: String,
    /// Each with how much it needs attention.
    rows: Vec<(u64, String)>,
}

impl Section {
    fn best(self, share: usize) -> Vec<String> {
        let (all, mut rows) = (self.rows.len(), Vec::from_iter(self.rows.into_iter().enumerate()));
        rows.sort_by_key(|(_, (need, _))| std::cmp::Reverse(*need));
        let says_more = all > share && share > 1;
        rows.truncate(share - usize::from(says_more));
        rows.sort_by_key(|(place, _)| *place);
        let more = says_more.then(|| format!("({} more)", all - rows.len()));
        rows.into_iter().map(|(_, (_, row))| row).chain(more).collect()
    }
}

fn overview(trend: &Trend, problem: Option<&str>) -> Vec<String> {
    let Status { agent_id, uptime_millis, ledger, store, queues, .. } = trend.now();
    let title = format!("weir {agent_id}, up {}", span(*uptime_millis as f64 / 1000.0));
    let forecast = match trend.seconds_until_full() {
        _ if store.full => ", FULL: sources are held".to_owned(),
        Some(seconds) => format!(", full in {}", span(seconds)),
        None => String::new(),
    };
    let backlogs = queues.iter().filter(|queue| queue.kind == QueueKind::Connection && queue.items > 0);
    let drains: Option<Vec<f64>> =
        backlogs.filter(|queue| is_backlog(queue)).map(|it| trend.seconds_to_drain(it)).collect();
    let drained = drains.and_then(|drains| drains.into_iter().reduce(f64::max));
    let drained = drained.map(|seconds| format!(", drained in {}", span(seconds))).unwrap_or_default();
    let [accepted, delivered] =
        [trend.rate(|it| Some(it.ledger.accepted)), trend.rate(|it| Some(it.ledger.delivered))].map(rate);
    let [queued, dead, dropped] = [ledger.queued, ledger.dead_lettered, ledger.dropped.values().sum()].map(count);
    vec![
        problem.map_or(title, str::to_owned),
        format!("Store  {} of {}{forecast}{drained}", size(store.used_bytes), size(store.quota_bytes)),
        format!("Items  {accepted}/s in, {delivered}/s out; {queued} queued, {dead} dead letters, {dropped} dropped"),
    ]
}

fn is_backlog(queue: &QueueStatus) -> bool {
    queue.oldest_millis.is_none_or(|age| age >= 1000)
}

fn name_width<'a>(names: impl Iterator<Item = &'a String>, most: usize) -> usize {
    names.map(|name| name.chars().count()).max().unwrap_or(0).min(most).max(NARROWEST_NAME)
}

fn queues(trend: &Trend, columns: usize) -> Section {
    let Status { queues, processors, .. } = trend.now();
    // In the order of the flow, which unlike the store's is the same after a restart.
    let place = |id: &String| processors.iter().position(|processor| processor.id == *id);
    let mut queues = Vec::from_iter(queues);
    queues.sort_by_cached_key(|queue| {
        (queue.destination.as_ref().and_then(place).unwrap_or(usize::MAX), queue.id.clone())
    });
    let width = name_width(queues.iter().map(|queue| &queue.name), columns.saturating_sub(QUEUE_FIGURES));
    let line = |name: &str, [items, bytes, entering, leaving, oldest, drain]: [&str; 6]| {
        format!("{:width$} {items:>6} {bytes:>10} {entering:>6} {leaving:>6} {oldest:>7} {drain:>7}", fit(name, width))
    };
    let row = |queue: &QueueStatus| {
        let (entering, leaving) = trend.traffic(queue).unzip();
        let oldest = queue.oldest_millis.map_or("-".to_owned(), |millis| span(millis as f64 / 1000.0));
        let drain = match trend.seconds_to_drain(queue) {
            Some(seconds) => span(seconds),
            None if queue.kind == QueueKind::Parked => "parked".to_owned(),
            None if queue.kind == QueueKind::Connection && is_backlog(queue) && entering > leaving => {
                "growing".to_owned()
            }
            None => "-".to_owned(),
        };
        let cells = [count(queue.items), size(queue.bytes), rate(entering), rate(leaving), oldest, drain];
        (queue.items, line(&queue.name, cells.each_ref().map(String::as_str)))
    };
    let header = line("QUEUE", ["ITEMS", "SIZE", "IN/s", "OUT/s", "OLDEST", "DRAIN"]);
    Section { header, rows: queues.into_iter().map(row).collect() }
}

fn processors(trend: &Trend, columns: usize) -> Section {
    let processors = &trend.now().processors;
    let width = name_width(processors.iter().map(|processor| &processor.name), columns / 4);
    let line = |name: &str, [taken, sent, bytes, state]: [&str; 4]| {
        format!("{:width$} {taken:>6} {sent:>6} {bytes:>10}  {state}", fit(name, width))
    };
    let row = |processor: &ProcessorStatus| {
        let of = |count: fn(&ProcessorStatus) -> u64| {
            trend.rate(|status| status.processors.iter().find(|other| other.id == processor.id).map(count))
        };
        let bytes = of(|it| it.sent_bytes).map_or("-".to_owned(), |bytes| size(bytes as u64));
        let cells = [rate(of(|it| it.taken)), rate(of(|it| it.sent)), bytes, state(processor)];
        let need = 2 * u64::from(processor.fault.is_some()) + u64::from(processor.held.is_some());
        (need, line(&processor.name, cells.each_ref().map(String::as_str)))
    };
    Section {
        header: line("PROCESSOR", ["IN/s", "OUT/s", "BYTES/s", "STATE"]),
        rows: processors.iter().map(row).collect(),
    }
}

fn faults(status: &Status) -> Section {
    let row = |fault: &Fault| {
        let Fault { component, message, .. } = fault;
        let time = text::timestamp(fault.last).strftime("%m-%d %H:%M:%S");
        (fault.last, format!("{time} {:>5}  {component}: {message}", count(fault.count)))
    };
    Section { header: "FAULT (UTC)    COUNT".to_owned(), rows: status.faults.iter().rev().map(row).collect() }
}

/// In at most five characters.
fn count(number: u64) -> String {
    match number {
        0..100_000 => number.to_string(),
        100_000..10_000_000 => format!("{}k", number / 1000),
        10_000_000..10_000_000_000 => format!("{}M", number / 1_000_000),
        _ => format!("{}G", number / 1_000_000_000),
    }
}

fn rate(per_second: Option<f64>) -> String {
    match per_second {
        None => "-".to_owned(),
        Some(rate) if rate > 0.0 && rate < 9.95 => format!("{rate:.1}"),
        Some(rate) => count(rate.round() as u64),
    }
}

fn span(seconds: f64) -> String {
    match seconds.round() as u64 {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds @ 86_400..8_640_000 => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
        _ => ">99d".to_owned(),
    }
}

#[test]
fn a_large_flow_fits_any_terminal_and_keeps_what_needs_attention() {
    let name = |number| format!("{number}\x1b[2J{}", "é".repeat(number));
    let queue =
        |number| QueueStatus { name: name(number), items: u64::from(number == 77) * 4242, ..Default::default() };
    let fault = |number| (number == 88).then(|| "refused".to_owned());
    let processor = |number| ProcessorStatus { name: name(number), fault: fault(number), ..Default::default() };
    let (queues, processors) = ((0..100).map(queue).collect(), (0..100).map(processor).collect());
    let trend = Trend::new(Status { queues, processors, ..Status::default() });
    for (columns, rows) in (1..100).step_by(7).flat_map(|columns| (1..30).map(move |rows| (columns, rows))) {
        let lines = draw(&trend, None, Some((columns, rows)));
        assert!(
            lines.len() <= rows && lines.iter().all(|line| line.chars().count() <= columns && !line.contains('\x1b'))
        );
    }
    let picture = draw(&trend, None, Some((80, 24))).join("\n");
    assert!(["4242", "retrying: refused", "more)"].iter().all(|part| picture.contains(part)), "{picture}");
}
