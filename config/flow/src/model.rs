//! A flow as its file states it. Names are not yet resolved, and `None` leaves a setting to the dialect.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::{Dialect, Link, Order, Place};

/// Processors, the services they use and the connections between them.
#[derive(Debug, Default)]
pub struct Flow {
    pub name: Option<String>,
    pub origin: Origin,
    pub format: Format,
    /// Whether NiFi's lenient rules hold, by which a key that a type does not declare is a dynamic property.
    pub imported: bool,
    /// The key to the flow's encrypted values, if the flow or its installation says where it is.
    pub secrets_key: Option<Source>,
    /// Properties files with more variables, which yield to those of any group.
    pub variable_files: Vec<String>,
    /// What those files hold.
    pub file_variables: Variables,
    /// The directory of the flow file.
    pub directory: PathBuf,
    pub agent: AgentSettings,
    /// The root group comes first.
    pub groups: Vec<Group>,
    pub services: Vec<Component>,
    pub processors: Vec<Processor>,
    pub connections: Vec<Connection>,
    pub links: Vec<Link>,
}

impl Flow {
    pub(crate) fn components_mut(&mut self) -> impl Iterator<Item = &mut Component> {
        self.processors.iter_mut().map(|processor| &mut processor.component).chain(&mut self.services)
    }

    /// The services that a component's properties may name.
    pub fn services_of(&self, user: &Component) -> impl Iterator<Item = usize> {
        user.properties.iter().filter_map(|it| self.find_service(user.group, it.value.text.trim()))
    }

    /// For each service, whether a property may lead to it from a processor that runs, or else from any component.
    pub fn services_in_use(&self, by_any: bool) -> Vec<bool> {
        let processors = self.processors.iter().filter(|it| by_any || !it.disabled).map(|it| &it.component);
        let mut pending: Vec<_> = processors.chain(self.services.iter().filter(|it| by_any && !it.implicit)).collect();
        let mut in_use = vec![false; self.services.len()];
        while let Some(user) = pending.pop() {
            for index in self.services_of(user) {
                if !std::mem::replace(&mut in_use[index], true) {
                    pending.push(&self.services[index]);
                }
            }
        }
        in_use
    }

    /// The index of the service that a property in `group` names: by id, else by name in the nearest group.
    pub fn find_service(&self, group: usize, reference: &str) -> Option<usize> {
        let named_in = |group| self.services.iter().position(|it| it.group == group && it.name == reference);
        let mut ancestry = std::iter::successors(Some(group), |&group| self.groups[group].parent);
        // In weir's own format a name is unique, and known everywhere.
        let anywhere = || self.services.iter().position(|it| self.format == Format::Native && it.name == reference);
        let by_id = self.services.iter().position(|service| service.id == reference);
        by_id.or_else(|| ancestry.find_map(named_in)).or_else(anywhere)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Native,
    /// MiNiFi's `config.yml`.
    ConfigYml,
    /// `config.json`, `flow.json` or a flow definition.
    Json,
}

/// What is known of the agent that a flow was written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    Known(Dialect),
    /// It has the Java agent's sections or format, which MiNiFi C++ tolerates.
    LikelyJava,
    #[default]
    Unknown,
}

/// Settings of the whole agent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AgentSettings {
    pub quota: Option<u64>,
    pub dead_letter_quota: Option<u64>,
    /// Bytes a day.
    pub flash_budget: Option<u64>,
    pub threads: Option<usize>,
    pub stop_timeout: Option<Duration>,
}

/// A process group: the scope of parameters, variables and the names of services.
#[derive(Debug, Default)]
pub struct Group {
    pub name: String,
    pub parent: Option<usize>,
    pub parameters: Parameters,
    /// Its own, and those of its ancestors.
    pub variables: Variables,
}

pub type Variables = BTreeMap<String, String>;

pub type Parameters = BTreeMap<String, Value>;

/// The text of a property or parameter.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Value {
    pub text: String,
    /// The text for a property that takes Expression Language: any `${` inside a secret is escaped.
    pub expression: String,
    /// Whether any part came from a file, the environment or a sensitive parameter.
    pub secret: bool,
    pub source: Source,
    /// Why there is no text: something that it needs is not on this machine, or not in the flow.
    pub fault: Option<String>,
}

/// A value as the flow gives it.
#[derive(Clone, PartialEq, Eq)]
pub enum Source {
    /// In a property, with its references to parameters.
    Text(String),
    /// Taken as it is, and hidden in findings.
    Secret(String),
    /// `enc{...}`.
    Encrypted(String),
    File(PathBuf),
    Env(String),
    /// A setting of a MiNiFi installation.
    Setting {
        home: PathBuf,
        key: String,
    },
}

