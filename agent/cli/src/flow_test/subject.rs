//! The flow under test, and which of its processors deal with the outside.
//!
//! No type is named here. A processor's shape says whether it is a source or a sink. Its declaration, or that of a
//! service that it uses, says whether it may connect anyway: it takes TLS settings, a proxy or a credential.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weir_api::host::Shape;
use weir_api::{AnyService, Descriptor, Factory, Field, Input, Setup, Task, ValueKind};
use weir_engine::check::{Catalog, Checked, check_parsed};
use weir_engine::plan::Plan;
use weir_flow::yaml::{self, Entry};
use weir_flow::{Component, Finding, Findings, Flow, Kind, Located, Place, Value, advice};

use super::file::TestFile;
use super::stand_ins::Idle;
use crate::families::{self, FAMILIES};
use crate::flow_file::FlowFile;
use crate::without_secrets;

/// The family whose services provide TLS settings and proxies.
const CONNECTION_FAMILY: &str = "net";

pub struct Subject {
    pub plan: Plan,
    /// One for each node.
    pub natures: Vec<Nature>,
    /// The outputs that each processor uses, by its id.
    pub outputs: BTreeMap<String, Vec<String>>,
    /// The values that a report must not show, longest first.
    pub secrets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Nature {
    /// It runs as it is.
    Real,
    Source,
    Sink,
    /// It works on items with help from outside, perhaps through this service. What it would do cannot be guessed.
    Dependent(Option<String>),
}

/// What the factories of the lenient catalog know. They are plain functions, so they can capture nothing.
#[derive(Default)]
struct Survey {
    /// By id: the true declaration, and what the processor is until its shape is known.
    processors: BTreeMap<String, (&'static Descriptor, Nature)>,
    services: BTreeMap<String, &'static Descriptor>,
}

thread_local! {
    static SURVEY: RefCell<Survey> = RefCell::default();
}

impl Subject {
    /// The error has the findings on the flow. Faults of the test file go to `of_tests`.
    pub fn load(file: &FlowFile, tests: &TestFile, of_tests: &mut Findings) -> Result<Self, Vec<Finding>> {
        let mut findings = Findings::default();
        let Some(mut flow) = without_secrets::read(file, &tests.parameters, &mut findings, of_tests) else {
            return Err(findings.into_sorted());
        };
        replace_services(&mut flow, &tests.services, of_tests);
        let declarations = Declarations::new(&flow, &tests.real, of_tests);
        SURVEY.set(declarations.survey(&flow));
        let secrets = declarations.secrets(&flow);
        declarations.unplug(&mut flow);
        let Checked { plan, findings, outputs, .. } = check_parsed(&flow, findings, &declarations.lenient_catalog());
        let (mut plan, mut survey) = (plan.ok_or(findings)?, SURVEY.take());
        let restore = |node: &mut weir_engine::plan::Node| {
            if flow.processors.iter().any(|it| it.disabled && it.component.id == node.blueprint.id) {
                return Nature::Real;
            }
            let Some((descriptor, nature)) = survey.processors.remove(&node.blueprint.id) else {
                // It listens for a service.
                return Nature::Source;
            };
            node.blueprint.descriptor = descriptor;
            nature
        };
        let natures = plan.nodes.iter_mut().map(restore).collect();
        Ok(Self { plan, natures, outputs, secrets })
    }
}

/// Gives services of the flow the types and properties that the test file has for them.
fn replace_services(flow: &mut Flow, replacements: &[Entry], findings: &mut Findings) {
    // They are read as a flow of their own, which must have a processor.
    let mut root = yaml::parse("processors: { a: { type: a } }", findings).expect("this is YAML");
    if let yaml::Shape::Map(sections) = &mut root.shape {
        let value = yaml::Node { line: 1, shape: yaml::Shape::Map(replacements.to_vec()) };
        sections.push(Entry { key: "services".to_owned(), line: 1, value });
    }
    let mut other = Flow { directory: flow.directory.clone(), ..Flow::default() };
    weir_flow::read_native(&root, &mut other, None, findings);
    for mut service in other.services {
        // Findings tell by this that their line is one of the test file.
        service.line += TEST_FILE_LINES;
        service.type_line += TEST_FILE_LINES;
        service.properties.iter_mut().for_each(|property| property.line += TEST_FILE_LINES);
        let mut is_used = false;
        for old in flow.services.iter_mut().filter(|old| old.name == service.name || old.id == service.name) {
            (old.type_name, old.properties) = (service.type_name.clone(), service.properties.clone());
            (old.line, old.type_line, is_used) = (service.line, service.type_line, true);
        }
        match replacements.iter().find(|entry| entry.key == service.name) {
            _ if is_used => {}
            Some(Entry { key, line, .. }) => {
                let advice = advice(key, flow.services.iter().map(|it| it.name.as_str()), "remove it");
                findings.error(Kind::Wiring, Place::line(*line), format!("the flow has no service `{key}`; {advice}"));
            }
            // It is written inside a replacement.
            None => flow.services.push(service),
        }
    }
}

/// In findings on the flow, lines past this are those of the test file. No flow is so long.
pub const TEST_FILE_LINES: usize = 1 << 30;

struct Declarations {
    catalog: Catalog,
    /// What the services of [`CONNECTION_FAMILY`] provide.
    connection_types: Vec<TypeId>,
    /// The components that the test file vouches for.
    real: BTreeSet<String>,
}

impl Declarations {
    fn new(flow: &Flow, real: &[Located<String>], findings: &mut Findings) -> Self {
        let names = || components(flow).map(|it| it.name.as_str());
        for Located { value, line } in real.iter().filter(|it| !names().any(|name| name == it.value)) {
            let message = format!("the flow has no `{value}`; {}", advice(value, names(), "remove it"));
            findings.error(Kind::Wiring, Place::line(*line), message);
        }
        let family = FAMILIES.iter().filter(|it| it.feature == CONNECTION_FAMILY).filter_map(|it| it.components);
        Self {
            catalog: families::catalog(),
            connection_types: family.flatten().filter_map(|it| provided(it)).collect(),
            real: real.iter().map(|it| it.value.clone()).collect(),
        }
    }

