//! `weir convert`.

use std::io::{self, Write};

use weir_engine::check::convert;
use weir_flow::{Finding, Severity};

use super::check::headline;
use crate::failure::{Failure, Outcome};
use crate::families;
use crate::flow_file::FlowFile;
use crate::text::printable;

#[derive(clap::Args)]
pub struct Convert {
    #[command(flatten)]
    flow: FlowFile,
}

impl Convert {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        self.flow.enter_home()?;
        let text = self.flow.text().map_err(|cause| format!("{}: {cause}", self.flow.path.display()))?;
        let (converted, findings) = convert(&text, self.flow.context(), &families::catalog());
        for finding in findings {
            // What is only missing on this machine does not spoil the result.
            let severity = finding.severity.max(if converted.is_some() { Severity::Warning } else { Severity::Error });
            let line = headline(&self.flow.path, &Finding { severity, ..finding });
            drop(writeln!(io::stderr(), "{}", printable(&line)));
        }
        Ok(out.write_all(converted.ok_or(Failure::Reported)?.as_bytes())?)
    }
}
