//! A processor's settings apart from its properties: schedule, tasks, retries and input.

use std::time::Duration;

use weir_api::host::{Environment, Shape};
use weir_api::{Descriptor, Input, Route};
use weir_flow::{Backoff, Dialect, Findings, Format, Kind, Located, Processor, Severity};

use super::components::Builder;
use super::disabled;
use super::routes::Routes;
use crate::cron::Cron;
use crate::plan::{Node, Retry, Schedule};

const DEFAULT_PENALTY: Duration = Duration::from_secs(30);

/// A node whose outputs are not yet wired.
pub struct Draft {
    node: Node,
    pub routes: Routes,
    pub is_sink: bool,
}

impl Draft {
    pub fn finish(self) -> Node {
        Node { outputs: self.routes.all.into_iter().map(|route| route.output).collect(), ..self.node }
    }
}

/// Checks one processor. There is a draft as long as its type is known.
pub fn draft(builder: &mut Builder, index: usize) -> Option<Draft> {
    let processor = &builder.flow.processors[index];
    if !processor.disabled {
        return draft_of(builder, index, processor, None);
    }
    // Its faults do not count, but its outputs still name the queues after it.
    let others = std::mem::take(builder.findings);
    let routes = draft_of(builder, index, processor, None).map(|draft| draft.routes);
    *builder.findings = others;
    let stand_in = disabled::stand_in(processor, builder.findings);
    let draft = draft_of(builder, index, &stand_in, Some(disabled::Disabled::DESCRIPTOR))?;
    Some(Draft { routes: routes.unwrap_or(draft.routes), ..draft })
}

fn draft_of(
    builder: &mut Builder,
    index: usize,
    processor: &Processor,
    descriptor: Option<&'static Descriptor>,
) -> Option<Draft> {
    let (flow, dialect) = (builder.flow, builder.dialect);
    let schedule = schedule(processor, dialect, builder.findings);
    let descriptor = descriptor.or_else(|| builder.catalog.resolve(&processor.component, false, builder.findings))?;
    let mut inputs = flow.connections.iter().filter(|connection| connection.to == Some(index));
    // A loop brings nothing new.
    let input = inputs.find(|it| it.from.is_empty() || it.from.iter().any(|output| output.processor != index));
    let (blueprint, digest, built) = builder.build(&processor.component, descriptor, input.is_some(), |blueprint| {
        blueprint.build_processor(&Environment::default())
    });
    let findings = &mut *builder.findings;
    let (place, name) = (processor.component.place(), descriptor.name);
    match (descriptor.input, flow.connections.iter().find(|connection| connection.to == Some(index))) {
        (Input::Forbidden, Some(connection)) => {
            findings.error(Kind::Wiring, place.at(connection.line), format!("{name} takes no input; remove this one"));
        }
        (Input::Required, _) if input.is_none() => {
            let severity = if dialect == Dialect::Cpp { Severity::Warning } else { Severity::Error };
            let remedy = if flow.format == Format::Native { "name one under `from`" } else { "add a connection to it" };
            findings.add(severity, Kind::Wiring, place, format!("{name} needs an input; {remedy}"));
        }
        _ => {}
    }
    let routes = Routes::new(&blueprint, built.as_ref());
    let node = Node {
        blueprint,
        digest,
        schedule,
        tasks: tasks(processor, descriptor, dialect, findings),
        penalty: processor.penalty.unwrap_or(DEFAULT_PENALTY),
        yield_period: processor.yield_period,
        retry: retry(processor, &routes, flow.imported, findings),
        outputs: Vec::new(),
    };
    Some(Draft { node, routes, is_sink: built.is_some_and(|built| matches!(built.component.0, Shape::Sink(_))) })
}

fn schedule(processor: &Processor, dialect: Dialect, findings: &mut Findings) -> Schedule {
    match &processor.schedule {
        None | Some(Located { value: weir_flow::Schedule::OnInput, .. }) => Schedule::Event,
        Some(Located { value: weir_flow::Schedule::Every(period), .. }) => Schedule::Timer(*period),
        Some(Located { value: weir_flow::Schedule::Cron(text), line }) => {
            let place = processor.component.place().at(*line);
            match Cron::parse(text, processor.cron_dialect.unwrap_or(dialect)) {
                Ok(cron) => return Schedule::Cron(cron),
                Err(cause) => {
                    findings.error(Kind::InvalidValue, place, format!("bad cron expression `{text}`: {cause}"))
                }
            }
            Schedule::Event
        }
    }
}

fn tasks(processor: &Processor, descriptor: &Descriptor, dialect: Dialect, findings: &mut Findings) -> usize {
    let (tasks, place) = (processor.tasks.unwrap_or(1), processor.component.place());
    if tasks == 1 || !descriptor.serial {
        return tasks;
    }
    let cause = format!("{} runs as one task, not {tasks}", descriptor.name);
    if dialect == Dialect::Native {
        findings.error(Kind::InvalidValue, place, format!("{cause}; remove `tasks`"));
    } else {
        findings.add(Severity::Note, Kind::Ignored, place, cause);
    }
    1
}

fn retry(processor: &Processor, routes: &Routes, is_imported: bool, findings: &mut Findings) -> Option<Retry> {
    let retry = processor.retry.as_ref()?;
    let (mut retried, severity) = (Vec::new(), if is_imported { Severity::Warning } else { Severity::Error });
    for Located { value: name, line } in &retry.relationships {
        match routes.named(name) {
            Ok(found) => retried.extend(found.into_iter().map(|index| Route(index as u16))),
            Err(message) => findings.add(severity, Kind::Wiring, processor.component.place().at(*line), message),
        }
    }
    let yields = retry.backoff == Backoff::Yield;
    Some(Retry { routes: retried, count: retry.count, yields, max_backoff: retry.max_backoff })
}
