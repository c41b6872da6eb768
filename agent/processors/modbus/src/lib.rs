//! Reading Modbus devices over TCP and serial lines.

mod bus;
mod fetch;
mod frame;
mod map;
mod point;
mod poller;
mod read;

pub use fetch::FetchModbusTcp;
pub use read::ReadModbus;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[FetchModbusTcp::DESCRIPTOR, ReadModbus::DESCRIPTOR];
