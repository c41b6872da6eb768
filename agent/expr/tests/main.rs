//! The language, seen through its public interface.

mod corpus;
mod language;
