//! Joining outputs to queues, under the rules of the flow's dialect.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use weir_api::Role;
use weir_flow::{Dialect, Findings, Flow, Format, Kind, Located, Place, Prioritizer, Processor, Severity};

use super::nodes::Draft;
use super::routes::RouteState;
use crate::plan::{Connection, Target};

/// The back pressure of a MiNiFi C++ connection that states none.
const CPP_MAX_COUNT: u64 = 2000;
const CPP_MAX_BYTES: u64 = 100_000_000;

/// A processor and one of its routes, by index.
type Feeder = (usize, usize);

pub fn connect(
    flow: &Flow,
    dialect: Dialect,
    drafts: &mut [Option<Draft>],
    findings: &mut Findings,
) -> Vec<Connection> {
    let mut wiring =
        Wiring { flow, dialect, findings, queues: Vec::new(), ids: HashSet::new(), unclear: HashSet::new() };
    for connection in &flow.connections {
        wiring.connection(connection, drafts);
    }
    for (index, (processor, draft)) in flow.processors.iter().zip(drafts).enumerate() {
        let Some(draft) = draft.as_mut().filter(|_| !processor.disabled) else { continue };
        wiring.drop_routes(processor, draft);
        if draft.routes.are_certain && !wiring.unclear.contains(&index) {
            wiring.loose_routes(processor, draft);
        }
    }
    wiring.queues
}

struct Wiring<'a> {
    flow: &'a Flow,
    dialect: Dialect,
    findings: &'a mut Findings,
    queues: Vec<Connection>,
    ids: HashSet<String>,
    /// Processors with a faulty reference to an output, which was probably meant for one that is now loose.
    unclear: HashSet<usize>,
}

