//! Processors, readers, writers and lookup services that are written in Lua. `docs/scripting.md` is the guide.

mod engine;
mod execute_script;
mod formats;
mod invoke_scripted_processor;
mod lookup_services;
mod record_processors;
mod script;
mod session;
mod streams;

pub use execute_script::ExecuteScript;
pub use formats::{ScriptedReader, ScriptedRecordSetWriter};
pub use invoke_scripted_processor::InvokeScriptedProcessor;
pub use lookup_services::{ScriptedLookupService, SimpleScriptedLookupService};
pub use record_processors::{ScriptedPartitionRecord, ScriptedTransformRecord};

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    ExecuteScript::DESCRIPTOR,
    InvokeScriptedProcessor::DESCRIPTOR,
    ScriptedLookupService::DESCRIPTOR,
    ScriptedPartitionRecord::DESCRIPTOR,
    ScriptedReader::DESCRIPTOR,
    ScriptedRecordSetWriter::DESCRIPTOR,
    ScriptedTransformRecord::DESCRIPTOR,
    SimpleScriptedLookupService::DESCRIPTOR,
];
