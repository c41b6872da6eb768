//! Where keys come from, and when they are fetched again.

mod environment;
mod files;
mod role;
mod services;

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use parking_lot::Mutex;
use weir_api::prelude::*;

pub use self::services::{AwsCredentialsProviderControllerService, AwsCredentialsService, KeyProperties};
use crate::signing::Keys;

/// Keys without a known end are looked up this often, since a file may be replaced.
const LOOK_AGAIN: Duration = Duration::from_secs(300);
const RENEW_BEFORE: Duration = Duration::from_secs(300);
const RETRY_RENEWAL: Duration = Duration::from_secs(30);

/// Keys, and how long they last if they are temporary.
struct Grant {
    keys: Keys,
    lifetime: Option<Duration>,
}

impl Grant {
    fn lasting(keys: Keys) -> Self {
        Self { keys, lifetime: None }
    }

    /// `now` is the time of whoever issued them, since ours may be wrong.
    fn temporary([id, secret, token, expiry]: [&str; 4], now: Option<Timestamp>) -> Result<Self> {
        if id.is_empty() || secret.is_empty() {
            return Err(Error::unavailable("the answer holds no keys"));
        }
        let left = |end: Timestamp| end.duration_since(now.unwrap_or_else(Timestamp::now)).try_into().ok();
        let token = Some(token.to_owned()).filter(|token| !token.is_empty());
        Ok(Self {
            keys: Keys { id: id.into(), secret: secret.into(), token },
            lifetime: expiry.parse().ok().and_then(left),
        })
    }
}

struct Kept {
    keys: Arc<Keys>,
    renewal: Instant,
    end: Instant,
}

type Fetch = Box<dyn Fn() -> Result<Grant> + Send + Sync>;

/// What the credential services provide.
pub struct Identity {
    /// Absent if requests go unsigned.
    fetch: Option<Fetch>,
    kept: Mutex<Option<Kept>>,
}

impl Identity {
    fn new(fetch: impl Fn() -> Result<Grant> + Send + Sync + 'static) -> Self {
        Self { fetch: Some(Box::new(fetch)), kept: Mutex::default() }
    }

    fn fixed(keys: Keys) -> Self {
        Self::new(move || Ok(Grant::lasting(keys.clone())))
    }

    pub fn anonymous() -> Self {
        Self { fetch: None, kept: Mutex::default() }
    }

    /// It may block. A failure is never the fault of an item.
    pub fn keys(&self) -> Result<Option<Arc<Keys>>> {
        let Some(fetch) = &self.fetch else { return Ok(None) };
        let (mut kept, now) = (self.kept.lock(), Instant::now());
        if kept.as_ref().is_none_or(|kept| now >= kept.renewal) {
            match (fetch(), &mut *kept) {
                (Ok(Grant { keys, lifetime }), kept) => {
                    let usable = lifetime.map_or(LOOK_AGAIN, |lifetime| lifetime - RENEW_BEFORE.min(lifetime / 2));
                    let end = now + lifetime.unwrap_or(LOOK_AGAIN);
                    *kept = Some(Kept { keys: Arc::new(keys), renewal: now + usable, end });
                }
                (Err(error), Some(kept)) if Instant::now() < kept.end => {
                    log::warn!("cannot renew the AWS credentials, which are still good: {error}");
                    kept.renewal = kept.end.min(Instant::now() + RETRY_RENEWAL);
                }
                (Err(error), _) => return Err(Error::unavailable(error).context("cannot get AWS credentials")),
            }
        }
        Ok(kept.as_ref().map(|kept| kept.keys.clone()))
    }

    /// Gives up keys that a service has refused.
    pub fn forget(&self) {
        *self.kept.lock() = None;
    }
}
