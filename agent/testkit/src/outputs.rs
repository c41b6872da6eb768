//! What came out of a test.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;

use weir_api::{Item, normalize};
use weir_engine::status::Ledger;

/// A copy of one item.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Output {
    pub content: Vec<u8>,
    pub attributes: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default)]
pub struct Outputs {
    pub(crate) routes: BTreeMap<String, Vec<Output>>,
    /// Known once the agent has stopped.
    pub(crate) dead_letters: Option<Vec<Output>>,
    pub ledger: Ledger,
}

impl Output {
    pub(crate) fn new(content: &[u8], attributes: &[(&str, &str)]) -> Self {
        let attributes = attributes.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
        Self { content: content.to_vec(), attributes: attributes.collect() }
    }

    pub(crate) fn of(item: &Item) -> std::io::Result<Self> {
        let mut content = Vec::new();
        item.reader()?.read_to_end(&mut content)?;
        let attributes = item.attributes().map(|(name, value)| (name.to_owned(), value.into_owned()));
        Ok(Self { content, attributes: attributes.collect() })
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.content).into_owned()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.get(name).map(String::as_str)
    }

    /// An attribute that must be there.
    #[track_caller]
    pub fn attribute(&self, name: &str) -> &str {
        let Some(value) = self.get(name) else { panic!("no attribute `{name}` in {self:?}") };
        value
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = String::from_utf8_lossy(&self.content[..self.content.len().min(200)]);
        write!(f, "{start:?} {:?}", self.attributes)
    }
}

impl Outputs {
    /// What took a route, in order. A route that is not collected is a mistake in the test.
    #[track_caller]
    pub fn on(&self, route: &str) -> &[Output] {
        let alike = || self.routes.iter().find(|(name, _)| normalize(name) == normalize(route)).map(|(_, all)| all);
        let Some(outputs) = self.routes.get(route).or_else(alike) else {
            panic!("`{route}` is not collected; {:?} are", self.routes.keys())
        };
        outputs
    }

    /// The only item that took a route.
    #[track_caller]
    pub fn one(&self, route: &str) -> &Output {
        let [output] = self.on(route) else { panic!("expected one item on `{route}`, in {self:#?}") };
        output
    }

    #[track_caller]
    pub fn texts(&self, route: &str) -> Vec<String> {
        self.on(route).iter().map(Output::text).collect()
    }

    /// The routes that any item took, by name.
    pub fn routes(&self) -> Vec<&str> {
        self.routes.iter().filter(|(_, outputs)| !outputs.is_empty()).map(|(name, _)| name.as_str()).collect()
    }

    /// Each has its reason in the attribute `dead.letter.reason`.
    #[track_caller]
    pub fn dead_letters(&self) -> &[Output] {
        self.dead_letters.as_deref().expect("dead letters are read once the agent has stopped")
    }
}
