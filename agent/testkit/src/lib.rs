//! Runs processors through the real parser, validation and engine, on a simulated disk.
//! `docs/writing-a-processor.md` is the guide.
//!
//! [`Rig`] tests one processor. [`Running::flow`] tests a whole flow, which may name two more types: `Feed`, a
//! source of what the test feeds, and `Collect`, a sink whose items the test reads under the sink's name.

mod bench;
mod corpus;
mod delivery;
mod outputs;
mod rig;
mod running;

pub use corpus::corpus;
pub use delivery::Delivery;
pub use outputs::{Output, Outputs};
pub use rig::Rig;
pub use running::Running;
pub use weir_engine::status::{Ledger, Status};
pub use weir_store::SimDisk;
