use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use weir_api::prelude::*;

use crate::get::collector::{Collector, Haul, Settings};
use crate::get::filter::Filter;
use crate::get::stamp::Stamp;
use crate::vigil::Vigil;

/// Takes the files that appear in a directory, and deletes each once its FlowFile is safe.
///
/// A file is taken when no program has it open for writing and it has been unchanged for half a second, oldest first.
/// A file of any size is streamed. One that changes after it was read is not deleted, but taken again. What was taken
/// is remembered across restarts, so a file that is kept or cannot be deleted is not repeated.
///
/// Files are noticed through inotify, whatever the schedule. Two kinds of writer cannot be seen: one on another
/// machine, for which network and FUSE file systems are polled and a file must be unchanged for 5 seconds, and another
/// user's program that opened the file before the agent started. For those, raise `Minimum File Age`, or write under
/// a hidden name and rename.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "A file.")]
#[writes("filename", "The file's name.")]
#[writes("path", "Its directory below `Input Directory`, such as `a/b/`, or `./`.")]
#[writes("absolute.path", "Its directory, with a final slash.")]
#[writes("file.creationTime", "When it was made, such as `2024-02-03T04:05:06+0100`.")]
#[writes("file.lastModifiedTime", "When it was last written.")]
#[writes("file.lastAccessTime", "When it was last read.")]
#[writes("file.owner", "Its owner.")]
#[writes("file.group", "Its group.")]
#[writes("file.permissions", "Such as `rw-r--r--`.")]
#[difference(java = "Sets the `file.*` attributes.", cpp = "Does not.")]
pub struct GetFile {
    /// Where the files appear. It need not exist yet.
    #[property(expand)]
    input_directory: PathBuf,
    #[property(flatten)]
    filter: Filter,
    /// Whether to leave the files in place. A native flow takes each version of a file once; an imported flow takes
    /// every file again at each listing, as NiFi does.
    #[property(default = "false")]
    keep_source_file: bool,
    /// The time between listings, at least a second, where inotify cannot see or kept files are repeated.
    #[property(default = "5 sec", java_default = "30 sec", cpp_default = "0 sec")]
    polling_interval: Duration,
    /// The most files in one batch.
    #[property(default = "10", native_default = "100")]
    batch_size: usize,
}

/// With more batches than this undeleted, no further file is taken.
const MOST_UNSAFE_BATCHES: usize = 256;

impl Build for GetFile {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (dialect, state) = (setup.dialect(), setup.state());
        let repeat = self.keep_source_file && dialect != Dialect::Native;
        let mut taken = HashMap::new();
        for key in state.keys() {
            taken.extend(state.get::<(OsString, Stamp)>(&key)?.map(|(path, stamp)| (PathBuf::from(path), stamp)));
        }
        let is_ours = |path: &Path| !self.keep_source_file && path.starts_with(&self.input_directory);
        let undeleted = taken.iter().filter(|(path, _)| is_ours(path)).map(|(path, stamp)| (path.clone(), *stamp));
        let undeleted = undeleted.collect();
        let settings = Settings {
            directory: self.input_directory,
            filter: self.filter,
            dialect,
            batch_size: NonZeroUsize::new(self.batch_size).map_or(usize::MAX, NonZeroUsize::get),
            poll: self.polling_interval.max(Duration::from_secs(1)),
            repeat,
        };
        let vigil = Vigil::new(Collector::new(settings, setup.contents(), taken))?;
        let keep = self.keep_source_file;
        Ok(Task::source(Getting { vigil, state, keep, repeat, undeleted, unsafe_batches: VecDeque::new() }))
    }
}

type Files = Vec<(PathBuf, Stamp)>;

struct Getting {
    vigil: Vigil<Collector>,
    state: State,
    keep: bool,
    repeat: bool,
    /// Files whose items go with the next commit, or went with an earlier run's.
    undeleted: Files,
    unsafe_batches: VecDeque<(Receipt, Files)>,
}

impl Getting {
    fn accept(&mut self, haul: Haul, intake: &mut Intake) {
        haul.faults.iter().for_each(|fault| intake.report(fault));
        haul.forgotten.iter().for_each(|path| self.state.remove(&format!("{path:?}")));
        for file in haul.files {
            let mut item = Item::from_content(file.content);
            item.set_all(&file.attributes);
            intake.push(item, GetFile::SUCCESS);
            if !self.repeat {
                self.state.set(&format!("{:?}", file.path), &(file.path.as_os_str(), file.stamp));
            }
            self.undeleted.extend((!self.keep).then_some((file.path, file.stamp)));
        }
        if !self.undeleted.is_empty() {
            self.unsafe_batches.push_back((intake.commit(), std::mem::take(&mut self.undeleted)));
        }
    }
}

impl Source for Getting {
    fn polls(&self) -> bool {
        self.repeat
    }

    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let safe = self.unsafe_batches.iter().take_while(|(receipt, _)| receipt.is_safe()).count();
        let safe = self.unsafe_batches.drain(..safe).flat_map(|(_, files)| files).collect();
        let stopping = intake.stopping();
        let work = move |collector: &mut Collector| {
            collector.delete(safe);
            collector.collect(|| stopping.is_cancelled())
        };
        let haul = self.vigil.run(work).await;
        let more_at = haul.more_at.filter(|_| self.unsafe_batches.len() < MOST_UNSAFE_BATCHES);
        self.accept(haul, intake);

        // Not caught up before the files are deleted, so that a run until idle leaves none behind.
        let stopping = intake.stopping();
        match (more_at, self.unsafe_batches.front()) {
            (Some(time), _) if time <= std::time::Instant::now() => None,
            (Some(time), _) => stopping.run_until_cancelled(tokio::time::sleep_until(time.into())).await,
            (None, Some((receipt, _))) => stopping.run_until_cancelled(receipt.safe()).await,
            (None, None) => return Ok(Progress::CaughtUp),
        };
        Ok(Progress::More)
    }

    async fn changed(&mut self) -> Result<()> {
        self.vigil.changed().await
    }
}
