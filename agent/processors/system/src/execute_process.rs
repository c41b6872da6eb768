use std::path::PathBuf;

use tokio::time::{Instant, timeout_at};
use weir_api::Program;
use weir_api::prelude::*;

use crate::arguments;
use crate::collector::collect;
use crate::process::{self, Process};

/// A batch goes on early at this size.
const BATCH_BYTES: usize = 256 * 1024;

/// Runs a program on the processor's schedule, and makes an item of its output.
///
/// No shell is involved. A run without output makes no item. What the program writes to standard error, and a status
/// other than 0, are reported as faults. While the flow is held back, a program with a `Batch Duration` blocks on its
/// output.
///
/// When the processor stops, the program is killed with all that it started, and without a `Batch Duration` its output
/// so far is dropped. What it leaves running in the background is killed when it ends.
#[derive(Processor)]
#[processor(input = forbidden)]
#[route(success, "The output.")]
#[writes("command", "The program.")]
#[writes("command.arguments", "The arguments, as the flow gives them. So pass a secret in a variable instead.")]
#[writes("mime.type", "The `MIME Type`, if there is one and no `Batch Duration`.")]
#[difference(java = "`Command` is only the program.", cpp = "`Command` may have arguments too.")]
pub struct ExecuteProcess {
    /// A path, or a name to look up in `PATH`.
    #[property(expand)]
    command: Program,
    /// The arguments. One that has the delimiter stands in double quotes.
    #[property(expand)]
    command_arguments: Option<String>,
    /// For a program that keeps running: its output goes on in whole lines, after this time or at 256 KiB.
    #[property]
    batch_duration: Option<Duration>,
    /// Make standard error a part of the output.
    #[property(default = "false")]
    redirect_error_stream: bool,
    /// Where it runs.
    #[property(expand)]
    working_directory: Option<PathBuf>,
    /// The character between arguments.
    #[property(default = " ", only = java)]
    argument_delimiter: String,
    /// The media type of the output.
    #[property(name = "MIME Type", alias = "Output MIME Type", only = java)]
    media_type: Option<String>,
    /// Environment variables.
    #[property(dynamic)]
    variables: Dynamic<String>,
}

impl Build for ExecuteProcess {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        let mut words = match setup.dialect() {
            Dialect::Cpp => arguments::split(&self.command.0, ' ', false)?,
            _ => vec![self.command.0.clone()],
        };
        if words.first().is_none_or(|program| program.trim().is_empty()) {
            return Err(Error::property("Command", "it is empty"));
        }
        self.batch_duration.take_if(|duration| duration.is_zero());
        let mut attributes = Attributes::new();
        attributes.set("command", &self.command.0);
        if let Some(text) = &self.command_arguments {
            words.extend(arguments::split(text, arguments::delimiter(&self.argument_delimiter)?, false)?);
            attributes.set("command.arguments", text);
        }
        if let Some(media_type) = self.media_type.as_ref().filter(|_| self.batch_duration.is_none()) {
            attributes.set("mime.type", media_type);
        }
        let (contents, pending) = (setup.contents(), Vec::new());
        Ok(Task::source(Runner { settings: self, words, attributes, contents, running: None, pending }))
    }
}

struct Runner {
    settings: ExecuteProcess,
    words: Vec<String>,
    attributes: Attributes,
    contents: Contents,
    running: Option<Process>,
    /// Output that has not gone on yet.
    pending: Vec<u8>,
}

impl Runner {
    fn start(&self) -> Result<Process> {
        let mut command = process::command(&self.words[0]);
        command.args(&self.words[1..]).envs(self.settings.variables.iter().map(|(name, value)| (name, value)));
        if let Some(directory) = &self.settings.working_directory {
            command.current_dir(directory);
        }
        let process = Process::start(command, self.settings.redirect_error_stream);
        process.or_unavailable(format_args!("cannot run {}", self.words[0]))
    }

    /// Returns false if the output has ended. No timer runs until there is a whole line.
    async fn read_batch(&mut self, process: &mut Process, duration: Duration) -> Result<bool> {
        let mut deadline = None;
        while self.pending.len() < BATCH_BYTES {
            let before = self.pending.len();
            let read = process.read(&mut self.pending);
            let has_more = match deadline {
                None => read.await?,
                Some(deadline) => match timeout_at(deadline, read).await {
                    Ok(has_more) => has_more?,
                    Err(_) => break,
                },
            };
            if !has_more {
                return Ok(false);
            }
            if deadline.is_none() && self.pending[before..].contains(&b'\n') {
                deadline = Instant::now().checked_add(duration);
            }
        }
        Ok(true)
    }

    fn push(&self, content: Content, intake: &mut Intake) {
        if !content.is_empty() {
            let mut item = Item::from_content(content);
            item.set_all(&self.attributes);
            intake.push(item, ExecuteProcess::SUCCESS);
        }
    }

    async fn run(&mut self, intake: &mut Intake) -> Result<Progress> {
        let mut process = self.running.take().map_or_else(|| self.start(), Ok)?;
        let (content, goes_on) = match self.settings.batch_duration {
            None => (collect(&mut process, &self.contents).await?, false),
            Some(duration) => {
                let goes_on = self.read_batch(&mut process, duration).await?;
                let lines = memchr::memrchr(b'\n', &self.pending).filter(|_| goes_on);
                let rest = self.pending.split_off(lines.map_or(self.pending.len(), |at| at + 1));
                (std::mem::replace(&mut self.pending, rest).into(), goes_on)
            }
        };
        self.push(content, intake);
        intake.commit();
        let status = if goes_on { 0 } else { process.finish().await? };
        match (status, process.take_errors().trim()) {
            (0, "") => {}
            (0, errors) => intake.report(format_args!("{} says: {errors}", self.words[0])),
            (_, errors) => intake.report(format!("{} ended with status {status} {errors}", self.words[0]).trim_end()),
        }
        self.running = goes_on.then_some(process);
        Ok(if goes_on { Progress::More } else { Progress::CaughtUp })
    }
}

impl Source for Runner {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let progress = intake.stopping().run_until_cancelled_owned(self.run(intake)).await;
        if !matches!(progress, Some(Ok(_))) {
            let rest = std::mem::take(&mut self.pending);
            self.push(rest.into(), intake);
        }
        progress.unwrap_or(Ok(Progress::CaughtUp))
    }
}
