//! A status in Prometheus's text format.

use weir_engine::status::{ProcessorStatus, QueueKind, QueueStatus, Status};

/// The name after `weir_`, the help, and the value. A name that ends in `_total` is a counter's.
type Metric<T> = (&'static str, &'static str, fn(&T) -> Option<u64>);

const AGENT: &[Metric<Status>] = &[
    ("uptime_seconds", "Time since the agent started.", |it| Some(it.uptime_millis / 1000)),
    ("items_accepted_total", "Items taken in by sources.", |it| Some(it.ledger.accepted)),
    ("items_created_total", "Items made from other items.", |it| Some(it.ledger.created)),
    ("items_delivered_total", "Items confirmed by a destination.", |it| Some(it.ledger.delivered)),
    ("items_consumed_total", "Items that ended after serving their purpose.", |it| Some(it.ledger.consumed)),
    ("items_queued", "Items in queues, parked ones included.", |it| Some(it.ledger.queued)),
    ("items_dead_lettered", "Items in the dead-letter queue.", |it| Some(it.ledger.dead_lettered)),
    ("store_used_bytes", "Disk space of the store.", |it| Some(it.store.used_bytes)),
    ("store_quota_bytes", "Disk space at which sources are held.", |it| Some(it.store.quota_bytes)),
    ("store_full", "1 while the store holds sources back.", |it| Some(it.store.full.into())),
    ("store_written_bytes_total", "Bytes written to the store.", |it| Some(it.store.written_bytes)),
    ("flash_bytes_total", "An estimate of what the device wrote for it.", |it| Some(it.store.flash.total_bytes)),
    ("store_checkpoints_total", "Checkpoints written.", |it| Some(it.store.checkpoints)),
];

const QUEUE: &[Metric<QueueStatus>] = &[
    ("queue_items", "Items in the queue.", |it| Some(it.items)),
    ("queue_bytes", "Their size before compression.", |it| Some(it.bytes)),
    ("queue_items_in_total", "Items that entered the queue.", |it| Some(it.items_in)),
    ("queue_items_out_total", "Items that left the queue.", |it| Some(it.items_out)),
    ("queue_oldest_age_seconds", "The age of the queue's oldest item.", |it| {
        it.oldest_millis.map(|millis| millis / 1000).or((it.items == 0).then_some(0))
    }),
];

const PROCESSOR: &[Metric<ProcessorStatus>] = &[
    ("processor_items_in_total", "Inputs that the processor finished.", |it| Some(it.taken)),
    ("processor_items_out_total", "Items that it sent on or delivered.", |it| Some(it.sent)),
    ("processor_in_bytes_total", "The content of its inputs.", |it| Some(it.taken_bytes)),
    ("processor_out_bytes_total", "The content of its outputs.", |it| Some(it.sent_bytes)),
    ("processor_restarts_total", "Times that it was rebuilt after a crash.", |it| Some(it.restarts)),
    ("processor_retrying", "1 while it is backing off.", |it| Some(it.fault.is_some().into())),
    ("processor_held", "1 while a full store or queue holds it back.", |it| Some(it.held.is_some().into())),
];

pub fn write(status: &Status) -> String {
    let mut text = String::new();
    let identity = labels(&[("agent", &status.agent_id), ("version", env!("CARGO_PKG_VERSION"))]);
    families(&mut text, &[("agent_info", "The agent's id and version.", |_| Some(1))], [(identity, status)]);
    families(&mut text, AGENT, [(String::new(), status)]);
    let causes = status.ledger.dropped.iter().map(|(cause, count)| (labels(&[("cause", cause)]), count));
    families(&mut text, &[("items_dropped_total", "Items dropped.", |count: &u64| Some(*count))], causes);
    let kind = |queue: &QueueStatus| match queue.kind {
        QueueKind::Connection => "connection",
        QueueKind::Parked => "parked",
        QueueKind::DeadLetter => "dead-letter",
    };
    let queues = status.queues.iter().map(|it| (labels(&[("id", &it.id), ("name", &it.name), ("kind", kind(it))]), it));
    families(&mut text, QUEUE, queues);
    let processor = |it: &ProcessorStatus| labels(&[("id", &it.id), ("name", &it.name), ("type", &it.type_name)]);
    families(&mut text, PROCESSOR, status.processors.iter().map(|it| (processor(it), it)));
    // A counter of the flow may go down, and below zero.
    head(&mut text, "flow_tally", "A number that the flow keeps with UpdateCounter.");
    for it in &status.counters {
        let labels = labels(&[("id", &it.id), ("name", &it.processor), ("counter", &it.name)]);
        text += &format!("weir_flow_tally{labels} {}\n", it.value);
    }
    text
}

fn families<'a, T: 'a>(text: &mut String, metrics: &[Metric<T>], subjects: impl IntoIterator<Item = (String, &'a T)>) {
    let subjects: Vec<_> = subjects.into_iter().collect();
    for (name, help, value) in metrics {
        head(text, name, help);
        text.extend(subjects.iter().filter_map(|(labels, it)| Some(format!("weir_{name}{labels} {}\n", value(it)?))));
    }
}

fn head(text: &mut String, name: &str, help: &str) {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    *text += &format!("# HELP weir_{name} {help}\n# TYPE weir_{name} {kind}\n");
}

fn labels(pairs: &[(&str, &str)]) -> String {
    let escaped = |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let pairs: Vec<_> = pairs.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))).collect();
    format!("{{{}}}", pairs.join(","))
}

#[test]
fn a_counter_may_be_negative() {
    let (id, processor, name) = ("7".into(), "count".into(), "doors".into());
    let counters = vec![weir_engine::status::CounterStatus { id, processor, name, value: -2 }];
    let text = write(&Status { counters, ..Status::default() });
    assert!(text.contains("gauge\nweir_flow_tally{id=\"7\",name=\"count\",counter=\"doors\"} -2\n"), "{text}");
}

#[test]
fn a_label_stays_one_value() {
    assert_eq!(labels(&[("a", "\"} 1\n\\"), ("b", "é")]), r#"{a="\"} 1\n\\",b="é"}"#);
}
