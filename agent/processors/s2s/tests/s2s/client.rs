//! PutSiteToSite and GetSiteToSite against NiFi's server classes.

use std::net::TcpListener;
use std::sync::mpsc;

use weir_http::testing::{FakeServer, reply};
use weir_net::testing::Daemon;
use weir_rig::free_port;

use crate::nifi::{PORT_ID, Site};
use crate::support::*;

#[test]
fn sends_and_receives_in_every_mode() {
    for tls in [false, true] {
        for (transport, compress) in modes() {
            let site = Site::start(tls);
            let sender = with_items(put(&site.url, transport).set("compression", compress), SIZES).start();
            sender.wait_for("success", 7);
            assert_eq!(site.taken(), SIZES, "{transport} {compress} {tls}");

            site.tell("offer", SIZES);
            let receiver = get(&site.url, transport).set("compression", compress).set("batch_count", 5).start();
            let outputs = receiver.wait_for("success", 7);
            assert_eq!(sizes(&outputs), SIZES, "{transport} {compress} {tls}");
            assert_eq!(outputs.on("success")[0].attribute("s2s.port.id"), PORT_ID);
            receiver.wait_until("the site has dropped its copies", |_| site.has_nothing_to_offer());
        }
    }
}

#[test]
fn a_transaction_that_fills_the_site_is_delivered_and_the_next_waits() {
    for transport in TRANSPORTS {
        let site = Site::start(false);
        site.tell("fill", "");
        let agent = with_items(put(&site.url, transport).set("peer_penalty", "1 hour"), "1").start();
        agent.wait_for("success", 1);
        feed(&agent, "2");
        agent.wait_for_fault("destination is full");
        assert_eq!((site.taken().as_str(), sizes(&agent.stop()).as_str()), ("1", "1"));
    }
}

#[test]
fn what_the_site_has_dropped_outlasts_a_power_cut() {
    for transport in TRANSPORTS {
        let site = Site::start(false);
        let mut agent = get(&site.url, transport).start();
        agent.block();
        site.tell("offer", "1,2");
        agent.wait_until("the site has dropped its copies", |_| site.has_nothing_to_offer());
        agent.crash();
        agent.unblock();
        assert_eq!(sizes(&agent.wait_for("success", 2)), "1,2");
    }
}

#[test]
fn transactions_spread_over_the_living_nodes_of_a_cluster() {
    for transport in TRANSPORTS {
        let (one, two, dead) = (Site::start(false), Site::start(false), free_port());
        one.tell("peers", &format!("{},{dead},{} {},{dead},{}", one.http, two.http, one.raw, two.raw));
        let rig = put(&format!("{}, {}", url(dead, false), one.url), transport).set("batch_count", 1);
        with_items(rig, &["5"; 40].join(",")).start().wait_for("success", 40);
        let counts = [one, two].map(|site| site.taken().matches('5').count());
        assert!(counts[0] + counts[1] == 40 && !counts.contains(&0), "{counts:?}");
    }
}

#[test]
fn goes_through_a_proxy_with_a_login() {
    let proxy = Daemon::tinyproxy();
    for (transport, tls) in [("HTTP", false), ("HTTP", true), ("RAW", true)] {
        let site = Site::start(tls);
        let sender = |password| {
            let login = [("proxy_host", "127.0.0.1"), ("proxy_user", "gateway"), ("proxy_password", password)];
            with_items(put(&site.url, transport).set_all(&login).set("proxy_port", proxy.port), "9").start()
        };
        sender("wrong").wait_for_fault("answered 40");
        sender("sesame").wait_for("success", 1);
        assert_eq!(site.taken(), "9");
    }
}

