//! The flow model and its file formats: weir's own YAML, and those of NiFi and both MiNiFi agents.
//!
//! Reading knows no component types. It yields a [`Flow`] even from a faulty file where it can, so that the
//! engine's check can add its findings to the same report.

mod cipher;
mod dialect;
pub mod fields;
mod file;
mod finding;
mod home;
mod import;
pub mod java_properties;
mod json;
mod links;
mod model;
mod names;
mod native;
mod parameters;
mod print;
mod small_disks;
mod units;
mod values;
pub mod yaml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use dialect::Dialect;
pub use file::{decode_text, read_text};
pub use finding::{Finding, Findings, Kind, Place, Severity, advice};
pub use home::Home;
pub use links::{Link, Order, Window, format_rate};
pub use model::*;
pub use names::{normalize, suggest, unique, without_package};
pub use native::{PROCESSOR_KEYS, SERVICE_KEYS};
pub use print::{Meaning, print};
pub use small_disks::{AtQuota, Keeping};
pub use units::{format_duration, format_size, parse_duration, parse_size};

/// The component named by findings about parameters, whose lines may hold secrets under any name.
pub const PARAMETERS: &str = "parameters";

/// Finds the file of the asset with an id.
pub type Assets<'a> = &'a dyn Fn(&str) -> Option<PathBuf>;

/// What a flow is read with, beyond its text.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Secret files are found relative to this.
    pub directory: &'a Path,
    /// Overrides what the text or the installation says or suggests.
    pub dialect: Option<Dialect>,
    /// Gives the dialect, the TLS settings and the key to encrypted values.
    pub home: Option<&'a Home>,
    /// A file with the key to encrypted values, which overrides any other.
    pub secrets_key: Option<&'a Path>,
    /// Resolves `@{asset-id:ID}`.
    pub assets: Option<Assets<'a>>,
    /// Values for `#{name}` in every group, over those of the flow.
    pub parameters: &'a BTreeMap<String, String>,
    /// The same, for values that are never shown.
    pub secrets: &'a BTreeMap<String, String>,
    /// The flow is for another machine. No file or variable of this one is looked at, and what would come from
    /// one, or needs a key, is a secret of made-up text.
    pub elsewhere: bool,
}

impl<'a> Context<'a> {
    pub fn new(directory: &'a Path) -> Self {
        static NONE: BTreeMap<String, String> = BTreeMap::new();
        Self {
            directory,
            dialect: None,
            home: None,
            secrets_key: None,
            assets: None,
            parameters: &NONE,
            secrets: &NONE,
            elsewhere: false,
        }
    }
}

/// [`read`], with a context of only a directory and a dialect.
pub fn parse(text: &str, directory: &Path, dialect: Option<Dialect>, findings: &mut Findings) -> Option<Flow> {
    read(text, Context { dialect, ..Context::new(directory) }, findings)
}

/// Reads a tree in weir's own format into `flow`, which has its directory.
pub fn read_native(root: &yaml::Node, flow: &mut Flow, dialect: Option<Dialect>, findings: &mut Findings) {
    let directory = flow.directory.clone();
    native::read(root, flow, Context { dialect, ..Context::new(&directory) }, findings);
}

/// Reads a flow in any format. It may run only if `findings` gains no error.
pub fn read(text: &str, context: Context, findings: &mut Findings) -> Option<Flow> {
    let text = text.trim_start_matches('\u{feff}');
    let root = if json::is_meant(text) { json::parse(text, findings) } else { yaml::parse(text, findings) };
    let flow = root.map(|root| {
        let format = import::format_of(&root);
        let mut flow = Flow { format, directory: context.directory.to_owned(), ..Flow::default() };
        let read = if format == Format::Native { native::read } else { import::read };
        read(&root, &mut flow, context, findings);
        flow
    });
    if let Some((line, message)) = yaml::copying_damage(text).filter(|_| findings.is_malformed()) {
        findings.error(Kind::Syntax, Place::line(line), message);
    }
    flow
}
