//! ListenSiteToSite, with NiFi's client and with ours.

use weir_processors_s2s::ListenSiteToSite;
use weir_testkit::Rig;

use crate::nifi::ask;
use crate::support::*;

#[test]
fn takes_from_nifis_client_in_every_mode() {
    for tls in [false, true] {
        for (transport, compress) in modes() {
            let Listening { agent, http, .. } = listen(|rig| secured(rig, tls.then(|| &CA.server)));
            let command = format!("send {} {transport} {compress} {} {SIZES};8", url(http, tls), key_store(tls));
            assert_eq!(ask(&command), "ok", "{command}");
            let outputs = agent.wait_for("success", 8);
            assert_eq!(sizes(&outputs), format!("{SIZES},8"));
            let origin = ["s2s.port.name", "s2s.user.dn"].map(|name| outputs.on("success")[0].attribute(name));
            assert_eq!(origin, ["input", if tls { "CN=localhost,O=weir" } else { "none" }]);
        }
    }
}

#[test]
fn a_transaction_of_many_large_items_arrives_whole() {
    let Listening { agent, http, .. } = listen(|rig| rig);
    let items = (530_000..530_034).map(|size| format!("{size},7")).collect::<Vec<_>>().join(",");
    assert_eq!(ask(&format!("send {} RAW false - {items}", url(http, false))), "ok");
    assert_eq!(sizes(&agent.wait_for("success", 68)), items);
}

#[test]
fn only_matching_certificates_are_let_in() {
    let pattern = |rig: Rig| rig.set("Authorized Subject DN Pattern", "CN=client, O=weir");
    let Listening { agent, http, raw } = listen(|rig| secured(pattern(rig), Some(&CA.server)));
    // A client that knows the RAW port need not ask for it.
    let site = format!(r#"{{"controller": {{"siteToSiteSecure": true, "remoteSiteListeningPort": {raw}}}}}"#);
    let shortcut = weir_http::testing::FakeServer::start(move |_| weir_http::testing::reply(200, &[], &site)).url;
    let stranger = CA.issue("stranger", &[]);
    for (url, transport) in [(shortcut, "RAW"), (url(http, true), "HTTP")] {
        let rig = Rig::new(weir_processors_s2s::PutSiteToSite::DESCRIPTOR).set("url", url).set("transport", transport);
        let rig = secured(rig.set("port", crate::nifi::PORT_ID), Some(&stranger));
        with_items(rig, "1").start().wait_for_fault("not authorized");
    }
    agent.wait_for_fault("CN=stranger,O=weir is not authorized");
    for transport in TRANSPORTS {
        with_items(put(&url(http, true), transport), "2").start().wait_for("success", 1);
    }
    assert_eq!(sizes(&agent.wait_for("success", 2)), "2,2");
    assert!(
        pattern(Rig::new(ListenSiteToSite::DESCRIPTOR).set("Listening Port", 1)).problems().contains("only with TLS")
    );
}

#[test]
fn a_full_flow_leaves_data_with_the_client_and_what_it_confirms_outlasts_a_power_cut() {
    for transport in TRANSPORTS {
        let Listening { mut agent, http, .. } = listen(|rig| rig);
        agent.block();
        agent.hold();
        let sender = with_items(put(&url(http, false), transport).set("peer_penalty", "20 ms"), "3").start();
        sender.wait_for_fault("destination is full");
        agent.release();
        sender.wait_for("success", 1);
        agent.crash();
        agent.unblock();
        assert_eq!(sizes(&agent.wait_for("success", 1)), "3");
    }
}
