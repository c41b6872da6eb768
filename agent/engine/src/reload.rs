//! What two plans have in common.

use std::collections::BTreeSet;
use std::sync::Arc;

use weir_api::AnyService;

use crate::plan::{Node, Plan, Target};

/// A route's name, whether it is dropped, and its queues, each with whether it leads straight back.
type Wired<'a> = (&'a str, bool, BTreeSet<(&'a str, bool)>);

impl Plan {
    /// The processors and routes that feed a connection.
    pub fn feeders(&self, connection: usize) -> impl Iterator<Item = (&Node, &str)> {
        let outputs = self.nodes.iter().flat_map(|node| node.outputs.iter().map(move |output| (node, output)));
        outputs.filter_map(move |(node, output)| {
            let feeds = matches!(&output.target, Target::Connections(all) if all.contains(&connection));
            feeds.then_some((node, &*output.name))
        })
    }

    /// The name of the link that a node sends over.
    pub fn link_of(&self, node: usize) -> Option<&str> {
        self.links.iter().find(|link| link.sinks.contains(&node)).map(|link| &*link.name)
    }

    /// For each node, the node of `old` that can go on as it. `has_items` is asked about queues by id.
    pub(crate) fn unchanged(&self, old: &Self, has_items: impl Fn(&str) -> bool) -> Vec<Option<usize>> {
        let find = |(index, node): (usize, &Node)| {
            let before = old.nodes.iter().position(|other| other.blueprint.id == node.blueprint.id)?;
            let is_same = self.settings.threads == old.settings.threads
                && runs_alike(node, &old.nodes[before])
                && self.link_of(index) == old.link_of(before)
                && self.inputs(index, &has_items) == old.inputs(before, &has_items)
                && self.outputs(index) == old.outputs(before);
            is_same.then_some(before)
        };
        self.nodes.iter().enumerate().map(find).collect()
    }

    /// Takes over the services of `old` that have not changed, so that processors go on sharing them.
    pub(crate) fn share_services(&mut self, old: &Self) {
        for (digest, service) in &mut self.services {
            let Some((_, running)) = old.services.iter().find(|(other, _)| other == digest) else { continue };
            for blueprint in self.nodes.iter_mut().map(|node| &mut node.blueprint) {
                let given = blueprint.values.values_mut().chain(blueprint.dynamic.iter_mut().map(|(_, given)| given));
                let uses = given.filter_map(|given| given.service.as_mut()).filter(|it| Arc::ptr_eq(it, service));
                uses.for_each(|used| *used = AnyService::clone(running));
            }
            *service = running.clone();
        }
    }

    /// Without those that are empty and that nothing feeds, which come and go unnoticed.
    fn inputs(&self, node: usize, has_items: impl Fn(&str) -> bool) -> BTreeSet<&str> {
        let inputs = self.connections.iter().enumerate().filter(|(_, connection)| connection.destination == node);
        let in_use = inputs.filter(|(index, it)| self.feeders(*index).next().is_some() || has_items(&it.id));
        in_use.map(|(_, connection)| &*connection.id).collect()
    }

    fn outputs(&self, node: usize) -> Vec<Wired<'_>> {
        let queue = |&index: &usize| (&*self.connections[index].id, self.connections[index].destination == node);
        let outputs = self.nodes[node].outputs.iter().map(|output| match &output.target {
            Target::Connections(connections) => (&*output.name, false, connections.iter().map(queue).collect()),
            target => (&*output.name, *target == Target::Drop, BTreeSet::new()),
        });
        outputs.collect()
    }
}

fn runs_alike(one: &Node, other: &Node) -> bool {
    (one.digest, one.tasks, one.penalty, one.yield_period)
        == (other.digest, other.tasks, other.penalty, other.yield_period)
        && (&one.schedule, &one.retry) == (&other.schedule, &other.retry)
}
