//! Processors that make fewer readings out of many. Others that take readings embed [`ReadingFields`].

mod aggregate;
mod driver;
mod filter;
mod keyed;
mod reading;
mod window;

pub use aggregate::AggregateRecord;
pub use filter::FilterChanges;
pub use reading::{Cell, ReadingFields};

pub static COMPONENTS: &[&weir_api::Descriptor] = &[AggregateRecord::DESCRIPTOR, FilterChanges::DESCRIPTOR];
