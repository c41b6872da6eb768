//! A link that is cut at any step, or damages data, loses nothing.

use weir_http::testing::{FakeServer, reply};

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

fn listener_behind(relay: &Relay, transport: &str) -> (Listening, String) {
    let listening = listen(|rig| rig.set("Input Ports", crate::nifi::PORT_ID));
    if transport == "HTTP" {
        let url = url(relay.to(listening.http), false);
        return (listening, url);
    }
    let port = relay.to(listening.raw);
    let site = format!(r#"{{"controller": {{"siteToSiteSecure": false, "remoteSiteListeningPort": {port}}}}}"#);
    (listening, FakeServer::start(move |_| reply(200, &[], &site)).url)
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
    for (transport, after_damage) in [("RAW", "50,60"), ("HTTP", "damaged,60,50,60")] {
        let relay = Relay::default();
        let (site, url) = site_behind(&relay);
        relay.arm(Fault::Damage);
        assert_eq!((receive(&site, &url, transport, "50,60").as_str(), relay.has_struck()), (after_damage, true));
        cut_everywhere(&relay, |items| receive(&site, &url, transport, items));
    }
}

#[test]
fn listening() {
    for transport in TRANSPORTS {
        let relay = Relay::default();
        let (mut listening, url) = listener_behind(&relay, transport);
        relay.arm(Fault::Damage);
        send(&url, transport, "50,60");
        assert_eq!((relay.has_struck(), sizes(&listening.agent.settle()).as_str()), (true, "50,60"));
        cut_everywhere(&relay, |items| {
            send(&url, transport, items);
            sizes(&listening.agent.settle())
        });
    }
}
