//! Parameter contexts, and the provider that fills one from the environment.

use std::collections::{BTreeMap, HashSet};

use regex_automata::meta::Regex;

use super::{finish, is_clear_text, unsupported};
use crate::fields::{Fields, boolean, one_of};
use crate::yaml::{Node, Shape};
use crate::{Findings, Kind, Located, PARAMETERS, Parameters, Place, Value, advice, without_package};

#[derive(Default)]
pub struct Contexts(BTreeMap<String, Context>);

#[derive(Default)]
struct Context {
    parameters: Parameters,
    inherited: Vec<Located<String>>,
}

#[derive(Clone, Copy)]
enum Inclusion {
    All,
    Listed,
    Matching,
}

impl Contexts {
    pub fn read(top: &mut Fields, findings: &mut Findings) -> Self {
        let mut contexts = Self::default();
        for node in top.list("Parameter Contexts") {
            contexts.declare(node, findings);
        }
        for node in top.list("Parameter Providers") {
            contexts.provide(node, findings);
        }
        contexts
    }

    /// A context's own parameters, then those that it inherits, depth first.
    pub fn resolve(&self, name: Located<&str>, findings: &mut Findings) -> Parameters {
        let (mut parameters, mut seen, mut pending) = (Parameters::new(), HashSet::new(), vec![name]);
        while let Some(Located { value: name, line }) = pending.pop() {
            let Some(context) = self.0.get(name) else {
                let advice = advice(name, self.0.keys().map(String::as_str), "declare it under `Parameter Contexts`");
                let message = format!("there is no parameter context `{name}`; {advice}");
                findings.error(Kind::InvalidValue, Place::line(line), message);
                continue;
            };
            if seen.insert(name) {
                for (name, value) in &context.parameters {
                    parameters.entry(name.clone()).or_insert_with(|| value.clone());
                }
                pending.extend(context.inherited.iter().rev().map(|it| Located { value: &*it.value, line: it.line }));
            }
        }
        parameters
    }

    fn declare(&mut self, node: &Node, findings: &mut Findings) {
        let mut fields = Fields::of(node, "a parameter context", Some(PARAMETERS), findings);
        let inherited = fields.texts("Inherited Parameter Contexts", findings);
        let mut context = Context { inherited, ..Context::default() };
        for node in fields.list("Parameters") {
            let mut parameter = Fields::of(node, "a parameter", Some(PARAMETERS), findings);
            let Some(name) = parameter.required("name", findings) else { continue };
            let sensitive = parameter.value("sensitive", boolean, findings).unwrap_or(false);
            let text = parameter.verbatim("value", findings).unwrap_or_default();
            is_clear_text(name.value, text, parameter.place, findings);
            let value = if sensitive { Value::secret(text) } else { Value::plain(text) };
            if context.parameters.insert(name.value.to_owned(), value).is_some() {
                findings.error(Kind::Syntax, parameter.place, format!("`{}` is given twice; remove one", name.value));
            }
            parameter.skip(&["provided"]);
            finish(parameter, findings);
        }
        if let Some(Located { value: name, line }) = fields.required("name", findings)
            && self.0.insert(name.to_owned(), context).is_some()
        {
            findings.error(Kind::Syntax, fields.place.at(line), format!("two contexts are named `{name}`; rename one"));
        }
        fields.skip(&["id", "Parameter Provider"]);
        finish(fields, findings);
    }

    /// Everything from the environment counts as a secret, whatever scope the provider gives.
    fn provide(&mut self, node: &Node, findings: &mut Findings) -> Option<()> {
        let mut fields = Fields::of(node, "a parameter provider", Some(PARAMETERS), findings);
        let class = fields.text("class", findings).or_else(|| fields.required("type", findings))?;
        if without_package(class.value) != "EnvironmentVariableParameterProvider" {
            let what = format!("the parameter provider `{}`", class.value);
            unsupported(fields.place.at(class.line), &what, "use `EnvironmentVariableParameterProvider`", findings);
            return None;
        }
        let blank = Node { line: node.line, shape: Shape::Null };
        let properties = fields.take("Properties").map_or(&blank, |entry| &entry.value);
        let mut properties = Fields::of(properties, "`Properties`", Some(PARAMETERS), findings);
        let context = properties.required("Parameter Group Name", findings)?.value;
        let reload = properties.value("Reload Values On Restart", boolean, findings).unwrap_or(false);
        let is_included = inclusion(&mut properties, findings)?;
        properties.skip(&["Sensitive Parameter Scope", "Sensitive Parameter List"]);
        finish(properties, findings);
        // MiNiFi C++ saves what it fetched into the file, and from then on prefers that.
        if reload || !self.0.contains_key(context) {
            let variables = std::env::vars_os()
                .filter_map(|(name, value)| Some((name.into_string().ok()?, Value::secret(value.to_str()?))));
            let parameters = variables.filter(|(name, _)| is_included(name)).collect();
            self.0.entry(context.to_owned()).or_default().parameters = parameters;
        }
        Some(())
    }
}

/// The provider's test for the name of a variable.
fn inclusion(properties: &mut Fields, findings: &mut Findings) -> Option<impl Fn(&str) -> bool + use<>> {
    const NAMES: &str = "Include Environment Variables";
    let strategy = |text: &str| {
        let (listed, matching) = (("Comma-Separated", Inclusion::Listed), ("Regular Expression", Inclusion::Matching));
        one_of(text, &[("Include All", Inclusion::All), listed, matching])
    };
    let strategy = properties.value("Environment Variable Inclusion Strategy", strategy, findings);
    let (mut listed, mut pattern) = (None, None);
    match strategy.unwrap_or(Inclusion::All) {
        Inclusion::All => properties.skip(&[NAMES]),
        Inclusion::Listed => listed = Some(properties.required(NAMES, findings)?.value.to_owned()),
        Inclusion::Matching => {
            let whole = |text: &str| {
                Regex::new(&format!("^(?:{text})$")).map_err(|_| "expected a regular expression".to_owned())
            };
            let text = properties.required(NAMES, findings)?;
            pattern = Some(crate::fields::convert(text, NAMES, whole, properties.place, findings)?.value);
        }
    }
    Some(move |name: &str| {
        listed.as_ref().is_none_or(|listed| listed.split(',').any(|item| item.trim() == name))
            && pattern.as_ref().is_none_or(|pattern| pattern.is_match(name))
    })
}
