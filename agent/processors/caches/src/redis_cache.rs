//! RedisDistributedMapCacheClientService.

use weir_api::prelude::*;

use crate::cache::{Cache, CacheService, Change};
use crate::redis_connection::{Redis, call};
use crate::wire::Wire;

/// A cache in Redis, whose keys and values are those that NiFi would store. Values may have 16 MiB. Tested against Redis 7.
#[derive(Service)]
#[service(alias = "SimpleRedisDistributedMapCacheClientService")]
pub struct RedisDistributedMapCacheClientService {
    /// The server.
    #[property]
    redis_connection_pool: Service<Redis>,
    /// How long after it was stored an entry expires. 0 is never.
    #[property(name = "TTL", alias = "redis-cache-ttl", default = "0 secs")]
    time_to_live: Duration,
}

impl Provide for RedisDistributedMapCacheClientService {
    type Service = CacheService;

    fn provide(self, _setup: &mut Setup<'_>) -> Result<CacheService> {
        let millis = Some(self.time_to_live.as_millis()).filter(|millis| *millis > 0).map(|millis| millis.to_string());
        let client = move || {
            Box::new(RedisClient { redis: self.redis_connection_pool.clone(), millis: millis.clone(), wire: None }) as _
        };
        Ok(CacheService { client: Box::new(client), loopback_port: None })
    }
}

struct RedisClient {
    redis: Service<Redis>,
    /// The time to live.
    millis: Option<String>,
    wire: Option<Wire>,
}

impl RedisClient {
    fn call(&mut self, commands: &[&[&[u8]]]) -> Result<Vec<Option<Vec<u8>>>> {
        let mut wire = self.wire.take().map_or_else(|| self.redis.connect(), Ok)?;
        call(&mut wire, commands).inspect(|_| self.wire = Some(wire))
    }

    /// The reply to the last command.
    fn ask(&mut self, commands: &[&[&[u8]]]) -> Result<Option<Vec<u8>>> {
        Ok(self.call(commands)?.pop().flatten())
    }
}

fn setting<'a>(key: &'a [u8], value: Option<&'a [u8]>, millis: Option<&'a str>) -> Vec<&'a [u8]> {
    match (value, millis) {
        (None, _) => vec![b"DEL", key],
        (Some(value), None) => vec![b"SET", key, value],
        (Some(value), Some(millis)) => vec![b"SET", key, value, b"PX", millis.as_bytes()],
    }
}

impl Cache for RedisClient {
    fn get(&mut self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.ask(&[&[b"GET", key]])
    }

    fn set(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        self.call(&[&setting(key, value, self.millis.clone().as_deref())]).map(drop)
    }

    fn contains(&mut self, key: &[u8]) -> Result<bool> {
        Ok(self.ask(&[&[b"EXISTS", key]])?.is_some_and(|count| count == b"1"))
    }

    fn put_if_absent(&mut self, key: &[u8], value: &[u8]) -> Result<Option<Vec<u8>>> {
        let millis = self.millis.clone();
        let mut command = setting(key, Some(value), millis.as_deref());
        command.push(b"NX");
        let mut replies = self.call(&[&command, &[b"GET", key]])?;
        let found = replies.pop().flatten();
        Ok(found.filter(|_| replies == [None]))
    }

    fn try_update(&mut self, key: &[u8], change: &mut Change<'_>) -> Result<bool> {
        let old = self.ask(&[&[b"UNWATCH"], &[b"WATCH", key], &[b"GET", key]])?;
        let (new, millis) = (change(old.as_deref())?, self.millis.clone());
        Ok(self.ask(&[&[b"MULTI"], &setting(key, new.as_deref(), millis.as_deref()), &[b"EXEC"]])?.is_some())
    }
}
