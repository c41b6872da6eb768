//! What every cache can do.

use weir_api::Transaction;
use weir_api::prelude::*;

/// How often a change is tried while other clients keep getting in first.
const ATTEMPTS: usize = 20;

/// Makes the new value of a key from its old one. `None` is no entry.
pub type Change<'a> = dyn FnMut(Option<&[u8]>) -> Result<Option<Vec<u8>>> + 'a;

/// A remote one blocks, and must not be used on an actor's thread.
pub trait Cache: Send {
    fn get(&mut self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    /// `None` removes the key.
    fn set(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()>;

    fn contains(&mut self, key: &[u8]) -> Result<bool> {
        Ok(self.get(key)?.is_some())
    }

    /// Returns the value that was in the way.
    fn put_if_absent(&mut self, key: &[u8], value: &[u8]) -> Result<Option<Vec<u8>>> {
        match self.get(key)? {
            None => self.set(key, Some(value)).map(|()| None),
            found => Ok(found),
        }
    }

    /// Returns false, and changes nothing, if another client has changed the key meanwhile.
    fn try_update(&mut self, key: &[u8], change: &mut Change<'_>) -> Result<bool> {
        let new = change(self.get(key)?.as_deref())?;
        self.set(key, new.as_deref()).map(|()| true)
    }

    /// Whether it is time to commit.
    fn is_full(&self) -> bool {
        false
    }
}

pub fn update(cache: &mut dyn Cache, key: &[u8], change: &mut Change<'_>) -> Result<()> {
    for _ in 0..ATTEMPTS {
        if cache.try_update(key, change)? {
            return Ok(());
        }
    }
    Err(Error::unavailable("other clients of the cache keep changing the same key"))
}

impl Cache for Box<dyn Transaction> {
    fn get(&mut self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Transaction::get(&mut **self, key)
    }

    fn set(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        Transaction::set(&mut **self, key, value)
    }

    fn is_full(&self) -> bool {
        Transaction::is_full(&**self)
    }
}

/// What a cache client service provides.
pub struct CacheService {
    /// Makes a client, which connects when it is used.
    pub client: Box<dyn Fn() -> Box<dyn Cache> + Send + Sync>,
    /// The port, if the server is on this device and speaks NiFi's protocol.
    pub loopback_port: Option<u16>,
}

/// Evaluates a key, which may not be blank.
pub fn key_of<'a>(expression: &'a Expr, item: &'a Item, property: &str) -> Result<std::borrow::Cow<'a, str>> {
    Some(expression.text(item)?)
        .filter(|key| !key.trim().is_empty())
        .ok_or_else(|| Error::invalid(format!("the `{property}` of this item is empty")).penalize(true))
}
