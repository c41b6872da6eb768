//! Processors that run programs, and read the journal and the state of the device.

mod append_host_info;
mod arguments;
mod collector;
mod consume_journald;
mod execute_process;
mod execute_stream_command;
mod interfaces;
mod proc_fs_monitor;
mod process;

pub use append_host_info::AppendHostInfo;
pub use consume_journald::ConsumeJournald;
pub use execute_process::ExecuteProcess;
pub use execute_stream_command::ExecuteStreamCommand;
pub use proc_fs_monitor::ProcFsMonitor;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    AppendHostInfo::DESCRIPTOR,
    ConsumeJournald::DESCRIPTOR,
    ExecuteProcess::DESCRIPTOR,
    ExecuteStreamCommand::DESCRIPTOR,
    ProcFsMonitor::DESCRIPTOR,
];
