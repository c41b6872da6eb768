//! Carries the items of a connection that a new flow lacks over to where they would go now. Nobody can visit a device
//! to replay a parked queue.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use weir_engine::plan::{Connection, Plan, Priority};
use weir_engine::status::Status;

/// A connection of the present flow or an earlier one. Processors are named by id.
#[derive(Clone, Serialize, Deserialize)]
pub struct Edge {
    id: String,
    name: String,
    /// Processors and their routes.
    from: Vec<(String, String)>,
    to: String,
    /// All that those routes led to. The others had copies of their own.
    served: BTreeSet<String>,
}

/// Gives `plan` an unfed connection for each queue of `edges` that it lacks and has a place for, and notes its own.
pub fn carry_over(plan: &mut Plan, edges: &mut Vec<Edge>, status: &Status) {
    let may_hold_items =
        |edge: &Edge| status.queues.iter().any(|it| it.id == edge.id && (it.items > 0 || !it.sources.is_empty()));
    edges
        .retain(|edge| plan.connections.iter().all(|it| it.id != edge.id) && (!status.running || may_hold_items(edge)));
    let mut own: Vec<_> = (0..plan.connections.len()).map(|index| Edge::of(plan, index)).collect();
    let served: Vec<_> = own.iter().map(|edge| edge.destinations(&own)).collect();
    own.iter_mut().zip(served).for_each(|(edge, served)| edge.served = served);
    for edge in &*edges {
        let heir = edge.heir(&own);
        if let Some(destination) = plan.nodes.iter().position(|node| Some(&node.blueprint.id) == heir.as_ref()) {
            let (id, name) = (edge.id.clone(), format!("{} (carried over)", edge.name));
            // Its items are older than any that come now.
            plan.connections.push(Connection {
                id,
                name,
                destination,
                priority: Priority::High,
                ..Connection::default()
            });
        }
    }
    edges.append(&mut own);
}

impl Edge {
    fn of(plan: &Plan, index: usize) -> Self {
        let Connection { id, name, destination, .. } = &plan.connections[index];
        let from = plan.feeders(index).map(|(node, route)| (node.blueprint.id.clone(), route.to_owned())).collect();
        let to = plan.nodes[*destination].blueprint.id.clone();
        Self { id: id.clone(), name: name.clone(), from, to, served: BTreeSet::new() }
    }

    /// Where its routes lead among `edges`.
    fn destinations(&self, edges: &[Self]) -> BTreeSet<String> {
        let is_fed_alike = |other: &&Self| other.from.iter().any(|route| self.from.contains(route));
        edges.iter().filter(is_fed_alike).map(|other| other.to.clone()).collect()
    }

    /// Its own destination if that still takes input, else the one new processor that its routes feed.
    fn heir(&self, edges: &[Self]) -> Option<String> {
        if edges.iter().any(|other| other.to == self.to) {
            return Some(self.to.clone());
        }
        let mut new = &self.destinations(edges) - &self.served;
        new.pop_first().filter(|_| new.is_empty())
    }
}
