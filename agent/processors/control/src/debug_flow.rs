use std::io::{self, Write};

use weir_api::LARGE_CONTENT;
use weir_api::prelude::*;

use crate::BATCH;

const YIELD: Duration = Duration::from_secs(1);
const MOST_STATE_ENTRIES: u32 = 10_000;

/// Succeeds, fails, stalls and puts its input back on purpose, to try what a flow does then.
///
/// It gives each response so many times, in the order of the properties, and then starts again. It runs only when there
/// is input.
#[allow(clippy::duplicated_attributes, reason = "several properties have the same harmless value")]
#[derive(Processor)]
#[route(success, "The item's turn was to succeed.")]
#[route(failure, "It was to fail.")]
#[inert("No FlowFile Skip Iterations", "the processor does not run without input")]
#[inert("No FlowFile Yield Iterations", "the processor does not run without input")]
#[inert("No FlowFile Exception Class", "the processor does not run without input")]
#[inert("Ignore Interrupts When Paused", "a stop always ends a pause")]
#[inert("State Scope", "an agent is one node")]
#[refused("No FlowFile Exception Iterations", "the processor does not run without input", unless = "0")]
#[refused("@OnUnscheduled Pause Time", "a processor has no say in its stop", unless = "0 sec")]
#[refused("Fail When @OnUnscheduled Called", "a processor has no say in its stop", unless = "false")]
#[refused("@OnStopped Pause Time", "a processor has no say in its stop", unless = "0 sec")]
#[refused("Fail When @OnStopped Called", "a processor has no say in its stop", unless = "false")]
#[refused("CustomValidate Pause Time", "checking a flow never waits", unless = "0 sec")]
pub struct DebugFlow {
    /// How many items go to `success`.
    #[property(name = "FlowFile Success Iterations", default = "1")]
    successes: u32,
    /// How many go to `failure`.
    #[property(name = "FlowFile Failure Iterations", default = "0")]
    failures: u32,
    /// How often the item returns to its queue.
    #[property(name = "FlowFile Rollback Iterations", default = "0")]
    rollbacks: u32,
    /// How often it does so and the processor pauses for a second.
    #[property(name = "FlowFile Rollback Yield Iterations", default = "0")]
    yields: u32,
    /// How often it returns with a penalty.
    #[property(name = "FlowFile Rollback Penalty Iterations", default = "0")]
    penalties: u32,
    /// How often it does so and a fault is reported.
    #[property(name = "FlowFile Exception Iterations", default = "0")]
    exceptions: u32,
    /// What that fault is called.
    #[property(name = "FlowFile Exception Class", default = "java.lang.RuntimeException")]
    exception: String,
    /// Above 0, the content is replaced by random bytes.
    #[property(default = "0")]
    write_iterations: u32,
    /// How many of those.
    #[property(default = "1 KB")]
    content_size: Size,
    /// A pause before the first item.
    #[property(name = "@OnScheduled Pause Time", default = "0 sec")]
    first_pause: Duration,
    /// Fail before the first item, and so never take one.
    #[property(name = "Fail When @OnScheduled Called", default = "false")]
    fails_to_start: bool,
    /// A pause for each item.
    #[property(name = "OnTrigger Pause Time", default = "0 sec")]
    pause: Duration,
    /// How many keys of state get new random values with each batch, up to 10,000.
    #[property(default = "0")]
    generate_state_entries: u32,
}

#[derive(Clone, Copy)]
enum Response {
    Send(Route),
    Rollback,
    Yield,
    Penalty,
    Exception,
}

impl Build for DebugFlow {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let cycle = [
            (Response::Send(Self::SUCCESS), self.successes),
            (Response::Send(Self::FAILURE), self.failures),
            (Response::Rollback, self.rollbacks),
            (Response::Yield, self.yields),
            (Response::Penalty, self.penalties),
            (Response::Exception, self.exceptions),
        ];
        if cycle.iter().all(|&(_, times)| times == 0) {
            return Err(Error::property("FlowFile Success Iterations", "at least one response must have iterations"));
        }
        if self.generate_state_entries > MOST_STATE_ENTRIES {
            return Err(Error::property(
                "Generate State Entries",
                format!("there may be {MOST_STATE_ENTRIES} at most"),
            ));
        }
        let responses = cycle.into_iter().flat_map(|(response, times)| (0..times).map(move |_| response)).cycle();
        let (responses, state, contents) = (Box::new(responses), setup.state(), setup.contents());
        Ok(Task::worker(Debugger { settings: self, responses, state, contents }))
    }
}

struct Debugger {
    settings: DebugFlow,
    responses: Box<dyn Iterator<Item = Response>>,
    state: State,
    contents: Contents,
}

fn noise(size: u64, contents: &Contents) -> io::Result<Content> {
    let (mut writer, mut block) = (contents.writer_for(size), [0; 4096]);
    while writer.len() < size {
        let block = &mut block[..(size - writer.len()).min(4096) as usize];
        fastrand::fill(block);
        writer.write_all(block)?;
    }
    writer.finish()
}

/// Returns false if the processor is stopping.
async fn pause(time: Duration, session: &Session) -> bool {
    time.is_zero() || session.unless_stopping(tokio::time::sleep(time)).await.is_some()
}

impl Worker for Debugger {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        if !pause(std::mem::take(&mut self.settings.first_pause), session).await {
            return Ok(());
        }
        let (settings, Size(size)) = (&self.settings, self.settings.content_size);
        if settings.fails_to_start {
            return Err(Error::fatal("it is set to fail when it starts"));
        }
        for index in 0..settings.generate_state_entries {
            self.state.set(&format!("debug_state_key_{index:05}"), &fastrand::u64(..));
        }
        let is_quick = settings.pause.is_zero() && settings.write_iterations == 0;
        let mut yields = false;
        for mut item in session.take(if is_quick { BATCH } else { 1 }) {
            if !pause(settings.pause, session).await {
                break;
            }
            match self.responses.next().expect("the cycle is not empty") {
                Response::Send(route) => {
                    if settings.write_iterations > 0 {
                        let contents = self.contents.clone();
                        let write = move || noise(size, &contents);
                        item.set_content(if size > LARGE_CONTENT as u64 { blocking(write).await } else { write() }?);
                    }
                    session.send(item, route);
                }
                response @ (Response::Rollback | Response::Yield) => {
                    yields = matches!(response, Response::Yield);
                    break;
                }
                Response::Penalty => session.penalize(item),
                Response::Exception => {
                    session.report(format_args!("{}: forced by DebugFlow", settings.exception));
                    session.penalize(item);
                }
            }
        }
        session.put_back_rest();
        if yields {
            pause(YIELD, session).await;
        }
        Ok(())
    }
}
