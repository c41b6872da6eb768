use weir_api::Descriptor;
use weir_testkit::{Rig, Running};

pub fn types() -> Vec<&'static Descriptor> {
    use {weir_processors_caches as caches, weir_processors_json as json, weir_processors_lookup as lookup};
    [caches::COMPONENTS, json::COMPONENTS, lookup::COMPONENTS, weir_services_net::COMPONENTS].concat()
}

pub fn rig(descriptor: &'static Descriptor) -> Rig {
    Rig::new(descriptor).knowing(&types()).set("penalty", "1 ms")
}

/// A flow in which items with the attribute `go` reach a Notify, and those with `id` a Wait. The Wait's failures, which
/// are the former, and the Notify's, which are the latter, are dropped. `both` are settings of both.
pub fn signalling(wait: &str, notify: &str, both: &str, services: &str) -> Running {
    let flow = format!(
        "processors:
  feed: {{ type: Feed }}
  wait: {{ type: Wait, from: feed, release_signal_identifier: '${{id}}', drop: [failure], {both} {wait} }}
  notify: {{ type: Notify, from: feed, release_signal_identifier: '${{go}}', drop: [failure], {both} {notify} }}
  released: {{ type: Collect, from: wait.success }}
  expired: {{ type: Collect, from: wait.expired }}
  notified: {{ type: Collect, from: notify.success }}
{services}"
    );
    Running::flow(&flow, &types())
}

/// A flow that stores items with the attribute `put`, and fetches for those with `get`.
pub fn storing(put: &str, fetch: &str, both: &str, services: &str) -> Running {
    let flow = format!(
        "processors:
  feed: {{ type: Feed }}
  put: {{ type: PutDistributedMapCache, from: feed, cache_entry_identifier: '${{put}}', penalty: 1 ms, {both} {put} }}
  fetch: {{ type: FetchDistributedMapCache, from: feed, cache_entry_identifier: '${{get}}', drop: [failure], {both} {fetch} }}
  look: {{ type: LookupAttribute, from: fetch.success, dynamic: {{ looked: '${{get}}' }},
          lookup_service: {{ type: DistributedMapCacheLookupService, {both} }} }}
  stored: {{ type: Collect, from: put.success }}
  refused: {{ type: Collect, from: put.failure }}
  found: {{ type: Collect, from: [look.matched, look.unmatched] }}
  missing: {{ type: Collect, from: fetch.not-found }}
{services}"
    );
    Running::flow(&flow, &types())
}

/// A flow that sorts items by their attribute `key`.
pub fn detecting(settings: &str, services: &str) -> Running {
    let flow = format!(
        "processors:
  feed: {{ type: Feed }}
  detect: {{ type: DetectDuplicate, from: feed, cache_entry_identifier: '${{key}}', flowfile_description: '${{about}}', {settings} }}
  new: {{ type: Collect, from: detect.non-duplicate }}
  duplicate: {{ type: Collect, from: detect.duplicate }}
{services}"
    );
    Running::flow(&flow, &types())
}

/// Takes the service `cache` through all that a cache can do.
pub fn exercise(services: &str) {
    const USES: &str = "distributed_cache_service: cache,";
    let mut running = storing("", "", USES, services);
    running.feed_with("a value", &[("put", "k")]);
    running.settle();
    running.feed_with("", &[("get", "k")]);
    running.feed_with("", &[("get", "absent")]);
    let out = running.settle();
    assert_eq!((&*out.one("found").text(), out.one("found").attribute("looked")), ("a value", "a value"));
    assert_eq!(out.on("missing").len(), 1);
    running.stop();

    let mut running = detecting(USES, services);
    ["a", "b", "a"].into_iter().for_each(|key| running.feed_with(key, &[("key", key), ("about", "the first")]));
    let out = running.settle();
    assert_eq!(out.texts("new"), ["a", "b"]);
    assert_eq!(out.one("duplicate").attribute("original.flowfile.description"), "the first");
    running.stop();

    let mut running = signalling("target_signal_count: 2, wait_penalty_duration: 20 ms", "", USES, services);
    ["first", "second"].into_iter().for_each(|text| running.feed_with(text, &[("id", "s")]));
    (0..3).for_each(|_| running.feed_with("", &[("go", "s")]));
    running.wait_for("released", 1);
    assert_eq!(running.settle().texts("released"), ["first"]);
    running.feed_with("", &[("go", "s")]);
    running.wait_for("released", 2);
    running.stop();
}
