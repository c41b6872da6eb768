//! What the checker accepts and refuses, with real types.

use std::path::Path;

use weir_engine::check::{Catalog, Checked, LeftOut, check};
use weir_flow::{Dialect, Kind, Severity};

const HEAD: &str = "processors:\n  tail: { type: TailFile, files_to_tail: /a.log }\n";

fn checked(text: &str, dialect: Option<Dialect>) -> Checked {
    check(text, Path::new("."), dialect, &weir::families::catalog())
}

#[test]
fn each_mistake_is_one_error_of_its_kind() {
    for (rest, kind, advice) in [
        ("type: PutFile", Kind::InvalidValue, "`directory`"),
        ("type: PutFile, directroy: /b", Kind::UnknownProperty, "did you mean `directory`?"),
        ("type: PutFile, directory: /b, Directory: /c", Kind::InvalidValue, "are one property"),
        (
            "type: PutFile, directory: /b, conflict_resolution_strategy: replce",
            Kind::InvalidValue,
            "fail, replace, ignore",
        ),
        ("type: PutFile, directory: '${a:toUper()}'", Kind::InvalidValue, "did you mean `toUpper`?"),
        ("type: PutFile, directory: /b, drop: falure", Kind::Wiring, "did you mean `failure`?"),
        ("type: PutFile, directory: /b, schedule: { cron: '* * *' }", Kind::InvalidValue, "it has 3 fields"),
        ("type: PutFile, directory: /b, dynamic: { x: y }", Kind::UnknownProperty, "takes no dynamic"),
        ("type: UpdateAttribute", Kind::Wiring, "`success` is not connected"),
        ("type: UpdateAttribute, site: x, drop: success", Kind::UnknownProperty, "go under `dynamic`"),
        ("type: TailFile, files_to_tail: /b, drop: success", Kind::Wiring, "takes no input"),
        ("type: SSLContextService", Kind::UnknownType, "is a service"),
        ("type: PutFile.", Kind::UnknownType, "`PutFile.`; did you mean `PutFile`?"),
        ("type: InvokeHTTP, http_url: 'http://a/'", Kind::InvalidValue, "`http_method`"),
        ("type: PublishMQTT, broker_uri: 'ssl://a', topic: t, ssl_context_service: s", Kind::Wiring, "no service `s`"),
    ] {
        let Checked { plan, findings, .. } = checked(&format!("{HEAD}  next: {{ from: tail, {rest} }}"), None);
        let [finding] = &findings[..] else { panic!("{rest}: {findings:#?}") };
        let facts = (finding.severity, finding.kind, finding.line, finding.component.as_deref());
        assert_eq!(facts, (Severity::Error, kind, Some(3), Some("next")), "{rest}: {finding}");
        assert!(plan.is_none() && finding.message.contains(advice), "{rest}: {finding}");
    }
}

#[test]
fn a_queue_s_id_does_not_depend_on_spelling_or_order() {
    let ids = |text: &str| Vec::from_iter(checked(text, None).plan.unwrap().connections.into_iter().map(|it| it.id));
    let other = "processors:
  put: { type: put_file, Directory: /b, from: { output: tail.Success, priority: high } }
  tail: { type: TailFile, File to Tail: /a.log }";
    assert_eq!(ids(&format!("{HEAD}  put: {{ type: PutFile, directory: /b, from: tail }}")), ids(other));
}

#[test]
fn disabling_a_processor_keeps_the_queues_around_it_and_excuses_its_faults() {
    let ids = |more: &str| {
        let rest = "  put: { type: PutFile, directory: /b, from: set }";
        let plan = checked(&format!("{HEAD}  set: {{ type: UpdateAttribute, from: tail, {more} }}\n{rest}"), None).plan;
        Vec::from_iter(plan.unwrap().connections.into_iter().map(|it| it.id))
    };
    assert_eq!(ids("disabled: true, colour: red"), ids(""));
}

#[test]
fn a_type_that_is_left_out_names_its_feature() {
    let absent = LeftOut { name: "PutFoo", aliases: vec!["PutFoo_1_0"], is_service: false, feature: "foo" };
    let catalog = Catalog { left_out: vec![absent], ..Catalog::default() };
    let findings =
        check("processors: { a: { type: org.example.PutFoo_1_0 } }", Path::new("."), None, &catalog).findings;
    assert_eq!(findings[0].message, "`PutFoo` is left out of this build; build weir with `--features foo`");
}

#[test]
fn a_dialect_is_asked_for_only_where_it_matters() {
    let flow = |extra: &str| {
        format!(
            "MiNiFi Config Version: 3
Processors:
  - class: org.apache.nifi.processors.standard.TailFile
    scheduling strategy: TIMER_DRIVEN
    scheduling period: 1 sec
    auto-terminated relationships list: [success]
    Properties: {{ File to Tail: /a.log, {extra} }}"
        )
    };
    let dialect = |extra, given| checked(&flow(extra), given).plan.map(|plan| plan.nodes[0].blueprint.dialect);
    assert_eq!(dialect("", None), None);
    assert_eq!(checked(&flow(""), None).findings[0].kind, Kind::Dialect);
    assert_eq!(dialect("", Some(Dialect::Java)), Some(Dialect::Java));
    assert_eq!(dialect("Input Delimiter: x", None), Some(Dialect::Cpp));
    assert_eq!(dialect("Line Start Pattern: x", None), Some(Dialect::Java));
    assert_eq!(dialect("Colour: red", Some(Dialect::Java)), Some(Dialect::Java));
    assert_eq!(dialect("Colour: red", Some(Dialect::Cpp)), Some(Dialect::Cpp));
}

#[test]
fn imported_settings_that_lose_data_are_named() {
    let flow = "MiNiFi Config Version: 3
Processors:
  - { id: a, class: TailFile, Properties: { File to Tail: /a.log } }
  - { id: b, class: PutFile, auto-terminated relationships list: [success, failure] }
Connections:
  - { source id: a, source relationship name: success, destination id: b, flowfile expiration: 60 sec }";
    let Checked { plan, findings, .. } = checked(flow, None);
    let losses: Vec<_> = findings.iter().filter(|it| it.kind == Kind::DataLoss).map(|it| it.line).collect();
    assert_eq!(losses, [Some(4), Some(6)]);
    assert_eq!(plan.unwrap().connections[0].max_count, Some(2000));
}
