use std::time::Instant;

use weir_api::prelude::*;

use crate::BATCH;
use crate::timeline::{Millis, Timeline, millis, wall};

/// Set while the flow is inactive: when it last had an item.
const INACTIVE_SINCE: &str = "inactive-since";
/// Set once there has been an item.
const HAS_BEGUN: &str = "has-begun";

/// Passes every item on, and makes one more when they have stopped coming and when they come again.
///
/// The time for which the agent itself was stopped does not make a flow inactive, and neither does a step of the clock.
#[derive(Processor)]
#[processor(serial)]
#[route(success, "Every input.")]
#[route(inactive, "A message that nothing has come for the threshold.")]
#[route(activity_restored, "A message that an item has come after that.", name = "activity.restored")]
#[writes(
    "inactivityStartMillis",
    "On a message: when the last item came before the silence, in milliseconds since 1970."
)]
#[writes("inactivityDurationMillis", "On a message: how long ago that was.")]
#[inert("Monitoring Scope", "an agent is one node")]
#[inert("Reporting Node", "an agent is one node")]
pub struct MonitorActivity {
    /// How long a silence is inactivity.
    #[property(default = "5 min", expand)]
    threshold_duration: Duration,
    /// Repeat the message of inactivity after each further threshold.
    #[property(default = "false")]
    continually_send_messages: bool,
    /// The content of the message on `inactive`.
    #[property(
        default = "Lacking activity as of time: ${now():format('yyyy/MM/dd HH:mm:ss')}; flow has been inactive for ${inactivityDurationMillis:toNumber():divide(60000)} minutes"
    )]
    inactivity_message: Expr,
    /// The content of the message on `activity.restored`.
    #[property(
        default = "Activity restored at time: ${now():format('yyyy/MM/dd HH:mm:ss')} after being inactive for ${inactivityDurationMillis:toNumber():divide(60000)} minutes"
    )]
    activity_restored_message: Expr,
    /// Report nothing before the first item.
    #[property(name = "Wait for Activity", default = "false")]
    wait_for_activity: bool,
    /// Forget at a restart that the flow was inactive, and that it has had an item. A silence that was reported before
    /// then gets no `activity.restored`.
    #[property(name = "Reset State on Restart", default = "true", native_default = "false")]
    resets: bool,
    /// Give the message on `activity.restored` the attributes of the item that ended the silence.
    #[property(default = "false")]
    copy_attributes: bool,
}

impl Build for MonitorActivity {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if millis(self.threshold_duration) == 0 {
            return Err(Error::property("Threshold Duration", "it must be 1 ms or more"));
        }
        let state = if self.resets { State::default() } else { setup.state() };
        let inactive_since: Option<Millis> = state.get(INACTIVE_SINCE)?;
        let time = Timeline::resume(inactive_since.unwrap_or(0));
        let is_watching = match inactive_since {
            Some(_) => self.continually_send_messages,
            None => !self.wait_for_activity || state.get(HAS_BEGUN)? == Some(true),
        };
        let (last, due) = (inactive_since.unwrap_or(time.now()), time.now() + millis(self.threshold_duration));
        let (due, is_inactive) = (is_watching.then_some(due), inactive_since.is_some());
        Ok(Task::worker(Monitor { settings: self, state, time, last, due, is_inactive }))
    }
}

struct Monitor {
    settings: MonitorActivity,
    state: State,
    time: Timeline,
    last: Millis,
    /// When to report inactivity.
    due: Option<Millis>,
    is_inactive: bool,
}

impl Monitor {
    fn announce(&self, mut message: Item, text: &Expr, route: Route, now: Millis, session: &mut Session) {
        let silence = now - self.last;
        message.set("inactivityStartMillis", wall().saturating_sub(silence).to_string());
        message.set("inactivityDurationMillis", silence.to_string());
        // An alarm without its text is better than none.
        match text.text(&message).map(|text| text.into_owned()) {
            Ok(text) => message.set_bytes(text.as_bytes()),
            Err(error) => session.report(error.context("the message has no text")),
        }
        session.send(message, route);
    }
}

impl Worker for Monitor {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        let (items, now, settings) = (session.take(BATCH), self.time.now(), &self.settings);
        let next = now + millis(settings.threshold_duration);
        if let Some(first) = items.first() {
            if std::mem::take(&mut self.is_inactive) {
                let message = if settings.copy_attributes { first.child() } else { Item::new() };
                let text = &settings.activity_restored_message;
                self.announce(message, text, MonitorActivity::ACTIVITY_RESTORED, now, session);
                self.state.remove(INACTIVE_SINCE);
            }
            if self.due.is_none() {
                self.state.set(HAS_BEGUN, &true);
            }
            (self.last, self.due) = (now, Some(next));
            items.into_iter().for_each(|item| session.send(item, MonitorActivity::SUCCESS));
        } else if self.due.is_some_and(|due| due <= now) {
            self.announce(Item::new(), &settings.inactivity_message, MonitorActivity::INACTIVE, now, session);
            self.state.set(INACTIVE_SINCE, &self.last);
            (self.is_inactive, self.due) = (true, settings.continually_send_messages.then_some(next));
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        self.due.map(|due| self.time.instant(due))
    }
}
