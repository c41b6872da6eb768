//! `weir graph`.

use std::io::{self, Write};

use weir_flow::{Findings, Flow, Priority, Severity, without_package};

use super::check::headline;
use crate::failure::{Failure, Outcome};
use crate::flow_file::FlowFile;
use crate::text::printable;
use crate::without_secrets;

#[derive(clap::Args)]
pub struct Graph {
    #[command(flatten)]
    flow: FlowFile,
    /// The language to draw in
    #[arg(long, default_value = "mermaid", ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Mermaid,
    Dot,
}

struct Edge {
    from: usize,
    to: usize,
    label: String,
}

impl Graph {
    /// The flow is read but not checked, so it can be drawn by a build that lacks its types.
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        let mut findings = Findings::default();
        let flow = without_secrets::read(&self.flow, &[], &mut findings, &mut Findings::default());
        let is_whole = !findings.is_malformed();
        let errors = Vec::from_iter(findings.into_sorted().into_iter().filter(|it| it.severity == Severity::Error));
        errors.iter().for_each(|it| drop(writeln!(io::stderr(), "{}", printable(&headline(&self.flow.path, it)))));
        // A picture helps with moving a flow that weir cannot run yet.
        let flow = flow.filter(|_| is_whole).ok_or(Failure::Reported)?;
        // Nodes go by number, so that no name is ever syntax.
        let components = flow.processors.iter().map(|it| &it.component);
        let nodes: Vec<_> = components.map(|it| [it.name.as_str(), without_package(&it.type_name)]).collect();
        Ok(match self.format {
            Format::Mermaid => mermaid(out, &nodes, &edges(&flow)),
            Format::Dot => dot(out, &nodes, &edges(&flow)),
        }?)
    }
}

fn edges(flow: &Flow) -> Vec<Edge> {
    let mut edges = Vec::new();
    for (connection, to) in flow.connections.iter().filter_map(|it| Some((it, it.to?))) {
        let lane = match connection.priority {
            Priority::High => Some("high priority"),
            Priority::Normal => None,
            Priority::Low => Some("low priority"),
        };
        for output in &connection.from {
            let label = output.relationship.as_deref().into_iter().chain(lane).collect::<Vec<_>>().join(", ");
            edges.push(Edge { from: output.processor, to, label });
        }
    }
    edges
}

fn mermaid(out: &mut dyn Write, nodes: &[[&str; 2]], edges: &[Edge]) -> io::Result<()> {
    writeln!(out, "flowchart LR")?;
    for (index, lines) in nodes.iter().enumerate() {
        writeln!(out, "    n{index}[\"{}\"]", lines.map(mermaid_text).join("<br>"))?;
    }
    edges.iter().try_for_each(|Edge { from, to, label }| match label.trim() {
        "" => writeln!(out, "    n{from} --> n{to}"),
        label => writeln!(out, "    n{from} -->|\"{}\"| n{to}", mermaid_text(label)),
    })
}

/// Mermaid looks for HTML, Markdown, formulas, icons and directives in a label, so nearly every mark is an entity.
fn mermaid_text(text: &str) -> String {
    let characters: Vec<_> = printable(text.trim()).chars().collect();
    let is_in_word = |at: usize| {
        at > 0 && characters.get(at - 1..=at + 1).is_some_and(|it| it[0].is_alphanumeric() && it[2].is_alphanumeric())
    };
    let escape = |(at, &next): (usize, &char)| match next {
        ' ' | ',' => next.to_string(),
        '_' | '-' if is_in_word(at) => next.to_string(),
        _ if next.is_alphanumeric() => next.to_string(),
        _ => format!("#{};", u32::from(next)),
    };
    characters.iter().enumerate().map(escape).collect()
}

fn dot(out: &mut dyn Write, nodes: &[[&str; 2]], edges: &[Edge]) -> io::Result<()> {
    writeln!(out, "digraph flow {{\n    rankdir=LR\n    node [shape=box, style=rounded]")?;
    for (index, lines) in nodes.iter().enumerate() {
        writeln!(out, "    n{index} [label=\"{}\"]", lines.map(dot_text).join("\\n"))?;
    }
    for Edge { from, to, label } in edges {
        writeln!(out, "    n{from} -> n{to} [label=\"{}\"]", dot_text(label))?;
    }
    writeln!(out, "}}")
}

fn dot_text(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
