//! Parameter contexts, and the provider that fills one from the environment.

use std::collections::BTreeMap;

use regex_automata::meta::Regex;

use super::{fields, finish, source_of};
use crate::fields::{Fields, boolean, one_of};
use crate::parameters::sole_reference;
use crate::values::Values;
use crate::yaml::{Node, Shape};
use crate::{Findings, Kind, Located, PARAMETERS, Parameters, Place, Source, Value, advice, without_package};

/// What NiFi stores in place of a provider's value.
const PROVIDED: &str = "provided:parameter";

#[derive(Default)]
pub struct Contexts(BTreeMap<String, Context>);

#[derive(Default)]
struct Context {
    parameters: Parameters,
    inherited: Vec<Located<String>>,
    /// The environment variables that count as its parameters.
    variables: Option<Inclusion>,
    /// The id of the provider that NiFi fills it from.
    provider: Option<String>,
}

#[derive(Clone)]
enum Inclusion {
    All,
    Listed(String),
    Matching(Regex),
}

impl Inclusion {
    fn has(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Listed(names) => names.split(',').any(|listed| listed.trim() == name),
            Self::Matching(pattern) => pattern.is_match(name),
        }
    }
}

impl Contexts {
    pub fn read(top: &mut Fields, values: &Values, findings: &mut Findings) -> Self {
        let mut contexts = Self::default();
        for node in members(top, "Parameter Contexts") {
            contexts.declare(node, values, findings);
        }
        for node in members(top, "Parameter Providers") {
            contexts.provide(node, findings);
        }
        contexts
    }

    /// The name of a context, then those of the contexts that it inherits, depth first.
    pub fn lineage(&self, name: Located<&str>, findings: &mut Findings) -> Vec<String> {
        let (mut lineage, mut pending) = (Vec::new(), vec![name]);
        while let Some(Located { value: name, line }) = pending.pop() {
            let Some(context) = self.0.get(name) else {
                let advice = advice(name, self.0.keys().map(String::as_str), "declare it with the other contexts");
                findings.unresolved(Place::line(line), format!("there is no parameter context `{name}`; {advice}"));
                continue;
            };
            if !lineage.iter().any(|seen| seen == name) {
                lineage.push(name.to_owned());
                pending.extend(context.inherited.iter().rev().map(|it| Located { value: &*it.value, line: it.line }));
            }
        }
        lineage
    }

    /// The parameters that the file declares. NiFi follows one whose whole value refers to another.
    pub fn declared(&self, lineage: &[String], follows_references: bool) -> Parameters {
        let declared: Parameters = lineage.iter().rev().flat_map(|name| self.0[name].parameters.clone()).collect();
        let target = |value: &Value| declared.get(sole_reference(&value.text).filter(|_| follows_references)?);
        declared.iter().map(|(name, value)| (name.clone(), target(value).unwrap_or(value).clone())).collect()
    }

    /// The variable that stands for the parameter `name`, unless the file's own value comes first.
    pub fn provided(&self, lineage: &[String], name: &str, elsewhere: bool) -> Option<Source> {
        let (mut is_included, is_set) = (false, !elsewhere && weir_policy::variable(name).is_some());
        for context in lineage.iter().map(|context| &self.0[context]) {
            if context.parameters.contains_key(name) {
                return None;
            }
            is_included |= context.variables.as_ref().is_some_and(|variables| variables.has(name));
            if is_included && is_set {
                break;
            }
        }
        is_included.then(|| Source::Env(name.to_owned()))
    }

    fn declare(&mut self, node: &Node, values: &Values, findings: &mut Findings) {
        let mut fields = fields(node, "a parameter context", Some(PARAMETERS), findings);
        let inherited = fields.texts("Inherited Parameter Contexts", findings);
        let provider = fields.text("Parameter Provider", findings).map(|id| id.value.to_owned());
        let mut context = Context { inherited, provider, ..Context::default() };
        for node in fields.list("Parameters") {
            let mut entry = super::fields(node, "a parameter", Some(PARAMETERS), findings);
            let Some(Located { value: name, .. }) = entry.required("name", findings) else { continue };
            if let Some(source) = parameter(name, &mut entry, values, findings)
                && context.parameters.insert(name.to_owned(), values.load(source)).is_some()
            {
                findings.error(Kind::Syntax, entry.place, format!("`{name}` is given twice; remove one"));
            }
            finish(entry, findings);
        }
        if let Some(Located { value: name, line }) = fields.required("name", findings)
            && self.0.insert(name.to_owned(), context).is_some()
        {
            findings.error(Kind::Syntax, fields.place.at(line), format!("two contexts are named `{name}`; rename one"));
        }
        fields.skip(&["id", "parameterGroupName", "synchronized"]);
        finish(fields, findings);
    }

