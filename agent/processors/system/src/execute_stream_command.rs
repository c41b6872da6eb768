mod invocation;

use std::io::{self, ErrorKind, Read};
use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::Sender;
use weir_api::prelude::*;

use self::invocation::{Invocation, Prepared};
use crate::collector::collect;
use crate::process::Process;

const PIECE: u64 = 256 * 1024;

/// Runs a program for each item, with the content as its input. Both ways stream, at any size.
///
/// No shell is involved. Unlike in NiFi, the arguments are cut apart before their expressions are evaluated, so a value
/// never adds one; attributes can choose a program only within the directory that `Command Path` names; and the script
/// of `sh -c` cannot have an expression. A value that starts with `-` may still be taken for an option: put `--` before
/// it.
///
/// While the program cannot be started, the items wait. When the processor stops, the program is killed with all that it
/// started, and is run again for the same item later. What it leaves running in the background is killed when it ends.
#[derive(Processor)]
#[route(
    failure,
    "The program could not be run for this item, or timed out. In a native flow also an input whose status is not 0, \
     unless `original` is connected.",
    only = native
)]
#[route(original, "The input, once the program has ended.")]
#[route(output_stream, "The output, if the status is 0.", name = "output stream")]
#[route(nonzero_status, "The output, penalized, if it is not.", name = "nonzero status", role = done)]
#[writes("execution.command", "The program.")]
#[writes("execution.command.args", "The arguments. So pass a secret in a variable instead.")]
#[writes("execution.status", "The exit status; 128 plus its number for a signal.")]
#[writes("execution.error", "The first 4,000 bytes of standard error.")]
#[writes("mime.type", "The `Output MIME Type`, on the output.")]
pub struct ExecuteStreamCommand {
    /// Where it runs. The directory is made if need be.
    #[property]
    working_directory: Option<Expr>,
    /// A path, or a name to look up in `PATH`.
    #[property]
    command_path: Expr,
    /// Where the arguments are.
    #[property(alias = "argumentsStrategy", default = "Command Arguments Property")]
    command_arguments_strategy: Strategy,
    /// The arguments. One that has the delimiter stands in double quotes, which the program does not get.
    #[property]
    command_arguments: Option<Expr>,
    /// The character between them.
    #[property(default = ";")]
    argument_delimiter: String,
    /// Give the program no input.
    #[property(name = "Ignore STDIN", default = "false")]
    ignores_input: bool,
    /// Put the output in this attribute of the input, and make no new item.
    #[property]
    output_destination_attribute: Option<String>,
    /// How many bytes of it.
    #[property(default = "256")]
    max_attribute_length: usize,
    /// The media type of the output.
    #[property(name = "Output MIME Type")]
    media_type: Option<String>,
    /// Kill a program that takes longer, and fail its item.
    #[property(only = native)]
    timeout: Option<Duration>,
    /// Environment variables, and arguments named `command.argument.1` and so on, which take Expression Language.
    #[property(dynamic)]
    dynamic: Dynamic<String>,
}

#[derive(Choice, Clone, Copy)]
enum Strategy {
    /// In `Command Arguments`.
    #[choice(name = "Command Arguments Property", alias = "property")]
    Property,
    /// In dynamic properties, one each, with any quotes and delimiters that they have.
    #[choice(name = "Dynamic Property Arguments", alias = "dynamic")]
    Dynamic,
}

impl Build for ExecuteStreamCommand {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        self.output_destination_attribute.take_if(|name| name.is_empty());
        if self.output_destination_attribute.is_some() {
            setup.remove_route(Self::OUTPUT_STREAM);
            setup.remove_route(Self::NONZERO_STATUS);
        }
        Ok(Task::worker(Runner {
            invocation: Invocation::new(&self, setup)?,
            rescues_input: setup.dialect() == Dialect::Native && !setup.is_wired(Self::ORIGINAL),
            contents: setup.contents(),
            settings: self,
        }))
    }
}

struct Runner {
    settings: ExecuteStreamCommand,
    invocation: Invocation,
    /// An input that the program has refused would be lost on `original`.
    rescues_input: bool,
    contents: Contents,
}

