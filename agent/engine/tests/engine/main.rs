//! The engine, driven through whole flows of small processors.

mod failures;
mod operating;
mod lineage;
mod parts;
mod queues;
mod reloading;
mod scheduling;
mod splitting;
mod watching;
