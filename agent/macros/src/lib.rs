//! Derives that turn a struct into a component declaration.
