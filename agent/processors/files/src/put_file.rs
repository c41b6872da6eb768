use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use weir_api::prelude::*;

use crate::put::finish::Finishing;
use crate::put::writer::Writer;
use crate::put::{Place, Rendition};

/// Writes each FlowFile to a file named by its `filename` attribute.
///
/// A file is written under a hidden name, synced and renamed, so it appears whole or not at all, and survives a power
/// cut once it counts as delivered. Hidden files that a crash leaves are removed when their directory is next used.
///
/// A `filename` may name a subdirectory, but one that would leave `Directory` fails, and so does an attribute that
/// puts `..` into `Directory`. A full disk, a missing directory or a lack of permission is an outage: the FlowFiles
/// wait. An owner, group, time or permissions that cannot be set bring a warning, and the file is still written.
#[derive(Processor)]
#[processor(input = required)]
#[route(success, "The file is on disk.", role = done)]
#[route(failure, "The name is not allowed, or is taken by a file with other content.")]
pub struct PutFile {
    /// Where to write.
    #[property(cpp_default = ".")]
    pub(crate) directory: Expr,
    /// What to do if the name is taken.
    #[property(name = "Conflict Resolution Strategy", default = "fail")]
    pub(crate) conflict: Conflict,
    /// Whether to make a directory that does not exist. Turn it off for a disk that may not be mounted yet.
    #[property(default = "true")]
    pub(crate) create_missing_directories: bool,
    /// While a directory has this many entries, no file is added to it. A negative number sets no limit.
    #[property]
    pub(crate) maximum_file_count: Option<i64>,
    #[property(flatten)]
    pub(crate) finishing: Finishing,
}

#[derive(Clone, Copy, PartialEq, Eq, Choice)]
pub(crate) enum Conflict {
    /// The FlowFile fails, unless the file has the same content, as it does when a crash repeats a FlowFile.
    #[choice(name = "fail")]
    Fail,
    /// The file is replaced in one step.
    #[choice(name = "replace")]
    Replace,
    /// The file stays, and the FlowFile counts as delivered.
    #[choice(name = "ignore")]
    Ignore,
}

impl Build for PutFile {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.task(Box::new(Verbatim), setup)
    }
}

struct Verbatim;

impl Rendition for Verbatim {
    fn render(&mut self, item: &Item) -> Result<Item> {
        Ok(item.clone())
    }

    fn delivered(&self, _: &mut Item, _: &Item, _: &Path) -> Route {
        PutFile::SUCCESS
    }
}

impl Place {
    /// A sink that writes files as safely as `PutFile` does.
    pub fn task(self, rendition: impl Rendition, setup: &Setup<'_>) -> Result<Task> {
        let conflict = if self.replaces { Conflict::Replace } else { Conflict::Fail };
        let finishing = Finishing::fixed(self.umask, self.owner, self.group);
        let directory = self.directory;
        PutFile { directory, conflict, create_missing_directories: true, maximum_file_count: None, finishing }
            .task(Box::new(rendition), setup)
    }
}

impl PutFile {
    fn task(self, rendition: Box<dyn Rendition>, setup: &Setup<'_>) -> Result<Task> {
        if self.directory.constant().is_some_and(String::is_empty) {
            return Err(Error::property("Directory", "a value is required"));
        }
        if let Some(Ok(directory)) = self.directory.constant().map(|directory| rendition.path(directory)) {
            let file = Path::new(&directory).join("*");
            weir_api::policy::check(&file, weir_api::policy::Access::Write).or_blame("Directory")?;
        }
        Ok(Task::sink(Putting(Arc::new(Mutex::new(Writer::new(self, rendition, setup))))))
    }
}

struct Putting(Arc<Mutex<Writer>>);

impl Sink for Putting {
    type Link = ();

    /// Each file of a batch is open until the batch is synced.
    fn batch_size(&self) -> usize {
        128
    }

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        let (writer, batch) = (Arc::clone(&self.0), batch.clone());
        blocking(move || writer.lock().deliver(&batch)).await
    }
}
