//! SNMP v1, v2c and v3: reading, writing, and taking in traps.

mod ber;
mod get_snmp;
mod listen_trap_snmp;
mod manager;
mod message;
mod pdu;
mod set_snmp;
mod trap_receiver;
mod usm;
mod value;

pub use get_snmp::GetSnmp;
pub use listen_trap_snmp::ListenTrapSnmp;
pub use set_snmp::SetSnmp;

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[GetSnmp::DESCRIPTOR, ListenTrapSnmp::DESCRIPTOR, SetSnmp::DESCRIPTOR];
