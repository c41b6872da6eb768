//! SQL over records. `docs/query-record.md` describes the dialect.
//!
//! A query is parsed, bound to a schema as a plan of steps, and run by pushing records through those steps.

mod bind;
mod eval;
mod parse;
mod plan;
mod query_record;
mod run;
#[cfg(test)]
mod tests;

pub use query_record::QueryRecord;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[QueryRecord::DESCRIPTOR];