impl Wiring<'_> {
    fn connection(&mut self, connection: &weir_flow::Connection, drafts: &mut [Option<Draft>]) {
        let flow = self.flow;
        let destination = connection.to.map(|index| (index, &flow.processors[index].component));
        let place = Place { component: destination.map(|(_, it)| it.name.as_str()), line: Some(connection.line) };
        // Ordered by name, so that a queue's id does not depend on the order of the file.
        let mut ends = BTreeSet::new();
        for (processor, route) in self.feeders(connection, place, drafts) {
            let Some(draft) = &mut drafts[processor] else { continue };
            let RouteState { output, is_connected, .. } = &mut draft.routes.all[route];
            let source = &flow.processors[processor].component;
            ends.insert((format!("{}.{}", source.id, output.name), format!("{}.{}", source.name, output.name)));
            *is_connected = true;
            match &mut output.target {
                _ if destination.is_none() => {}
                Target::Connections(queues) => queues.push(self.queues.len()),
                target => *target = Target::Connections(vec![self.queues.len()]),
            }
        }
        let (ids, names): (Vec<_>, Vec<_>) = ends.into_iter().unzip();
        let Some((destination, component)) = destination else {
            if !names.is_empty() && (flow.imported || self.findings.errors() == 0) {
                let message = format!("`{}` leads to no processor, so it counts as unconnected", names.join("`, `"));
                self.findings.warning(Kind::Wiring, place, message);
            }
            return;
        };
        let id = connection.id.clone().unwrap_or_else(|| format!("{} -> {}", ids.join(", "), component.id));
        let is_repeated = self.ids.contains(&id) && !ids.is_empty();
        if is_repeated && (connection.id.is_some() || !flow.imported) {
            self.findings.error(Kind::Wiring, place, format!("the connection `{id}` is given twice; remove one"));
        }
        let queue = Connection {
            id: self.unique(id),
            name: format!("{} -> {}", names.join(", "), component.name),
            destination,
            ..self.options(connection, place)
        };
        self.queues.push(queue);
    }

    fn unique(&mut self, base: String) -> String {
        let id = weir_flow::unique(&base, |id| self.ids.contains(id));
        self.ids.insert(id.clone());
        id
    }

    fn feeders(&mut self, connection: &weir_flow::Connection, place: Place, drafts: &[Option<Draft>]) -> Vec<Feeder> {
        let (mut feeders, mut first_names) = (Vec::new(), BTreeMap::new());
        for weir_flow::Output { processor, relationship, line } in &connection.from {
            let Some(Draft { routes, .. }) = &drafts[*processor] else { continue };
            let (source, place) = (&self.flow.processors[*processor].component.name, place.at(*line));
            match relationship.as_deref().map_or_else(|| routes.main(source), |name| routes.named(name)) {
                Ok(found) => {
                    if !self.flow.imported && routes.are_certain && found.iter().all(|&it| !routes.all[it].is_used) {
                        let message = format!("with its settings, `{source}` sends nothing to this output");
                        self.findings.warning(Kind::Wiring, place, message);
                    }
                    // Two names for one route make no copy; two paths through funnels do.
                    let found = found.into_iter().map(|route| (*processor, route));
                    feeders.extend(found.filter(|it| *first_names.entry(*it).or_insert(relationship) == relationship));
                }
                Err(_) if self.flow.processors[*processor].disabled => {}
                Err(_) if relationship.is_none() && !routes.are_certain => {}
                Err(message) if self.flow.imported && self.dialect == Dialect::Cpp => {
                    self.findings.warning(Kind::Wiring, place, message);
                }
                Err(message) => {
                    self.unclear.insert(*processor);
                    self.findings.error(Kind::Wiring, place, message);
                }
            }
        }
        feeders
    }

    fn options(&mut self, connection: &weir_flow::Connection, place: Place) -> Connection {
        let is_cpp = self.dialect == Dialect::Cpp;
        let limit = |given: Option<u64>, cpp_default| given.or(is_cpp.then_some(cpp_default)).filter(|&it| it > 0);
        let expiration = connection.expiration.as_ref().filter(|expiration| !expiration.value.is_zero());
        if let Some(Located { value: age, line }) = expiration.filter(|_| self.dialect != Dialect::Native) {
            let message = format!("items expire after {age:?}, so a longer outage loses them; `0 sec` keeps them");
            self.findings.warning(Kind::DataLoss, place.at(*line), message);
        }
        if connection.drop_empty && self.flow.imported {
            self.findings.warning(Kind::DataLoss, place, "items without content are dropped, with their attributes");
        }
        let mut prioritizers = connection.prioritizers.clone();
        // A queue is in order of arrival anyway, and that order leaves no ties for later prioritizers.
        prioritizers.truncate(prioritizers.iter().take_while(|it| **it != Prioritizer::FirstInFirstOut).count());
        if is_cpp && self.flow.imported && !prioritizers.is_empty() {
            prioritizers.clear();
            self.findings.add(Severity::Note, Kind::Ignored, place, "the prioritizer has no effect, as in MiNiFi C++");
        } else if self.flow.imported && !prioritizers.is_empty() {
            let message = "the prioritizer sorts the items in memory; a backlog on disk stays in order of arrival";
            self.findings.note(Kind::Unsupported, place, message);
        }
        Connection {
            priority: connection.priority,
            order: connection.order,
            max_count: limit(connection.max_count, CPP_MAX_COUNT),
            max_bytes: limit(connection.max_size, CPP_MAX_BYTES),
            expiration: expiration.map(|expiration| expiration.value),
            prioritizers,
            drop_empty: connection.drop_empty,
            keeping: connection.keeping,
            ..Connection::default()
        }
    }

    fn drop_routes(&mut self, processor: &Processor, draft: &mut Draft) {
        for Located { value: name, line } in &processor.dropped {
            let place = processor.component.place().at(*line);
            let found = draft.routes.named(name).unwrap_or_else(|message| {
                let severity = if self.flow.imported { Severity::Warning } else { Severity::Error };
                self.findings.add(severity, Kind::Wiring, place, message);
                Vec::new()
            });
            for index in found {
                let RouteState { output, is_connected, is_used } = &mut draft.routes.all[index];
                if !*is_connected {
                    output.target = Target::Drop;
                    let takes_outages = matches!(output.role, Role::Retry | Role::Failure);
                    if draft.is_sink && takes_outages && self.dialect != Dialect::Native {
                        let message = format!(
                            "`{name}` is auto-terminated, so what cannot be delivered is lost; \
                             connect it back to this processor to wait out an outage"
                        );
                        self.findings.warning(Kind::DataLoss, place, message);
                    } else if self.flow.imported && *is_used && output.role != Role::Done {
                        // The end of a branch is often meant to drop what it has dealt with.
                        let severity = if takes_outages { Severity::Warning } else { Severity::Note };
                        let message = format!("`{name}` is auto-terminated, so its items are dropped");
                        self.findings.add(severity, Kind::DataLoss, place, message);
                    }
                } else if !self.flow.imported {
                    self.findings.error(Kind::Wiring, place, format!("`{name}` is connected; remove it from `drop`"));
                }
            }
        }
    }

    /// Reports the routes that the flow neither connects nor drops.
    fn loose_routes(&mut self, processor: &Processor, draft: &Draft) {
        let is_loose = |route: &&RouteState| {
            let needs_wiring = route.output.role == Role::Main || self.dialect == Dialect::Java;
            route.is_used && needs_wiring && !route.is_connected && route.output.target == Target::Unwired
        };
        for RouteState { output, .. } in draft.routes.all.iter().filter(is_loose) {
            let (place, name) = (processor.component.place(), &output.name);
            let remedy = match self.flow.format {
                Format::ConfigYml => "connect it, or add it to `auto-terminated relationships list`".to_owned(),
                Format::Json => "connect it, or add it to `autoTerminatedRelationships`".to_owned(),
                Format::Native => {
                    format!(
                        "add `{}.{name}` to a processor's `from`, or `drop: [{name}]` here",
                        processor.component.name
                    )
                }
            };
            if self.dialect == Dialect::Cpp {
                let message =
                    format!("the output `{name}` is not connected, so its items become dead letters; {remedy}");
                self.findings.warning(Kind::Wiring, place, message);
            } else {
                self.findings.error(Kind::Wiring, place, format!("the output `{name}` is not connected; {remedy}"));
            }
        }
    }
}
