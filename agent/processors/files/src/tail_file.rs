use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use weir_api::Property;
use weir_api::prelude::*;

use crate::tail::body::is_gzip_name;
use crate::tail::cut::{Ending, Messages, Rules};
use crate::tail::generation::Taken;
use crate::tail::labels::Labels;
use crate::tail::log::Saved;
use crate::tail::names::RollingPattern;
use crate::tail::selection::{Search, Selection};
use crate::tail::tailer::{Delivery, Harvest, Settings, Start, Tailer};
use crate::tree::Depth;
use crate::vigil::Vigil;

/// Follows one log file or many, through rotations and restarts.
///
/// In a native flow each line is one FlowFile, without its LF, CRLF or CR, and a UTF-8 byte order mark is dropped.
/// Other bytes pass unchanged, so UTF-16 is not split correctly. A line may have any length. An unfinished last line
/// waits for its end, or until its file has been rotated and its writer has moved on or been quiet for 5 seconds.
///
/// **Rotation needs no settings.** A file is known by its inode and by checksums of its first and its last read
/// kilobyte. It stays open until it is read, even when it is deleted or the flow is held back, and a renamed file is
/// still followed while its successor is read. After a restart or a `copytruncate`, the rest is looked for under any
/// name in the same directory or one below, gzipped or not. Files that came and went in between are read in order if
/// they lie beside the log or its last rotated file and have a usual name, such as `a.log.1`, `a.log-20240203.gz`,
/// `a.1.log` or `a-2024-02-03.log`. What cannot be found is reported as a gap; that includes files packed with
/// anything but gzip.
///
/// The position is stored together with the lines that it covers. Changes are noticed through inotify, whatever the
/// schedule; network and FUSE file systems are polled each second. The file and its directory need not exist yet.
///
/// Tested against logrotate.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "What was read.")]
#[writes("tailfile.original.path", "The tailed name, even if the file has been rotated since.")]
#[writes("mime.type", "`text/plain`.")]
#[writes("filename", "In imported flows, the file's name with the range of bytes: `app.0-120.log`.")]
#[writes("path", "MiNiFi C++ flows: the file's directory.")]
#[writes("absolute.path", "MiNiFi C++ flows: the tailed name.")]
#[writes("TextFragmentAttribute.base_name", "MiNiFi C++ flows: the file's name without its extension.")]
#[writes("TextFragmentAttribute.post_name", "MiNiFi C++ flows: the extension.")]
#[writes("TextFragmentAttribute.offset", "MiNiFi C++ flows: where in the file the content starts.")]
#[difference(
    java = "One FlowFile holds all new lines, up to 64 MB.",
    cpp = "One FlowFile holds one line with its delimiter."
)]
#[difference(
    java = "With several files, the pattern is for the path below the base directory.",
    cpp = "The pattern is for the file's name."
)]
#[refused(
    "Attribute Provider Service",
    "no service of this kind exists; tail the directories with a recursive pattern"
)]
#[inert("State Location", "state is always in the data directory", alias = "File Location", unless = "Local")]
#[inert("State File", "state is always in the data directory", unless = "TailFileState")]
#[inert(
    "Rolling Strategy",
    "both kinds of rotation are followed",
    alias = "tailfile-rolling-strategy",
    unless = "Fixed name"
)]
pub struct TailFile {
    /// The path of the file. With several files, a regular expression for their whole path below `Base Directory`.
    /// It may match rotated names too: nothing is read twice.
    #[property(name = "Files to Tail", alias = "File to Tail", expand)]
    files: String,
    /// Whether `Files to Tail` is a path or a pattern. In a native flow, giving `Base Directory` implies a pattern.
    #[property(name = "Tailing Mode", alias = "tail-mode", java_default = "Single file", cpp_default = "Single file")]
    mode: Option<Mode>,
    /// Where to look for several files.
    #[property(alias = "tail-base-directory", expand)]
    base_directory: Option<PathBuf>,
    /// Whether to look in the directories below `Base Directory` too.
    #[property(alias = "tailfile-recursive-lookup", default = "false")]
    recursive_lookup: bool,
    /// How often to look for new files where inotify cannot see them. Elsewhere they are found at once.
    #[property(alias = "tailfile-lookup-frequency", default = "10 min", native_default = "10 sec")]
    lookup_frequency: Duration,
    /// With several files, one that has been unchanged for longer is left alone until it is written to.
    #[property(alias = "tailfile-maximum-age", java_default = "24 hours")]
    maximum_age: Option<Duration>,
    /// Where to begin at the first start. Files that appear later are always read from their beginning.
    #[property(default = "Beginning of File")]
    initial_start_position: Start,
    /// Further names of rotated files, with `*`, `?`, `[a-z]`, `{one,other}`, and `${filename}` for the tailed name
    /// without its extension.
    #[property(cpp_default = "${filename}.*")]
    rolling_filename_pattern: Option<String>,
    /// How long a rotated file must be quiet before its successor is read. With 0, both are followed at once.
    #[property(name = "Post-Rollover Tail Period", default = "0 sec", only = java)]
    post_rollover: Duration,
    /// Whether a FlowFile is one line or many.
    #[property(default = "Flow file per delimiter", java_default = "Flow file per batch", only = cpp)]
    result_mode: ResultMode,
    /// The byte that ends a line: one character, or `\n`, `\r`, `\t`, `\0` or `\\`. Empty takes bytes as they come.
    /// Unless it is given, LF, CRLF and CR all end a line; a CR at the end of the file waits for the next byte.
    #[property(cpp_default = "\\n", only = cpp)]
    input_delimiter: Option<Ending>,
    /// The most lines in one batch, or in one FlowFile of many. 0 sets no limit.
    #[property(default = "0", only = cpp)]
    batch_size: usize,
    /// Makes messages of several lines: each starts with a line whose start matches, and waits for the next such line.
    #[property(only = java)]
    line_start_pattern: Option<Regex>,
    /// A message of several lines that reaches this size ends with its current line. At most 16 MB.
    #[property(default = "64 KB", only = java)]
    max_buffer_size: Size,
    /// Whether to stop at a NUL byte and try again each second, for network file systems that show NULs in place of
    /// data that is on its way. A NUL that stays stops the file for good.
    #[property(
        name = "Reread on NUL Encountered",
        alias = "reread-on-nul",
        alias = "Reread when NUL encountered",
        default = "false",
        only = java
    )]
    reread_on_nul: bool,
    /// The size of one read, kept between 4 KB and 512 KB. No memory is set aside for each file.
    #[property(default = "65536 B", only = java)]
    preallocated_buffer_size: Size,
}

