mod addresses;
mod records;
mod reloading;
mod rest;
mod support;
mod tables;
