//! What a component is built from.

use weir_expr::{Expression, NoAttributes, Scope};

use crate::host::{Blueprint, Environment, Given, Problem};
use crate::{Contents, Descriptor, Dialect, Field, Property, PropertyInfo, Result, Route, State, Task, ValueKind};

/// A struct whose fields are properties. Derive it for a group that several components embed.
pub trait Properties: Sized {
    const FIELDS: &'static [Field];

    /// `None` means that the problems were noted in `setup`.
    fn read(setup: &mut Setup<'_>) -> Option<Self>;
}

/// Turns a processor's settings into the thing that runs.
///
/// `weir check` calls this too, so it may read local files but must not touch the network or change anything.
/// It runs again for each concurrent task and after each crash. `#[processor(shape = ...)]` writes it for a
/// struct that needs nothing but its properties.
pub trait Build {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task>;
}

/// Turns a service's settings into what processors share. The rules of [`Build`] hold here too.
pub trait Provide {
    type Service: Send + Sync + 'static;

    fn provide(self, setup: &mut Setup<'_>) -> Result<Self::Service>;
}

/// A component's place in the flow, while it is being built.
pub struct Setup<'a> {
    blueprint: &'a Blueprint,
    environment: &'a Environment,
    pub(crate) problems: Vec<Problem>,
    pub(crate) warnings: Vec<Problem>,
    pub(crate) added_routes: Vec<String>,
    pub(crate) unused_routes: Vec<Route>,
    pub(crate) companion: Option<&'static Descriptor>,
}

impl<'a> Setup<'a> {
    pub(crate) fn new(blueprint: &'a Blueprint, environment: &'a Environment) -> Self {
        let (problems, warnings, added_routes, unused_routes) = Default::default();
        Self { blueprint, environment, problems, warnings, added_routes, unused_routes, companion: None }
    }

    pub fn dialect(&self) -> Dialect {
        self.blueprint.dialect
    }

    /// The component's name, which is also the target of its log lines.
    pub fn name(&self) -> &str {
        &self.blueprint.name
    }

    /// The component's id, which is stable across restarts and reloads.
    pub fn id(&self) -> &str {
        &self.blueprint.id
    }

    /// Twelve random hex digits, made with the data directory: stable on a device, distinct between devices.
    pub fn agent_id(&self) -> &str {
        &self.environment.agent_id
    }

    pub fn has_input(&self) -> bool {
        self.blueprint.has_input
    }

    /// Whether the flow gives the processor a schedule, under which a run takes one item.
    pub fn is_paced(&self) -> bool {
        self.environment.is_paced
    }

    /// For a service that serves: a processor without routes that runs under its name, with its properties.
    pub fn run_beside(&mut self, companion: &'static Descriptor) {
        self.companion = Some(companion);
    }

    /// Whether the flow itself gives the property with this declared name.
    pub fn is_set(&self, property: &str) -> bool {
        self.blueprint.values.contains_key(property)
    }

    /// What expressions compiled by hand need.
    pub fn scope(&self) -> &Scope {
        &self.blueprint.scope
    }

    /// The processor's durable state, as of its last commit.
    pub fn state(&self) -> State {
        self.environment.state.clone()
    }

    pub fn contents(&self) -> Contents {
        self.environment.contents.clone()
    }

    /// Adds an output that the settings name, such as a rule of RouteOnAttribute.
    pub fn add_route(&mut self, name: &str) -> Route {
        self.added_routes.push(name.to_owned());
        Route((self.blueprint.descriptor.routes.len() + self.added_routes.len() - 1) as u16)
    }

    /// Says that these settings never use a declared route, so that the flow need not mention it.
    pub fn remove_route(&mut self, route: Route) {
        self.unused_routes.push(route);
    }

    /// Whether anything keeps what is sent to `route`. If not, the work of making it can be skipped.
    pub fn is_wired(&self, route: Route) -> bool {
        !self.environment.unwired.contains(&route)
    }

    /// A warning for `weir check` and start-up, such as a setting that can lose data.
    pub fn warn(&mut self, property: &str, message: impl Into<String>) {
        self.warnings.push(Problem { property: Some(property.to_owned()), message: message.into() });
    }
}

/// What the derives call.
#[doc(hidden)]
impl Setup<'_> {
    pub fn read<T: Property>(&mut self, field: &Field) -> Option<T> {
        let Field::Property(info) = field else { unreachable!("the derive passes each property its own field") };
        // Exported flows write '' for "unset", which only text can also mean literally.
        let is_value = |given: &&Given| !given.text.is_empty() || matches!(info.value.kind, ValueKind::Text);
        let given = self.blueprint.values.get(info.name).filter(is_value).cloned();
        let value = match given.or_else(|| info.default(self.dialect()).map(Given::text)) {
            Some(given) => self.prepare(given, info).and_then(|given| T::read(&given, self.scope())),
            None => T::absent().ok_or_else(|| "a value is required".to_owned()),
        };
        self.note(info.name, value)
    }

    pub fn read_dynamic<T: Property>(&mut self) -> Option<Vec<(String, T)>> {
        let Blueprint { dynamic, scope, .. } = self.blueprint;
        let read = |(name, given): &(String, Given)| Some((name.clone(), self.note(name, T::read(given, scope))?));
        // Collected twice so that every bad value is reported, not only the first.
        dynamic.iter().map(read).collect::<Vec<_>>().into_iter().collect()
    }

    pub fn accept<T>(&mut self, built: Result<T>) -> Option<T> {
        let problem = |error: crate::Error| Problem {
            property: error.property_name().map(str::to_owned),
            message: error.to_string(),
        };
        built.map_err(|error| self.problems.push(problem(error))).ok()
    }

    fn prepare(&self, mut given: Given, info: &PropertyInfo) -> Result<Given, String> {
        if info.expand {
            let expression = Expression::parse(&given.text, self.scope());
            let expanded = expression.and_then(|parsed| parsed.evaluate(&NoAttributes).map(|text| text.into_owned()));
            given.text = expanded.map_err(|error| error.to_string())?;
        }
        if let Some(unit) = info.unit.filter(|_| given.text.trim().parse::<f64>().is_ok()) {
            given.text = format!("{} {unit}", given.text.trim());
        }
        Ok(given)
    }

    fn note<T>(&mut self, property: &str, value: Result<T, String>) -> Option<T> {
        value.map_err(|message| self.problems.push(Problem { property: Some(property.to_owned()), message })).ok()
    }
}
