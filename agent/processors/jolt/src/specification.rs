//! The properties that both processors share, and the compiled specifications that come of them.

use std::collections::VecDeque;
use std::num::NonZeroUsize;

use weir_api::prelude::*;

use crate::{Jolt, Operation};

#[derive(Properties)]
pub(crate) struct SpecificationProperties {
    /// How the specification is read. `Custom` is refused, since it needs Java.
    #[property(
        alias = "Jolt Transformation DSL",
        alias = "jolt-record-transform",
        default = "jolt-transform-chain",
        cpp_default = "Shift"
    )]
    jolt_transform: Operation,
    /// The specification, which may have comments, or the path of a file that holds it. Only `Sort` needs none.
    #[property(alias = "jolt-spec", alias = "jolt-record-spec")]
    jolt_specification: Option<Expr>,
    /// How many compiled specifications are kept, where Expression Language makes them differ between items.
    #[property(alias = "jolt-record-transform-cache-size", default = "1", native_default = "16")]
    transform_cache_size: NonZeroUsize,
}

pub(crate) enum Specification {
    Fixed(Jolt),
    Varying { operation: Operation, text: Expr, capacity: usize, recent: VecDeque<(String, Jolt)> },
}

impl SpecificationProperties {
    pub fn build(self) -> Result<Specification> {
        let Self { jolt_transform: operation, jolt_specification, transform_cache_size } = self;
        let fixed = |text: &str| compile(operation, text).map(Specification::Fixed).or_blame("Jolt Specification");
        let Some(text) = jolt_specification.filter(|_| operation != Operation::Sort) else { return fixed("") };
        match text.constant() {
            Some(constant) => fixed(constant),
            None => {
                Ok(Specification::Varying { operation, text, capacity: transform_cache_size.get(), recent: [].into() })
            }
        }
    }
}

fn compile(operation: Operation, given: &str) -> Result<Jolt> {
    let given = given.trim();
    if operation == Operation::Sort || given.starts_with(['{', '[']) || given.contains('\n') || given.starts_with("/*")
    {
        return Jolt::parse(operation, given);
    }
    if given.is_empty() {
        return Err(Error::invalid("every operation but Sort needs a specification"));
    }
    let text = weir_api::policy::read_to_string(given).or_invalid(format_args!("cannot read the file `{given}`"))?;
    Jolt::parse(operation, &text)
}

impl Specification {
    pub fn for_item(&mut self, item: &Item) -> Result<&Jolt> {
        match self {
            Self::Fixed(jolt) => Ok(jolt),
            Self::Varying { operation, text, capacity, recent } => {
                let text = text.text(item)?;
                let position = recent.iter().position(|(known, _)| *known == text);
                if position.is_none() {
                    let jolt = compile(*operation, &text).map_err(|error| error.context("the specification"))?;
                    recent.truncate(*capacity - 1);
                    recent.push_front((text.into_owned(), jolt));
                }
                Ok(&recent[position.unwrap_or(0)].1)
            }
        }
    }
}