impl Default for Source {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Source(..)")
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Only a type's declaration knows which plain values are passwords.
        f.write_str("Value(..)")
    }
}

/// What processors and services have in common.
#[derive(Debug, Default)]
pub struct Component {
    /// Unique in the flow and the same on every load. State is kept under it.
    pub id: String,
    pub name: String,
    pub line: usize,
    /// An index into [`Flow::groups`].
    pub group: usize,
    /// Empty when the file gives none, which is already reported.
    pub type_name: String,
    pub type_line: usize,
    pub properties: Vec<Property>,
    /// A property could not be read and is left out, which is already reported.
    pub incomplete: bool,
    /// The importer made it up, so it counts only when something refers to it.
    pub implicit: bool,
}

impl Component {
    pub fn place(&self) -> Place<'_> {
        Place::new(&self.name, self.line)
    }
}

#[derive(Clone, Debug)]
pub struct Property {
    pub name: String,
    pub line: usize,
    pub value: Value,
    /// Listed under `dynamic`, so never one of the type's own.
    pub dynamic: bool,
}

#[derive(Debug, Default)]
pub struct Processor {
    pub component: Component,
    pub schedule: Option<Located<Schedule>>,
    pub tasks: Option<usize>,
    pub penalty: Option<Duration>,
    pub yield_period: Option<Duration>,
    pub retry: Option<Retry>,
    /// Relationships whose items are dropped: NiFi's auto-terminated ones.
    pub dropped: Vec<Located<String>>,
    /// It does not run, and its input waits.
    pub disabled: bool,
    /// Whose cron rules the schedule follows, if not those of the flow's dialect.
    pub cron_dialect: Option<Dialect>,
}

/// A setting and its line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Located<T> {
    pub value: T,
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Schedule {
    Every(Duration),
    Cron(String),
    /// Whenever input waits.
    OnInput,
}

/// Items sent to these relationships go back to the processor first.
#[derive(Debug)]
pub struct Retry {
    pub relationships: Vec<Located<String>>,
    pub count: u32,
    pub backoff: Backoff,
    pub max_backoff: Duration,
}

/// What waits between retries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backoff {
    /// The item alone.
    Penalize,
    /// The whole processor.
    Yield,
}

/// One queue.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    /// Absent when the file gives none; the queue is then known by its ends.
    pub id: Option<String>,
    pub line: usize,
    /// Behind a funnel or port, these belong to several processors.
    pub from: Vec<Output>,
    /// An index into [`Flow::processors`]. Absent when the connection ends in a funnel or port that leads nowhere.
    pub to: Option<usize>,
    pub priority: Priority,
    pub order: Order,
    pub expiration: Option<Located<Duration>>,
    pub prioritizers: Vec<Prioritizer>,
    /// Zero means no limit.
    pub max_count: Option<u64>,
    /// Zero means no limit.
    pub max_size: Option<u64>,
    /// Items without content are dropped.
    pub drop_empty: bool,
    pub keeping: crate::Keeping,
}

/// One relationship of one processor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// An index into [`Flow::processors`].
    pub processor: usize,
    /// Absent for the processor's main output.
    pub relationship: Option<String>,
    pub line: usize,
}

/// Which of a processor's queues is served first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    High,
    #[default]
    Normal,
    Low,
}

/// Which item of a queue leaves first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prioritizer {
    FirstInFirstOut,
    OldestFirst,
    NewestFirst,
    PriorityAttribute,
}

impl Prioritizer {
    pub(crate) const NAMES: &[(&str, Self)] = &[
        ("first_in_first_out", Self::FirstInFirstOut),
        ("oldest_first", Self::OldestFirst),
        ("newest_first", Self::NewestFirst),
        ("priority_attribute", Self::PriorityAttribute),
    ];

    /// Takes weir's names and NiFi's class names.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let short = crate::normalize(crate::without_package(text)).replace("prioritizer", "").replace("flowfile", "");
        crate::fields::one_of(&short, Self::NAMES)
    }
}

impl Priority {
    pub(crate) const NAMES: &[(&str, Self)] = &[("high", Self::High), ("normal", Self::Normal), ("low", Self::Low)];
}

impl Backoff {
    pub(crate) const NAMES: &[(&str, Self)] = &[("penalize", Self::Penalize), ("yield", Self::Yield)];
}

impl Retry {
    /// NiFi's defaults.
    pub(crate) const COUNT: u32 = 10;
    pub(crate) const MAX_BACKOFF: Duration = Duration::from_secs(600);
}
