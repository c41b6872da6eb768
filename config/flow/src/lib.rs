//! The flow model and its file formats: weir's own YAML and MiNiFi's `config.yml`.
//!
//! Reading knows no component types. It yields a [`Flow`] even from a faulty file where it can, so that the
//! engine's check can add its findings to the same report.

mod dialect;
pub mod fields;
mod file;
mod finding;
mod minifi;
mod model;
mod names;
mod native;
mod parameters;
mod units;
pub mod yaml;

use std::path::Path;

pub use dialect::Dialect;
pub use file::read_text;
pub use finding::{Finding, Findings, Kind, Place, Severity, advice};
pub use model::*;
pub use names::{normalize, suggest, without_package};
pub use native::{PROCESSOR_KEYS, read as read_native};
pub use units::{parse_duration, parse_size};

/// The component named by findings about parameters, whose lines may hold secrets under any name.
pub const PARAMETERS: &str = "parameters";

/// Reads a flow in any format. Secret files are found relative to `directory`, and `dialect` overrides what
/// the text says or suggests. The flow may run only if `findings` gains no error.
pub fn parse(text: &str, directory: &Path, dialect: Option<Dialect>, findings: &mut Findings) -> Option<Flow> {
    let text = text.trim_start_matches('\u{feff}');
    let flow = read(text, directory, dialect, findings);
    if let Some((line, message)) = yaml::copying_damage(text).filter(|_| findings.errors() > 0) {
        findings.error(Kind::Syntax, Place::line(line), message);
    }
    flow
}

fn read(text: &str, directory: &Path, dialect: Option<Dialect>, findings: &mut Findings) -> Option<Flow> {
    let root = yaml::parse(text, findings)?;
    let has_any = |keys: &[&str]| matches!(&root.shape, yaml::Shape::Map(entries) if entries.iter().any(|entry| keys.contains(&&*entry.key)));
    if has_any(&["rootGroup", "flowContents"]) {
        let message = "weir does not support JSON flows (flow.json, config.json, flow definitions); \
                       use MiNiFi's config.yml or weir's own YAML";
        findings.error(Kind::Unsupported, Place::default(), message);
        return None;
    }
    let mut flow = Flow { directory: directory.to_owned(), ..Flow::default() };
    let read = if has_any(minifi::MARKERS) { minifi::read } else { native::read };
    read(&root, &mut flow, dialect, findings);
    Some(flow)
}