struct Outcome {
    output: Content,
    status: i32,
    attributes: Attributes,
}

async fn feed(item: &Item, pipe: Option<Sender>) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    let write = async {
        if let Some(bytes) = item.bytes() {
            return pipe.write_all(bytes).await;
        }
        let (mut reader, mut piece) = (item.reader()?, Vec::new());
        loop {
            let size;
            piece.clear();
            (size, reader, piece) =
                blocking(move || (reader.by_ref().take(PIECE).read_to_end(&mut piece), reader, piece)).await;
            if size? == 0 {
                return Ok(());
            }
            pipe.write_all(&piece).await?;
        }
    };
    // A program need not read all of its input.
    write.await.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

impl Runner {
    async fn run(&self, item: &Item) -> Result<Outcome> {
        let Prepared { mut command, program, arguments, is_chosen_by_item } = self.invocation.prepare(item)?;
        if !self.settings.ignores_input {
            command.stdin(Stdio::piped());
        }
        let mut process = Process::start(command, false).map_err(|error| {
            let is_invalid = match error.kind() {
                ErrorKind::InvalidInput | ErrorKind::ArgumentListTooLong => true,
                ErrorKind::NotFound | ErrorKind::PermissionDenied | ErrorKind::InvalidFilename => is_chosen_by_item,
                _ => false,
            };
            let error = if is_invalid { Error::invalid(error) } else { Error::unavailable(error) };
            error.context(format_args!("cannot run {program}"))
        })?;
        let input = process.input()?;
        let exchange = async { tokio::try_join!(feed(item, input), self.receive(&mut process)) };
        let ((), (output, status)) = match self.settings.timeout.filter(|limit| !limit.is_zero()) {
            Some(limit) => {
                tokio::time::timeout(limit, exchange).await.or_invalid(format_args!("{program} timed out"))?
            }
            None => exchange.await,
        }?;
        let mut attributes = Attributes::new();
        attributes.set("execution.command", &program);
        attributes.set("execution.command.args", &arguments);
        attributes.set("execution.status", &status.to_string());
        attributes.set("execution.error", &process.take_errors());
        Ok(Outcome { output, status, attributes })
    }

    async fn receive(&self, process: &mut Process) -> io::Result<(Content, i32)> {
        let output = if self.settings.output_destination_attribute.is_some() {
            let mut start = Vec::new();
            while process.read(&mut start).await? {
                start.truncate(self.settings.max_attribute_length);
            }
            start.into()
        } else {
            collect(process, &self.contents).await?
        };
        Ok((output, process.finish().await?))
    }

    fn pass_on(&self, mut item: Item, Outcome { output, status, attributes }: Outcome, session: &mut Session) {
        item.set_all(&attributes);
        if let (Some(name), Content::Memory(text)) = (&self.settings.output_destination_attribute, &output) {
            item.set(name, String::from_utf8_lossy(text));
        } else {
            let mut child = item.child();
            child.set_content(output);
            self.settings.media_type.iter().for_each(|media_type| child.set("mime.type", media_type));
            match status {
                0 => session.send(child, ExecuteStreamCommand::OUTPUT_STREAM),
                _ => session.send_penalized(child, ExecuteStreamCommand::NONZERO_STATUS),
            }
        }
        if status != 0 {
            let [program, errors] = ["execution.command", "execution.error"].map(|it| attributes.get(it).unwrap_or(""));
            let fault = Error::invalid(format!("{program} ended with status {status} {errors}").trim_end());
            if self.rescues_input {
                return session.fail(item, fault);
            }
            session.report(fault);
        }
        session.send(item, ExecuteStreamCommand::ORIGINAL);
    }
}

impl Worker for Runner {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        let Some(item) = session.take(1).pop() else { return Ok(()) };
        match session.unless_stopping(self.run(&item)).await {
            Some(Ok(outcome)) => self.pass_on(item, outcome, session),
            Some(Err(error)) if error.kind() == weir_api::ErrorKind::Invalid => session.fail(item, error),
            Some(Err(error)) => return Err(error),
            None => session.put_back_rest(),
        }
        Ok(())
    }
}
