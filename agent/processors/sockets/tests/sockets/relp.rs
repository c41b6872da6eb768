//! ListenRELP.

use std::io::{BufRead, BufReader, Read, Write};

use weir_processors_sockets::ListenRelp;
use weir_testkit::{Delivery, Rig};

use crate::support::*;

fn rig() -> Rig {
    on_loopback(ListenRelp::DESCRIPTOR)
}

#[test]
fn what_rsyslog_sends_outlasts_a_power_cut() {
    let (mut running, port) = listen(rig());
    let action = format!(
        r#"local3.* action(type="omrelp" target="127.0.0.1" port="{port}" action.resumeRetryCount="-1" action.resumeInterval="1")"#
    );
    let rsyslog = rsyslog(&format!("module(load=\"omrelp\")\n{action}"));
    let line = |number| format!("<155>Oct 11 22:14:15 pump app: {number}\n");
    running.block();
    let _sender = stream(rsyslog.port, (0..1000).map(line).collect::<String>());
    running.wait_until("some have come", |running| running.status().ledger.accepted > 200);
    running.crash();
    running.unblock();
    stream(rsyslog.port, line(1000));
    running.wait_until("each has come", |running| {
        let texts = running.outputs().texts("success");
        std::collections::BTreeSet::from_iter(texts.iter().map(|text| text.rsplit(' ').next())).len() == 1001
    });
    let out = running.stop();
    let first = &out.on("success")[0];
    assert_eq!(
        ["relp.command", "relp.txnr", "mime.type"].map(|name| first.attribute(name)),
        ["syslog", "2", "text/plain"]
    );
    assert!(first.attribute("relp.sender").starts_with("127.0.0.1:"));
}

#[test]
fn a_session_may_arrive_byte_by_byte() {
    let (running, port) = listen(rig());
    let mut sender = connect(port).unwrap();
    for byte in "1 open 14 relp_version=0\n2 syslog 3 a\nb\n3 syslog 0\n4 close 0\n".bytes() {
        sender.write_all(&[byte]).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    let answers = read_all(sender);
    assert!(answers.starts_with("1 rsp 56 200 OK\nrelp_version=0\n"), "{answers}");
    assert!(answers.ends_with("\n2 rsp 6 200 OK\n3 rsp 6 200 OK\n4 rsp 6 200 OK\n"), "{answers}");
    assert_eq!(running.wait_for("success", 2).texts("success"), ["a\nb", ""]);
}

#[test]
fn a_bad_frame_ends_the_connection_after_the_answers_to_the_good_ones() {
    for (frame, fault) in [("3 syslog 1 cc\n", "not speak RELP"), ("3 syslog 99999999999 c", "larger than 16 MB")] {
        let (running, port) = listen(rig().set("Max Batch Size", 9));
        let answers = read_all(stream(port, format!("1 syslog 1 a\n2 syslog 1 b\n{frame}")));
        assert_eq!(answers, "1 rsp 6 200 OK\n2 rsp 6 200 OK\n");
        running.wait_for_fault(fault);
        assert_eq!(running.wait_for("success", 1).texts("success"), ["a\nb"]);
    }
}

#[test]
fn nothing_is_acknowledged_while_it_cannot_be_stored() {
    let (mut running, port) = listen(rig());
    running.block();
    running.disk().cut_power_after(0);
    let mut sender = stream(port, "1 syslog 1 a\n");
    running.wait_until("it is taken in", |running| running.status().ledger.accepted == 1);
    sender.set_read_timeout(Some(std::time::Duration::from_millis(600))).unwrap();
    assert!(sender.read(&mut [0]).is_err());
    running.crash();
}

#[test]
fn passes_the_delivery_suite() {
    let send = |port, messages: &[String]| {
        let frames = messages.iter().zip(1..).map(|(text, number)| format!("{number} syslog {} {text}\n", text.len()));
        let sent = connect(port).and_then(|mut to| to.write_all(frames.collect::<String>().as_bytes()).map(|()| to));
        let Ok(from) = sent else { return 0 };
        let answers = BufReader::new(from).lines().take(messages.len()).map_while(Result::ok);
        answers.take_while(|answer| answer.ends_with("200 OK")).count()
    };
    Delivery::listener(|port| rig().set("Port", port), send).run();
}
