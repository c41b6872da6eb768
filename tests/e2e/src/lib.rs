//! Black-box tests of the `weir` binary, against real servers. Build the binary first, as `tests/run` does.
#![cfg(test)]

mod acknowledgement;
mod clock;
mod damage;
mod delivery;
mod fleet;
mod harness;
mod imported;
mod links;
mod mqtt;
mod operation;
mod portability;
mod rotation;
mod search;
mod storage;
mod survival;
