//! Runs a transform over batches.

use weir_api::host::Step;
use weir_api::{Result, Transform, blocking};

use super::batches::{Batches, commit_early, is_quick, leaves_its_queue};
use crate::host::TaskHost;

pub async fn run(mut transform: Box<dyn Transform>, host: &TaskHost) -> Result<()> {
    let mut batches = Batches::new(host);
    let (mut items, mut steps) = (Vec::new(), Vec::new());
    while batches.take(&mut items).await {
        let mut setback = None;
        for mut item in items.drain(..) {
            let (ticket, is_quick) = (item.ticket(), is_quick(&item, transform.is_slow()));
            let result;
            if is_quick {
                result = transform.apply(&mut item);
            } else {
                (result, item, transform) = blocking(move || (transform.apply(&mut item), item, transform)).await;
            }
            match result {
                Ok(route) => steps.push(Step::Send(item.with_ticket(ticket), route)),
                Err(error) if leaves_its_queue(host, &error) => steps.push(Step::Reject(ticket, error)),
                Err(error) => {
                    setback = Some(error);
                    break;
                }
            }
            if !is_quick && !commit_early(host, &mut steps) {
                break;
            }
        }
        batches.end(&mut steps, setback).await?;
    }
    Ok(())
}