    /// Everything from the environment counts as a secret, whatever scope the provider gives.
    fn provide(&mut self, node: &Node, findings: &mut Findings) -> Option<()> {
        let mut fields = fields(node, "a parameter provider", Some(PARAMETERS), findings);
        let class = fields.text("class", findings).or_else(|| fields.required("type", findings))?;
        let short = without_package(class.value);
        if short != "EnvironmentVariableParameterProvider" {
            let message =
                format!("{short} is not asked: its parameters come from environment variables of their names");
            findings.warning(Kind::Unsupported, fields.place.at(class.line), message);
        }
        let ids = ["id", "instanceIdentifier"].map(|key| fields.text(key, findings).map(|id| id.value));
        let properties = fields.take("Properties").map_or(Node::NULL, |entry| &entry.value);
        let mut properties = super::fields(properties, "`Properties`", Some(PARAMETERS), findings);
        let group = properties.text("Parameter Group Name", findings).map(|name| name.value);
        let reloads = properties.value("Reload Values On Restart", boolean, findings).unwrap_or(false);
        let variables = inclusion(&mut properties, findings)?;
        if let Some(name) = group.filter(|name| !self.0.contains_key(*name)) {
            self.0.insert(name.to_owned(), Context::default());
        }
        for (name, context) in &mut self.0 {
            if group == Some(name) || context.provider.as_deref().is_some_and(|id| ids.contains(&Some(id))) {
                // MiNiFi C++ saves what it fetched into the file, and from then on prefers that.
                context.parameters.retain(|_, _| !reloads);
                context.variables = Some(variables.clone());
            }
        }
        Some(())
    }
}

/// The items of a list, or the values of the mapping that a flow definition has in its place.
fn members<'a>(top: &mut Fields<'a>, key: &'static str) -> Vec<&'a Node> {
    let node = top.take(key).map_or(Node::NULL, |entry| &entry.value);
    match &node.shape {
        Shape::Map(entries) if entries.iter().all(|entry| matches!(entry.value.shape, Shape::Map(_))) => {
            entries.iter().map(|entry| &entry.value).collect()
        }
        _ => node.items().iter().collect(),
    }
}

/// Where the value of a parameter is, unless it is left to the provider.
fn parameter(name: &str, fields: &mut Fields, values: &Values, findings: &mut Findings) -> Option<Source> {
    let [sensitive, provided] = ["sensitive", "provided"].map(|key| fields.value(key, boolean, findings) == Some(true));
    let text = fields.verbatim("value", findings).filter(|text| *text != PROVIDED);
    let assets: Vec<_> = fields.list("referencedAssets").iter().filter_map(|it| it.text_of("identifier")).collect();
    if !assets.is_empty() && (text.is_none() || values.context.assets.is_some()) {
        return Some(Source::Text(assets.iter().map(|id| format!("@{{asset-id:{id}}}")).collect::<Vec<_>>().join(",")));
    }
    match text.map(source_of) {
        Some(Source::Text(text)) if sensitive => Some(Source::Secret(text)),
        Some(source) => Some(source),
        None if provided => None,
        // A downloaded definition leaves out its secrets.
        None if sensitive => {
            let variable = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase();
            if values.context.elsewhere || weir_policy::variable(&variable).is_some() {
                return Some(Source::Env(variable));
            }
            let message = format!("`{name}` has no value, so it is empty; set the environment variable {variable}");
            findings.warning(Kind::InvalidValue, fields.place, message);
            Some(Source::Secret(String::new()))
        }
        None => Some(Source::default()),
    }
}

fn inclusion(properties: &mut Fields, findings: &mut Findings) -> Option<Inclusion> {
    const NAMES: &str = "Include Environment Variables";
    type Read = crate::fields::Read<Inclusion>;
    fn strategy(text: &str) -> Result<Option<Read>, String> {
        let listed: Option<Read> = Some(|names| Ok(Inclusion::Listed(names.to_owned())));
        let matching: Option<Read> = Some(|pattern| {
            let whole = Regex::new(&format!("^(?:{pattern})$"));
            whole.map(Inclusion::Matching).map_err(|_| "expected a regular expression".to_owned())
        });
        let known =
            [("Include All", None), ("Comma-Separated", listed), ("Regular Expression", matching), ("regex", matching)];
        one_of(text, &known)
    }
    let Some(read) = properties.value("Environment Variable Inclusion Strategy", strategy, findings).flatten() else {
        return Some(Inclusion::All);
    };
    let text = properties.required(NAMES, findings)?;
    Some(crate::fields::convert(text, NAMES, read, properties.place, findings)?.value)
}
