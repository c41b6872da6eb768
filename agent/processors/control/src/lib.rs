//! Processors that pace, count, watch, retry and distribute items.

mod attribute_rolling_window;
mod control_rate;
mod debug_flow;
mod distribute_load;
mod duplicate_flow_file;
mod monitor_activity;
mod retry_flow_file;
mod timeline;
mod update_counter;

pub use attribute_rolling_window::AttributeRollingWindow;
pub use control_rate::ControlRate;
pub use debug_flow::DebugFlow;
pub use distribute_load::DistributeLoad;
pub use duplicate_flow_file::DuplicateFlowFile;
pub use monitor_activity::MonitorActivity;
pub use retry_flow_file::RetryFlowFile;
pub use update_counter::UpdateCounter;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    AttributeRollingWindow::DESCRIPTOR,
    ControlRate::DESCRIPTOR,
    DebugFlow::DESCRIPTOR,
    DistributeLoad::DESCRIPTOR,
    DuplicateFlowFile::DESCRIPTOR,
    MonitorActivity::DESCRIPTOR,
    RetryFlowFile::DESCRIPTOR,
    UpdateCounter::DESCRIPTOR,
];

/// How many items a worker takes at once.
const BATCH: usize = 256;
