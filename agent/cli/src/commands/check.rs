//! `weir check`.

use std::io::{self, Write};

use serde_json::json;
use weir_engine::check::Member;
use weir_flow::{Finding, Severity};

use crate::excerpt::Excerpts;
use crate::failure::{Failure, Outcome};
use crate::flow_file::FlowFile;
use crate::text::{self, printable};
use crate::{families, migration};

/// Past this many, a person fixes the first ones and checks again.
const MOST_SHOWN: usize = 200;

#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    flow: FlowFile,
    /// Print an array of {severity, kind, component, line, message}
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        self.flow.enter_home()?;
        let (source, checked) = self.flow.check();
        let written = if self.json {
            text::json(out, &checked.findings.iter().map(to_json).collect::<Vec<_>>())
        } else {
            self.describe(out, &source, checked.findings, &checked.members)
        };
        // The verdict stands even if nobody reads the report to its end.
        checked.plan.ok_or(Failure::Reported)?;
        Ok(written?)
    }

    fn describe(
        &self,
        out: &mut dyn Write,
        source: &str,
        mut findings: Vec<Finding>,
        members: &[Member],
    ) -> io::Result<()> {
        let report = migration::report(members, &findings);
        let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
        let (errors, warnings, all) = (count(Severity::Error), count(Severity::Warning), findings.len());
        if all > MOST_SHOWN {
            findings.sort_by_key(|finding| finding.severity);
            findings.truncate(MOST_SHOWN);
        }
        let (path, excerpts) = (self.flow.path.display(), Excerpts::new(source, &families::catalog()));
        for finding in &findings {
            writeln!(out, "{}", printable(&headline(&self.flow.path, finding)))?;
            if let Some((line, excerpt)) = finding.line.zip(excerpts.of(finding)) {
                writeln!(out, "{line:6} | {}", printable(&excerpt))?;
            }
        }
        report.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
        let verdict = if errors == 0 { "valid" } else { "invalid" };
        let cut =
            if all > MOST_SHOWN { format!("; {MOST_SHOWN} are shown, and --json has all") } else { String::new() };
        let counts = format!("{}, {}{cut}", counted(errors, "error"), counted(warnings, "warning"));
        writeln!(out, "{}", printable(&format!("{path} is {verdict}: {counts}")))
    }
}

pub fn headline(path: &std::path::Path, Finding { line, severity, kind, component, message }: &Finding) -> String {
    let number = line.map(|line| format!(":{line}")).unwrap_or_default();
    let component = component.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
    format!("{}{number}: {severity}[{kind}]: {component}{message}", path.display())
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn to_json(Finding { line, severity, kind, component, message }: &Finding) -> serde_json::Value {
    let (severity, kind) = (severity.to_string(), kind.to_string());
    json!({ "severity": severity, "kind": kind, "component": component, "line": line, "message": message })
}
