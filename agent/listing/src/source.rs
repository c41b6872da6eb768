//! Turns pages into items, and remembers them in the same commit.

use std::cmp::Reverse;

use jiff::Timestamp;
use weir_api::prelude::*;
use weir_record::Writer;

use crate::{Entry, Lister, Next, Seen};

/// This many new entries are gathered and go on oldest first.
const GATHERED: usize = 4096;
/// Set once the first listing has ended.
const PAST_FIRST_KEY: &str = "past-first-listing.1";

pub struct Lists<L: Lister> {
    lister: L,
    route: Route,
    state: State,
    seen: Option<Seen>,
    first_window: Option<Duration>,
    writer: Option<Writer>,
    is_listing: bool,
    /// Older entries are remembered without being listed.
    earliest: i64,
    fresh: Vec<Entry<L::Detail>>,
    /// Whether `fresh` is sorted, the oldest last, and going out.
    is_sending: bool,
    /// How the listing has ended, which counts once `fresh` is out.
    end: Option<Result<Next>>,
}

impl<L: Lister> Lists<L> {
    pub fn new(
        lister: L,
        route: Route,
        state: State,
        tracks: bool,
        first_window: Option<Duration>,
        writer: Option<Writer>,
    ) -> Self {
        let seen = tracks.then(|| Seen::new(state.clone()));
        let (is_listing, earliest, fresh, is_sending, end) = Default::default();
        Self { lister, route, state, seen, first_window, writer, is_listing, earliest, fresh, is_sending, end }
    }

    fn begin(&mut self) -> Result<()> {
        self.earliest = i64::MIN;
        if let Some(window) = self.first_window
            && self.state.get::<bool>(PAST_FIRST_KEY)?.is_none()
        {
            self.earliest = Timestamp::now().checked_sub(window).unwrap_or(Timestamp::MIN).as_millisecond();
        }
        self.seen.as_mut().map_or(Ok(()), Seen::begin)
    }

    async fn gather(&mut self, intake: &Intake) -> Result<Next> {
        let is_first = !std::mem::replace(&mut self.is_listing, true);
        if is_first {
            self.begin()?;
        }
        let page = self.lister.page(is_first).await?;
        page.faults.iter().for_each(|fault| intake.report(fault));
        let Some(seen) = &mut self.seen else {
            self.fresh.extend(page.entries.into_iter().filter(|entry| entry.is_due));
            return Ok(page.next);
        };
        // When full, the listing still runs to its end, so that what is gone makes room.
        let has_room = seen.check_room().map_err(|error| intake.report(error)).is_ok();
        let mut too_old = Vec::new();
        for entry in page.entries {
            match !seen.meet(entry.fingerprint) && entry.is_due && has_room {
                true if entry.modified < self.earliest => too_old.push(entry.fingerprint),
                true => self.fresh.push(entry),
                false => {}
            }
        }
        seen.remember(&too_old);
        Ok(page.next)
    }

    fn send(&mut self, intake: &mut Intake) -> Result<()> {
        let mut sent = Vec::new();
        if let Some(writer) = &self.writer {
            let (mut item, mut set) = (Item::new(), None);
            for entry in std::mem::take(&mut self.fresh).iter().rev() {
                let mut record = self.lister.record(entry);
                let set = match &mut set {
                    Some(set) => set,
                    none => none.insert(writer.begin(&item, record.schema())?),
                };
                set.write(&mut record)?;
                sent.push(entry.fingerprint);
            }
            if let Some(set) = set {
                set.finish(&mut item)?;
                intake.push(item, self.route);
            }
        }
        while !intake.is_full()
            && let Some(entry) = self.fresh.pop()
        {
            let mut item = Item::new();
            self.lister.describe(&entry, &mut item);
            intake.push(item, self.route);
            sent.push(entry.fingerprint);
        }
        if let Some(seen) = &mut self.seen {
            seen.remember(&sent);
        }
        Ok(())
    }

    async fn step(&mut self, intake: &mut Intake) -> Result<Progress> {
        if !self.is_sending {
            let known = self.fresh.len();
            let mut next = self.gather(intake).await;
            if let Err(error) = self.lister.complete(&mut self.fresh[known..]).await {
                self.fresh.truncate(known);
                next = Err(error);
            }
            self.end = Some(next).filter(|next| !matches!(next, Ok(Next::Page)));
            if self.end.is_none() && self.fresh.len() < GATHERED {
                return Ok(Progress::More);
            }
            self.fresh.sort_by_key(|entry| Reverse(entry.modified));
        }
        self.send(intake)?;
        self.is_sending = !self.fresh.is_empty();
        let Some(end) = self.end.take_if(|_| !self.is_sending).transpose()? else { return Ok(Progress::More) };
        if let Some(seen) = self.seen.as_mut().filter(|_| end == Next::End) {
            seen.forget_unmet()?;
        }
        if self.first_window.is_some() {
            self.state.set(PAST_FIRST_KEY, &true);
        }
        Ok(Progress::CaughtUp)
    }
}

impl<L: Lister> Source for Lists<L> {
    fn polls(&self) -> bool {
        self.seen.is_none() || self.lister.polls()
    }

    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let progress = self.step(intake).await;
        if !matches!(progress, Ok(Progress::More)) {
            (self.is_listing, self.is_sending, self.fresh, self.end) = Default::default();
        }
        progress
    }

    async fn changed(&mut self) -> Result<()> {
        self.lister.changed().await
    }
}
