//! The real binary, on SQLite and on PostgreSQL, with simulated devices over real TLS.

mod access;
mod command_line;
mod devices;
mod flows;
mod minifi;
mod replicas;
mod rollouts;
mod support;
