//! Taking the files on a server, in one step.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::time::Instant;

use weir_api::prelude::*;
use weir_listing::{Next, Seen};

use crate::path::join;
use crate::remote::answered;
use crate::walk::{Found, Selection, Tree};
use crate::{Dialer, Download, Facts, Fault, Outcome, Remote};

/// The files whose items were committed, and that wait to be deleted.
const TAKEN_KEY: &str = "taken.1";
/// In a native flow a file must stay as it was listed for this long, which a server's times can just show.
const SETTLE: Duration = Duration::from_millis(1100);

#[derive(Properties)]
pub struct Get {
    #[property(flatten)]
    selection: Selection,
    /// Whether to delete each file once its item is safe. If not, a native flow takes each version of a file once, and
    /// an imported flow takes every file again at each listing, as NiFi does.
    #[property(default = "true")]
    delete_original: bool,
    /// The time between listings.
    #[property(default = "60 sec")]
    polling_interval: Duration,
    /// The most files in one batch.
    #[property(default = "100")]
    max_selects: NonZeroUsize,
    /// About how many files are found before the first of them is taken.
    #[property(default = "5000")]
    remote_poll_batch_size: NonZeroUsize,
    /// Whether to take those in the server's order instead of oldest first.
    #[property(default = "false")]
    use_natural_ordering: bool,
}

impl Get {
    pub fn task(self, dialer: impl Dialer, route: Route, setup: &Setup<'_>) -> Result<Task> {
        let is_native = setup.dialect() == Dialect::Native;
        Ok(Task::source(Getting {
            tree: Tree::new(dialer, self.selection, setup.contents())?,
            route,
            state: setup.state(),
            contents: setup.contents(),
            kept: Seen::new(setup.state()),
            deletes: self.delete_original,
            is_native,
            interval: self.polling_interval,
            batch: self.max_selects.get(),
            gathered: self.remote_poll_batch_size.get(),
            sorts: !self.use_natural_ordering,
            listed_at: None,
            next: None,
            waiting: Vec::new(),
            receipt: None,
        }))
    }
}

struct Getting<D: Dialer> {
    tree: Tree<D>,
    route: Route,
    state: State,
    contents: Contents,
    /// Files that were taken and stay on the server.
    kept: Seen,
    deletes: bool,
    is_native: bool,
    interval: Duration,
    batch: usize,
    gathered: usize,
    sorts: bool,
    listed_at: Option<Instant>,
    /// What follows the latest page, while a listing is under way.
    next: Option<Next>,
    /// The next one last.
    waiting: Vec<Found>,
    receipt: Option<Receipt>,
}

/// A file's directory, its name, and the version that was taken.
type Taken = (String, String, Facts);

impl<D: Dialer> Getting<D> {
    async fn step(&mut self, intake: &mut Intake) -> Result<Progress> {
        if let Some(taken) = self.state.get::<Vec<Taken>>(TAKEN_KEY)? {
            // Without a receipt, it may be that this processor was rebuilt before the items were safe.
            let receipt = self.receipt.take().unwrap_or_else(|| intake.commit());
            if intake.stopping().run_until_cancelled(receipt.safe_soon()).await.is_some() {
                self.delete(taken, intake).await?;
            }
            return Ok(Progress::More);
        }
        match self.next {
            _ if !self.waiting.is_empty() => self.take(intake).await?,
            None if self.listed_at.is_some_and(|time| time.elapsed() < self.interval) => return Ok(Progress::CaughtUp),
            None | Some(Next::Page) => self.gather(intake).await?,
            Some(end) => {
                if end == Next::End {
                    self.kept.forget_unmet()?;
                }
                (self.next, self.listed_at) = (None, Some(Instant::now()));
                return Ok(Progress::CaughtUp);
            }
        }
        Ok(Progress::More)
    }

