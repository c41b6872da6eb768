mod entry;
mod export;

use std::future::pending;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use futures_util::FutureExt;
use weir_api::policy::{self, Access};
use weir_api::prelude::*;

use self::entry::Formatter;
use self::export::Parser;
use crate::process::{self, Process};

/// The cursor of the last entry that was taken; empty for "before the first".
const CURSOR: &str = "cursor";

/// Makes an item of each entry of systemd's journal, with its fields as attributes.
///
/// It keeps `journalctl` running, so a managed agent's policy must allow programs. To see the system's journal, the
/// agent's user must be in the group `systemd-journal`. Its place is stored with the items. If the entry there has been
/// removed meanwhile, that is reported, and it goes on with the oldest that is left.
///
/// A field is cut at 1 MiB, and at 256 bytes once its entry has 4 MiB. Of a field that occurs twice, the attribute has
/// the last value. Tested with the `journalctl` of systemd 252, on files that `systemd-journal-remote` wrote.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "The entries.")]
#[writes("timestamp", "When the journal got the entry.")]
#[writes("journal.truncated", "`true`, if a field was cut.")]
pub struct ConsumeJournald {
    /// The most entries that are committed together.
    #[property(default = "1000")]
    batch_size: NonZeroUsize,
    /// What the content is.
    #[property(default = "Syslog")]
    payload_format: Payload,
    /// Set the attribute `timestamp`.
    #[property(default = "true")]
    include_timestamp: bool,
    /// Whose entries.
    #[property(default = "System")]
    journal_type: Kind,
    /// At the very first start, take the entries that are there already.
    #[property(default = "false")]
    process_old_messages: bool,
    /// How times are written, in UTC: `ISO`, or the `%` fields of `strftime`. `%S` and `%T` have microseconds.
    #[property(default = "%x %X %Z")]
    timestamp_format: String,
    /// Read the journal files here, such as the host's from within a container.
    #[property(only = native)]
    journal_directory: Option<PathBuf>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Payload {
    /// The field `MESSAGE`, which is then no attribute.
    Raw,
    /// The time, host, program, process id and message.
    Syslog,
}

#[derive(Choice, Clone, Copy)]
enum Kind {
    /// Those of the agent's user.
    User,
    /// Those of the kernel and the services.
    System,
    /// All that the agent may read.
    Both,
}

impl Build for ConsumeJournald {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        policy::check_programs().map_err(|refusal| Error::fatal(refusal).context("it needs journalctl"))?;
        if let Some(directory) = &self.journal_directory {
            policy::check(directory, Access::Read).or_blame("Journal Directory")?;
        }
        let (state, formatter) = (setup.state(), Formatter::new(&self)?);
        let cursor = state.get(CURSOR)?.or(self.process_old_messages.then(String::new));
        let phase = if cursor.is_some() { Phase::CatchingUp } else { Phase::FindingEnd };
        let cursor = cursor.unwrap_or_default();
        Ok(Task::source(Consumer { settings: self, state, formatter, cursor, phase, run: None }))
    }
}

/// Each has its own run of `journalctl`, since one that follows never says when it has caught up.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    FindingEnd,
    CatchingUp,
    Following,
}

struct Run {
    process: Process,
    parser: Parser,
    buffer: Vec<u8>,
    parsed: usize,
    has_ended: bool,
    /// `changed` has told of what the buffer has.
    is_announced: bool,
    /// The run starts at the cursor itself, since `--after-cursor` skips an entry too many if that one is gone.
    awaits_cursor: bool,
}

impl Run {
    async fn fill(&mut self) -> Result<()> {
        if self.parsed == self.buffer.len() && !self.has_ended {
            self.buffer.clear();
            self.parsed = 0;
            self.has_ended = !self.process.read(&mut self.buffer).await?;
        }
        Ok(())
    }

    fn next_entry(&mut self) -> bool {
        let mut rest = &self.buffer[self.parsed..];
        let is_complete = self.parser.advance(&mut rest);
        self.parsed = self.buffer.len() - rest.len();
        is_complete
    }
}

struct Consumer {
    settings: ConsumeJournald,
    state: State,
    formatter: Formatter,
    cursor: String,
    phase: Phase,
    run: Option<Run>,
}

