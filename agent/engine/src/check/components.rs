//! Matching a component's properties to its declaration, and building it.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::Arc;

use weir_api::host::{Blueprint, Built, Given, Problem};
use weir_api::{AnyService, Descriptor, Factory, Field, Unsupported, ValueInfo, ValueKind};
use weir_expr::Scope;
use weir_flow::{
    Component, Dialect, Findings, Flow, Format, Kind, PROCESSOR_KEYS, Place, Property, Severity, advice, normalize,
    suggest,
};

use super::digests::Digests;
use super::redact::redact;
use super::{Catalog, is_service, native_name};
use crate::plan::{Node, Schedule};

pub struct Builder<'a> {
    pub flow: &'a Flow,
    pub catalog: &'a Catalog,
    pub dialect: Dialect,
    pub findings: &'a mut Findings,
    scopes: Vec<Arc<Scope>>,
    services: Vec<ServiceState>,
    pub digests: Digests,
    pub secrets: Vec<String>,
    /// What runs for the services that serve.
    pub companions: Vec<Node>,
}

#[derive(Clone)]
enum ServiceState {
    Waiting,
    Building,
    Failed,
    Ready(AnyService),
}

/// A property of the file, and what it turned out to be.
struct Setting<'a> {
    property: &'a Property,
    /// The declared name, or its own for a dynamic one.
    name: &'a str,
    is_dynamic: bool,
    info: ValueInfo,
    /// Its fault is reported, so what the component says of it would be an echo.
    muted: bool,
}

impl<'a> Builder<'a> {
    pub fn new(flow: &'a Flow, catalog: &'a Catalog, dialect: Dialect, findings: &'a mut Findings) -> Self {
        let scopes = flow.groups.iter().map(|group| {
            let parameters = group.parameters.iter().map(|(name, value)| (name.clone(), value.text.clone())).collect();
            let dates_as_numbers = dialect == Dialect::Cpp;
            let variables = flow.file_variables.clone().into_iter().chain(group.variables.clone()).collect();
            Arc::new(Scope { parameters, variables, environment: true, dates_as_numbers })
        });
        let parameters = flow.groups.iter().flat_map(|group| group.parameters.values());
        let secrets = parameters.filter(|value| value.secret).map(|value| value.text.clone()).collect();
        let services = vec![ServiceState::Waiting; flow.services.len()];
        Self {
            flow,
            catalog,
            dialect,
            findings,
            scopes: scopes.collect(),
            services,
            digests: Digests::default(),
            secrets,
            companions: Vec::new(),
        }
    }

    /// Builds every service that the file declares, each after those that it uses.
    pub fn services(&mut self) {
        let (flow, in_use) = (self.flow, self.flow.services_in_use(false));
        let counted = (0..flow.services.len()).filter(|&index| in_use[index] || !flow.services[index].implicit);
        let (needed, idle): (Vec<_>, Vec<_>) = counted.partition(|&index| in_use[index] || !flow.imported);
        for index in needed {
            self.service(index);
        }
        // In NiFi a faulty service stops only what uses it.
        let others = std::mem::take(self.findings);
        for index in idle {
            self.service(index);
        }
        let of_idle = std::mem::replace(self.findings, others);
        self.findings.add_idle(of_idle, "nothing uses this service, so the flow runs without it");
    }

    fn service(&mut self, index: usize) -> Option<AnyService> {
        if let ServiceState::Waiting = self.services[index] {
            self.services[index] = ServiceState::Building;
            let component = &self.flow.services[index];
            let descriptor = self.catalog.resolve(component, true, self.findings);
            let built = descriptor.and_then(|it| self.build_service(component, it));
            self.services[index] = built.map_or(ServiceState::Failed, ServiceState::Ready);
        }
        if let ServiceState::Ready(service) = &self.services[index] { Some(service.clone()) } else { None }
    }

    fn build_service(&mut self, component: &Component, descriptor: &'static Descriptor) -> Option<AnyService> {
        let (blueprint, digest, built) = self.build(component, descriptor, false, Blueprint::build_service);
        if let Some(descriptor) = built.as_ref().and_then(|built| built.companion) {
            let (blueprint, schedule) = (Blueprint { descriptor, ..blueprint }, Schedule::Event);
            let (penalty, yield_period, retry, outputs) = Default::default();
            self.companions.push(Node { blueprint, digest, schedule, tasks: 1, penalty, yield_period, retry, outputs });
        }
        built.map(|built| built.component).inspect(|service| self.digests.services.push((digest, service.clone())))
    }

