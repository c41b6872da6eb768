//! Against Redis.

use weir_net::testing::TestCa;
use weir_processors_caches::PutDistributedMapCache;
use weir_rig::{Redis, free_port, wait_until};
use weir_testkit::{Delivery, Rig};

use crate::support::*;

const USES: &str = "distributed_cache_service: cache,";

fn services(port: u16, pool: &str, cache: &str) -> String {
    format!(
        "services:
  cache: {{ type: RedisDistributedMapCacheClientService, redis_connection_pool: pool, {cache} }}
  pool: {{ type: RedisConnectionPoolService, connection_string: '127.0.0.1:{port}', {pool} }}"
    )
}

#[test]
fn a_standalone_server_does_it_all() {
    let redis = Redis::start("");
    let services = services(redis.port, "database_index: 2", "ttl: 1 hour");
    exercise(&services);
    assert_eq!(redis.ask(&["-n", "2", "GET", "k"]), "a value");
    assert!((3000..=3600).contains(&redis.ask(&["-n", "2", "TTL", "a"]).parse().unwrap()));
    assert_eq!(redis.ask(&["-n", "2", "EXISTS", "s"]), "0");
    crate::records::a_failed_item_marks_nothing("distributed_map_cache_client: cache", &services);
}

#[test]
fn a_wrong_password_holds_the_queue_and_tls_works() {
    let (ca, port) = (TestCa::new(), free_port());
    ca.issue("redis", &["127.0.0.1"]);
    let [certificate, key, authority] =
        ["redis.pem", "redis.key", "ca.pem"].map(|name| ca.path(name).display().to_string());
    let _redis = Redis::start(&format!(
        "tls-port {port}\ntls-cert-file {certificate}\ntls-key-file {key}\ntls-auth-clients no\n\
         user default off\nuser meter on >sesame ~* +@all"
    ));
    let tls =
        format!("username: meter, ssl_context_service: {{ type: SSLContextService, ca_certificate: '{authority}' }}");
    let running = detecting(USES, &services(port, &format!("{tls}, password: mistaken"), ""));
    running.feed_with("", &[("key", "a")]);
    assert!(!running.wait_for_fault("WRONGPASS").contains("mistaken"));
    assert_eq!(running.stop().ledger.queued, 1);
    exercise(&services(port, &format!("{tls}, password: sesame"), ""));
}

#[test]
fn sentinels_name_the_master() {
    let (first, second) = (Redis::start(""), Redis::start(""));
    let sentinel = Redis::start(&format!("sentinel monitor plant 127.0.0.1 {} 1\nrequirepass guard", first.port));
    let services =
        services(sentinel.port, "redis_mode: Sentinel, sentinel_master: plant, sentinel_password: guard", "");
    let running = storing("", "", USES, &services.replace("'127", &format!("'127.0.0.1:{},127", free_port())));
    running.feed_with("1", &[("put", "k")]);
    running.wait_for("stored", 1);
    assert_eq!(first.ask(&["GET", "k"]), "1");
    drop(first);
    sentinel.ask(&["-a", "guard", "SENTINEL", "REMOVE", "plant"]);
    sentinel.ask(&["-a", "guard", "SENTINEL", "MONITOR", "plant", "127.0.0.1", &second.port.to_string(), "1"]);
    running.feed_with("2", &[("put", "k")]);
    running.wait_for("stored", 2);
    assert_eq!(second.ask(&["GET", "k"]), "2");
}

#[test]
fn a_power_cut_after_the_mark_loses_no_item() {
    let redis = Redis::start("");
    let mut running = detecting(USES, &services(redis.port, "", ""));
    let mut keys = Vec::new();
    for key in ["a", "b", "c"] {
        running.block();
        running.feed_with(key, &[("key", key)]);
        wait_until("the key is marked", || redis.ask(&["EXISTS", key]) == "1");
        running.crash();
        running.unblock();
        keys.push(key);
        let mut new = running.settle().texts("new");
        new.dedup();
        assert_eq!(new, keys);
    }
    running.feed_with("again", &[("key", "b")]);
    assert_eq!(running.settle().texts("duplicate"), ["again"]);
}

#[test]
fn a_power_cut_after_a_signal_is_used_up_loses_no_release() {
    let redis = Redis::start("");
    redis.ask(&["SET", "s", r#"{"counts":{"default":1}}"#]);
    let mut running = signalling("", "", USES, &services(redis.port, "", ""));
    running.block();
    running.feed_with("item", &[("id", "s")]);
    wait_until("the signal is used up", || redis.ask(&["EXISTS", "s"]) == "0");
    running.crash();
    running.unblock();
    assert_eq!(running.wait_for("released", 1).texts("released"), ["item"]);
}

#[test]
fn passes_the_delivery_suite() {
    let redis = Redis::start("");
    let put = |port| -> Rig {
        let address = format!("127.0.0.1:{port}");
        let pool = [
            ("type", "RedisConnectionPoolService"),
            ("connection_string", &address),
            ("communication_timeout", "1 sec"),
        ];
        let cache = weir_processors_caches::RedisDistributedMapCacheClientService::DESCRIPTOR;
        rig(PutDistributedMapCache::DESCRIPTOR)
            .set("Cache Entry Identifier", "${filename}")
            .service("Distributed Cache Service", cache, &[])
            .service_of_service("Distributed Cache Service", "Redis Connection Pool", &pool)
    };
    Delivery::sink(redis.port, put, || redis.ask(&["KEYS", "*"])).unordered().run();
}
