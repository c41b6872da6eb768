//! The engine, driven through whole flows of small processors.

mod failures;
mod lineage;
mod links;
mod operating;
mod parts;
mod queues;
mod reloading;
mod scheduling;
mod small_disks;
mod splitting;
mod watching;
