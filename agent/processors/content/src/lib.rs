//! Processors that make and merge content.
