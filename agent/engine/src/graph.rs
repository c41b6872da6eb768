//! What the engine derives from a plan's wiring, once.

use std::sync::Arc;

use weir_api::provenance::Component;
use weir_api::{Dialect, Error, Role, Route};

use crate::plan::{Node, Plan, Priority, Target};

/// One processor and its surroundings. Queues are named by their index in the kernel.
pub struct Wiring {
    pub node: Node,
    /// What its lineage events say of it.
    pub component: Arc<Component>,
    /// By priority.
    pub inputs: Vec<usize>,
    pub outlets: Vec<Outlet>,
    /// The queues that it feeds, without those that lead straight back to it.
    pub feeds: Vec<usize>,
    /// Every queue that its items can reach.
    pub downstream: Vec<usize>,
    pub reaches_high_lane: bool,
    failure: Option<Route>,
}

/// One route.
pub struct Outlet {
    pub queues: Vec<usize>,
    /// An item sent here can come back, so without a penalty a failure would spin.
    pub loops: bool,
    is_self_loop: bool,
}

/// `queue_of` maps the plan's connections to the kernel's queues.
pub fn wire(plan: &Plan, queue_of: &[usize]) -> Vec<Wiring> {
    let in_kernel = |connections: &[usize]| connections.iter().map(|&index| queue_of[index]).collect::<Vec<_>>();
    let wire_node = |(index, node): (usize, &Node)| {
        let leads_here = |connection: &usize| plan.connections[*connection].destination == index;
        let mut inputs: Vec<usize> = (0..plan.connections.len()).filter(leads_here).collect();
        inputs.sort_by_key(|&connection| plan.connections[connection].priority);
        let outlet = |connections: &[usize]| Outlet {
            queues: in_kernel(connections),
            loops: reach(plan, connections).iter().any(leads_here),
            is_self_loop: connections.iter().all(leads_here),
        };
        let mut feeds: Vec<usize> = outgoing(node).collect();
        let downstream = reach(plan, &feeds);
        feeds.retain(|connection| !leads_here(connection));
        Wiring {
            node: node.clone(),
            component: Arc::new(Component {
                id: node.blueprint.id.clone(),
                name: node.blueprint.name.clone(),
                type_name: node.blueprint.descriptor.name,
                routes: node.outputs.iter().map(|output| output.name.clone()).collect(),
            }),
            inputs: in_kernel(&inputs),
            outlets: node.outputs.iter().map(|output| outlet(connections(&output.target))).collect(),
            feeds: in_kernel(&feeds),
            reaches_high_lane: downstream.iter().any(|&index| plan.connections[index].priority == Priority::High),
            downstream: in_kernel(&downstream),
            failure: node.outputs.iter().position(|output| output.role == Role::Failure).map(|at| Route(at as u16)),
        }
    };
    plan.nodes.iter().enumerate().map(wire_node).collect()
}

fn connections(target: &Target) -> &[usize] {
    match target {
        Target::Connections(connections) => connections,
        Target::Drop | Target::Unwired => &[],
    }
}

fn outgoing(node: &Node) -> impl Iterator<Item = usize> {
    node.outputs.iter().flat_map(|output| connections(&output.target)).copied()
}

fn reach(plan: &Plan, start: &[usize]) -> Vec<usize> {
    let (mut seen, mut reached, mut pending) = (vec![false; plan.connections.len()], Vec::new(), start.to_vec());
    while let Some(connection) = pending.pop() {
        if !std::mem::replace(&mut seen[connection], true) {
            reached.push(connection);
            pending.extend(outgoing(&plan.nodes[plan.connections[connection].destination]));
        }
    }
    reached
}

impl Wiring {
    pub fn name(&self) -> &str {
        &self.node.blueprint.name
    }

    pub fn route_of(&self, error: &Error) -> Option<Route> {
        error.route().or(self.failure)
    }

    /// The route by which the flow wants an item to leave during an outage. Without one, it waits in its place.
    pub fn outage_route(&self, error: &Error) -> Option<Route> {
        let route = self.route_of(error)?;
        let (output, outlet) = (&self.node.outputs[usize::from(route.0)], &self.outlets[usize::from(route.0)]);
        let is_asked_for = match output.target {
            Target::Unwired => false,
            Target::Drop => true,
            Target::Connections(_) => !outlet.is_self_loop,
        };
        (is_asked_for && (output.role == Role::Retry || self.node.blueprint.dialect != Dialect::Native))
            .then_some(route)
    }

    /// The routes whose items nothing keeps.
    pub fn unwired(&self) -> Vec<Route> {
        let ends = |(output, route): (&crate::plan::Output, u16)| {
            let ends = output.target == Target::Drop || (output.target == Target::Unwired && output.role == Role::Done);
            ends.then_some(Route(route))
        };
        self.node.outputs.iter().zip(0..).filter_map(ends).collect()
    }
}
