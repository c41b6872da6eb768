//! The flow around one processor under test.

use serde_json::{Map, Value, json};
use weir_api::{Descriptor, Dialect, normalize};
use weir_flow::Severity;

use crate::running::check;
use crate::{Output, Outputs, Running};

const SUBJECT: &str = "subject";

/// One processor, its settings and its inputs. Every route that it uses is collected, unless the test says otherwise.
#[derive(Clone)]
pub struct Rig {
    descriptors: Vec<&'static Descriptor>,
    settings: Map<String, Value>,
    /// Kept apart from `settings`, since their order matters.
    dynamic: Vec<(String, String)>,
    dialect: Dialect,
    has_input: bool,
    beside: String,
    inputs: Vec<Output>,
    unwired: Vec<String>,
    looped: Vec<String>,
    dropped: Vec<String>,
}

impl Rig {
    pub fn new(descriptor: &'static Descriptor) -> Self {
        Self {
            descriptors: vec![descriptor],
            settings: Map::from_iter([("type".to_owned(), descriptor.name.into())]),
            dynamic: Vec::new(),
            dialect: Dialect::Native,
            has_input: descriptor.input == weir_api::Input::Required,
            beside: String::new(),
            inputs: Vec::new(),
            unwired: Vec::new(),
            looped: Vec::new(),
            dropped: Vec::new(),
        }
    }

