//! NiFi's JSON formats.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flate2::write::GzEncoder;
use weir_flow::{Backoff, Context, Dialect, Findings, Kind, Origin, Schedule, Severity, decode_text};

use crate::{properties, read, refused, valid};

/// A `flow.json` with these keys in its root group.
fn stored(group: &str) -> String {
    format!(r#"{{"encodingVersion": {{"majorVersion": 2}}, "rootGroup": {{ {group} }}}}"#)
}

fn processor(more: &str) -> String {
    stored(&format!(r#""processors": [{{"identifier": "a", "type": "org.apache.nifi.T", {more} }}]"#))
}

#[test]
fn the_layout_tells_which_agent_a_file_is_for() {
    let group = r#"{"processors": [{"type": "org.apache.nifi.T"}]}"#;
    for (text, origin) in [
        (format!(r#"{{"flowContents": {group}}}"#), Origin::Known(Dialect::Java)),
        (format!(r#"{{"rootGroup": {group}}}"#), Origin::Known(Dialect::Cpp)),
        (processor(r#""bundle": {"artifact": "minifi-standard-nar"}"#), Origin::LikelyJava),
        (processor(r#""bundle": {"artifact": "minifi-standard-processors"}"#), Origin::Known(Dialect::Cpp)),
    ] {
        assert_eq!(valid(&text).origin, origin, "{text}");
    }
}

#[test]
fn every_setting_of_a_processor_reaches_the_model() {
    let text = processor(
        r#""schedulingPeriod": "2 sec", "concurrentlySchedulableTaskCount": 3, "penaltyDuration": "4 sec",
        "yieldDuration": "5 sec", "autoTerminatedRelationships": ["x"], "scheduledState": "DISABLED",
        "retriedRelationships": ["y"], "retryCount": 6.0, "backoffMechanism": "YIELD_PROCESSOR", "maxBackoffPeriod": "7 sec",
        "properties": {"Unset": null, "Number": 1.0, "Text": "\ud83d\ude00\/"}, "position": {"x": 1}"#,
    );
    let (flow, findings) = read(&text);
    assert_eq!(findings, []);
    let flow = flow.unwrap();
    let (it, retry) = (&flow.processors[0], flow.processors[0].retry.as_ref().unwrap());
    assert_eq!(it.schedule.as_ref().unwrap().value, Schedule::Every(Duration::from_secs(2)));
    assert_eq!(
        [it.penalty, it.yield_period, Some(retry.max_backoff)],
        [4, 5, 7].map(|it| Some(Duration::from_secs(it)))
    );
    assert_eq!((it.tasks, it.disabled, &*it.dropped[0].value, it.dropped[0].line), (Some(3), true, "x", 2));
    assert_eq!((retry.count, retry.backoff, &*retry.relationships[0].value), (6, Backoff::Yield, "y"));
    assert_eq!(properties(&flow), [("Number", "1.0"), ("Text", "😀/")]);

    let cpp = weir_flow::parse(&text, Path::new("."), Some(Dialect::Cpp), &mut Findings::default()).unwrap();
    assert!(!cpp.processors[0].disabled && cpp.processors[0].retry.is_none());
}

#[test]
fn cron_follows_the_release_that_wrote_the_flow() {
    for (version, period, rules) in [
        ("1.28.1", "0 0 0 ? * 1", None),
        ("2.7.0", "0 0 0 ? * 1", Some(Dialect::Native)),
        ("2.7.0", "0 0 0 ? * 1 2030", None),
    ] {
        let keys = format!(r#""bundle": {{"version": "{version}"}}, "schedulingPeriod": "{period}""#);
        let flow = valid(&processor(&format!(r#""schedulingStrategy": "CRON_DRIVEN", {keys}"#)));
        assert_eq!(flow.processors[0].cron_dialect, rules, "{version} {period}");
    }
}

#[test]
fn variables_are_inherited_and_parameters_are_not() {
    let text = r##"{"parameterContexts": {
        "top": {"name": "top", "inheritedParameterContexts": ["base"], "parameters": [{"name": "p", "value": "#{q}"}]},
        "base": {"name": "base", "parameters": [{"name": "q", "value": "3 sec"}]}},
      "flowContents": {"parameterContextName": "top", "variables": {"a": "1", "b": "1"},
        "processors": [{"type": "T", "schedulingPeriod": "#{q}", "properties": {"X": "#{p}"}}],
        "processGroups": [{"variables": {"b": "2"}, "processors": [{"type": "U", "properties": {"Y": "y"}}]}]}}"##;
    let flow = valid(text);
    assert_eq!(properties(&flow), [("X", "3 sec")]);
    assert_eq!(flow.processors[0].schedule.as_ref().unwrap().value, Schedule::Every(Duration::from_secs(3)));
    assert_eq!(Vec::from_iter(flow.groups[1].variables.values()), ["1", "2"]);
    refused(&text.replace(r#""y""#, r##""#{p}""##), 6, "no parameter `p`");
}

#[test]
fn two_copies_of_a_group_keep_their_own_wiring_and_services() {
    let copy = |n: u8| {
        format!(
            r#"{{"controllerServices": [{{"identifier": "s", "instanceIdentifier": "s{n}", "type": "o.S"}}],
            "processors": [{{"identifier": "p", "instanceIdentifier": "p{n}", "type": "o.T", "properties": {{"S": "s{n}"}}}}],
            "connections": [{{"identifier": "c", "instanceIdentifier": "c{n}", "selectedRelationships": ["x"],
              "source": {{"id": "p", "instanceIdentifier": "p{n}"}}, "destination": {{"id": "p", "instanceIdentifier": "p{n}"}}}}]}}"#
        )
    };
    let flow = valid(&stored(&format!(r#""processGroups": [{}, {}]"#, copy(1), copy(2))));
    let queues =
        flow.connections.iter().map(|it| (it.id.as_deref().unwrap(), it.from[0].processor, it.to, it.max_count));
    assert_eq!(Vec::from_iter(queues), [("c1", 0, Some(0), Some(10_000)), ("c2", 1, Some(1), Some(10_000))]);
    let single = valid(&stored(&format!(r#""processGroups": [{}]"#, copy(1))));
    assert_eq!((properties(&flow), properties(&single)), (vec![("S", "s1")], vec![("S", "s")]));
}

#[test]
fn a_remote_port_is_known_to_the_site_by_its_target() {
    let flow = valid(&stored(
        r#""remoteProcessGroups": [{"targetUri": "http://a/nifi", "targetUris": "http://a/nifi,http://b/nifi",
          "inputPorts": [{"identifier": "local", "targetId": "remote", "batchSize": {"size": "1 MB"}}]}],
        "connections": [{"source": {"id": "in"}, "destination": {"id": "local"}}], "inputPorts": [{"identifier": "in"}]"#,
    ));
    assert_eq!(properties(&flow), [("URL", "http://a/nifi,http://b/nifi"), ("Batch Size", "1 MB"), ("Port", "remote")]);
}

#[test]
fn only_update_attribute_has_advanced_rules() {
    let text = processor(r#""annotationData": "<criteria/>""#);
    assert_eq!(properties(&valid(&text)), []);
    assert_eq!(properties(&valid(&text.replace(".T", ".UpdateAttribute"))), [("Advanced Rules", "<criteria/>")]);
}

#[test]
fn provenance_reporting_becomes_two_processors_and_other_tasks_a_warning() {
    let text = r#"{"encodingVersion": 2, "rootGroup": {"name": "root"}, "reportingTasks": [{"type": "o.MonitorMemory"},
      {"identifier": "t", "type": "o.SiteToSiteProvenanceReportingTask", "schedulingPeriod": "5 sec", "properties":
        {"Destination URL": "http://a/nifi", "Input Port Name": "in", "Batch Size": "9", "s2s-prov-task-event-filter": "SEND"}}]}"#;
    let (flow, findings) = read(text);
    let flow = flow.unwrap();
    let types: Vec<_> = flow.processors.iter().map(|it| it.component.type_name.as_str()).collect();
    assert_eq!((types, flow.connections[0].to), (vec!["ReportProvenance", "PutSiteToSite"], Some(1)));
    assert_eq!(properties(&flow), [("Batch Size", "9"), ("s2s-prov-task-event-filter", "SEND")]);
    let sender = flow.processors[1].component.properties.iter().map(|it| it.value.text.as_str());
    assert_eq!(Vec::from_iter(sender), ["http://a/nifi", "in", "true"]);
    assert_eq!(
        Vec::from_iter(findings.iter().map(|it| (it.severity, it.kind))),
        [(Severity::Warning, Kind::Unsupported)]
    );
}

#[test]
fn assets_come_from_the_caller() {
    let text = processor(r#""properties": {"File": "@{asset-id:7}.bak"}"#);
    let find = |id: &str| (id == "7").then(|| PathBuf::from("/assets/seven"));
    let context = Context { assets: Some(&find), ..Context::new(Path::new(".")) };
    let flow = weir_flow::read(&text, context, &mut Findings::default()).unwrap();
    assert_eq!(properties(&flow), [("File", "/assets/seven.bak")]);
    refused(&text, 1, "no asset `7`");
}

#[test]
fn a_broken_file_is_refused_with_its_line() {
    for (rest, cause) in [
        (r#""name": "a",}}"#, "trailing comma"),
        (r#""name": "a""#, "EOF while parsing"),
        (r#""name": "a", "name": "b"}}"#, "given twice"),
        (r#""processors": [{"name": "a"}]}}"#, "`type` is missing"),
        (r#""processors": [{"type": "T", "penaltyDuration": 30}]}}"#, "`penaltyDuration` is `30`"),
        (r#""connections": [{"source": {}}]}}"#, "give `source` with an `id`"),
        (&r#""processGroups": [{"#.repeat(100_000), "nested more than 64"),
    ] {
        refused(&format!("{{\n\t\"rootGroup\": {{\r\n{rest}"), 3, cause);
    }
    refused(&format!("// mine\n{}", stored("\n\"name\": \"a\"")), 1, "`//` comments");
    refused(r#"{"rootGroup": null}"#, 1, "root group is empty");
}

#[test]
fn gzip_is_unpacked_up_to_the_limit_and_only_if_whole() {
    let gzip = |bytes: &[u8]| {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let small = gzip(b"{}");
    assert_eq!(decode_text(&small[..]).unwrap(), "{}");
    assert!(decode_text(&small[..small.len() - 1]).unwrap_err().contains("damaged"));
    assert!(decode_text(&gzip(&[b' '; 1 << 20]).repeat(1000)[..]).unwrap_err().contains("over the limit of 16 MiB"));
}
