//! Listing the files on a server.

use jiff::Timestamp;
use weir_api::prelude::*;
use weir_listing::{Entry, FileRecord, Lister, Listing, Page};
use weir_processors_files::shared::Permissions;
use weir_record::Record;

use crate::server::set_server;
use crate::walk::{Found, Selection, Step, Tree};
use crate::{Dialer, Facts};

#[derive(Properties)]
#[inert("Remote Poll Batch Size", "a listing of any size is read a page at a time")]
pub struct List {
    #[property(flatten)]
    selection: Selection,
    #[property(flatten)]
    listing: Listing,
}

#[derive(Properties)]
pub struct Bounds {
    /// How long a file must have been unchanged, by this device's clock.
    #[property(default = "0 sec")]
    minimum_file_age: Duration,
    /// A file that has been unchanged for longer is left alone.
    #[property]
    maximum_file_age: Option<Duration>,
    /// A smaller file is left alone.
    #[property(default = "0 B")]
    minimum_file_size: Size,
    /// A larger file is left alone.
    #[property]
    maximum_file_size: Option<Size>,
}

impl Bounds {
    fn admit(&self, file: Facts, now: i64) -> bool {
        let age = Duration::from_millis(now.saturating_sub(file.modified).try_into().unwrap_or(0));
        (self.minimum_file_age..=self.maximum_file_age.unwrap_or(Duration::MAX)).contains(&age)
            && (self.minimum_file_size..=self.maximum_file_size.unwrap_or(Size(u64::MAX))).contains(&Size(file.size))
    }
}

impl List {
    pub fn task(self, dialer: impl Dialer, bounds: Bounds, route: Route, setup: &Setup<'_>) -> Result<Task> {
        let tree = Tree::new(dialer, self.selection, setup.contents())?;
        Ok(self.listing.task(Files { tree, bounds }, route, setup))
    }
}

struct Files<D: Dialer> {
    tree: Tree<D>,
    bounds: Bounds,
}

impl<D: Dialer> Lister for Files<D> {
    type Detail = Found;

    async fn page(&mut self, is_first: bool) -> Result<Page<Found>> {
        let Step { files, faults, next } = self.tree.step(is_first).await?;
        let now = Timestamp::now().as_millisecond();
        let entry = |found: Found| Entry {
            fingerprint: found.fingerprint(&self.tree.target),
            modified: found.file.facts.modified,
            is_due: self.bounds.admit(found.file.facts, now),
            detail: found,
        };
        Ok(Page { entries: files.into_iter().map(entry).collect(), faults, next })
    }

    fn describe(&mut self, entry: &Entry<Found>, item: &mut Item) {
        entry.detail.describe(item);
        item.set("path", &entry.detail.directory);
        item.set(&format!("{}.listing.user", D::PROTOCOL), &self.tree.target.user);
        set_server::<D>(&self.tree.target, item);
    }

    fn record(&mut self, entry: &Entry<Found>) -> Record {
        let Found { directory, file, .. } = &entry.detail;
        Record::from(FileRecord {
            filename: &file.name,
            path: directory,
            size: file.facts.size,
            modified: entry.modified,
            permissions: file.mode.map(Permissions::letters).as_deref(),
            owner: file.owner.as_deref(),
            group: file.group.as_deref(),
        })
    }
}