    /// Makes a component's blueprint and its digest, and tries it out, reporting whatever the component objects to.
    pub fn build<T>(
        &mut self,
        component: &Component,
        descriptor: &'static Descriptor,
        has_input: bool,
        build: impl FnOnce(&Blueprint) -> Result<Built<T>, Vec<Problem>>,
    ) -> (Blueprint, u64, Option<Built<T>>) {
        let mut blueprint = Blueprint {
            descriptor,
            id: component.id.clone(),
            name: component.name.clone(),
            dialect: self.dialect,
            has_input,
            scope: Arc::clone(&self.scopes[component.group]),
            values: BTreeMap::new(),
            dynamic: Vec::new(),
        };
        let errors_before = self.findings.errors();
        let mut settings = self.settings(component, descriptor);
        // A misspelt or unreadable property is likely the one that the component will miss.
        let has_gaps = component.incomplete || self.findings.errors() > errors_before;
        for setting in &mut settings {
            let declared = descriptor.properties().find(|info| !setting.is_dynamic && info.name == setting.name);
            let given = self.given(component, setting, declared.is_some_and(|info| info.expand));
            match declared {
                Some(info) => drop(blueprint.values.insert(info.name, given)),
                None => blueprint.dynamic.push((setting.name.to_owned(), given)),
            }
        }
        let secrets = settings.iter().filter(|it| it.info.secret || it.property.value.secret);
        self.secrets.extend(secrets.map(|it| it.property.value.text.clone()));
        let (outcome, files) = weir_policy::noting_files(|| build(&blueprint));
        let digest = self.digests.of(&blueprint, &files);
        let (severity, problems) = match &outcome {
            Ok(built) => (Severity::Warning, &built.warnings),
            Err(problems) => (Severity::Error, problems),
        };
        for problem in problems {
            let setting = settings.iter().find(|setting| Some(setting.name) == problem.property.as_deref());
            let is_echo = setting.map_or(has_gaps && self.may_be_gap(component, problem), |setting| setting.muted);
            if !is_echo {
                self.report(severity, component, &settings, setting, problem);
            }
        }
        (blueprint, digest, outcome.ok())
    }

    fn may_be_gap(&self, component: &Component, problem: &Problem) -> bool {
        let is_misspelt = |name| suggest(name, component.properties.iter().map(|it| it.name.as_str())).is_some();
        component.incomplete || problem.property.as_deref().is_some_and(is_misspelt)
    }

    fn report(
        &mut self,
        severity: Severity,
        component: &Component,
        settings: &[Setting],
        setting: Option<&Setting>,
        problem: &Problem,
    ) {
        let own = settings.iter().filter(|it| it.info.secret || it.property.value.secret).map(|it| &it.property.value);
        let parameters = self.flow.groups[component.group].parameters.values().filter(|value| value.secret);
        let secrets: Vec<_> = own.chain(parameters).map(|value| value.text.as_str()).collect();
        let cause = redact(&problem.message, &secrets);
        let (place, name) = match setting {
            Some(setting) => (component.place().at(setting.property.line), Some(setting.property.name.clone())),
            None => (component.place(), problem.property.as_deref().map(|name| self.spelling(name))),
        };
        let kind = if severity == Severity::Error { Kind::InvalidValue } else { Kind::DataLoss };
        self.findings.add(
            severity,
            kind,
            place,
            name.map_or_else(|| cause.clone(), |name| format!("`{name}`: {cause}")),
        );
    }

    /// A declared name as this flow's format would write it.
    fn spelling(&self, name: &str) -> String {
        if self.flow.format == Format::Native { native_name(name) } else { name.to_owned() }
    }

    fn settings<'c>(&mut self, component: &'c Component, descriptor: &'static Descriptor) -> Vec<Setting<'c>> {
        let mut settings: Vec<Setting> = Vec::new();
        for property in component.properties.iter().filter(|property| property.value.fault.is_none()) {
            let place = component.place().at(property.line);
            let (name, info, is_dynamic) = match descriptor.field(&property.name).filter(|_| !property.dynamic) {
                Some(Field::Property(info)) => (info.name, info.value, false),
                Some(Field::Unsupported(unsupported)) => {
                    self.unsupported(property, unsupported, place);
                    continue;
                }
                _ => match self.undeclared(property, descriptor, place) {
                    Some(info) => (property.name.as_str(), info, true),
                    None => continue,
                },
            };
            let setting = Setting { property, name, is_dynamic, info, muted: false };
            match settings.iter_mut().find(|other| !is_dynamic && !other.is_dynamic && other.name == name) {
                Some(earlier) => self.repeated(earlier, setting, place),
                None => settings.push(setting),
            }
        }
        settings
    }

