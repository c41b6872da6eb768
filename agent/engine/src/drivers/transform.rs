//! Runs a transform over batches.

use std::ops::ControlFlow;

use weir_api::host::{Step, Ticket};
use weir_api::{Error, Item, Result, Transform};

use super::batches::{Batches, commit_early, leaves_its_queue};
use super::stretch::{Desk, Job};
use crate::host::TaskHost;

impl Job for Box<dyn Transform> {
    type Pause = (Ticket, Error);

    fn is_slow(&self) -> bool {
        Transform::is_slow(&**self)
    }

    #[inline]
    fn decide(&mut self, mut item: Item, steps: &mut Vec<Step>) -> ControlFlow<Self::Pause> {
        let ticket = item.ticket();
        match self.apply(&mut item) {
            Ok(route) => steps.push(Step::Send(item.with_ticket(ticket), route)),
            Err(error) => return ControlFlow::Break((ticket, error)),
        }
        ControlFlow::Continue(())
    }
}

pub async fn run(transform: Box<dyn Transform>, host: &TaskHost) -> Result<()> {
    let (mut batches, mut desk) = (Batches::new(host), Desk::new(transform));
    while batches.take(&mut desk.items).await {
        let mut setback = None;
        while setback.is_none() && !desk.items.is_empty() {
            let stretch;
            (desk, stretch) = desk.work().await;
            match stretch.pause {
                Some((ticket, error)) if leaves_its_queue(host, &error) => desk.steps.push(Step::Reject(ticket, error)),
                other => setback = other.map(|(_, error)| error),
            }
            if stretch.was_slow && !commit_early(host, &mut desk.steps) {
                break;
            }
        }
        desk.items.clear();
        batches.end(&mut desk.steps, setback).await?;
    }
    Ok(())
}
