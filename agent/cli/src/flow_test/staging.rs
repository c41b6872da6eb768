//! Turns the plan of a flow into that of one case.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use weir_api::{Role, Route, normalize};
use weir_engine::plan::{Connection, Node, Output, Plan, Schedule, Settings, Target};
use weir_flow::{Findings, Kind, Located, Place, advice};

use super::file::{At, Case, Expectation, Filling, Reply};
use super::stand_ins::{Answer, Part, Stage};
use super::subject::{Nature, Subject};

pub const DEAD_LETTERS_PLACE: &str = "dead_letters";
/// Stands for every penalty and pause. It is not zero, so that a loop does not spin.
const PAUSE: Duration = Duration::from_millis(5);

/// A place in the flow. Nodes and their outputs go by index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spot {
    Input(usize),
    Output(usize, usize),
    DeadLetters,
}

pub struct Staged {
    pub plan: Plan,
    pub stage: Arc<Stage>,
    pub line: usize,
    pub watches: Vec<(Spot, Expectation)>,
}

/// The case may run only if `findings` gains no error.
pub fn stage(subject: &Subject, case: &Case, findings: &mut Findings) -> Staged {
    let settings = Settings { stop_timeout: Duration::ZERO, ..Settings::default() };
    let plan = Plan { settings, links: Vec::new(), ..subject.plan.clone() };
    let mut director = Director { subject, plan, stage: Arc::default(), findings };
    director.hurry();
    director.replace(&case.replies);
    let watches = case.expected.iter().filter_map(|it| Some((director.watch(&it.at)?, it.clone()))).collect();
    director.feed(case);
    Staged { plan: director.plan, stage: director.stage, line: case.line, watches }
}

struct Director<'a> {
    subject: &'a Subject,
    plan: Plan,
    stage: Arc<Stage>,
    findings: &'a mut Findings,
}

