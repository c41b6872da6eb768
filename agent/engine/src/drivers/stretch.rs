//! Works through a batch: quick items on the actor's thread, and slow ones beside it, several for each change of thread.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use weir_api::host::Step;
use weir_api::{Item, blocking};

/// Slow work is passed on after this long. A change of thread costs a hundredth of it.
const SLICE: Duration = Duration::from_millis(3);

/// A processor that decides on one item at a time.
pub trait Job: Send + 'static {
    /// What only the driver can deal with.
    type Pause: Send + 'static;

    fn is_slow(&self) -> bool;
    fn decide(&mut self, item: Item, steps: &mut Vec<Step>) -> ControlFlow<Self::Pause>;
}

pub struct Desk<J> {
    pub job: J,
    pub items: VecDeque<Item>,
    pub steps: Vec<Step>,
}

/// How a run of items ended.
pub struct Stretch<P> {
    pub pause: Option<P>,
    pub was_slow: bool,
}

impl<J: Job> Desk<J> {
    pub fn new(job: J) -> Self {
        Self { job, items: VecDeque::new(), steps: Vec::new() }
    }

    /// Decides on at least one item, if there is any.
    pub async fn work(mut self) -> (Self, Stretch<J::Pause>) {
        // Reading large content would stall every actor on this thread.
        let is_small = |item: &mut Item| item.bytes().is_some();
        if !self.job.is_slow() && self.items.front_mut().is_none_or(is_small) {
            let pause = self.decide_while(is_small);
            return (self, Stretch { pause, was_slow: false });
        }
        blocking(move || {
            let (start, mut is_first) = (Instant::now(), true);
            let pause =
                self.decide_while(|item| std::mem::take(&mut is_first) || (is_small(item) && start.elapsed() < SLICE));
            (self, Stretch { pause, was_slow: true })
        })
        .await
    }

    #[inline]
    fn decide_while(&mut self, mut goes_on: impl FnMut(&mut Item) -> bool) -> Option<J::Pause> {
        while let Some(item) = self.items.pop_front_if(&mut goes_on) {
            if let ControlFlow::Break(pause) = self.job.decide(item, &mut self.steps) {
                return Some(pause);
            }
        }
        None
    }
}
