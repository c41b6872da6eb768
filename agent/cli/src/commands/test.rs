//! `weir test`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;
use weir_flow::{Finding, Findings, Severity};

use crate::failure::{Failure, Outcome};
use crate::flow_file::FlowFile;
use crate::flow_test::file::{self, Case};
use crate::flow_test::subject::{Subject, TEST_FILE_LINES};
use crate::flow_test::{self, Miss};
use crate::text::{self, printable};

#[derive(clap::Args)]
pub struct Test {
    #[command(flatten)]
    flow: FlowFile,
    /// The test file; for flow.yml it is flow.test.yml unless given
    tests: Option<PathBuf>,
    /// Print {passed, failed, errors, cases}
    #[arg(long)]
    json: bool,
}

/// No case runs if there is an error in either file.
#[derive(Default)]
struct Report<'a> {
    errors: Vec<(&'a Path, Finding)>,
    cases: Vec<(&'a Case, Vec<Miss>)>,
}

impl Test {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        let scratch = tempfile::tempdir().map_err(|error| format!("cannot make a temporary directory: {error}"))?;
        // Nothing has set it before, and no other place can be written from here on.
        let _ = tempfile::env::override_temp_dir(scratch.path());
        weir_api::policy::fence::raise(scratch.path())
            .iter()
            .for_each(|gap| drop(writeln!(io::stderr(), "weir: note: {gap}")));

        let path = self.tests.clone().unwrap_or_else(|| self.flow.path.with_extension("test.yml"));
        let (mut findings, mut report) = (Findings::default(), Report::default());
        let tests = file::read(&path, &mut findings);
        match Subject::load(&self.flow, &tests, &mut findings) {
            Ok(subject) => {
                let staged: Vec<_> =
                    tests.cases.iter().map(|it| flow_test::stage(&subject, it, &mut findings)).collect();
                for (case, staged) in tests.cases.iter().zip(staged).filter(|_| findings.errors() == 0) {
                    let misses = flow_test::run(&staged, tests.timeout, &subject.secrets);
                    report.cases.push((case, misses.map_err(|error| format!("cannot run `{}`: {error}", case.name))?));
                }
            }
            Err(of_flow) => report.errors.extend(of_flow.into_iter().map(|finding| {
                match finding.line.and_then(|line| line.checked_sub(TEST_FILE_LINES)) {
                    Some(line) => (&*path, Finding { line: Some(line), ..finding }),
                    None => (&*self.flow.path, finding),
                }
            })),
        }
        report.errors.extend(findings.into_sorted().into_iter().map(|finding| (&*path, finding)));
        report.errors.retain(|(_, finding)| finding.severity == Severity::Error);

        let written = if self.json { text::json(out, &report.to_json()) } else { report.describe(out, &path) };
        // The verdict stands even if nobody reads the report to its end.
        if report.cases.is_empty() || report.failed() > 0 { Err(Failure::Reported) } else { Ok(written?) }
    }
}

impl Report<'_> {
    fn failed(&self) -> usize {
        self.cases.iter().filter(|(_, misses)| !misses.is_empty()).count()
    }

    fn describe(&self, out: &mut dyn Write, path: &Path) -> io::Result<()> {
        let mut say = |line: String| writeln!(out, "{}", printable(&line));
        for (file, finding) in &self.errors {
            say(super::check::headline(file, finding))?;
        }
        for (case, misses) in &self.cases {
            say(format!("{} {}", if misses.is_empty() { "ok    " } else { "FAILED" }, case.name))?;
            for Miss { line, message, details } in misses {
                say(format!("  {}:{line}: {message}", path.display()))?;
                details.iter().try_for_each(|detail| say(format!("    {detail}")))?;
            }
        }
        match self.cases.len() {
            0 => say("no case was run".to_owned()),
            all => say(format!("{} passed, {} failed", all - self.failed(), self.failed())),
        }
    }

    fn to_json(&self) -> serde_json::Value {
        let error = |(file, finding): &(&Path, Finding)| {
            let mut error = super::check::to_json(finding);
            error["file"] = file.to_string_lossy().into();
            error
        };
        let miss = |it: &Miss| json!({ "line": it.line, "message": it.message, "details": it.details });
        let case = |(case, misses): &(&Case, Vec<Miss>)| {
            let failures = Vec::from_iter(misses.iter().map(miss));
            json!({ "name": case.name, "line": case.line, "passed": misses.is_empty(), "failures": failures })
        };
        json!({
            "passed": self.cases.len() - self.failed(),
            "failed": self.failed(),
            "errors": Vec::from_iter(self.errors.iter().map(error)),
            "cases": Vec::from_iter(self.cases.iter().map(case)),
        })
    }
}