    async fn gather(&mut self, intake: &Intake) -> Result<()> {
        if self.next.is_none() {
            self.kept.begin()?;
        }
        while self.waiting.len() < self.gathered && matches!(self.next, None | Some(Next::Page)) {
            let step = self.tree.step(self.next.is_none()).await?;
            step.faults.iter().for_each(|fault| intake.report(fault));
            let has_room = self.kept.check_room().map_err(|error| intake.report(error)).is_ok();
            let is_new = |found: &Found| !self.kept.meet(found.fingerprint(&self.tree.target)) && has_room;
            self.waiting.extend(step.files.into_iter().filter(is_new));
            self.next = Some(step.next);
        }
        self.waiting.reverse();
        if self.sorts {
            self.waiting.sort_by_key(|found| Reverse(found.file.facts.modified));
        }
        if self.is_native && !self.waiting.is_empty() {
            tokio::time::sleep(SETTLE).await;
        }
        Ok(())
    }

    async fn take(&mut self, intake: &mut Intake) -> Result<()> {
        let (mut taken, mut result, start) = (Vec::<Taken>::new(), Ok(()), Instant::now());
        let mut prints = Vec::new();
        // Full memory and a slow link end a batch early.
        while prints.len() < self.batch
            && !intake.is_full()
            && start.elapsed() < SETTLE
            && result.is_ok()
            && let Some(found) = self.waiting.pop()
        {
            match read(self.tree.remote().await?, &found, &self.contents).await {
                Ok(Some(content)) => {
                    intake.push(self.item(&found, content), self.route);
                    prints.push(found.fingerprint(&self.tree.target));
                    taken.push((found.directory, found.file.name, found.file.facts));
                }
                Ok(None) | Err(Fault::Missing(_)) => {}
                Err(fault) if fault.is_broken() => result = Err(fault.into_error("get", &found.path())),
                Err(fault) => intake.report(fault.into_error("get", &found.path())),
            }
        }
        if self.deletes && !taken.is_empty() {
            self.state.set(TAKEN_KEY, &taken);
            self.receipt = Some(intake.commit());
        } else if self.is_native {
            self.kept.remember(&prints);
        }
        result
    }

    fn item(&self, found: &Found, content: Content) -> Item {
        let mut item = Item::from_content(content);
        found.describe(&mut item);
        item.set("path", join(if found.relative.is_empty() { "." } else { &found.relative }, ""));
        item.set("absolute.path", join(&found.directory, ""));
        item.set(&format!("get{}.remote.source", D::PROTOCOL), &self.tree.target.host);
        item
    }

    async fn delete(&mut self, taken: Vec<Taken>, intake: &Intake) -> Result<()> {
        for (directory, name, facts) in taken {
            let file = crate::RemoteFile { name, facts, ..Default::default() };
            let found = Found { directory, relative: String::new(), file };
            let (path, remote) = (found.path(), self.tree.remote().await?);
            let deletion =
                async { if remote.stat(&path).await? == Some(facts) { remote.remove(&path).await } else { Ok(()) } };
            if let Err(fault) = answered(deletion.await).map_err(|fault| fault.into_error("delete", &path))? {
                intake.report(fault.into_error("delete", &path));
                if self.next.is_none() {
                    self.kept.begin()?;
                }
                self.kept.remember(&[found.fingerprint(&self.tree.target)]);
            }
        }
        self.state.remove(TAKEN_KEY);
        Ok(())
    }
}

/// `None` if the file is not, or did not stay, as it was listed.
async fn read(remote: &mut impl Remote, found: &Found, contents: &Contents) -> Outcome<Option<Content>> {
    let (path, mut download) = (found.path(), Download::new(contents));
    remote.download(&path, &mut download).await?;
    if remote.stat(&path).await? != Some(found.file.facts) {
        return Ok(None);
    }
    Ok(Some(download.finish().await?))
}

impl<D: Dialer> Source for Getting<D> {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let progress = self.step(intake).await;
        if progress.is_err() {
            (self.next, self.waiting) = (None, Vec::new());
        }
        self.tree.connection.after(progress)
    }
}
