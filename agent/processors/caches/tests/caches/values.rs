use weir_processors_caches::{FetchDistributedMapCache, PutDistributedMapCache};

use crate::support::*;

#[test]
fn an_original_is_kept_and_several_values_go_in_attributes() {
    let fetch = "put_cache_value_in_attribute: v, max_length_to_put_in_attribute: 3";
    let mut running = storing("cache_update_strategy: keeporiginal", fetch, "", "");
    for (key, value) in [("a", "größer"), ("a", "later"), ("b", "x")] {
        running.feed_with(value, &[("put", key)]);
    }
    let out = running.settle();
    assert_eq!(out.texts("stored"), ["größer", "x"]);
    assert_eq!(out.one("refused").attribute("cached"), "false");
    running.restart();
    running.feed_with("content", &[("get", "a, b")]);
    running.feed_with("", &[("get", "a,c")]);
    let out = running.settle();
    let found = out.one("found");
    assert_eq!([&*found.text(), found.attribute("v.a"), found.attribute("v.b")], ["content", "grö", "x"]);
    assert_eq!(out.on("missing").len(), 1);
}

#[test]
fn a_large_value_comes_back_whole() {
    let (mut running, value) = (storing("", "", "", ""), "0123456789".repeat(90_000));
    running.feed_with(&value, &[("put", "k")]);
    running.settle();
    running.restart();
    running.feed_with("", &[("get", "k")]);
    assert!(running.settle().one("found").text() == value);
}

#[test]
fn empty_and_oversized_content_is_refused() {
    let put =
        rig(PutDistributedMapCache::DESCRIPTOR).set("Cache Entry Identifier", "k").set("Max cache entry size", "3 B");
    let out = put.input("").input("abc").input("abcd").run();
    assert_eq!(out.texts("failure"), ["", "abcd"]);
    assert_eq!(out.one("success").attribute("cached"), "true");
}

#[test]
fn several_keys_need_an_attribute() {
    let fetch = rig(FetchDistributedMapCache::DESCRIPTOR);
    assert!(fetch.clone().set("Cache Entry Identifier", "a,b").problems().contains("several keys need"));
    assert_eq!(fetch.input_with("kept", &[("hash.value", "a,b")]).run().texts("failure"), ["kept"]);
}
