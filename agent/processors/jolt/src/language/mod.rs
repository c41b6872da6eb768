//! Compiles and runs specifications. `docs/jolt.md` describes the language.

mod cardinality;
mod defaults;
mod functions;
mod keys;
mod modify;
mod output;
mod path;
mod remove;
mod shift;
mod source;
mod tree;

use weir_api::{Choice, Error, Property, Result};
use weir_expr::json::Json;
use weir_record::lenient::Mender;

use self::modify::Mode;

/// How a specification is read.
#[derive(Choice, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A list of the other operations, each with its `operation` and `spec`.
    #[choice(name = "jolt-transform-chain", alias = "Chain")]
    Chain,
    /// Copies values to new places. What it does not mention is left out.
    #[choice(name = "jolt-transform-shift", alias = "Shift")]
    Shift,
    /// Adds values where there are none.
    #[choice(name = "jolt-transform-default", alias = "Default")]
    Default,
    /// Removes values.
    #[choice(name = "jolt-transform-remove", alias = "Remove")]
    Remove,
    /// Makes lists of single values, and the reverse.
    #[choice(name = "jolt-transform-card", alias = "Cardinality")]
    Cardinality,
    /// Sorts keys. It needs no specification.
    #[choice(name = "jolt-transform-sort", alias = "Sort")]
    Sort,
    /// Computes values for keys that are missing or null.
    #[choice(name = "jolt-transform-modify-default", alias = "Modify - Default", alias = "modify-default-beta")]
    ModifyDefault,
    /// Computes values, in place of any that are there.
    #[choice(name = "jolt-transform-modify-overwrite", alias = "Modify - Overwrite", alias = "modify-overwrite-beta")]
    ModifyOverwrite,
    /// Computes values for keys that are missing.
    #[choice(name = "jolt-transform-modify-define", alias = "Modify - Define", alias = "modify-define-beta")]
    ModifyDefine,
}

/// A chain may name an operation by the Java class that implements it.
const CLASSES: [(&str, Operation); 9] = [
    ("Chainr", Operation::Chain),
    ("Shiftr", Operation::Shift),
    ("Defaultr", Operation::Default),
    ("Removr", Operation::Remove),
    ("CardinalityTransform", Operation::Cardinality),
    ("Sortr", Operation::Sort),
    ("Modifier$Defaultr", Operation::ModifyDefault),
    ("Modifier$Overwritr", Operation::ModifyOverwrite),
    ("Modifier$Definr", Operation::ModifyDefine),
];

impl Operation {
    /// The operation that a step of a chain names.
    pub fn named(name: &str) -> Result<Self> {
        let Some((package, class)) = name.rsplit_once('.') else {
            let known = "shift, default, remove, cardinality, sort, modify-overwrite, modify-default or modify-define";
            return Self::parse(name).map_err(|_| Error::invalid(format!("`{name}` is not an operation: use {known}")));
        };
        let is_stock = package.starts_with("com.bazaarvoice.jolt") || package.starts_with("io.joltcommunity.jolt");
        let stock = CLASSES.iter().find(|(known, _)| is_stock && *known == class);
        stock.map(|(_, it)| *it).ok_or_else(|| Error::invalid(format!("the Java class `{name}` cannot run here")))
    }
}

/// A compiled specification.
pub struct Jolt(Vec<Step>);

enum Step {
    Shift(shift::Rules),
    Default(defaults::Rules),
    Remove(remove::Rules),
    Cardinality(cardinality::Rules),
    Sort,
    Modify(modify::Rules),
}

impl Jolt {
    /// Compiles the text of a specification, which may have comments.
    pub fn parse(operation: Operation, text: &str) -> Result<Self> {
        if operation == Operation::Sort {
            return Self::new(operation, &Json::Null);
        }
        let mut strict = String::new();
        Mender::default().mend(text.trim_start_matches('\u{feff}'), true, &mut strict);
        Self::new(operation, &Json::parse(&strict)?)
    }

    pub fn new(operation: Operation, spec: &Json<'_>) -> Result<Self> {
        let step = match operation {
            Operation::Chain => return Self::chain(spec),
            Operation::Shift => Step::Shift(shift::Rules::new(spec)?),
            Operation::Default => Step::Default(defaults::Rules::new(spec)?),
            Operation::Remove => Step::Remove(remove::Rules::new(spec)?),
            Operation::Cardinality => Step::Cardinality(cardinality::Rules::new(spec)?),
            Operation::Sort => Step::Sort,
            Operation::ModifyDefault => Step::Modify(modify::Rules::new(spec, Mode::Default)?),
            Operation::ModifyOverwrite => Step::Modify(modify::Rules::new(spec, Mode::Overwrite)?),
            Operation::ModifyDefine => Step::Modify(modify::Rules::new(spec, Mode::Define)?),
        };
        Ok(Self(vec![step]))
    }

    fn chain(spec: &Json<'_>) -> Result<Self> {
        let entries = match spec {
            Json::Array(entries) if !entries.is_empty() => entries,
            _ => return Err(Error::invalid("a chain is a list of objects, each with `operation` and `spec`")),
        };
        let compile = |entry: &Json<'_>| match entry.get("operation") {
            Some(Json::String(name)) => Self::new(Operation::named(name)?, entry.get("spec").unwrap_or(&Json::Null)),
            _ => Err(Error::invalid("it names no `operation`")),
        };
        let mut steps = Vec::new();
        for (entry, number) in entries.iter().zip(1..) {
            steps.extend(compile(entry).map_err(|error| error.context(format_args!("step {number}")))?.0);
        }
        Ok(Self(steps))
    }

    /// The result borrows its texts from the document and the specification.
    pub fn apply<'a>(&'a self, mut document: Json<'a>) -> Result<Json<'a>> {
        let budget = tree::Budget::default();
        for step in &self.0 {
            match step {
                Step::Shift(rules) => document = rules.apply(&document, &tree::Budget::default())?,
                Step::Default(rules) => rules.apply(&mut document, &budget)?,
                Step::Remove(rules) => rules.apply(&mut document),
                Step::Cardinality(rules) => rules.apply(&mut document, &budget)?,
                Step::Sort => tree::sort_keys(&mut document),
                Step::Modify(rules) => rules.apply(&mut document, &budget)?,
            }
        }
        Ok(document)
    }
}
