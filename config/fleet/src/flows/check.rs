//! Checking a flow against what an agent says it has. Devices that are alike are checked once.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use hyper::StatusCode;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_flow::{Component, Dialect, Finding, Findings, Flow, Format, Kind, Place, Severity, advice, normalize};

use super::catalog::{Catalog, Type};
use crate::error::{Error, Result};
use crate::model::{Agent, FlowVersion, Labels};
use crate::server::Fleet;

/// The types that the importer puts for remote ports, which a stock agent has without listing them.
const REMOTE_PORTS: [&str; 2] = ["PutSiteToSite", "GetSiteToSite"];
const MOST_FINDINGS: usize = 200;
const MOST_VERDICTS: usize = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Remark {
    pub severity: String,
    pub kind: String,
    pub line: Option<usize>,
    pub component: Option<String>,
    pub message: String,
    /// How many devices it applies to, and one of them.
    pub devices: usize,
    pub device: Option<String>,
}

#[derive(Serialize)]
pub struct Review {
    pub valid: bool,
    pub checked: usize,
    #[serde(skip)]
    pub fit: usize,
    pub findings: Vec<Remark>,
}

impl Review {
    pub fn refusal(self, message: impl std::fmt::Display) -> Error {
        Error { findings: self.findings, ..Error::new(StatusCode::UNPROCESSABLE_ENTITY, message) }
    }
}

/// A manifest's hash, and the names of the parameters that have values.
type Likeness = (String, BTreeSet<String>);

/// Devices that are alike: their catalog, how many they are, and one of them.
type Group = (Option<Arc<Catalog>>, usize, Option<String>);

/// The first error, if any, by class, version and kind of device.
#[derive(Default)]
pub struct Verdicts(Mutex<HashMap<(String, u64, Likeness), Option<String>>>);

pub async fn first_error(
    fleet: &Fleet,
    version: &FlowVersion,
    (hash, catalog): (String, Arc<Catalog>),
    given: BTreeSet<String>,
) -> Result<Option<String>> {
    let key = (version.class.clone(), version.version, (hash, given));
    let known = || fleet.verdicts.0.lock().get(&key).cloned();
    if let Some(verdict) = known() {
        return Ok(verdict);
    }
    let text = super::text_of(fleet, version).await?;
    // Those who waited for the text with us may have been quicker.
    let verdict = known().unwrap_or_else(|| {
        let findings = check(&text, version, Some(&catalog), &key.2.1);
        findings.iter().find(|finding| finding.severity == Severity::Error).map(Finding::to_string)
    });
    let mut verdicts = fleet.verdicts.0.lock();
    if verdicts.len() >= MOST_VERDICTS {
        verdicts.clear();
    }
    verdicts.insert(key, verdict.clone());
    Ok(verdict)
}

/// Checks the text for each device that has `labels`. Without those, or if no manifest is known, it checks the text alone.
pub async fn review(fleet: &Fleet, text: String, version: FlowVersion, labels: Option<&Labels>) -> Result<Review> {
    let mut groups: BTreeMap<Likeness, Group> = BTreeMap::new();
    if let Some(labels) = labels {
        let state = fleet.store.read();
        for (id, _) in state.members(&version.class, labels) {
            let Some(hash) = state.standing(id).and_then(|standing| standing.manifest.clone()) else { continue };
            let Some(catalog) = state.manifests.get(&hash) else { continue };
            let given = super::parameters_for(&state, id, &version).into_keys().collect();
            groups.entry((hash, given)).or_insert_with(|| (Some(catalog.clone()), 0, Some(id.clone()))).1 += 1;
        }
    }
    if groups.is_empty() {
        groups.insert((String::new(), version.mentions.clone()), (None, 0, None));
    }
    let work = move || {
        let mut review = Review { valid: true, checked: 0, fit: 0, findings: Vec::new() };
        let mut merged: BTreeMap<Finding, (usize, Option<String>)> = BTreeMap::new();
        for ((_, given), (catalog, count, example)) in groups {
            let findings = check(&text, &version, catalog.as_deref(), &given);
            let is_fit = findings.iter().all(|finding| finding.severity != Severity::Error);
            review.valid &= is_fit;
            review.checked += count;
            review.fit += if is_fit { count } else { 0 };
            findings.into_iter().for_each(|it| merged.entry(it).or_insert_with(|| (0, example.clone())).0 += count);
        }
        let mut merged: Vec<_> = merged.into_iter().collect();
        merged.sort_by_key(|(finding, _)| finding.severity);
        for (Finding { line, severity, kind, component, message }, (devices, device)) in
            merged.into_iter().take(MOST_FINDINGS)
        {
            let (severity, kind) = (severity.to_string(), kind.to_string());
            review.findings.push(Remark { severity, kind, line, component, message, devices, device });
        }
        review
    };
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}

fn check(text: &str, version: &FlowVersion, catalog: Option<&Catalog>, given: &BTreeSet<String>) -> Vec<Finding> {
    let dialect = catalog.and_then(|catalog| match catalog.agent {
        Agent::Weir => None,
        Agent::MinifiJava => Some(Dialect::Java),
        Agent::MinifiCpp => Some(Dialect::Cpp),
    });
    let (mut of_reading, mut findings) = (Findings::default(), Findings::default());
    let flow = super::read(text, version, dialect, given, &mut of_reading);
    if let (Some(flow), Some(catalog)) = (&flow, catalog) {
        Checker { flow, catalog, findings: &mut findings }.whole(text, version);
    }
    // What weir cannot do is no fault in a flow that may be for a stock agent.
    let is_for_weir = catalog.map_or_else(|| flow.is_some_and(|flow| !flow.imported), |it| it.agent == Agent::Weir);
    let applies = |it: &Finding| is_for_weir || !matches!(it.kind, Kind::Unsupported | Kind::Ignored | Kind::Dialect);
    of_reading.into_sorted().into_iter().filter(applies).chain(findings.into_sorted()).collect()
}