#[derive(Clone, Copy, PartialEq, Eq, Choice)]
enum Mode {
    /// `Files to Tail` is a path.
    #[choice(name = "Single file")]
    Single,
    /// `Files to Tail` is a pattern.
    #[choice(name = "Multiple files", alias = "Multiple file")]
    Multiple,
}

#[derive(Clone, Copy, PartialEq, Eq, Choice)]
enum ResultMode {
    /// One line, or one message of several lines.
    #[choice(name = "Flow file per delimiter")]
    PerLine,
    /// The lines that are new, with their endings. In a native flow, those of one read.
    #[choice(name = "Flow file per batch")]
    PerBatch,
}

impl Property for Ending {
    const INFO: weir_api::ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self::Byte(match text.as_bytes() {
            b"" => return Ok(Self::Nothing),
            b"\\n" | b"\\r\\n" | b"\r\n" => b'\n',
            b"\\r" => b'\r',
            b"\\t" => b'\t',
            b"\\0" => 0,
            [byte] | [b'\\', byte @ b'\\'] => *byte,
            _ => return Err(format!("`{text}` is not one byte; write one character, or \\n, \\r, \\t, \\0 or \\\\")),
        }))
    }
}

const LINES_PER_BATCH: usize = 512;
const LARGEST_JOINED_ITEM: u64 = 64 * 1024 * 1024;
const LARGEST_MESSAGE: usize = 16 * 1024 * 1024;
/// Holds the selection, and when it was first tailed.
const START_KEY: &str = "start";
const LOG_KEY: &str = "log ";

impl TailFile {
    fn selection(&self, dialect: Dialect) -> Result<Selection> {
        if self.mode.map_or(self.base_directory.is_none(), |mode| mode == Mode::Single) {
            let path = Path::new(&self.files);
            if path.file_name().is_none() || self.files.ends_with('/') || is_gzip_name(path) {
                return Err(Error::property("Files to Tail", "this must be the path of a file that is not compressed"));
            }
            return Ok(Selection::One(path.into()));
        }
        Ok(Selection::Many(Search {
            base: self.base_directory.clone().ok_or("several files need one").or_blame("Base Directory")?,
            pattern: Regex::new(&self.files).or_blame("Files to Tail")?,
            by_name: dialect == Dialect::Cpp,
            depth: if self.recursive_lookup { Depth::RealAndLinked } else { Depth::Top },
            maximum_age: self.maximum_age,
            period: self.lookup_frequency,
        }))
    }

    fn rules(&self, dialect: Dialect) -> Result<Rules> {
        let most_bytes = self.max_buffer_size.as_usize();
        if most_bytes > LARGEST_MESSAGE {
            return Err(Error::property("Max Buffer Size", "this can be at most 16 MB"));
        }
        let start = self.line_start_pattern.as_ref().map(|pattern| Regex::new(&format!("^(?:{})", pattern.as_str())));
        let messages = start.transpose().or_blame("Line Start Pattern")?.map(|start| Messages { start, most_bytes });
        let chunk = self.preallocated_buffer_size.as_usize().clamp(4096, weir_api::LARGE_CONTENT);
        let (native, per_line) = (dialect == Dialect::Native, self.result_mode == ResultMode::PerLine);
        let limit = Some(self.batch_size).filter(|&lines| lines > 0);
        let takes_all = !native && !per_line && limit.is_none();
        let ending = match self.input_delimiter {
            _ if takes_all && dialect == Dialect::Cpp => Ending::Nothing,
            given => given.unwrap_or(Ending::AnyNewline),
        };
        Ok(Rules {
            ending,
            chunk: if messages.is_some() { chunk + most_bytes } else { chunk },
            messages,
            most_records: limit.unwrap_or(usize::MAX).min(if per_line { LINES_PER_BATCH } else { usize::MAX }),
            join_up_to: if takes_all || (!native && ending == Ending::Nothing) { LARGEST_JOINED_ITEM } else { 0 },
            strip: native && per_line,
            skip_byte_order_mark: native,
            wait_at_nul: self.reread_on_nul,
            post_rollover: self.post_rollover,
        })
    }
}