impl Director<'_> {
    /// Takes out all that makes items wait.
    fn hurry(&mut self) {
        for node in &mut self.plan.nodes {
            (node.schedule, node.tasks, node.penalty, node.yield_period) = (Schedule::Event, 1, PAUSE, Some(PAUSE));
            node.retry.iter_mut().for_each(|retry| retry.max_backoff = PAUSE);
        }
        self.plan.connections.iter_mut().for_each(|connection| connection.expiration = None);
    }

    fn replace(&mut self, replies: &[At<Reply>]) {
        let mut answers = BTreeMap::new();
        for At { place, line, list } in replies {
            let node = self.node(place).and_then(|node| match self.subject.natures[node] {
                Nature::Source => Err(format!("`{place}` is a source; list what it brings under `given`")),
                _ if list.is_empty() => Err(format!("`{place}` has no replies; give one")),
                _ => Ok(node),
            });
            if let Some(node) = self.report(*line, node) {
                answers.insert(node, list.iter().filter_map(|reply| self.answer(node, reply, *line)).collect());
            }
        }
        for (node, nature) in self.subject.natures.iter().enumerate() {
            let part = match (answers.remove(&node), nature) {
                (Some(answers), _) => Part::Receive(Spot::Input(node), answers),
                (None, Nature::Real) => continue,
                (None, Nature::Source) => Part::Idle,
                (None, Nature::Sink) => Part::Receive(Spot::Input(node), vec![accept(self.success(node))]),
                (None, Nature::Dependent(service)) => Part::Refuse(refusal(self.name(node), service.as_deref())),
            };
            self.stage.cast(&mut self.plan.nodes[node].blueprint, part);
        }
    }

    fn answer(&mut self, node: usize, Reply { item, response }: &Reply, line: usize) -> Option<Answer> {
        let output = match &item.output {
            Some(name) => self.named_output(node, name)?,
            None => self.success(node),
        };
        let response = match response {
            Some(sent) => {
                let usual = Located { value: "response".to_owned(), line };
                let output = self.named_output(node, sent.output.as_ref().unwrap_or(&usual))?;
                Some((Route(output as u16), sent.filling.clone()))
            }
            None => None,
        };
        let route = (Route(output as u16), self.plan.nodes[node].outputs[output].role);
        Some(Answer { route, filling: item.filling.clone(), response })
    }

    /// Where a processor sends what went well: its first such output. One is added if it has none.
    fn success(&mut self, node: usize) -> usize {
        let found = self.used(node).find(|(_, it)| matches!(it.role, Role::Main | Role::Done)).map(|(index, _)| index);
        found.unwrap_or_else(|| {
            self.plan.nodes[node].outputs.push(end());
            self.plan.nodes[node].outputs.len() - 1
        })
    }

    fn watch<T>(&mut self, At { place, line, .. }: &At<T>) -> Option<Spot> {
        if normalize(place) == normalize(DEAD_LETTERS_PLACE) && self.node(place).is_err() {
            return Some(Spot::DeadLetters);
        }
        let is_replaced = |node: usize| {
            let is_real = std::ptr::eq(
                self.plan.nodes[node].blueprint.descriptor,
                self.subject.plan.nodes[node].blueprint.descriptor,
            );
            !is_real && self.subject.natures[node] != Nature::Source
        };
        let spot = self.spot(place, is_replaced);
        let spot = self.report(*line, spot)?;
        if let Spot::Output(node, output) = spot
            && let id = format!("#watch {node}.{output}")
            && !self.plan.nodes.iter().any(|it| it.blueprint.id == id)
        {
            let listener = self.add_node(&id, Part::Receive(spot, vec![accept(0)]), vec![end()]);
            let connection = self.add_connection(id, place, listener);
            match &mut self.plan.nodes[node].outputs[output].target {
                Target::Connections(connections) => connections.push(connection),
                target => *target = Target::Connections(vec![connection]),
            }
        }
        Some(spot)
    }

    /// One node brings all items, with an output for each place. It comes last, so that watched outputs see them too.
    fn feed(&mut self, case: &Case) {
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for At { place, line, list } in &case.given {
            let spot = self.spot(place, |node| self.subject.natures[node] != Nature::Source);
            let output = match self.report(*line, spot) {
                Some(Spot::Output(node, output)) => self.plan.nodes[node].outputs[output].clone(),
                Some(Spot::Input(node)) => {
                    let connection = self.add_connection(format!("#given {}", outputs.len()), place, node);
                    Output { name: place.clone(), role: Role::Main, target: Target::Connections(vec![connection]) }
                }
                Some(Spot::DeadLetters) | None => continue,
            };
            inputs.extend(list.iter().map(|it| (Route(outputs.len() as u16), it.filling.clone(), it.count)));
            outputs.push(output);
        }
        self.add_node("#given", Part::Feed(inputs), outputs);
    }

    fn add_node(&mut self, id: &str, part: Part, outputs: Vec<Output>) -> usize {
        let mut node = Node { retry: None, outputs, ..self.plan.nodes[0].clone() };
        (node.blueprint.id, node.blueprint.name) = (id.to_owned(), "the test".to_owned());
        self.stage.cast(&mut node.blueprint, part);
        self.plan.nodes.push(node);
        self.plan.nodes.len() - 1
    }

    fn add_connection(&mut self, id: String, name: &str, destination: usize) -> usize {
        self.plan.connections.push(Connection { id, name: name.to_owned(), destination, ..Connection::default() });
        self.plan.connections.len() - 1
    }

    fn report<T>(&mut self, line: usize, found: Result<T, String>) -> Option<T> {
        found.map_err(|message| self.findings.error(Kind::Wiring, Place::line(line), message)).ok()
    }
}

