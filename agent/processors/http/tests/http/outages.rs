//! InvokeHTTP and servers that fail.

use std::io::Write;
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use weir_api::Dialect;
use weir_http::testing::{FakeServer, reply};
use weir_net::testing::free_port;

use crate::support::*;

#[test]
fn a_gateway_that_refuses_everything_for_a_while_gets_everything_afterwards() {
    for status in [401, 403, 404, 502] {
        let is_mended = Arc::new(AtomicBool::new(false));
        let (seen, mut mended) = (is_mended.clone(), false);
        let server = FakeServer::start(move |heard| {
            // Mended at the first item's turn: a later one that is tried in between would overtake it.
            mended |= seen.load(Ordering::Relaxed) && heard.body == b"a";
            reply(if mended { 200 } else { status }, &[], "")
        });
        let mut agent = uplink(&server.url).input("a").input("b").input("c").start();
        agent.wait_for_fault(&format!("answered {status}"));
        agent.wait_until("later items were tried too", |_| bodies(&server).contains(&"c".into()));
        agent.restart();
        is_mended.store(true, Ordering::Relaxed);
        agent.settle();
        let out = agent.stop();
        assert_eq!(out.texts("Original"), ["a", "b", "c"]);
        assert!(out.dead_letters().is_empty());
    }
}

#[test]
fn an_imported_loop_waits_in_place_for_a_server_that_is_away() {
    let port = free_port();
    let rig = invoke("POST", &format!("http://127.0.0.1:{port}/contentListener")).dialect(Dialect::Java);
    let mut agent = rig.looped("Failure").looped("Retry").input("a").input("b").start();
    agent.wait_for_fault("refused");
    let listener = Listening::start_on(port, |rig| rig);
    agent.settle();
    assert_eq!(listener.agent.wait_for("success", 2).texts("success"), ["a", "b"]);
}

#[test]
fn retry_after_is_waited_for() {
    for status in [429, 503] {
        let (times, heard_at) = mpsc::channel();
        let mut statuses = [status].into_iter();
        let server = FakeServer::start(move |_| {
            times.send(Instant::now()).unwrap();
            reply(statuses.next().unwrap_or(200), &["Retry-After: 1"], "")
        });
        uplink(&server.url).input("a").input("b").run();
        assert_eq!(bodies(&server), ["a", "a", "b"]);
        let first = heard_at.recv().unwrap();
        assert!(heard_at.recv().unwrap() - first >= Duration::from_secs(1));
    }
}

#[test]
fn an_invalid_item_is_dead_lettered_with_the_reason() {
    let server = FakeServer::start(|heard| reply(if heard.body == b"bad" { 400 } else { 200 }, &[], "no such field"));
    let out = uplink(&server.url).input("a").input("bad").input("b").run();
    assert_eq!(out.texts("Original"), ["a", "b"]);
    let [letter] = out.dead_letters() else { panic!("{out:?}") };
    assert_has(letter.attribute("dead.letter.reason"), "answered 400");
    assert_eq!(letter.attribute("invokehttp.response.body"), "no such field");
}

#[test]
fn an_item_that_always_fails_stays_queued_and_holds_up_no_other() {
    let (hang_up, silence) = (String::new(), "HTTP/1.1 ".to_owned());
    for answer in [reply(500, &[], ""), reply(200, &["Content-Encoding: gzip"], "this is not gzip"), hang_up, silence] {
        let server = FakeServer::start(move |it| if it.body == b"bad" { answer.clone() } else { reply(200, &[], "") });
        let rig = invoke("POST", &server.url).unwired("Retry").set("Read Timeout", "200 ms").set("penalty", "1 hour");
        let agent = rig.input("bad").input("a").input("b").start();
        agent.wait_for("Original", 2);
        agent.wait_for("Response", 2);
        let out = agent.stop();
        assert_eq!((out.on("Original").len(), out.ledger.queued, out.dead_letters().len()), (2, 1, 0));
    }
}

#[test]
fn silent_deaf_and_dribbling_servers_time_out_and_lose_nothing() {
    let (head, body) = ("HTTP/1.1 200 OK\r\nSlow: ", "HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n");
    for (size, dribble) in [(1, None), (8 << 20, None), (1, Some(head)), (1, Some(body))] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        if let Some(start) = dribble {
            let listener = listener.try_clone().unwrap();
            thread::spawn(move || {
                let (mut stream, mut next) = (listener.accept().unwrap().0, start);
                while stream.write_all(next.as_bytes()).is_ok() {
                    next = "a";
                    thread::sleep(Duration::from_millis(50));
                }
            });
        }
        let rig = invoke("POST", &url).set_all(&[("Read Timeout", "200 ms"), ("Socket Write Timeout", "200 ms")]);
        let agent = rig.unwired("Retry").input(vec![0; size]).start();
        agent.wait_for_fault("timed out");
        let ledger = agent.stop().ledger;
        assert_eq!((ledger.delivered, ledger.queued), (0, 1));
    }
}

#[test]
fn a_clean_stop_waits_for_the_answer_and_repeats_nothing() {
    let server = FakeServer::start(|_| {
        thread::sleep(Duration::from_millis(100));
        reply(200, &[], "")
    });
    let mut agent = uplink(&server.url).input("a").input("b").input("c").start();
    agent.wait_until("a request is under way", |_| !server.heard().is_empty());
    agent.restart();
    agent.settle();
    assert_eq!(bodies(&server), ["a", "b", "c"]);
}
