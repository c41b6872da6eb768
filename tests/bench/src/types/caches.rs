//! The types of the family `caches`, on the agent's own cache and on Redis.

use serde_json::{Value, json};
use weir_rig::{Redis, free_port};

use super::Case;
use super::run::{Figure, Run};
use crate::inputs::Row;

fn detect(run: &Run, cache: Option<Value>) -> Option<Figure> {
    let mut detect = json!({ "type": "DetectDuplicate", "cache_entry_identifier": "${uuid}", "drop": ["duplicate"] });
    cache.into_iter().for_each(|cache| detect["distributed_cache_service"] = cache);
    run.pass(&run.text(), detect, "non-duplicate")
}

fn deduplicate(run: &Run, strategy: &str) -> Option<Figure> {
    let items = run.records(["[", ",", "]"], |rng, id| Row::new(rng, id, 5_000).json());
    let deduplicate = json!({
        "type": "DeduplicateRecord", "record_reader": "json", "record_writer": "json",
        "deduplication_strategy": strategy, "drop": ["duplicate"],
    });
    run.pass(&items, deduplicate, "non-duplicate")
}

pub const CASES: &[Case] = &[
    ("DetectDuplicate", |run| detect(run, None)),
    ("DetectDuplicate, MapCacheServer in the flow", |run| {
        let port = free_port();
        run.beside(json!({ "services": { "server": { "type": "MapCacheServer", "port": port } } }));
        detect(run, Some(json!({ "type": "MapCacheClientService", "server_hostname": "localhost", "server_port": port })))
    }),
    ("DetectDuplicate, Redis", |run| {
        let redis = Redis::start("");
        let address = format!("127.0.0.1:{}", redis.port);
        let pool = json!({ "type": "RedisConnectionPoolService", "connection_string": address });
        detect(run, Some(json!({ "type": "RedisDistributedMapCacheClientService", "redis_connection_pool": pool })))
    }),
    ("DeduplicateRecord, single", |run| deduplicate(run, "single")),
    ("DeduplicateRecord, multiple", |run| deduplicate(run, "multiple")),
    ("PutDistributedMapCache", |run| {
        let put = json!({ "type": "PutDistributedMapCache", "cache_entry_identifier": "${filename}" });
        (!run.is_large).then(|| run.pass(&run.text(), put, "success"))?
    }),
    ("FetchDistributedMapCache", |run| {
        let fetch = json!({ "type": "FetchDistributedMapCache", "cache_entry_identifier": "${uuid}", "drop": ["success"] });
        run.pass(&run.text(), fetch, "not-found")
    }),
    ("DistributedMapCacheLookupService", |run| {
        let lookup = json!({
            "type": "LookupAttribute", "lookup_service": { "type": "DistributedMapCacheLookupService" },
            "dynamic": { "found": "${uuid}" }, "drop": ["matched"],
        });
        run.pass(&run.text(), lookup, "unmatched")
    }),
    ("Notify", |run| {
        run.pass(&run.text(), json!({ "type": "Notify", "release_signal_identifier": "${filename}" }), "success")
    }),
    ("Wait", |run| {
        let wait = json!({
            "type": "Wait", "release_signal_identifier": "${filename}", "expiration_duration": "0 sec", "drop": ["success"],
        });
        run.pass(&run.text(), wait, "expired")
    }),
];
