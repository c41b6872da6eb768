//! The fleet's state: kept in a database, and mirrored in the memory of every replica.
//!
//! Reading never touches the database. A write takes the database's one revision row as a lock, brings the mirror
//! up to date, decides, and commits. So writes are serial across replicas, none of them leads, and any may die at
//! any time. Large things are blobs, which are sealed and fetched when needed.

mod change;
mod postgresql;
mod schema;
mod sql;
mod sqlite;
mod state;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use tokio::sync::oneshot;

pub use self::change::{AuditEntry, Change};
pub use self::postgresql::Postgres;
use self::sql::Sql;
pub use self::state::{State, under};
use crate::error::{Error, Result};
use crate::model::{DAY, now};
use crate::vault::Vault;
use crate::wake::Wakers;

const CACHE_BYTES: usize = 96 << 20;
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

pub enum Database {
    Sqlite(PathBuf),
    Postgres(Box<Postgres>),
}

type Job = Box<dyn FnOnce(&mut Keeper) + Send>;

pub struct Store {
    jobs: mpsc::Sender<Job>,
    mirror: Arc<Mirror>,
    cache: Mutex<HashMap<String, Bytes>>,
    /// Held while a blob is fetched, so that a thousand devices that want it cause one query.
    fetching: tokio::sync::Mutex<()>,
    pub is_shared: bool,
}

#[derive(Default)]
struct Mirror {
    state: RwLock<State>,
    is_down: AtomicBool,
    commits: AtomicU64,
}

impl Store {
    pub async fn open(database: Database, vault: Arc<Vault>, wakers: Arc<Wakers>) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let is_shared = matches!(database, Database::Postgres(_));
        if let Database::Postgres(postgres) = &database {
            let (postgres, jobs) = (postgres.clone(), jobs.clone());
            thread::spawn(move || follow(&postgres, &jobs));
        }
        let mirror = Arc::new(Mirror::default());
        let mut keeper = Keeper { database, sql: None, failure: None, mirror: mirror.clone(), vault, wakers };
        thread::spawn(move || {
            for job in queue {
                if catch_unwind(AssertUnwindSafe(|| job(&mut keeper))).is_err() {
                    keeper.sql = None;
                }
            }
        });
        let store = Self { jobs, mirror, cache: Mutex::default(), fetching: tokio::sync::Mutex::new(()), is_shared };
        store.ask(|_, _| Ok(())).await?;
        Ok(store)
    }

    /// Not to be taken twice by one thread, nor held across an `await`.
    pub fn read(&self) -> RwLockReadGuard<'_, State> {
        self.mirror.state.read()
    }

    pub fn is_down(&self) -> bool {
        self.mirror.is_down.load(Relaxed)
    }

    pub fn commits(&self) -> u64 {
        self.mirror.commits.load(Relaxed)
    }

    /// Returns once the mirror has all that any replica has committed.
    pub async fn catch_up(&self) -> Result<()> {
        if self.is_shared { self.ask(|keeper, sql| keeper.catch_up(sql)).await } else { Ok(()) }
    }

    /// Runs `decide` on the newest state, and commits what it asks for unless it fails.
    pub async fn write<T: Send + 'static>(
        &self,
        decide: impl FnOnce(&State, &mut Change) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.ask(|keeper, sql| keeper.write(sql, decide)).await?
    }

    pub async fn blob(&self, name: String) -> Result<Bytes> {
        let fetch = move |keeper: &Keeper, sql: &mut dyn Sql| {
            let row = sql.run("SELECT sealed FROM blobs WHERE name = $1", &[name.as_str().into()])?.pop();
            let sealed = row.map(|mut row| row.bytes()).transpose()?;
            Ok(sealed.ok_or_else(|| Error::missing(&name)).and_then(|sealed| keeper.vault.unseal(&name, sealed)))
        };
        self.ask(fetch).await?.map(Bytes::from)
    }

    /// For a blob that is named by its hash, and so never changes.
    pub async fn cached_blob(&self, name: String) -> Result<Bytes> {
        let cached = || self.cache.lock().get(&name).cloned();
        if let Some(content) = cached() {
            return Ok(content);
        }
        let _turn = self.fetching.lock().await;
        if let Some(content) = cached() {
            return Ok(content);
        }
        let content = self.blob(name.clone()).await?;
        let mut cache = self.cache.lock();
        if cache.values().map(Bytes::len).sum::<usize>() + content.len() > CACHE_BYTES {
            cache.clear();
        }
        cache.insert(name, content.clone());
        Ok(content)
    }

    /// Entries with their ids, newest first.
    pub async fn audit(&self, before: u64, limit: u64) -> Result<Vec<(u64, AuditEntry)>> {
        self.ask(move |_, sql| {
            let statement = "SELECT id, body FROM audit WHERE id < $1 ORDER BY id DESC LIMIT $2";
            let rows = sql.run(statement, &[before.into(), limit.into()])?.into_iter();
            rows.map(|mut row| Ok((row.number()?, serde_json::from_str(&row.text()?).map_err(Error::database)?)))
                .collect()
        })
        .await
    }

    /// Forgets old deletions. A replica that was away for as long reloads everything when it reconnects.
    pub async fn prune(&self) -> Result<()> {
        let statement = "DELETE FROM records WHERE body = '' AND changed < $1";
        self.ask(move |_, sql| sql.run(statement, &[now().saturating_sub(DAY).into()]).map(drop)).await
    }

    async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Keeper, &mut dyn Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        drop(self.jobs.send(Box::new(|keeper| drop(answer.send(keeper.attempt(work))))));
        answered.await.map_err(|_| Error::internal("the server failed; see its log"))?
    }
}

