//! The output port of ListenSiteToSite, with NiFi's client and with ours.

use weir_processors_s2s::ListenSiteToSite;
use weir_testkit::Rig;

use crate::nifi::ask;
use crate::support::*;

fn offering(rig: Rig, sizes: &str) -> Rig {
    with_items(rig.set("Output Port", "out"), sizes)
}

#[test]
fn gives_to_nifis_client_in_every_mode() {
    for tls in [false, true] {
        for (transport, compress) in modes() {
            let Listening { agent, http, .. } = listen(|rig| secured(offering(rig, SIZES), tls.then(|| &CA.server)));
            let command = format!("receive {} {transport} {compress} {} 2", url(http, tls), key_store(tls));
            let mut batches = Vec::new();
            agent.wait_until("all is taken", |_| {
                batches.extend(ask(&command).split_terminator(';').map(str::to_owned));
                batches.join(",").len() >= SIZES.len()
            });
            assert_eq!(batches.join(","), SIZES, "{command}");
            assert!(batches.iter().all(|batch| batch.split(',').count() <= 2), "{batches:?}");
            assert_eq!(agent.wait_for("sent", 7).on("sent").len(), 7);
        }
    }
}

#[test]
fn what_no_client_has_taken_outlasts_a_restart_and_a_bad_item_blocks_nothing() {
    let huge = "x".repeat(17 << 20);
    let Listening { mut agent, http, .. } =
        listen(|rig| with_items(offering(rig, "1").input_with("", &[("huge", &huge)]), "2"));
    agent.wait_until_safe();
    agent.restart();
    let client = get(&url(http, false), "RAW").set("port", "out").set("batch_size", "1 B").start();
    assert_eq!(sizes(&client.wait_for("success", 2)), "1,2");
    agent.wait_until("it is dead-lettered", |agent| agent.status().ledger.dead_lettered == 1);
}

#[test]
fn a_port_serves_one_direction_and_needs_its_input() {
    let Listening { agent: _agent, http, .. } = listen(|rig| rig.set("Output Port", crate::nifi::PORT_ID).connected());
    let sender = put(&url(http, false), "HTTP").set("port", crate::nifi::PORT_ID);
    with_items(sender, "1").start().wait_for_fault("the port is unknown");
    let rig = Rig::new(ListenSiteToSite::DESCRIPTOR).set("Listening Port", 1);
    for rig in [rig.clone().connected(), rig.set("Output Port", "out")] {
        assert!(rig.problems().contains("need each other"));
    }
}
