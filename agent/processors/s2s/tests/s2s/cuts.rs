//! A link that is cut at any step, or damages data, loses nothing.

use crate::nifi::Site;
use crate::relay::{Fault, Relay};
use crate::support::*;

/// Runs `transfer` with the link cut at each message in turn, from discovery to the last word. It is given three new
/// items, and returns all that have arrived.
fn cut_everywhere(relay: &Relay, mut transfer: impl FnMut(&str) -> String) {
    for step in 0.. {
        relay.arm(Fault::Cut { after: step / 2, midway: step % 2 == 1 });
        let items = [100, 400, 700].map(|size| (size + step).to_string());
        let arrived = transfer(&items.join(","));
        let has = |wanted: &str| arrived.split(',').any(|size| size == wanted);
        assert!(items.iter().all(|item| has(item)) && !has("damaged"), "step {step}: {arrived}");
        // A source goes on polling, so its messages have no end.
        if !relay.has_struck() || step == 60 {
            assert!(step >= 16, "only {step} cuts were tried");
            break;
        }
    }
}

fn site_behind(relay: &Relay) -> (Site, String) {
    let site = Site::start(false);
    let (http, raw) = (relay.to(site.http), relay.to(site.raw));
    site.tell("peers", &format!("{http} {raw}"));
    (site, url(http, false))
}

fn behind(relay: &Relay, transport: &str, listening: Listening) -> (Listening, String) {
    if transport == "HTTP" {
        let url = url(relay.to(listening.http), false);
        return (listening, url);
    }
    let url = announcing(relay.to(listening.raw));
    (listening, url)
}

fn send(url: &str, transport: &str, items: &str) {
    let agent = with_items(put(url, transport).set("port", crate::nifi::PORT_ID), items).unwired("failure").start();
    assert_eq!(sizes(&agent.wait_for("success", items.split(',').count())), items);
    agent.stop();
}

fn receive(site: &Site, url: &str, transport: &str, items: &str) -> String {
    site.tell("offer", items);
    let agent = get(url, transport).start();
    agent.wait_until("the site has dropped its copies", |_| site.has_nothing_to_offer());
    agent.wait_until("the items are through", |agent| sizes(&agent.outputs()).contains(items));
    sizes(&agent.stop())
}

#[test]
fn sending_to_nifi() {
    for transport in TRANSPORTS {
        let relay = Relay::default();
        let (site, url) = site_behind(&relay);
        relay.arm(Fault::Damage);
        send(&url, transport, "50,60");
        assert_eq!((relay.has_struck(), site.taken().as_str()), (true, "50,60"));
        cut_everywhere(&relay, |items| {
            send(&url, transport, items);
            site.taken()
        });
    }
}

#[test]
fn receiving_from_nifi() {
    for transport in TRANSPORTS {
        let relay = Relay::default();
        let (site, url) = site_behind(&relay);
        for items in ["50,60", "50,600000"] {
            relay.arm(Fault::Damage);
            assert_eq!((receive(&site, &url, transport, items).as_str(), relay.has_struck()), (items, true));
        }
        cut_everywhere(&relay, |items| receive(&site, &url, transport, items));
    }
}

#[test]
fn listening() {
    for transport in TRANSPORTS {
        let relay = Relay::default();
        let (mut listening, url) =
            behind(&relay, transport, listen(|rig| rig.set("Input Ports", crate::nifi::PORT_ID)));
        relay.arm(Fault::Damage);
        send(&url, transport, "50,60");
        assert_eq!((relay.has_struck(), sizes(&listening.agent.settle()).as_str()), (true, "50,60"));
        cut_everywhere(&relay, |items| {
            send(&url, transport, items);
            sizes(&listening.agent.settle())
        });
    }
}

#[test]
fn serving_an_output_port() {
    for transport in TRANSPORTS {
        let relay = Relay::default();
        let (listening, url) = behind(&relay, transport, listen(|rig| rig.set("Output Port", OUTPUT_ID).connected()));
        let mut served = 0;
        let mut transfer = |items: &str| {
            items.split(',').for_each(|size| feed(&listening.agent, size));
            served += items.split(',').count();
            let agent = get(&url, transport).set("port", OUTPUT_ID).start();
            listening.agent.wait_for("sent", served);
            let has_all = |arrived: String| items.split(',').all(|item| arrived.split(',').any(|size| size == item));
            agent.wait_until("the items are through", |agent| has_all(sizes(&agent.outputs())));
            sizes(&agent.stop())
        };
        relay.arm(Fault::Damage);
        assert_eq!((transfer("50,60").as_str(), relay.has_struck()), ("50,60", true));
        // Over HTTP, what is cut off comes back only when its transaction expires.
        if transport == "RAW" {
            cut_everywhere(&relay, transfer);
        }
    }
}
