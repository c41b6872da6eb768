//! Links, and the order after an outage.

use weir_flow::{Meaning, Order, print};

use crate::{refused, valid};

const FLOW: &str = "processors:
  a: { type: T }
  b: { type: U, from: { output: a, order: live_first } }
links:
";

#[test]
fn a_link_is_read_and_printed() {
    let limits = "rate: 256 kbit/s, daily_budget: 5 MB, monthly_budget: 0.1 GB, month_starts: 15, reserve: 1 MB";
    let flow = valid(&format!("{FLOW}  modem: {{ sinks: b, {limits}, windows: [22:00-6:00, 12:00-12:30] }}"));
    let link = &flow.links[0];
    assert_eq!((&link.sinks[..], link.rate.map(u64::from), link.month_starts), (&[1][..], Some(32_000), Some(15)));
    assert_eq!((link.daily_budget, link.reserve, link.windows.len()), (Some(5 << 20), Some(1 << 20), 2));
    let mut printed = valid(&print(&flow, None, &|_, _| Meaning::Unknown));
    printed.links[0].line = link.line;
    assert_eq!((printed.connections[0].order, &printed.links), (Order::LiveFirst, &flow.links));
}

#[test]
fn an_imported_flow_may_have_links() {
    let flow = valid(
        "MiNiFi Config Version: 3
Processors: [{ id: p1, name: Upload, class: T }]
links: { modem: { sinks: Upload, rate: 1 Mbit/s } }",
    );
    assert_eq!(flow.links[0].sinks, [0]);
}

#[test]
fn faults_are_named() {
    for (link, part) in [
        ("{ rate: 1 Mbit/s }", "`sinks` is missing"),
        ("{ sinks: c }", "there is no processor `c`"),
        ("{ sinks: b, rate: 256 }", "expected a rate"),
        ("{ sinks: b, month_starts: 32 }", "from 1 to 31"),
        ("{ sinks: b, daily_budget: 1 MB, reserve: 2 MB }", "`reserve` is a part"),
        ("{ sinks: b, windows: night }", "times of day"),
    ] {
        refused(&format!("{FLOW}  modem: {link}"), 5, part);
    }
    refused(&format!("{FLOW}  one: {{ sinks: b }}\n  two: {{ sinks: b }}"), 6, "sends over `one` already");
    refused(&FLOW.replace("live_first", "live_first, prioritizers: newest_first"), 3, "both sort it");
}