/// Has the keeper catch up whenever a replica commits.
fn follow(postgres: &Postgres, jobs: &mpsc::Sender<Job>) {
    let is_queued = Arc::new(AtomicBool::new(false));
    loop {
        let outcome = postgres.listen(|| {
            if !is_queued.swap(true, Relaxed) {
                let is_queued = is_queued.clone();
                drop(jobs.send(Box::new(move |keeper| {
                    is_queued.store(false, Relaxed);
                    drop(keeper.attempt(|keeper, sql| keeper.catch_up(sql)));
                })));
            }
        });
        log::debug!("not listening to other replicas: {outcome:?}");
        thread::sleep(RECONNECT_PAUSE);
    }
}

/// The thread that owns the connection, and alone changes the mirror.
struct Keeper {
    database: Database,
    sql: Option<Box<dyn Sql>>,
    /// Why and when connecting last failed. Jobs that queued up meanwhile fail at once.
    failure: Option<(Error, Instant)>,
    mirror: Arc<Mirror>,
    vault: Arc<Vault>,
    wakers: Arc<Wakers>,
}

impl Keeper {
    /// After any failure the connection is dropped, and with it an open transaction.
    fn attempt<T>(&mut self, work: impl FnOnce(&Self, &mut dyn Sql) -> Result<T>) -> Result<T> {
        let outcome = self.connection().and_then(|mut sql| {
            let value = work(self, &mut *sql)?;
            self.sql = Some(sql);
            Ok(value)
        });
        self.mirror.is_down.store(outcome.is_err(), Relaxed);
        outcome
    }

    fn connection(&mut self) -> Result<Box<dyn Sql>> {
        match (self.sql.take(), &self.failure) {
            (Some(sql), _) => Ok(sql),
            (None, Some((error, at))) if at.elapsed() < RECONNECT_PAUSE => Err(error.clone()),
            (None, _) => self.connect().inspect_err(|error| self.failure = Some((error.clone(), Instant::now()))),
        }
    }

    /// Loads everything anew: the last commit may or may not have happened, and the database may be a restored one.
    fn connect(&self) -> Result<Box<dyn Sql>> {
        let mut sql = match &self.database {
            Database::Sqlite(path) => sqlite::connect(path),
            Database::Postgres(postgres) => postgres.connect(),
        }?;
        schema::migrate(&mut *sql)?;
        let mut state = State::default();
        for (kind, name, body, revision) in changes_since(&mut *sql, 0)? {
            state.apply(&kind, &name, &body, revision)?;
        }
        *self.mirror.state.write() = state;
        self.wakers.wake_all();
        Ok(sql)
    }

    fn catch_up(&self, sql: &mut dyn Sql) -> Result<()> {
        let known = self.mirror.state.read().revision;
        let changes = changes_since(sql, known)?;
        self.apply(changes.iter().map(|(kind, name, body, revision)| (&**kind, &**name, &**body, *revision)))
    }

    fn apply<'a>(&self, changes: impl Iterator<Item = (&'a str, &'a str, &'a str, u64)> + Clone) -> Result<()> {
        let mut state = self.mirror.state.write();
        for (kind, name, body, revision) in changes.clone() {
            state.apply(kind, name, body, revision)?;
        }
        drop(state);
        changes.for_each(|(kind, name, ..)| state::wake(&self.wakers, kind, name));
        Ok(())
    }

    /// The outer error is the database's, and the inner one a refusal by `decide`.
    fn write<T>(&self, sql: &mut dyn Sql, decide: impl FnOnce(&State, &mut Change) -> Result<T>) -> Result<Result<T>> {
        sql.script("BEGIN")?;
        let revision = sql::number(sql, "UPDATE revision SET number = number + 1 RETURNING number")?;
        self.catch_up(sql)?;
        let mut change = Change::default();
        let outcome = decide(&self.mirror.state.read(), &mut change);
        if outcome.is_err() || change.is_empty() {
            return sql.script("ROLLBACK").map(|()| outcome);
        }
        change.save(sql, &self.vault, revision)?;
        sql.commit()?;
        self.mirror.commits.fetch_add(1, Relaxed);
        self.apply(change.records.iter().map(|((kind, name), body)| (*kind, &**name, &**body, revision)))?;
        Ok(outcome)
    }
}

fn changes_since(sql: &mut dyn Sql, revision: u64) -> Result<Vec<(String, String, String, u64)>> {
    let rows = sql.run("SELECT kind, name, body, revision FROM records WHERE revision > $1", &[revision.into()])?;
    rows.into_iter().map(|mut row| Ok((row.text()?, row.text()?, row.text()?, row.number()?))).collect()
}