impl Consumer {
    fn start(&self) -> Result<Run> {
        let mut command = process::command("journalctl");
        command.args(["--output=export", "--all", "--quiet", "--no-pager"]);
        command.args(match self.settings.journal_type {
            Kind::User => Some("--user"),
            Kind::System => Some("--system"),
            Kind::Both => None,
        });
        if let Some(directory) = &self.settings.journal_directory {
            command.arg("--directory").arg(directory);
        }
        command.arg(if self.phase == Phase::FindingEnd { "--lines=1" } else { "--no-tail" });
        command.args((self.phase == Phase::Following).then_some("--follow"));
        let awaits_cursor = !self.cursor.is_empty() && self.phase != Phase::FindingEnd;
        command.args(awaits_cursor.then(|| format!("--cursor={}", self.cursor)));
        let process = Process::start(command, false).or_unavailable("cannot run journalctl")?;
        let (parser, buffer, parsed, has_ended, is_announced) = Default::default();
        Ok(Run { process, parser, buffer, parsed, has_ended, is_announced, awaits_cursor })
    }

    /// The journal loses its oldest entries first, so all that is left is new, whatever its clock said.
    fn start_over(&mut self, intake: &Intake) -> Progress {
        intake.report("the journal no longer has the last entry that was read, so some may be lost");
        self.cursor.clear();
        self.phase = Phase::CatchingUp;
        Progress::More
    }

    async fn end(&mut self, mut run: Run, intake: &Intake) -> Result<Progress> {
        let status = run.process.finish().await?;
        if status != 0 || self.phase == Phase::Following {
            self.phase = if self.phase == Phase::Following { Phase::CatchingUp } else { self.phase };
            let cause = format!("journalctl ended with status {status} {}", run.process.take_errors());
            return Err(Error::unavailable(cause.trim_end()));
        }
        if run.awaits_cursor {
            return Ok(self.start_over(intake));
        }
        self.phase = if self.phase == Phase::FindingEnd { Phase::CatchingUp } else { Phase::Following };
        Ok(Progress::More)
    }

    async fn read(&mut self, intake: &mut Intake) -> Result<Progress> {
        let mut run = self.run.take().map_or_else(|| self.start(), Ok)?;
        let (mut count, mut progress) = (0, Progress::More);
        run.is_announced = false;
        while count < self.settings.batch_size.get() && !intake.is_full() {
            if run.next_entry() {
                let cursor = String::from_utf8_lossy(run.parser.get("__CURSOR").unwrap_or_default());
                let is_first = std::mem::take(&mut run.awaits_cursor);
                let is_known = is_first && is_same_entry(&cursor, &self.cursor);
                // Starting over ends in following, so doing it from there too might never end.
                if is_first && !is_known && self.phase == Phase::CatchingUp {
                    return Ok(self.start_over(intake));
                }
                if !is_known && self.phase != Phase::FindingEnd {
                    intake.push(self.formatter.item(&run.parser), ConsumeJournald::SUCCESS);
                    count += 1;
                }
                self.cursor.replace_range(.., &cursor);
            } else if run.has_ended {
                return self.end(run, intake).await;
            } else if self.phase != Phase::Following {
                run.fill().await?;
            } else if run.fill().now_or_never().transpose()?.is_none() {
                progress = Progress::CaughtUp;
                break;
            }
        }
        self.run = Some(run);
        Ok(progress)
    }
}

/// An entry gets other sequence numbers when it moves from /run to /var, but keeps its boot, times and hash.
fn is_same_entry(one: &str, other: &str) -> bool {
    fn identity(cursor: &str) -> &str {
        cursor.split_once(";b=").map_or(cursor, |(_, rest)| rest)
    }
    identity(one) == identity(other)
}

impl Source for Consumer {
    fn polls(&self) -> bool {
        false
    }

    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let progress = intake.stopping().run_until_cancelled_owned(self.read(intake)).await;
        if self.phase != Phase::FindingEnd {
            self.state.set(CURSOR, &self.cursor);
        }
        progress.unwrap_or(Ok(Progress::CaughtUp))
    }

    async fn changed(&mut self) -> Result<()> {
        let Some(run) = self.run.as_mut().filter(|run| !run.is_announced) else { return pending().await };
        run.fill().await?;
        run.is_announced = true;
        Ok(())
    }
}
