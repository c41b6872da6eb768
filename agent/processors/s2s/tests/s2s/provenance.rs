use serde_json::Value;
use weir_processors_s2s::{COMPONENTS, ReportProvenance};
use weir_testkit::{Outputs, Rig, Running};

use crate::support::{listen, url};

fn events(reports: &Outputs, route: &str) -> Vec<Value> {
    reports.on(route).iter().flat_map(|report| serde_json::from_slice::<Vec<Value>>(&report.content).unwrap()).collect()
}

fn start(settings: &str, destination: &str) -> Running {
    let flow = format!(
        "processors:
  feed: {{ type: Feed }}
  data: {{ type: Collect, from: feed }}
  lineage: {{ type: ReportProvenance, {settings} }}
  reports: {{ from: lineage, {destination} }}"
    );
    Running::flow(&flow, COMPONENTS)
}

#[test]
fn events_reach_a_site_and_then_the_agent_is_silent() {
    let site = listen(|rig| rig);
    let agent = start(
        "batch_size: 2, instance_url: 'http://edge-7:8080/nifi', platform: plant",
        &format!("type: PutSiteToSite, url: '{}', port: port", url(site.http, false)),
    );
    agent.feed_with("abc", &[("colour", "\"red\"")]);
    site.agent.wait_until("three events", |site| events(&site.outputs(), "success").len() >= 3);
    agent.wait_until_silent();
    let (reports, data) = (site.agent.outputs(), agent.stop());
    assert_eq!(reports.on("success")[0].attribute("reporting.task.type"), "SiteToSiteProvenanceReportingTask");
    let events = events(&reports, "success");
    assert_eq!(events.iter().map(|event| &event["eventType"]).collect::<Vec<_>>(), ["RECEIVE", "SEND", "DROP"]);
    for (ordinal, event) in events.iter().enumerate() {
        assert_eq!(event["entityId"], data.one("data").attribute("uuid"));
        assert_eq!((&event["eventOrdinal"], &event["entitySize"]), (&ordinal.into(), &3.into()));
        assert_eq!([&event["actorHostname"], &event["platform"]], ["edge-7", "plant"]);
        assert_eq!(event["updatedAttributes"]["colour"], "\"red\"");
    }
}

#[test]
fn filters_apply_and_a_stop_reports_what_waits() {
    let settings = "schedule: 1 hour, event_type_to_exclude: drop, component_name_to_exclude: 'f.*'";
    let mut agent = start(settings, "type: Collect");
    for _ in 0..2 {
        agent.feed("a");
        agent.settle();
        agent.restart();
    }
    let events = events(&agent.settle(), "reports");
    let facts: Vec<_> =
        events.iter().map(|event| format!("{} {}", event["eventOrdinal"], event["eventType"])).collect();
    assert_eq!(facts, ["0 \"SEND\"", "1 \"SEND\""]);
    let problems = Rig::new(ReportProvenance::DESCRIPTOR).set("Event Type to Include", "SENT").problems();
    assert!(format!("{problems:?}").contains("`SENT` is not one of"));
}

#[test]
fn overwritten_events_are_a_fault() {
    // Each copy takes an entry of the ring, and the reporter is held by its full queue.
    let flow = "processors:
  feed: { type: Feed }
  one: { type: Collect, from: feed }
  two: { type: Collect, from: feed }
  lineage: { type: ReportProvenance, component_name_to_include: feed, event_type_to_include: RECEIVE, batch_size: 1 }
  reports: { type: PutSiteToSite, from: { output: lineage, max_count: 1 }, url: 'URL', port: port, yield: 1 hour }";
    let mut agent = Running::flow(&flow.replace("URL", &url(weir_rig::free_port(), false)), COMPONENTS);
    agent.feed("first");
    agent.wait_until("it is held", |agent| {
        agent.status().processors.iter().any(|it| it.held.is_some()) && !agent.status().faults.is_empty()
    });
    (0..20_000).for_each(|_| agent.feed(""));
    agent.wait_for("two", 20_001);
    agent.reload(&flow.replace("URL", &url(weir_rig::free_port(), false)).replace("max_count: 1", "max_count: 2"));
    agent.wait_for_fault("events were overwritten before they could be reported");
}