    /// Sets a property, or a key of the processor such as `schedule` or `penalty`.
    #[must_use]
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.settings.insert(name.to_owned(), value.to_string().into());
        self
    }

    #[must_use]
    pub fn set_all(self, properties: &[(&str, &str)]) -> Self {
        properties.iter().fold(self, |rig, (name, value)| rig.set(name, value))
    }

    #[must_use]
    pub fn dynamic(mut self, name: &str, value: impl ToString) -> Self {
        self.dynamic.push((name.to_owned(), value.to_string()));
        self
    }

    #[must_use]
    pub fn dynamic_all(self, properties: &[(&str, &str)]) -> Self {
        properties.iter().fold(self, |rig, (name, value)| rig.dynamic(name, value))
    }

    #[must_use]
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    #[must_use]
    pub fn service(mut self, property: &str, descriptor: &'static Descriptor, properties: &[(&str, &str)]) -> Self {
        let all = properties.iter().copied().chain([("type", descriptor.name)]);
        self.settings.insert(property.to_owned(), all.collect());
        self.descriptors.push(descriptor);
        self
    }

    /// Makes more types known, such as the readers and writers that the settings give by their short names.
    #[must_use]
    pub fn knowing(mut self, descriptors: &[&'static Descriptor]) -> Self {
        self.descriptors.extend(descriptors);
        self
    }

    /// Gives the service of a property a service of its own. `properties` include its `type`, which must be known.
    #[must_use]
    pub fn service_of_service(mut self, property: &str, inner: &str, properties: &[(&str, &str)]) -> Self {
        self.settings[property][inner] = properties.iter().copied().collect();
        self
    }

    /// Gives dynamic properties to the service of a property.
    #[must_use]
    pub fn service_dynamic(mut self, property: &str, dynamic: &[(&str, &str)]) -> Self {
        self.settings[property]["dynamic"] = dynamic.iter().copied().collect();
        self
    }

    /// The content of the one item on `success`; or, in a native flow, why the one input failed.
    #[track_caller]
    pub fn outcome(self) -> Result<String, String> {
        let out = if self.dialect == Dialect::Native { self.unwired("failure") } else { self }.run();
        match out.dead_letters() {
            [failed] => Err(failed.attribute("dead.letter.reason").to_owned()),
            _ => Ok(out.one("success").text()),
        }
    }

    /// Leaves a route unconnected, as a native flow may.
    #[must_use]
    pub fn unwired(mut self, route: &str) -> Self {
        self.unwired.push(route.to_owned());
        self
    }

    /// Makes the processor retry in place, and soon.
    pub(crate) fn retrying(mut self) -> Self {
        let retries = self.descriptors[0].routes.iter().filter(|route| route.role == weir_api::Role::Retry);
        self.unwired.extend(retries.map(|route| route.name.to_owned()));
        self.settings.entry("yield").or_insert("10 ms".into());
        self
    }

    /// Appends YAML to the flow: further processors, indented, and then perhaps `services`. This one is `subject`.
    #[must_use]
    pub fn beside(self, yaml: &str) -> Self {
        Self { beside: yaml.to_owned(), ..self }
    }

    /// Connects a route back to the processor.
    #[must_use]
    pub fn looped(mut self, route: &str) -> Self {
        self.looped.push(route.to_owned());
        self
    }

    /// Auto-terminates a route.
    #[must_use]
    pub fn dropped(mut self, route: &str) -> Self {
        self.dropped.push(route.to_owned());
        self
    }

    /// Gives an input connection to a processor whose input is optional. Queuing an item does so too.
    #[must_use]
    pub fn connected(self) -> Self {
        Self { has_input: true, ..self }
    }

    #[must_use]
    pub fn input(self, content: impl AsRef<[u8]>) -> Self {
        self.input_with(content, &[])
    }

    #[must_use]
    pub fn input_with(mut self, content: impl AsRef<[u8]>, attributes: &[(&str, &str)]) -> Self {
        self.inputs.push(Output::new(content.as_ref(), attributes));
        self.connected()
    }

    /// The errors that `weir check` would report, a line each.
    pub fn problems(&self) -> String {
        self.findings(|severity| severity == Severity::Error)
    }

    /// Its warnings and notes.
    pub fn warnings(&self) -> String {
        self.findings(|severity| severity != Severity::Error)
    }

    /// Runs until idle.
    #[track_caller]
    pub fn run(&self) -> Outputs {
        let mut running = self.start();
        running.settle();
        running.stop()
    }

    #[track_caller]
    pub fn start(&self) -> Running {
        Running::start(&self.flow(), &self.descriptors, self.inputs.clone())
    }

    /// The whole flow, for [`Running::reload`].
    pub fn flow(&self) -> String {
        let outputs = check(&self.flow_collecting(&[]), &self.descriptors).outputs.remove(SUBJECT).unwrap_or_default();
        let elsewhere: Vec<_> =
            self.unwired.iter().chain(&self.looped).chain(&self.dropped).map(|name| normalize(name)).collect();
        let collected: Vec<_> = outputs.into_iter().filter(|name| !elsewhere.contains(&normalize(name))).collect();
        self.flow_collecting(&collected)
    }

    fn findings(&self, is_wanted: impl Fn(Severity) -> bool) -> String {
        let findings = check(&self.flow(), &self.descriptors).findings;
        findings.iter().filter(|finding| is_wanted(finding.severity)).map(|finding| format!("{finding}\n")).collect()
    }

    /// Values are written as JSON, which YAML includes.
    fn flow_collecting(&self, routes: &[String]) -> String {
        let mut lines = vec![format!("dialect: {}\nprocessors:", self.dialect)];
        let mut from: Vec<_> = self.looped.iter().map(|route| format!("{SUBJECT}.{route}")).collect();
        if self.has_input {
            lines.push("  feed: { type: Feed }".to_owned());
            from.push("feed".to_owned());
        }
        lines.push(format!("  {SUBJECT}:\n    from: {}\n    drop: {}", json!(from), json!(self.dropped)));
        lines.extend(self.settings.iter().map(|(name, value)| format!("    {}: {value}", json!(name))));
        lines.extend((!self.dynamic.is_empty()).then(|| "    dynamic:".to_owned()));
        lines.extend(self.dynamic.iter().map(|(name, value)| format!("      {}: {}", json!(name), json!(value))));
        for route in routes {
            let from = format!("{SUBJECT}.{route}");
            let collector =
                json!({ "type": "Collect", "from": from, "route": route, "yield": "1 ms", "drop": ["success"] });
            lines.push(format!("  {}: {collector}", json!(format!("collect {route}"))));
        }
        lines.extend((!self.beside.is_empty()).then(|| self.beside.clone()));
        lines.join("\n")
    }
}
