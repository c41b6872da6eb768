//! Duplicates, signals and values in a cache: the agent's own, NiFi's or Redis. `docs/state-and-caches.md` is the guide.

mod cache;
mod client;
mod deduplicate_record;
mod detect_duplicate;
mod fetch_distributed_map_cache;
mod lookup_service;
mod map_cache_client_service;
mod map_cache_server;
mod notify;
mod put_distributed_map_cache;
mod redis_cache;
mod redis_connection;
mod runner;
mod signal;
mod wait;
mod wire;

pub use deduplicate_record::DeduplicateRecord;
pub use detect_duplicate::DetectDuplicate;
pub use fetch_distributed_map_cache::FetchDistributedMapCache;
pub use lookup_service::DistributedMapCacheLookupService;
pub use map_cache_client_service::MapCacheClientService;
pub use map_cache_server::MapCacheServer;
pub use notify::Notify;
pub use put_distributed_map_cache::PutDistributedMapCache;
pub use redis_cache::RedisDistributedMapCacheClientService;
pub use redis_connection::RedisConnectionPoolService;
pub use wait::Wait;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    DeduplicateRecord::DESCRIPTOR,
    DetectDuplicate::DESCRIPTOR,
    DistributedMapCacheLookupService::DESCRIPTOR,
    FetchDistributedMapCache::DESCRIPTOR,
    MapCacheClientService::DESCRIPTOR,
    MapCacheServer::DESCRIPTOR,
    Notify::DESCRIPTOR,
    PutDistributedMapCache::DESCRIPTOR,
    RedisConnectionPoolService::DESCRIPTOR,
    RedisDistributedMapCacheClientService::DESCRIPTOR,
    Wait::DESCRIPTOR,
];
