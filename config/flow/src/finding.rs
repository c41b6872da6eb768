//! What reading and checking a flow have to say about it.

use std::fmt;

use crate::suggest;

/// How much a finding matters. Only an error stops a flow from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// The class of a finding, for scripts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// The file is not a well-formed flow.
    Syntax,
    /// No component of that type is in this build.
    UnknownType,
    /// A property or key that nothing reads.
    UnknownProperty,
    /// A value that is wrong or missing.
    InvalidValue,
    /// Connections, relationships and references to services.
    Wiring,
    /// A feature of NiFi that weir does not have.
    Unsupported,
    /// It is unclear which agent the flow was written for.
    Dialect,
    /// A setting that drops data.
    DataLoss,
    /// A setting that has no effect in weir.
    Ignored,
}

/// One remark about a flow. It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// Counted from 1; absent when the remark is about the whole file.
    pub line: Option<usize>,
    pub severity: Severity,
    pub kind: Kind,
    /// The processor, service or section concerned.
    pub component: Option<String>,
    /// The cause and, after a semicolon, what to do about it.
    pub message: String,
}

/// Where in a flow a finding belongs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place<'a> {
    pub component: Option<&'a str>,
    pub line: Option<usize>,
}

impl<'a> Place<'a> {
    pub fn new(component: &'a str, line: usize) -> Self {
        Self { component: Some(component), line: Some(line) }
    }

    pub fn line(line: usize) -> Self {
        Self { component: None, line: Some(line) }
    }

    /// Another line of the same component.
    pub fn at(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }
}

/// Collects findings, so that one pass reports every fault.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    all: Vec<Finding>,
    /// How many of the errors leave the flow whole.
    unresolved: usize,
}

impl Findings {
    pub fn error(&mut self, kind: Kind, place: Place, message: impl Into<String>) {
        self.add(Severity::Error, kind, place, message);
    }

    pub fn warning(&mut self, kind: Kind, place: Place, message: impl Into<String>) {
        self.add(Severity::Warning, kind, place, message);
    }

    pub fn add(&mut self, severity: Severity, kind: Kind, place: Place, message: impl Into<String>) {
        let component = place.component.map(str::to_owned);
        // What comes from an installation's settings has no line in the flow.
        let line = place.line.filter(|&line| line > 0);
        self.all.push(Finding { line, severity, kind, component, message: message.into() });
    }

    pub fn note(&mut self, kind: Kind, place: Place, message: impl Into<String>) {
        self.add(Severity::Note, kind, place, message);
    }

    /// An error about a value that the flow states well but that cannot be had, such as a secret without its key.
    pub(crate) fn unresolved(&mut self, place: Place, message: impl Into<String>) {
        self.unresolved += 1;
        self.error(Kind::InvalidValue, place, message);
    }

    /// Whether the model lacks a part of the file.
    pub fn is_malformed(&self) -> bool {
        self.errors() > self.unresolved
    }

    /// Adds what was found in a part of the flow that does not run, whose errors stop nothing.
    pub fn add_idle(&mut self, other: Self, why: &str) {
        self.all.extend(other.all.into_iter().map(|finding| match finding.severity {
            Severity::Error => {
                Finding { severity: Severity::Warning, message: format!("{} ({why})", finding.message), ..finding }
            }
            _ => finding,
        }));
    }

    pub fn errors(&self) -> usize {
        self.all.iter().filter(|finding| finding.severity == Severity::Error).count()
    }

    /// The findings in the order of the file, each once.
    pub fn into_sorted(mut self) -> Vec<Finding> {
        self.all.sort();
        self.all.dedup();
        self.all
    }
}

/// The advice for an unknown `word`: the likeliest candidate, else all of a few, else `fallback`.
pub fn advice<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>, fallback: &str) -> String {
    const MOST_LISTED: usize = 8;
    let candidates: Vec<_> = candidates.into_iter().collect();
    match suggest(word, candidates.iter().copied()) {
        Some(likely) => format!("did you mean `{likely}`?"),
        None if (1..=MOST_LISTED).contains(&candidates.len()) => format!("choose from `{}`", candidates.join("`, `")),
        None => fallback.to_owned(),
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Syntax => "syntax",
            Self::UnknownType => "unknown-type",
            Self::UnknownProperty => "unknown-property",
            Self::InvalidValue => "invalid-value",
            Self::Wiring => "wiring",
            Self::Unsupported => "unsupported",
            Self::Dialect => "dialect",
            Self::DataLoss => "data-loss",
            Self::Ignored => "ignored",
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]: ", self.severity, self.kind)?;
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if let Some(component) = &self.component {
            write!(f, "{component}: ")?;
        }
        f.write_str(&self.message)
    }
}
