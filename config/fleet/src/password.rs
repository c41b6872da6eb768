//! Hashing passwords, and slowing down those who guess.

use std::collections::HashMap;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use hyper::StatusCode;
use parking_lot::Mutex;
use ring::pbkdf2;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use crate::error::{Error, Result};
use crate::vault::random;

/// OWASP's figure for PBKDF2 with SHA-256.
const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();
const SHORTEST: usize = 12;
const FREE_PER_ADDRESS: u32 = 5;
/// Higher, so that one stranger cannot lock a user out.
const FREE_PER_USER: u32 = 30;
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const MEMORY: Duration = Duration::from_secs(900);
const MOST_WAITING: usize = 16;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PasswordHash {
    rounds: NonZeroU32,
    salt: [u8; 16],
    hash: [u8; 32],
}

impl PasswordHash {
    fn new(password: &str, rounds: NonZeroU32) -> Self {
        let (salt, mut hash) = (random(), [0; 32]);
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, rounds, &salt, password.as_bytes(), &mut hash);
        Self { rounds, salt, hash }
    }

    /// For a password of 160 random bits, which no stretching could make harder to guess.
    pub fn of_generated(password: &str) -> Self {
        Self::new(password, NonZeroU32::MIN)
    }

    fn matches(&self, password: &str) -> bool {
        pbkdf2::verify(pbkdf2::PBKDF2_HMAC_SHA256, self.rounds, &self.salt, password.as_bytes(), &self.hash).is_ok()
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Guesser {
    From(IpAddr),
    At(String),
}

pub struct Passwords {
    /// The number of failures, and the time of the last.
    failures: Mutex<HashMap<Guesser, (u32, Instant)>>,
    /// One hash at a time, so that logins never take the processors from the devices.
    turn: Semaphore,
    waiting: Semaphore,
}

impl Default for Passwords {
    fn default() -> Self {
        Self { failures: Mutex::default(), turn: Semaphore::new(1), waiting: Semaphore::new(MOST_WAITING) }
    }
}

impl Passwords {
    pub async fn hash(&self, password: String) -> Result<PasswordHash> {
        if password.chars().count() < SHORTEST {
            return Err(Error::invalid(format_args!("a password needs at least {SHORTEST} characters")));
        }
        self.slowly(move || PasswordHash::new(&password, ROUNDS)).await
    }

    /// `known` is absent for an unknown user, who is refused in the same words and time.
    pub async fn verify(&self, user: &str, from: IpAddr, password: String, known: Option<PasswordHash>) -> Result<()> {
        let guessers = [(Guesser::From(from), FREE_PER_ADDRESS), (Guesser::At(user.to_owned()), FREE_PER_USER)];
        // Counted beforehand, so that guesses made side by side are not free.
        self.count(&guessers)?;
        let known = known.unwrap_or_else(|| PasswordHash { rounds: ROUNDS, salt: random(), hash: random() });
        if !self.slowly(move || known.matches(&password)).await? {
            return Err(Error::unauthenticated("the name or the password is wrong"));
        }
        let mut failures = self.failures.lock();
        for (guesser, _) in guessers {
            failures.entry(guesser).and_modify(|(count, _)| *count = count.saturating_sub(1));
        }
        Ok(())
    }

    fn count(&self, guessers: &[(Guesser, u32)]) -> Result<()> {
        let mut failures = self.failures.lock();
        failures.retain(|_, (count, last)| *count > 0 && last.elapsed() < MEMORY);
        let wait = guessers.iter().filter_map(|(guesser, free)| {
            let (count, last) = failures.get(guesser)?;
            let penalty = Duration::from_secs(15 << count.checked_sub(*free)?.min(8));
            penalty.min(LONGEST_WAIT).checked_sub(last.elapsed())
        });
        if let Some(seconds) = wait.max().map(|wait| wait.as_secs() + 1) {
            let message = format!("too many failed logins; try again in {seconds} s");
            return Err(Error { retry_after: Some(seconds), ..Error::new(StatusCode::TOO_MANY_REQUESTS, message) });
        }
        for (guesser, _) in guessers {
            let count = failures.get(guesser).map_or(0, |(count, _)| *count);
            failures.insert(guesser.clone(), (count + 1, Instant::now()));
        }
        Ok(())
    }

    async fn slowly<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let _place = self.waiting.try_acquire().map_err(|_| Error::busy("too many logins at once", 5))?;
        let _turn = self.turn.acquire().await;
        tokio::task::spawn_blocking(work).await.map_err(Error::internal)
    }
}