    fn is_for_connections(&self, kind: ValueKind) -> bool {
        matches!(kind, ValueKind::Service(wanted) if self.connection_types.contains(&wanted()))
    }

    fn may_connect(&self, descriptor: &Descriptor) -> bool {
        descriptor.properties().any(|it| it.value.secret || self.is_for_connections(it.value.kind))
    }

    /// The component itself if it may connect, or else a service that it uses, however indirectly, and that may.
    fn connector<'f>(&self, flow: &'f Flow, component: &'f Component) -> Option<&'f Component> {
        let (mut pending, mut seen) = (vec![component], BTreeSet::new());
        while let Some(next) = pending.pop() {
            let Some(descriptor) = self.catalog.find(&next.type_name) else { continue };
            if self.may_connect(descriptor) && !self.real.contains(&next.name) {
                return Some(next);
            }
            let takes_service = |property: &&weir_flow::Property| {
                let info = match descriptor.field(&property.name).filter(|_| !property.dynamic) {
                    Some(Field::Property(info)) => Some(info.value),
                    _ => descriptor.dynamic().map(|(_, info)| info),
                };
                info.is_some_and(|info| {
                    matches!(info.kind, ValueKind::Service(_)) && !self.is_for_connections(info.kind)
                })
            };
            let used = next.properties.iter().filter(takes_service);
            let used = used.filter_map(|property| flow.find_service(next.group, property.value.text.trim()));
            pending.extend(used.filter(|&index| seen.insert(index)).map(|index| &flow.services[index]));
        }
        None
    }