impl Build for TailFile {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (dialect, state) = (setup.dialect(), setup.state());
        let (selection, rules) = (self.selection(dialect)?, self.rules(dialect)?);
        let pattern = self.rolling_filename_pattern.as_deref().map(RollingPattern::new);
        pattern.as_ref().map(RollingPattern::check).transpose().or_blame("Rolling Filename Pattern")?;

        let described = selection.describe();
        let since = state.get::<(String, SystemTime)>(START_KEY)?.filter(|(earlier, _)| *earlier == described);
        let since = since.map(|(_, time)| time);
        let (mut saved, mut unselected) = (Vec::new(), Vec::new());
        for key in state.keys().into_iter().filter(|key| key.starts_with(LOG_KEY)) {
            match state.get::<Saved>(&key)?.filter(|log| selection.includes(Path::new(&log.path))) {
                Some(log) => saved.push(log),
                None => unselected.push(key),
            }
        }
        let strip = rules.strip.then_some(rules.ending);
        let settings = Settings { selection, rules, pattern, start: self.initial_start_position, since };
        Ok(Task::source(Tailing {
            vigil: Vigil::new(Tailer::new(settings, setup.contents(), saved))?,
            harvest: Harvest::default(),
            beginning: Some(Beginning { selection: since.is_none().then_some(described), unselected }),
            state,
            dialect,
            per_line: self.result_mode == ResultMode::PerLine,
            strip,
        }))
    }
}

/// What the first commit does.
struct Beginning {
    /// Set if these files are tailed for the first time.
    selection: Option<String>,
    unselected: Vec<String>,
}

struct Tailing {
    vigil: Vigil<Tailer>,
    harvest: Harvest,
    beginning: Option<Beginning>,
    state: State,
    dialect: Dialect,
    per_line: bool,
    strip: Option<Ending>,
}

impl Tailing {
    /// Stores where every log starts along with the mark of the first start, so that a crash cannot part them.
    async fn begin(&mut self, beginning: Beginning, intake: &mut Intake) {
        // A service manager often allows only 1,024 open files, unless the program asks for more.
        let limit = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });

        let (since, logs) = self.vigil.run(Tailer::starting_points).await;
        beginning.unselected.iter().for_each(|key| self.state.remove(key));
        if let Some(selection) = beginning.selection {
            self.state.set(START_KEY, &(selection, since));
            logs.iter().for_each(|log| self.state.set(&log_key(Path::new(&log.path)), log));
            // Or the next start would be a first one too, and skip what was written or rotated in between.
            intake.stopping().run_until_cancelled(intake.commit().safe_soon()).await;
        }
    }

    fn deliver(&self, Delivery { path, taken, saved }: Delivery, intake: &mut Intake) {
        if let Some(taken) = taken {
            let mut labels = Labels::new(&path, self.dialect);
            let mut push = |item, offset| intake.push(labels.apply(item, offset), TailFile::SUCCESS);
            match taken {
                Taken::Whole { offset, content } => push(Item::from_content(content), offset),
                Taken::Records { offset, bytes, ends } => {
                    let mut start = 0;
                    for &end in &ends[if self.per_line { 0 } else { ends.len().saturating_sub(1) }..] {
                        let line = &bytes[start..end];
                        push(
                            Item::from_bytes(self.strip.map_or(line, |ending| ending.strip(line))),
                            offset + start as u64,
                        );
                        start = end;
                    }
                }
            }
        }
        match saved {
            Some(saved) => self.state.set(&log_key(&path), &saved),
            None => self.state.remove(&log_key(&path)),
        }
    }
}

fn log_key(path: &Path) -> String {
    format!("{LOG_KEY}{path:?}")
}

impl Source for Tailing {
    fn polls(&self) -> bool {
        false
    }

    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        if let Some(beginning) = self.beginning.take() {
            self.begin(beginning, intake).await;
        }
        if self.harvest.deliveries.is_empty() {
            self.harvest = self.vigil.run(Tailer::harvest).await;
            self.harvest.faults.drain(..).for_each(|fault| intake.report(fault));
        }
        while let Some(delivery) = self.harvest.deliveries.pop_front() {
            self.deliver(delivery, intake);
            if intake.is_full() {
                break;
            }
        }
        Ok(if self.harvest.caught_up && self.harvest.deliveries.is_empty() {
            Progress::CaughtUp
        } else {
            Progress::More
        })
    }

    async fn changed(&mut self) -> Result<()> {
        // If the source is held back, this may come upon work that the last harvest knew nothing of.
        self.harvest.caught_up = false;
        self.vigil.changed().await
    }
}
