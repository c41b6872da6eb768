//! The output port: lends a listener's inputs to the transactions of its clients.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

use tokio::time::timeout;
use weir_api::prelude::*;
use weir_s2s::Packets;
use weir_s2s::server::Offer;

use crate::outgoing::Outgoing;

const MOST_ITEMS: usize = 1024;
/// Each has a thread and buffers. Further clients hear that there is no data.
const MOST_LOANS: usize = 16;
/// Time for a queue to come back from the disk.
const WAIT_FOR_INPUT: Duration = Duration::from_millis(100);

pub(crate) struct Outlet<'a> {
    intake: &'a Intake,
    route: Route,
    /// There is one from the first input on.
    session: RefCell<Option<Session>>,
    /// Inputs that were taken and that no transaction has. They count as queued until they are delivered.
    waiting: RefCell<VecDeque<Item>>,
    loans: Cell<usize>,
}

impl<'a> Outlet<'a> {
    pub fn new(intake: &'a Intake, route: Route) -> Self {
        Self { intake, route, session: None.into(), waiting: RefCell::default(), loans: 0.into() }
    }

    pub async fn offer(&self, count: Option<usize>) -> Option<Box<dyn Offer + '_>> {
        let count = count.unwrap_or(MOST_ITEMS).min(MOST_ITEMS);
        if self.waiting.borrow().is_empty() {
            let mut session = timeout(WAIT_FOR_INPUT, self.intake.inputs()).await.ok()?;
            self.waiting.borrow_mut().extend(session.take(count));
            self.session.replace(Some(session));
        }
        let mut waiting = self.waiting.borrow_mut();
        let count = count.min(waiting.len());
        if count == 0 || self.loans.get() == MOST_LOANS {
            return None;
        }
        self.loans.update(|loans| loans + 1);
        Some(Box::new(Loan { outlet: self, outgoing: Outgoing::new(waiting.drain(..count).collect()), delivered: 0 }))
    }
}

struct Loan<'a> {
    outlet: &'a Outlet<'a>,
    outgoing: Arc<Outgoing>,
    delivered: usize,
}

impl Offer for Loan<'_> {
    fn packets(&self) -> Arc<dyn Packets> {
        self.outgoing.clone()
    }

    fn delivered(mut self: Box<Self>, count: usize) {
        self.delivered = count;
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let Outlet { route, session, waiting, loans, .. } = self.outlet;
        loans.update(|loans| loans - 1);
        let Some(session) = &mut *session.borrow_mut() else { return };
        let (delivered, rest) = self.outgoing.items.split_at(self.delivered);
        delivered.iter().for_each(|item| session.deliver(item.clone(), *route));
        let mut rest = rest.to_vec();
        let blamed = self.outgoing.blamed.lock().take();
        if let Some((index, error)) = blamed.filter(|(_, error)| error.kind() == weir_api::ErrorKind::Invalid) {
            session.fail(rest.remove(index - self.delivered), error);
        }
        session.commit();
        let mut waiting = waiting.borrow_mut();
        rest.into_iter().rev().for_each(|item| waiting.push_front(item));
    }
}
