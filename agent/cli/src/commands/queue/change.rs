//! `weir queue replay` and `purge`.

use std::io::{self, Write};

use weir_engine::status::QueueKind;

use super::connect::Queues;
use super::progress::Bar;
use super::{DAMAGED, Format, IN_USE, items};
use crate::data_dir::DataDir;
use crate::failure::{Failure, Outcome};
use crate::text::{printable, size};

#[derive(clap::Args)]
pub struct Replay {
    /// The queue to empty
    #[arg(default_value = "dead-letters")]
    queue: String,
    #[command(flatten)]
    data_dir: DataDir,
    /// The queue to send the items to; dead letters otherwise go to the processor at which they failed
    #[arg(long, value_name = "QUEUE")]
    to: Option<String>,
    /// Send only so many of the oldest
    #[arg(long, short = 'n', value_name = "COUNT")]
    limit: Option<u64>,
    #[command(flatten)]
    format: Format,
}

impl Replay {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        let mut queues = Queues::open(&self.data_dir)?;
        let queue = queues.find(&self.queue)?;
        let to = self.to.map(|to| queues.target(&to)).transpose()?;
        if to.as_ref().map_or(queue.kind != QueueKind::DeadLetter, |to| *to == queue.id) {
            return Err(format!("name another queue with --to, for the items of `{}` to go to", queue.name).into());
        }
        let limit = self.limit.unwrap_or(u64::MAX);
        let mut bar = Bar::new("Replaying", queue.items.min(limit));
        let tally = queues.client.replay(&queue, to.as_deref(), limit, &mut |done| bar.show(done));
        let tally =
            tally.map_err(|error| format!("the replay stopped, with each item in one queue or the other: {error}"))?;
        drop((bar, queues));
        let homeless = "left, since no queue is known to lead to the processor that failed; name one with --to";
        let remarks = [(tally.skipped, homeless), (tally.in_use, IN_USE), (tally.damaged, DAMAGED)];
        self.format.report(out, &tally, &format!("Replayed {}", items(tally.items)), &remarks)?;
        if tally.skipped + tally.in_use + tally.damaged > 0 { Err(Failure::Reported) } else { Ok(()) }
    }
}

#[derive(clap::Args)]
pub struct Purge {
    /// A queue's name, the processor that takes from it, or `dead-letters`
    queue: String,
    #[command(flatten)]
    data_dir: DataDir,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    format: Format,
}

impl Purge {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        // The directory is let go while the question waits, so that an agent can start.
        let queue = Queues::open(&self.data_dir)?.find(&self.queue)?;
        if queue.items > 0 && !self.yes {
            let (count, name) = (items(queue.items), printable(&queue.name));
            eprint!("Delete {count} ({}) of `{name}` for good? [y/N] ", size(queue.bytes));
            let mut answer = String::new();
            io::stdin().read_line(&mut answer).map_err(|error| format!("cannot read the answer: {error}"))?;
            if !matches!(&*answer.trim().to_lowercase(), "y" | "yes") {
                return Err("nothing was purged; answer `y`, or pass --yes".to_owned().into());
            }
        }
        let tally = Queues::open(&self.data_dir)?.client.purge(&queue);
        let tally = tally.map_err(|error| format!("the purge of `{}` may not last: {error}", queue.name))?;
        self.format.report(out, &tally, &format!("Purged {}", items(tally.items)), &[(tally.in_use, IN_USE)])?;
        if tally.in_use > 0 { Err(Failure::Reported) } else { Ok(()) }
    }
}