#[test]
fn faults_name_their_cause() {
    let site = Site::start(false);
    let misnamed = || with_items(put(&site.url, "HTTP").set("port", "other"), "1");
    misnamed().start().wait_for_fault(r#"there is no input port "other"; the site offers ["port"]"#);
    misnamed().set("fallback_port_name", "port").start().wait_for("success", 1);
    get(&site.url, "RAW").set("port", PORT_ID.replace('1', "9")).start().wait_for_fault("the port is unknown");

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    site.tell("peers", &format!("{0} {0}", silent.local_addr().unwrap().port()));
    for transport in TRANSPORTS {
        with_items(put(&site.url, transport).set("timeout", "200 ms"), "1").start().wait_for_fault("timed out");
    }
    assert!(put("nifi.example.com", "RAW").problems().contains("must start with http"));
}

#[test]
fn an_item_that_no_site_would_take_does_not_block_the_queue() {
    let site = Site::start(false);
    let rig = with_items(put(&site.url, "RAW"), "1").input_with("", &[("huge", &"x".repeat(17 << 20))]);
    let agent = with_items(rig, "2").start();
    agent.wait_for("success", 2);
    assert_eq!((agent.wait_for("failure", 1).on("failure").len(), site.taken().as_str()), (1, "1,2"));
}

#[test]
fn the_remote_group_of_a_minifi_flow_receives_and_sends() {
    let site = Site::start(false);
    site.tell("offer", "1,2");
    let flow = format!(
        "MiNiFi Config Version: 3
Remote Process Groups:
  - name: NiFi
    url: {}
    timeout: 30 secs
    yield period: 10 sec
    Input Ports: [{{ id: {PORT_ID}, name: renamed, max concurrent tasks: 2 }}]
    Output Ports: [{{ id: 99999999-2222-3333-4444-555555555555, name: port }}]
Connections:
  - {{ id: c, source id: 99999999-2222-3333-4444-555555555555, destination id: {PORT_ID} }}",
        site.url
    );
    let agent = weir_testkit::Running::flow(&flow, weir_processors_s2s::COMPONENTS);
    agent.wait_until("the items are back", |_| ["1,2", "2,1"].contains(&site.taken().as_str()));
}

#[test]
fn a_transaction_ends_at_each_batch_limit() {
    for transport in TRANSPORTS {
        for (limit, value) in [("batch_count", "2"), ("batch_size", "15 B")] {
            let (site, items) = (Site::start(false), "10,10,10,10,10");
            let batches = || crate::nifi::ask(&format!("batches {}", site.http));
            site.tell("offer", items);
            let receiver = get(&site.url, transport).set(limit, value).start();
            receiver.wait_until("the site has dropped its copies", |_| site.has_nothing_to_offer());
            receiver.stop();
            assert_eq!(batches(), "[2, 2, 1]", "{transport} {limit}");

            with_items(put(&site.url, transport).set(limit, value), items).start().wait_for("success", 5);
            assert!(site.taken() == items && !batches().contains(['3', '4', '5']), "{transport} {}", batches());
        }
    }
}

#[test]
fn connects_through_the_named_interface() {
    for transport in TRANSPORTS {
        let site = Site::start(false);
        let sender = |name| with_items(put(&site.url, transport).set("local_network_interface", name), "4").start();
        sender("absent0").wait_for_fault(r#"network interface "absent0""#);
        sender("lo").wait_for("success", 1);
        assert_eq!(site.taken(), "4");
    }
}

#[test]
fn a_transaction_that_awaits_its_verdict_stays_out_of_the_flow_and_outlasts_a_power_cut() {
    let ((hang_up, hung_up), mut packets) = (mpsc::channel::<()>(), Some("\0\0\0\0\0\0\0\0\0\0\0\x02hi"));
    let site = FakeServer::start(move |heard| match heard.line.split_once(' ').unwrap() {
        ("DELETE", _) => hung_up.recv().map(|()| String::new()).unwrap_or_default(),
        ("POST", _) => reply(201, &["Location: /t"], ""),
        (_, path) if path.ends_with("flow-files") => reply(202, &[], packets.take().unwrap_or_default()),
        _ => {
            let port = heard.headers.get("Host").unwrap().rsplit(':').next().unwrap();
            let site = r#""controller": {"siteToSiteSecure": false, "remoteSiteHttpListeningPort": 1}"#;
            reply(200, &[], &format!(r#"{{{site}, "peers": [{{"hostname": "127.0.0.1", "port": {port}}}]}}"#))
        }
    });
    let mut agent = get(&site.url, "HTTP").set("port", PORT_ID).start();
    agent.wait_until("it asks for the verdict", |_| site.heard().iter().any(|it| it.line.starts_with("DELETE")));
    assert_eq!(agent.status().ledger.accepted, 0);
    agent.crash();
    drop(hang_up);
    assert_eq!(agent.wait_for("success", 1).texts("success"), ["hi"]);
}