/// Names, as `from` has them in a flow.
impl Director<'_> {
    fn name(&self, node: usize) -> &str {
        &self.subject.plan.nodes[node].blueprint.name
    }

    /// Resolves `processor` or `processor.output`. A bare name is the input or else the main output.
    fn spot(&self, place: &str, means_input: impl Fn(usize) -> bool) -> Result<Spot, String> {
        let splits = place.rmatch_indices('.').map(|(dot, _)| (&place[..dot], Some(&place[dot + 1..])));
        let mut readings = std::iter::once((place, None)).chain(splits);
        let reading = readings.find(|(name, _)| !self.nodes_called(name).is_empty());
        let (name, output) = reading.unwrap_or((place.split('.').next().unwrap_or(place), None));
        let node = self.node(name)?;
        match output {
            Some(output) => Ok(Spot::Output(node, self.output(node, output)?)),
            None if means_input(node) => Ok(Spot::Input(node)),
            None => Ok(Spot::Output(node, self.main_output(node)?)),
        }
    }

    fn nodes_called(&self, name: &str) -> Vec<usize> {
        let nodes = self.subject.plan.nodes.iter().enumerate();
        nodes.filter(|(_, it)| it.blueprint.name == name || it.blueprint.id == name).map(|(index, _)| index).collect()
    }

    fn node(&self, name: &str) -> Result<usize, String> {
        let nodes = &self.subject.plan.nodes;
        match self.nodes_called(name)[..] {
            [node] => Ok(node),
            [] => {
                let names = nodes.iter().map(|it| it.blueprint.name.as_str()).chain([DEAD_LETTERS_PLACE]);
                Err(format!("the flow has no processor `{name}`; {}", advice(name, names, "`weir graph` shows them")))
            }
            ref several => {
                let ids: Vec<_> = several.iter().map(|&node| nodes[node].blueprint.id.as_str()).collect();
                Err(format!("several processors are called `{name}`; give an id: `{}`", ids.join("`, `")))
            }
        }
    }

    fn used(&self, node: usize) -> impl Iterator<Item = (usize, &Output)> {
        let Node { blueprint, outputs, .. } = &self.subject.plan.nodes[node];
        let used = &self.subject.outputs[&blueprint.id];
        outputs.iter().enumerate().filter(|(_, output)| used.contains(&output.name))
    }

    fn output(&self, node: usize, name: &str) -> Result<usize, String> {
        let declared = self.subject.plan.nodes[node].blueprint.descriptor.routes;
        let is_alike = |(index, output): &(usize, &Output)| match declared.get(*index) {
            Some(route) => route.answers_to(name),
            None => normalize(&output.name) == normalize(name),
        };
        let found = self.used(node).find(|(_, it)| it.name == name).or_else(|| self.used(node).find(is_alike));
        found.map(|(index, _)| index).ok_or_else(|| {
            let advice = advice(name, self.used(node).map(|(_, it)| it.name.as_str()), "`weir catalog` lists them");
            format!("`{}` has no output `{name}`; {advice}", self.name(node))
        })
    }

    fn named_output(&mut self, node: usize, Located { value, line }: &Located<String>) -> Option<usize> {
        let output = self.output(node, value);
        self.report(*line, output)
    }

    fn main_output(&self, node: usize) -> Result<usize, String> {
        let with_role = |role| Vec::from_iter(self.used(node).filter(|(_, it)| it.role == role));
        let candidates = [Role::Main, Role::Done].map(with_role).into_iter().find(|it| !it.is_empty());
        if let Some([(output, _)]) = candidates.as_deref() {
            return Ok(*output);
        }
        let name = self.name(node);
        let choices: Vec<_> = self.used(node).map(|(_, it)| format!("`{name}.{}`", it.name)).collect();
        Err(format!("`{name}` has no single main output; choose from {}", choices.join(", ")))
    }
}

fn end() -> Output {
    Output { name: "done".to_owned(), role: Role::Done, target: Target::Unwired }
}

fn accept(output: usize) -> Answer {
    Answer { route: (Route(output as u16), Role::Done), filling: Filling::default(), response: None }
}

fn refusal(name: &str, service: Option<&str>) -> String {
    match service {
        Some(service) => format!(
            "an item reached `{name}`, whose service `{service}` may connect; \
             replace that under `services`, or give `{name}` a reply under `replies`"
        ),
        None => format!("an item reached `{name}`, which may connect; give it a reply under `replies`"),
    }
}