    fn survey(&self, flow: &Flow) -> Survey {
        let typed = |component: &Component| Some((component.id.clone(), self.catalog.find(&component.type_name)?));
        let processor = |component: &Component| {
            let (id, descriptor) = typed(component)?;
            let nature = match self.connector(flow, component) {
                _ if descriptor.input == Input::Forbidden => Nature::Source,
                Some(other) => Nature::Dependent((!std::ptr::eq(other, component)).then(|| other.name.clone())),
                None => Nature::Real,
            };
            Some((id, (descriptor, nature)))
        };
        Survey {
            processors: flow.processors.iter().filter_map(|it| processor(&it.component)).collect(),
            services: flow.services.iter().filter_map(typed).collect(),
        }
    }

    fn secrets(&self, flow: &Flow) -> Vec<String> {
        let mut values: Vec<&Value> = flow.groups.iter().flat_map(|it| it.parameters.values()).collect();
        values.extend(components(flow).flat_map(|it| &it.properties).map(|it| &it.value));
        let mut secrets: Vec<_> = values.into_iter().filter(|it| it.secret).map(|it| it.text.clone()).collect();
        secrets.retain(|secret| !secret.trim().is_empty());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }

    /// Takes out TLS settings and proxies, whose keys and certificates may be on the device only.
    fn unplug(&self, flow: &mut Flow) {
        let processors = flow.processors.iter_mut().map(|it| &mut it.component);
        for component in processors.chain(&mut flow.services) {
            let Some(descriptor) = self.catalog.find(&component.type_name) else { continue };
            component.implicit |= provided(descriptor).is_some_and(|it| self.connection_types.contains(&it));
            for property in component.properties.iter_mut().filter(|it| !it.dynamic) {
                if matches!(descriptor.field(&property.name), Some(Field::Property(it)) if self.is_for_connections(it.value.kind))
                {
                    property.value = Value::default();
                }
            }
        }
    }

    /// The same types, built by functions that note each shape, and forgive what will not run anyway.
    fn lenient_catalog(&self) -> Catalog {
        let lenient = |&it: &&'static Descriptor| -> &'static Descriptor {
            let factory = match it.factory {
                Factory::Processor(_) => Factory::Processor(build_processor),
                Factory::Service { short_names, provides, .. } if short_names.is_empty() && self.may_connect(it) => {
                    Factory::Service { short_names, provides, build: build_service }
                }
                Factory::Service { .. } => return it,
            };
            Box::leak(Box::new(Descriptor { factory, ..*it }))
        };
        Catalog { components: self.catalog.components.iter().map(lenient).collect(), ..self.catalog.clone() }
    }
}

fn components(flow: &Flow) -> impl Iterator<Item = &Component> {
    flow.processors.iter().map(|it| &it.component).chain(&flow.services)
}

fn provided(descriptor: &Descriptor) -> Option<TypeId> {
    if let Factory::Service { provides, .. } = descriptor.factory { Some(provides()) } else { None }
}

fn build_processor(setup: &mut Setup<'_>) -> Option<Task> {
    SURVEY.with_borrow_mut(|survey| {
        let (descriptor, nature) = survey.processors.get_mut(setup.id())?;
        let Factory::Processor(build) = descriptor.factory else { return None };
        let task = build(setup);
        *nature = match task.as_ref().map(|task| &task.0) {
            Some(Shape::Source(_) | Shape::Listener(_)) => Nature::Source,
            Some(Shape::Sink(_)) => Nature::Sink,
            Some(_) => return task,
            None if *nature == Nature::Real => return None,
            None if !setup.has_input() => Nature::Source,
            // Without its files its shape is unknown. One that has no output for data can only be a sink.
            None if descriptor.routes.iter().all(|it| it.role != weir_api::Role::Main) => Nature::Sink,
            None => nature.clone(),
        };
        task.or_else(|| Some(Task::worker(Idle)))
    })
}

fn build_service(setup: &mut Setup<'_>) -> Option<AnyService> {
    let descriptor = SURVEY.with_borrow(|survey| survey.services.get(setup.id()).copied())?;
    let Factory::Service { build, .. } = descriptor.factory else { return None };
    // Whatever uses this one fails to build, and is replaced.
    build(setup).or_else(|| Some(Arc::new(())))
}
