//! Readers of logs, one record to a line, and a writer of free text.

pub mod cef;
mod cisco;
mod free_form;
pub mod grok;
mod lines;
mod parse_syslog;
mod syslog;
#[cfg(test)]
mod testing;

pub use cef::{CefReader, ParseCef};
pub use cisco::CiscoEmblemSyslogMessageReader;
pub use free_form::FreeFormTextRecordSetWriter;
pub use grok::{ExtractGrok, GrokReader};
pub use parse_syslog::{ParseSyslog, ParseSyslog5424};
pub use syslog::{Syslog5424Reader, SyslogReader};

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    CefReader::DESCRIPTOR,
    CiscoEmblemSyslogMessageReader::DESCRIPTOR,
    ExtractGrok::DESCRIPTOR,
    FreeFormTextRecordSetWriter::DESCRIPTOR,
    GrokReader::DESCRIPTOR,
    ParseCef::DESCRIPTOR,
    ParseSyslog::DESCRIPTOR,
    ParseSyslog5424::DESCRIPTOR,
    Syslog5424Reader::DESCRIPTOR,
    SyslogReader::DESCRIPTOR,
];
