//! The actors of the running plan, and the threads that they run on.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, Arbiter};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::actor::{ProcessorActor, StopWithin};
use crate::agent::runtime;
use crate::host::TaskHost;
use crate::keeper::{Request, Shared};
use crate::kernel::TaskId;
use crate::plan::Plan;

pub struct Crew {
    shared: Arc<Shared>,
    pub plan: Plan,
    /// One for each node, unless it is stopped.
    members: Vec<Option<Member>>,
    /// The ids of the processors that an operator has stopped.
    stopped: BTreeSet<String>,
    arbiters: Vec<Arbiter>,
}

struct Member {
    actor: Addr<ProcessorActor>,
    stopping: CancellationToken,
    /// Closes when all of its tasks have ended.
    alive: mpsc::Receiver<()>,
}

impl Crew {
    pub fn start(shared: &Arc<Shared>, plan: &Plan) -> Self {
        let (members, stopped, arbiters) = Default::default();
        let mut crew = Self { shared: Arc::clone(shared), plan: plan.clone(), members, stopped, arbiters };
        crew.install(&[]);
        crew
    }

    pub async fn reload(&mut self, plan: &Plan) {
        let mut plan = plan.clone();
        plan.share_services(&self.plan);
        let mut kept = plan.unchanged(&self.plan, |queue| self.shared.lock().has_items(queue));
        for (kept, node) in kept.iter_mut().zip(&plan.nodes) {
            kept.take_if(|old| self.members[*old].is_some() == self.stopped.contains(&node.blueprint.id));
        }
        self.stop_all_but(&kept).await;
        self.plan = plan;
        self.install(&kept);
    }

    pub async fn set_stopped(&mut self, ids: BTreeSet<String>) {
        self.stopped = ids;
        self.reload(&self.plan.clone()).await;
    }

    pub async fn stop(&mut self) {
        self.stop_all_but(&[]).await;
    }

    pub fn abort(&self) {
        self.members.iter().flatten().for_each(|member| member.actor.do_send(StopWithin(Duration::ZERO)));
    }

    async fn stop_all_but(&mut self, kept: &[Option<usize>]) {
        let leaving = self.members.iter_mut().enumerate().filter(|(node, _)| !kept.contains(&Some(*node)));
        let leaving: Vec<_> = leaving.filter_map(|(_, member)| member.take()).collect();
        for member in &leaving {
            member.stopping.cancel();
            member.actor.do_send(StopWithin(self.plan.settings.stop_timeout));
        }
        for mut member in leaving {
            member.alive.recv().await;
        }
    }

    fn install(&mut self, kept: &[Option<usize>]) {
        let mut kernel = self.shared.lock();
        let now = kernel.now;
        kernel.install(&self.plan, kept, now);
        drop(kernel);
        self.shared.request(Request::Measure);
        let threads = self.plan.settings.threads.clamp(1, self.plan.nodes.len().max(1));
        if kept.iter().all(Option::is_none) {
            self.arbiters.drain(..).for_each(|arbiter| _ = arbiter.stop());
        }
        self.arbiters.extend((self.arbiters.len() + 1..threads).map(|_| Arbiter::with_tokio_rt(runtime)));
        *self.shared.arbiters.lock() = self.arbiters.iter().map(Arbiter::handle).collect();
        let mut old = std::mem::take(&mut self.members);
        for (index, node) in self.plan.nodes.iter().enumerate() {
            let member = match kept.get(index) {
                Some(&Some(before)) => old[before].take(),
                _ => (!self.stopped.contains(&node.blueprint.id)).then(|| self.launch(index, threads)),
            };
            self.members.push(member);
        }
    }

    fn launch(&self, node: usize, threads: usize) -> Member {
        let (stopping, (alive_sender, alive)) = (CancellationToken::new(), mpsc::channel(1));
        let host = |task| TaskHost::new(&self.shared, TaskId { node, task }, stopping.child_token());
        let actor = ProcessorActor::new((0..self.plan.nodes[node].tasks).map(host).collect(), alive_sender);
        // Neighbours in the flow share a thread, since a hop between threads costs far more.
        let actor = match (node * threads / self.plan.nodes.len()).checked_sub(1) {
            None => actor.start(),
            Some(other) => Actor::start_in_arbiter(&self.arbiters[other].handle(), |_| actor),
        };
        Member { actor, stopping, alive }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.arbiters.iter().for_each(|arbiter| _ = arbiter.stop());
    }
}