struct Checker<'a> {
    flow: &'a Flow,
    catalog: &'a Catalog,
    findings: &'a mut Findings,
}

impl Checker<'_> {
    fn whole(&mut self, text: &str, version: &FlowVersion) {
        let (flow, is_weir) = (self.flow, self.catalog.agent == Agent::Weir);
        let is_old = self.catalog.version.starts_with("1.");
        let misfit = match (self.catalog.agent, flow.format) {
            (Agent::Weir, _) => None,
            (_, Format::Native) => Some("MiNiFi does not read weir's own format"),
            (_, Format::Json) if !text.contains("\"rootGroup\"") => Some("MiNiFi does not read a flow definition"),
            (Agent::MinifiJava, Format::Json) if is_old => Some("MiNiFi Java 1 reads only config.yml"),
            (Agent::MinifiJava, Format::ConfigYml) if !is_old => Some("MiNiFi Java 2 reads only flow.json"),
            (Agent::MinifiJava, _) if is_old && !version.assets.is_empty() => Some("MiNiFi Java 1 takes no assets"),
            _ => None,
        };
        if let Some(misfit) = misfit {
            return self.findings.error(Kind::Unsupported, Place::default(), misfit);
        }
        let in_use = flow.services_in_use(false);
        for (service, _) in
            flow.services.iter().zip(in_use).filter(|(it, used)| !it.implicit && (*used || !flow.imported))
        {
            self.component(service, true);
        }
        for (index, processor) in flow.processors.iter().enumerate().filter(|(_, it)| !it.disabled) {
            let component = &processor.component;
            if !is_weir && REMOTE_PORTS.contains(&&*component.type_name) {
                continue;
            }
            let Some(known) = self.component(component, false).and_then(|it| it.relationships.clone()) else {
                continue;
            };
            let outputs = flow.connections.iter().flat_map(|it| &it.from).filter(|output| output.processor == index);
            for (name, line) in outputs.filter_map(|output| Some((output.relationship.as_ref()?, output.line))) {
                if !known.iter().any(|known| normalize(known) == normalize(name)) {
                    let advice = advice(name, known.iter().map(String::as_str), "remove it");
                    let message = format!("the agent lists no relationship `{name}`; {advice}");
                    self.findings.add(self.strictly(), Kind::Wiring, component.place().at(line), message);
                }
            }
        }
    }

    /// An imported flow may use former names and other defaults, which no manifest lists.
    fn strictly(&self) -> Severity {
        if self.flow.imported { Severity::Warning } else { Severity::Error }
    }

    fn component(&mut self, component: &Component, is_service: bool) -> Option<&Type> {
        let (written, catalog) = (&component.type_name, self.catalog);
        let Some(declared) = catalog.find(written).filter(|it| it.is_service == is_service) else {
            let names = catalog.types.iter().filter(|it| it.is_service == is_service).map(|it| it.name.as_str());
            let advice = advice(weir_flow::without_package(written), names, "it needs a build that has");
            let message =
                format!("the agent has no {} `{written}`; {advice}", if is_service { "service" } else { "processor" });
            if !written.is_empty() {
                self.findings.error(Kind::UnknownType, component.place().at(component.type_line), message);
            }
            return None;
        };
        let mut missing: Vec<_> = declared.properties.iter().filter(|it| it.is_needed).map(|it| &it.name).collect();
        for given in &component.properties {
            let (name, place, spelling) = (&given.name, component.place().at(given.line), normalize(&given.name));
            let Some(property) =
                declared.properties.iter().find(|it| !given.dynamic && it.spellings.contains(&spelling))
            else {
                if !(declared.has_dynamic_properties && (given.dynamic || self.flow.imported)) {
                    let advice = advice(name, declared.properties.iter().map(|it| it.name.as_str()), "remove it");
                    let message = format!("{} has no property `{name}`; {advice}", declared.name);
                    self.findings.add(self.strictly(), Kind::UnknownProperty, place, message);
                }
                continue;
            };
            missing.retain(|needed| **needed != property.name);
            let text = &given.value.text;
            if given.value.secret || text.is_empty() || text.contains("${") {
                continue;
            }
            if property.is_sensitive {
                let message = format!("`{name}` is in the flow's text, which viewers see; use a secret parameter");
                self.findings.warning(Kind::InvalidValue, place, message);
            } else if !property.choices.is_empty() && property.choices.iter().all(|it| normalize(it) != normalize(text))
            {
                // A manifest does not list the other spellings that an agent takes.
                let advice = advice(text, property.choices.iter().map(String::as_str), "see the reference");
                self.findings.warning(Kind::InvalidValue, place, format!("`{name}` has an unlisted value; {advice}"));
            }
        }
        for name in missing.into_iter().filter(|_| !component.incomplete) {
            self.findings.add(
                self.strictly(),
                Kind::InvalidValue,
                component.place(),
                format!("`{name}` is missing; add it"),
            );
        }
        Some(declared)
    }
}
