use std::path::PathBuf;
use std::time::Instant;

use tokio::time::sleep_until;
use weir_api::prelude::*;
use weir_listing::{Entry, FileRecord, Lister, Listing, Next, Page};
use weir_processors_files::shared::{Describer, Filter, Vigil};
use weir_record::Record;

use crate::survey::{Found, SETTLE, Survey};

/// Makes an empty item for each new or changed file in a directory, for FetchFile to fill.
///
/// A file is listed once it has been unchanged for half a second, and again whenever its size or time changes. Unlike in
/// NiFi, one that is moved in with an old time is listed too. New files go on oldest first, 4,096 at a time.
///
/// Changes are noticed through inotify, whatever the schedule; network and FUSE file systems are listed every 5
/// seconds. Only the strategy `none` follows the schedule.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "A file's attributes, or the records of many files.")]
#[writes("filename", "The file's name.")]
#[writes("path", "Its directory below `Input Directory`, such as `a/b/`, or `./`.")]
#[writes("absolute.path", "Its directory, with a final slash.")]
#[writes("file.size", "Its size in bytes.")]
#[writes("file.lastModifiedTime", "When it was last written, such as `2024-02-03T04:05:06+0100`.")]
#[writes("file.creationTime", "When it was made.")]
#[writes("file.lastAccessTime", "When it was last read.")]
#[writes("file.owner", "Its owner.")]
#[writes("file.group", "Its group.")]
#[writes("file.permissions", "Such as `rw-r--r--`.")]
#[difference(java = "Follows symbolic links to directories, which a native flow does not.", cpp = "Does not.")]
#[inert("Entity Tracking Node Identifier", "the state belongs to this agent", alias = "et-node-identifier")]
#[inert("Track Performance", "disk operations are not timed", unless = "false")]
#[inert("Maximum Number of Files to Track", "disk operations are not timed", alias = "max-performance-metrics")]
#[inert("Max Disk Operation Time", "disk operations are not timed", alias = "max-operation-time")]
#[inert("Max Directory Listing Time", "disk operations are not timed", alias = "max-listing-time")]
pub struct ListFile {
    /// Where the files appear. It need not exist yet.
    #[property(expand)]
    input_directory: PathBuf,
    #[property(flatten)]
    filter: Filter,
    /// Whether other machines write to the directory.
    #[property(default = "Local")]
    input_directory_location: Location,
    /// Whether to give the owner, the group, the permissions and the times of creation and access.
    #[property(default = "true")]
    include_file_attributes: bool,
    #[property(flatten)]
    listing: Listing,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Location {
    /// The kind of file system decides whether it is polled.
    Local,
    /// It is also listed every 5 seconds.
    Remote,
}

const DETAILS: [&str; 5] = ["file.creationTime", "file.lastAccessTime", "file.owner", "file.group", "file.permissions"];

impl Build for ListFile {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let is_remote = self.input_directory_location == Location::Remote;
        let lister = Files {
            vigil: Vigil::new(Survey::new(self.input_directory, self.filter, setup.dialect(), is_remote))?,
            describer: Describer::default(),
            has_details: self.include_file_attributes,
            effort: Duration::ZERO,
            // So that the first listing has all that was there at the start.
            rest_until: Instant::now() + SETTLE,
            has_listed: false,
        };
        Ok(self.listing.task(lister, Self::SUCCESS, setup))
    }
}

struct Files {
    vigil: Vigil<Survey>,
    describer: Describer,
    has_details: bool,
    effort: Duration,
    rest_until: Instant,
    has_listed: bool,
}

impl Files {
    fn attributes(&mut self, Found { path, relative, metadata }: &Found) -> Attributes {
        let mut attributes = self.describer.describe(path, relative, metadata, Dialect::Java);
        attributes.set("file.size", &metadata.len().to_string());
        if !self.has_details {
            DETAILS.iter().for_each(|name| attributes.remove(name));
        }
        attributes
    }
}

impl Lister for Files {
    type Detail = Found;

    async fn page(&mut self, is_first: bool) -> Result<Page<Found>> {
        if !std::mem::replace(&mut self.has_listed, true) {
            sleep_until(self.rest_until.into()).await;
        }
        let start = Instant::now();
        let page = self.vigil.run(move |survey| survey.page(is_first)).await;
        self.effort += start.elapsed();
        if page.next != Next::Page {
            // A large tree that changes all the time takes a tenth of a core at most.
            self.rest_until = Instant::now() + SETTLE.max(std::mem::take(&mut self.effort) * 9);
        }
        Ok(page)
    }

    fn describe(&mut self, entry: &Entry<Found>, item: &mut Item) {
        item.set_all(&self.attributes(&entry.detail));
    }

    fn record(&mut self, entry: &Entry<Found>) -> Record {
        let attributes = self.attributes(&entry.detail);
        Record::from(FileRecord {
            filename: attributes.get("filename").unwrap_or_default(),
            path: &entry.detail.path.parent().unwrap_or(&entry.detail.path).to_string_lossy(),
            size: entry.detail.metadata.len(),
            modified: entry.modified,
            permissions: attributes.get("file.permissions"),
            owner: attributes.get("file.owner"),
            group: attributes.get("file.group"),
        })
    }

    fn polls(&self) -> bool {
        false
    }

    async fn changed(&mut self) -> Result<()> {
        sleep_until(self.rest_until.into()).await;
        self.vigil.changed().await
    }
}