    /// Settles a property that is given under two of its names.
    fn repeated<'c>(&mut self, earlier: &mut Setting<'c>, later: Setting<'c>, place: Place) {
        let (first, second) = (earlier.property, later.property);
        let both = format!("`{}` and `{}` (line {}) are one property", second.name, first.name, first.line);
        if !self.flow.imported {
            return self.findings.error(Kind::InvalidValue, place, format!("{both}; remove one"));
        }
        // NiFi moves the value of a former name over that of the current one.
        if !second.value.text.is_empty() && (first.value.text.is_empty() || first.name == earlier.name) {
            *earlier = later;
        }
        if first.value.text != second.value.text && !first.value.text.is_empty() && !second.value.text.is_empty() {
            self.findings.warning(Kind::Ignored, place, format!("{both}; `{}` is used", earlier.property.name));
        }
    }

    fn unsupported(&mut self, Property { name, value, .. }: &Property, unsupported: &Unsupported, place: Place) {
        let (text, reason) = (value.text.trim(), unsupported.reason);
        if text.is_empty() || unsupported.harmless.iter().any(|harmless| harmless.eq_ignore_ascii_case(text)) {
            return;
        }
        if unsupported.inert {
            self.findings.add(Severity::Note, Kind::Ignored, place, format!("`{name}` has no effect: {reason}"));
        } else {
            self.findings.error(Kind::Unsupported, place, format!("`{name}` is not supported: {reason}"));
        }
    }

    /// The type of a property that the component does not declare, if it counts as a dynamic one.
    fn undeclared(&mut self, property: &Property, descriptor: &Descriptor, place: Place) -> Option<ValueInfo> {
        const SHORTEST_TYPO: usize = 8;
        let (name, type_name) = (&property.name, descriptor.name);
        let dynamic = descriptor.dynamic().map(|(_, info)| info);
        if property.dynamic {
            if dynamic.is_none() {
                let message = format!("{type_name} takes no dynamic properties; remove `{name}` from `dynamic`");
                self.findings.error(Kind::UnknownProperty, place, message);
            }
            return dynamic;
        }
        let mut known: Vec<_> = descriptor.properties().map(|info| self.spelling(info.name)).collect();
        if self.flow.format == Format::Native && !is_service(descriptor) {
            known.extend(PROCESSOR_KEYS.iter().map(|&key| key.to_owned()));
        }
        let likely = suggest(name, known.iter().map(String::as_str)).map(str::to_owned).or_else(|| {
            let alias = suggest(name, descriptor.properties().flat_map(|info| info.aliases).copied())?;
            Some(self.spelling(alias))
        });
        if self.flow.imported && dynamic.is_some() {
            let length = normalize(name).len();
            if let Some(likely) =
                likely.filter(|it| length >= SHORTEST_TYPO && normalize(it).len().abs_diff(length) < 2)
            {
                let message = format!("`{name}` is taken as a dynamic property; did you mean `{likely}`?");
                self.findings.warning(Kind::UnknownProperty, place, message);
            }
            return dynamic;
        }
        let advice = match likely {
            Some(likely) => format!("did you mean `{likely}`?"),
            None if dynamic.is_some() => "names of your own go under `dynamic`".to_owned(),
            None => format!("`weir catalog {type_name}` lists its properties"),
        };
        let severity = if self.flow.imported { Severity::Warning } else { Severity::Error };
        let message = format!("{type_name} has no property `{name}`; {advice}");
        self.findings.add(severity, Kind::UnknownProperty, place, message);
        None
    }

    fn given(&mut self, component: &Component, setting: &mut Setting, is_expanded: bool) -> Given {
        let value = &setting.property.value;
        let mut given =
            Given::text(if setting.info.expression || is_expanded { &value.expression } else { &value.text });
        if let ValueKind::Service(wanted) = setting.info.kind
            && !value.text.is_empty()
        {
            given.service = self.reference(component, setting.property, wanted());
            setting.muted = given.service.is_none();
        }
        given
    }

    /// The service that a property names. If there is none, the reason has been reported.
    fn reference(&mut self, component: &Component, property: &Property, wanted: TypeId) -> Option<AnyService> {
        let (flow, catalog) = (self.flow, self.catalog);
        let fits = |it: &Descriptor| matches!(it.factory, Factory::Service { provides, .. } if provides() == wanted);
        let types: Vec<_> = catalog.components.iter().filter(|it| fits(it)).map(|it| it.name).collect();
        let short_names = || {
            catalog
                .components
                .iter()
                .filter(|it| fits(it))
                .flat_map(|it| it.short_names().iter().map(|name| (*name, *it)))
        };
        let mut remedy = format!("declare a service of type {}", types.join(" or "));
        if short_names().next().is_some() {
            remedy +=
                &format!(", or write one of {}", short_names().map(|(name, _)| name).collect::<Vec<_>>().join(", "));
        }
        let reference = property.value.text.trim();
        let shown = if property.value.secret { "<secret>" } else { reference };
        let cause = match flow.find_service(component.group, reference) {
            None if let Some((_, kind)) = short_names().find(|(name, _)| name.eq_ignore_ascii_case(reference)) => {
                let (name, line) = (format!("{}.{}", component.name, property.name), property.line);
                let service =
                    Component { id: name.clone(), name, line, group: component.group, ..Component::default() };
                return self.build_service(&service, kind);
            }
            None => {
                let fitting = flow.services.iter().filter(|it| catalog.find(&it.type_name).is_some_and(fits));
                format!("there is no service `{shown}`; {}", advice(reference, fitting.map(|it| &*it.name), &remedy))
            }
            Some(index) => match (catalog.find(&flow.services[index].type_name), &self.services[index]) {
                (Some(other), _) if !fits(other) => format!("`{shown}` is of type {}; {remedy}", other.name),
                (_, ServiceState::Building) => format!("`{shown}` ends up using itself; break the circle"),
                _ => return self.service(index),
            },
        };
        self.findings.error(Kind::Wiring, component.place().at(property.line), format!("`{}`: {cause}", property.name));
        None
    }
}
