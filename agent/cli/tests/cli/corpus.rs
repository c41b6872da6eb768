//! Apache's own flows, which are kept outside the repository. Here they are checked and converted, never run.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use weir::families::catalog;
use weir_engine::check::{Checked, check_with, convert};
use weir_engine::plan::Target;
use weir_flow::{Context, Dialect, Kind, Severity, read_text};
use weir_testkit::corpus;

/// Each flow in the folders of this name, with its text and the agent that it is for.
fn flows(folder: &str) -> Vec<(PathBuf, String, Dialect)> {
    let Some(root) = corpus("flows") else { return Vec::new() };
    let agents = [("minifi-cpp", Dialect::Cpp), ("minifi-java", Dialect::Java), ("nifi", Dialect::Java)];
    let of_agent = |(agent, dialect)| {
        let files = fs::read_dir(root.join(agent).join(folder)).into_iter().flatten().map(|it| it.unwrap().path());
        files.filter(|file| file.is_file()).map(move |file| (file.clone(), read_text(&file).unwrap(), dialect))
    };
    let flows: Vec<_> = agents.into_iter().flat_map(of_agent).collect();
    assert!(flows.len() > if folder.is_empty() { 100 } else { 3 });
    flows
}

fn context(dialect: Option<Dialect>) -> Context<'static> {
    Context { dialect, ..Context::new(Path::new(".")) }
}

#[track_caller]
fn converted(file: &Path, text: &str, dialect: Option<Dialect>) -> String {
    let (converted, findings) = convert(text, context(dialect), &catalog());
    converted.unwrap_or_else(|| panic!("{}: {findings:#?}\n{text}", file.display()))
}

#[test]
fn every_flow_converts_and_then_stays_as_it_is() {
    for (file, text, dialect) in flows("") {
        for dialect in [None, Some(dialect)] {
            let native = converted(&file, &text, dialect);
            assert_eq!(converted(&file, &native, None), native, "{}", file.display());
        }
    }
}

/// All of a verdict but names and lines.
fn behaviour(Checked { plan, findings, .. }: Checked) -> Vec<String> {
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error);
    let kinds: BTreeSet<_> = errors.map(|error| error.kind.to_string()).collect();
    let mut facts = Vec::from_iter(kinds);
    for (plan, node) in plan.iter().flat_map(|plan| plan.nodes.iter().map(move |node| (plan, node))) {
        let (blueprint, id) = (&node.blueprint, &node.blueprint.id);
        let (kind, scope) = (blueprint.descriptor.name, &blueprint.scope.variables);
        let pace = (&node.schedule, node.tasks, node.penalty, node.yield_period, &node.retry);
        facts.push(format!("{id} {kind} {} {pace:?} {scope:?} {:?}", blueprint.dialect, plan.settings));
        let own = blueprint.values.iter().map(|(name, given)| (*name, given));
        let values = own.chain(blueprint.dynamic.iter().map(|(name, given)| (name.as_str(), given)));
        facts.extend(
            values.map(|(name, it)| format!("{id} {name} {}", if it.service.is_some() { "" } else { &it.text })),
        );
        for output in &node.outputs {
            let Target::Connections(queues) = &output.target else {
                facts.push(format!("{id} {output:?}"));
                continue;
            };
            let queues = queues.iter().map(|&queue| plan.connections[queue].clone());
            let nameless = queues.map(|queue| weir_engine::plan::Connection { name: String::new(), ..queue });
            facts.extend(nameless.map(|queue| format!("{id} {} {queue:?}", output.name)));
        }
    }
    facts.sort();
    facts
}

#[test]
fn a_converted_flow_has_the_same_ids_settings_and_wiring() {
    let (catalog, mut valid) = (catalog(), 0);
    for (file, text, dialect) in flows("") {
        let original = check_with(&text, context(Some(dialect)), &catalog);
        valid += usize::from(original.plan.is_some());
        let native = check_with(&converted(&file, &text, Some(dialect)), context(None), &catalog);
        assert_eq!(behaviour(native), behaviour(original), "{}", file.display());
    }
    assert!(valid > 50 || corpus("flows").is_none());
}

#[test]
fn a_flow_is_never_taken_for_the_other_agent_s() {
    for (file, text, _) in flows("").into_iter().filter(|(.., dialect)| *dialect == Dialect::Java) {
        assert!(!converted(&file, &text, None).contains("dialect: cpp"), "{}", file.display());
    }
}

#[test]
fn invalid_flows_are_refused_with_a_line() {
    for (file, text, dialect) in flows("invalid") {
        let (native, findings) = convert(&text, context(None), &catalog());
        let has_line = findings.iter().any(|it| it.severity == Severity::Error && it.line.is_some());
        assert!(native.is_none() && has_line, "{}", file.display());
        assert!(check_with(&text, context(Some(dialect)), &catalog()).plan.is_none());
    }
}

#[test]
fn only_misspelt_properties_are_unknown() {
    for (file, text, dialect) in flows("") {
        for finding in check_with(&text, context(Some(dialect)), &catalog()).findings {
            let is_misspelt = finding.severity == Severity::Warning && finding.message.contains("`Maxumim Payload");
            assert!(finding.kind != Kind::UnknownProperty || is_misspelt, "{}: {finding}", file.display());
        }
    }
}

#[test]
fn every_property_that_nifi_describes_is_known() {
    let (catalog, mut unknown) = (catalog(), Vec::new());
    let mut pending: Vec<Value> = flows("").iter().filter_map(|(_, text, _)| serde_json::from_str(text).ok()).collect();
    while let Some(node) = pending.pop() {
        // NiFi's own tests have types that share a name with a real one.
        let class = node["type"].as_str().filter(|class| !class.contains(".tests."));
        if let Some((descriptor, described)) =
            class.and_then(|it| catalog.find(it)).zip(node["propertyDescriptors"].as_object())
        {
            // Releases before 2 do not mark a dynamic property, whose two names are the same.
            let may_be_dynamic = |it: &Value| {
                descriptor.dynamic().is_some() && it["dynamic"] != false && it["name"] == it["displayName"]
            };
            let own = described.iter().filter(|(_, it)| it["dynamic"] != true && !may_be_dynamic(it));
            let missing = own.filter(|(name, _)| descriptor.field(name).is_none());
            unknown.extend(missing.map(|(name, _)| format!("{}: {name}", descriptor.name)));
        }
        match node {
            Value::Array(items) => pending.extend(items),
            Value::Object(entries) => pending.extend(entries.into_values()),
            _ => {}
        }
    }
    assert_eq!(unknown, [""; 0]);
}
