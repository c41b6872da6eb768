use weir_processors_caches::DetectDuplicate;
use weir_rig::free_port;

use crate::support::*;

#[test]
fn keys_are_remembered_across_a_power_cut() {
    let mut running = detecting("", "");
    running.feed_with("one", &[("key", "a"), ("about", "the first")]);
    running.wait_until_safe();
    running.crash();
    running.feed_with("two", &[("key", "a")]);
    running.feed_with("three", &[("key", "b")]);
    let out = running.settle();
    assert_eq!(out.one("duplicate").text(), "two");
    assert_eq!(out.one("duplicate").attribute("original.flowfile.description"), "the first");
    assert_eq!(out.texts("new").last().unwrap(), "three");
}

#[test]
fn a_key_ages_off_and_an_empty_one_fails() {
    let twice = |age: &str| {
        let rig = rig(DetectDuplicate::DESCRIPTOR).set("Age Off Duration", age).input("no key");
        let out = rig.input_with("", &[("hash.value", "a")]).input_with("", &[("hash.value", "a")]).run();
        ["non-duplicate", "duplicate", "failure"].map(|route| out.on(route).len())
    };
    assert_eq!((twice("0 sec"), twice("1 hour")), ([2, 0, 1], [1, 1, 1]));
}

#[test]
fn only_looking_needs_a_cache_that_others_fill() {
    let problems = rig(DetectDuplicate::DESCRIPTOR).set("Cache The Entry Identifier", false).problems();
    assert!(problems.contains("needs a cache service"), "{problems}");
}

fn own_server(settings: &str) -> String {
    let port = free_port();
    format!(
        "services:
  cache: {{ type: DistributedMapCacheClientService, server_hostname: localhost, server_port: {port} }}
  server: {{ type: DistributedMapCacheServer, port: {port}, {settings} }}"
    )
}

#[test]
fn a_server_in_the_flow_is_used_directly() {
    // Over the network, nothing would fit.
    exercise(&own_server("maximum_read_size: 0 B"));
}

#[test]
fn a_full_server_evicts() {
    let services = own_server("maximum_cache_entries: 2, eviction_strategy: FIFO");
    let mut running = detecting("distributed_cache_service: cache", &services);
    for key in ["a", "b", "c", "c", "a"] {
        running.feed_with(key, &[("key", key)]);
        running.settle();
    }
    assert_eq!(running.stop().texts("new"), ["a", "b", "c", "a"]);
}
