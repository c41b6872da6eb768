//! The delivery suite, with our own client and server at the two ends.

use weir_rig::free_port;
use weir_testkit::Delivery;

use crate::support::*;

#[test]
fn putting() {
    for transport in TRANSPORTS {
        let site = listen(|rig| rig.set("Input Ports", crate::nifi::PORT_ID));
        let (port, url): (_, fn(u16) -> String) =
            if transport == "RAW" { (site.raw, announcing) } else { (site.http, |port| url(port, false)) };
        let rig = |port| put(&url(port), transport).set("port", crate::nifi::PORT_ID).set("timeout", "1 sec");
        Delivery::sink(port, rig, || site.agent.outputs().texts("success").concat()).run();
    }
}

#[test]
fn getting() {
    let site = listen(|rig| rig.set("Output Port", OUTPUT_ID).connected());
    let rig = |port| get(&announcing(port), "RAW").set("port", OUTPUT_ID).set("timeout", "1 sec");
    Delivery::source(site.raw, rig, |message| site.agent.feed(message)).run();
}

#[test]
fn listening() {
    let send = |port, items: &[String]| {
        let client = put(&announcing(port), "RAW").set("port", crate::nifi::PORT_ID);
        let agent = items.iter().fold(client, |rig, item| rig.input(item)).start();
        agent.wait_until("it has tried", |agent| {
            !agent.status().faults.is_empty() || agent.outputs().on("success").len() == items.len()
        });
        agent.stop().on("success").len()
    };
    let rig = weir_testkit::Rig::new(weir_processors_s2s::ListenSiteToSite::DESCRIPTOR);
    let rig = rig.set("Listening Port", free_port()).set("Input Ports", crate::nifi::PORT_ID);
    Delivery::listener(|port| rig.clone().set("RAW Port", port), send).run();
}
