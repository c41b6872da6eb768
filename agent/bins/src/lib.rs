//! The bins in which items wait to be merged. The tests of MergeContent and MergeRecord cover them.

mod attributes;
mod bins;
mod release;

pub use attributes::{AttributeStrategy, Inheritance};
pub use bins::{Bin, Bins, Entry, Insertion, Load, Overflow, Reason, Rules};
pub use release::{portions, run};
