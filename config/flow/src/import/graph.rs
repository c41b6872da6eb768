//! Turns connections through funnels and ports into connections between processors.
//!
//! Funnels and ports forward at once, so items wait only in the last connection of a chain. That one becomes
//! the queue, and everything upstream of it feeds it directly.

use std::collections::HashMap;

use crate::{Connection, Dialect, Findings, Flow, Kind, Located, Origin, Output, Place, Severity, advice};

/// Bounds the walk, which a cycle of funnels would never end and a ladder of them would double at each rung.
const MAX_STEPS: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Processor(usize),
    /// A funnel, or a port of a process group.
    Junction,
    /// A remote or disabled port: a processor to weir, with one output that the file need not name.
    Port(usize),
}

struct Member {
    name: String,
    group: usize,
    role: Role,
}

pub struct End {
    pub reference: String,
    /// NiFi's second id, which tells apart the copies of a group.
    pub instance: Option<String>,
    pub may_be_name: bool,
    pub line: usize,
}

/// A connection as the file states it.
pub struct Link {
    pub name: Option<String>,
    pub group: usize,
    pub source: Option<End>,
    pub relationships: Vec<Located<String>>,
    pub destination: Option<End>,
    pub connection: Connection,
}

impl Link {
    fn place(&self) -> Place<'_> {
        Place { component: self.name.as_deref(), line: Some(self.connection.line) }
    }
}

#[derive(Default)]
pub struct Graph {
    members: Vec<Member>,
    by_id: HashMap<String, usize>,
    /// For each `instanceIdentifier`, the id of its component.
    pub instances: HashMap<String, String>,
    pub links: Vec<Link>,
}

impl Graph {
    pub fn has_id(&self, id: &str) -> bool {
        !id.is_empty() && self.by_id.contains_key(id)
    }

    pub fn add(&mut self, id: &str, name: &str, group: usize, role: Role) {
        self.by_id.insert(id.to_owned(), self.members.len());
        self.members.push(Member { name: name.to_owned(), group, role });
    }

    pub fn flatten(self, flow: &mut Flow, findings: &mut Findings) {
        let is_cpp = flow.origin == Origin::Known(Dialect::Cpp);
        let mut resolve = |link: &Link, end: &Option<End>| self.resolve(link, end.as_ref()?, is_cpp, findings);
        let ends: Vec<_> =
            self.links.iter().map(|it| (resolve(it, &it.source), resolve(it, &it.destination))).collect();
        let mut feeders = vec![Vec::new(); self.members.len()];
        let mut leads_on = vec![false; self.members.len()];
        for (link, &(source, destination)) in ends.iter().enumerate() {
            destination.inspect(|&member| feeders[member].push(link));
            source.inspect(|&member| leads_on[member] = true);
        }
        let role = |member: Option<usize>| member.map(|member| (member, self.members[member].role));
        let mut steps = 0;
        for (index, link) in self.links.iter().enumerate() {
            let mut connection = link.connection.clone();
            match role(ends[index].1) {
                Some((_, Role::Processor(processor) | Role::Port(processor))) => connection.to = Some(processor),
                Some((member, Role::Junction)) if leads_on[member] => continue,
                _ => {}
            }
            let mut pending = vec![index];
            while let Some(upstream) = pending.pop() {
                steps += 1;
                if steps > MAX_STEPS {
                    let message = "the funnels and ports before this connection form a cycle or a maze; simplify them";
                    return findings.error(Kind::Wiring, link.place(), message);
                }
                match role(ends[upstream].0) {
                    Some((_, Role::Processor(processor))) => {
                        connection.from.extend(outputs(&self.links[upstream], processor, findings));
                    }
                    Some((_, Role::Port(processor))) => {
                        let line = self.links[upstream].connection.line;
                        connection.from.push(Output { processor, relationship: Some("success".to_owned()), line });
                    }
                    Some((member, Role::Junction)) => pending.extend(feeders[member].iter().rev()),
                    None => {}
                }
            }
            flow.connections.push(connection);
        }
    }

    /// Finds a member by id, else by name: in the link's own group if it is there.
    fn resolve(&self, link: &Link, end: &End, is_cpp: bool, findings: &mut Findings) -> Option<usize> {
        let End { reference, instance, may_be_name, line } = end;
        let by_instance = instance.as_ref().and_then(|instance| self.by_id.get(self.instances.get(instance)?));
        let by_id = by_instance.or(self.by_id.get(reference)).copied();
        // A member without an id is filed under its name, which must not hide a namesake.
        if let Some(member) = by_id.filter(|&member| !may_be_name || self.members[member].name != *reference) {
            return Some(member);
        }
        let named = (0..self.members.len()).filter(|&member| *may_be_name && self.members[member].name == *reference);
        let (near, far): (Vec<_>, Vec<_>) = named.partition(|&member| self.members[member].group == link.group);
        let message = match *if near.is_empty() { far } else { near } {
            [member] => return Some(member),
            [] if *may_be_name => {
                let names = self.members.iter().map(|member| member.name.as_str()).filter(|name| !name.is_empty());
                format!("nothing is named `{reference}`; {}", advice(reference, names, "correct the name"))
            }
            [] => format!("nothing has the id `{reference}`; use the id of a processor, funnel or port"),
            _ => format!("several components are named `{reference}`; connect them by id"),
        };
        // MiNiFi C++ only logs an unknown id.
        let severity = if is_cpp && !may_be_name { Severity::Warning } else { Severity::Error };
        findings.add(severity, Kind::Wiring, link.place().at(*line), message);
        None
    }
}

fn outputs(link: &Link, processor: usize, findings: &mut Findings) -> impl Iterator<Item = Output> {
    if link.relationships.is_empty() {
        findings.error(Kind::Wiring, link.place(), "the connection carries nothing; name its relationships");
    }
    link.relationships.iter().map(move |it| Output { processor, relationship: Some(it.value.clone()), line: it.line })
}
