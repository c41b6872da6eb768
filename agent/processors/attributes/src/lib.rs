//! Processors that read, write and route on attributes.
