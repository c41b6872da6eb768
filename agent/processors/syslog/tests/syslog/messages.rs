//! What becomes of a message.

use weir_api::Dialect;
use weir_net::testing::free_port;
use weir_processors_syslog::ListenSyslog;
use weir_testkit::Rig;

use crate::listening::{Listening, message, rig};

#[test]
fn sets_the_attributes_of_each_dialect() {
    let sent = "<165>1 2024-02-03T04:05:06Z pump ctl 7 ID1 [a b=\"c\"] dry";
    let shared = "facility=20 hostname=pump priority=165 protocol=UDP sender=127.0.0.1 severity=5 \
                  timestamp=2024-02-03T04:05:06Z valid=true version=1";
    let (java, cpp) =
        ("body=ctl 7 ID1 [a b=\"c\"] dry", "app_name=ctl msg=dry msg_id=ID1 proc_id=7 structured_data=[a b=\"c\"]");
    for (dialect, own) in
        [(Dialect::Native, format!("{java} {cpp}")), (Dialect::Java, java.into()), (Dialect::Cpp, cpp.into())]
    {
        let listening = Listening::start(rig("UDP").dialect(dialect).set("Parse Messages", true));
        listening.datagram(sent);
        let outputs = listening.running.wait_for("success", 1);
        let output = outputs.one("success");
        let found = output
            .attributes
            .iter()
            .filter_map(|(name, value)| Some(format!("{}={value}", name.strip_prefix("syslog.")?)));
        let sorted = |text: &str| {
            let mut words: Vec<_> = text.split(' ').map(str::to_owned).collect();
            words.sort();
            words
        };
        assert_eq!(
            sorted(&found.collect::<Vec<_>>().join(" ")),
            sorted(&format!("{shared} {own} port={}", listening.port))
        );
        assert_eq!((&*output.text(), output.get("mime.type").is_some()), (sent, dialect != Dialect::Cpp));
    }
}

#[test]
fn every_priority_is_parsed_in_every_dialect() {
    for dialect in [Dialect::Native, Dialect::Java, Dialect::Cpp] {
        let listening = Listening::start(rig("TCP").dialect(dialect).set("Parse Messages", true));
        let both = |priority| format!("<{priority}>1 - h a - - - x\n<{priority}>Feb  3 04:05:06 h a: x\n");
        listening.stream((0..192).map(both).collect::<String>());
        for (index, output) in listening.running.wait_for("success", 384).on("success").iter().enumerate() {
            let found = ["syslog.facility", "syslog.severity"].map(|name| output.attribute(name));
            assert_eq!(found, [index / 2 / 8, index / 2 % 8].map(|number| number.to_string()));
        }
    }
}

#[test]
fn a_malformed_message_is_kept_with_its_reason_and_its_neighbours_flow() {
    let listening = Listening::start(rig("TCP").unwired("invalid"));
    listening.stream(format!("{}\nnonsense\n<192>1 - h a - - - x\n{}\r\n99 <13>cut", message("\u{feff}1"), message(2)));
    assert_eq!(listening.texts(2), ["1", "2"]);
    let outputs = listening.running.stop();
    assert!(outputs.dead_letters().iter().all(|letter| letter.attribute("syslog.valid") == "false"));
    let letters: Vec<_> = outputs.dead_letters().iter().map(|letter| letter.text()).collect();
    assert_eq!(letters, ["nonsense", "<192>1 - h a - - - x", "<13>cut"]);
    assert!(outputs.dead_letters()[0].attribute("dead.letter.reason").contains("RFC 5424"));
    assert!(outputs.dead_letters()[2].attribute("dead.letter.reason").contains("in the middle"));
}

#[test]
fn an_oversized_message_is_reported_and_its_neighbours_flow() {
    let large = message("x".repeat(200_000));
    let tcp = Listening::start(rig("TCP"));
    tcp.stream(format!("{}\n{large}\n{}\n{} {large}{}", message(1), message(2), large.len(), message(3)));
    assert_eq!(tcp.texts(3), ["1", "2", "3"]);
    tcp.running.wait_for_fault("Receive Buffer Size of 65507 bytes");

    let udp = Listening::start(rig("UDP").set("Receive Buffer Size", "100 B"));
    udp.datagram(&large[..101]);
    udp.datagram(&large[..100]);
    assert_eq!(udp.running.wait_for("success", 1).texts("success"), [&large[..100]]);
    udp.running.wait_for_fault("from 127.0.0.1 that is larger");
}

#[test]
fn content_stays_as_it_came_whatever_its_encoding() {
    let sent = b"<13>Feb  3 04:05:06 h 20\xb0C";
    for (charset, text) in [("UTF-8", "20\u{fffd}C"), ("ISO-8859-1", "20°C")] {
        let listening = Listening::start(rig("UDP").set("Character Set", charset));
        listening.datagram(sent);
        assert_eq!(listening.texts(1), [text]);
        assert_eq!(listening.running.outputs().one("success").content, sent);
    }
}

#[test]
fn joins_unparsed_messages_except_for_minifi_cpp() {
    for (dialect, expected) in [(Dialect::Java, &["a|b", "c"][..]), (Dialect::Cpp, &["a", "b", "c"])] {
        let properties = [("Parse Messages", "false"), ("Max Batch Size", "2"), ("Message Delimiter", "|")];
        let listening = Listening::start(rig("TCP").dialect(dialect).set_all(&properties));
        listening.stream("a|b|c|");
        assert_eq!(listening.running.wait_for("success", expected.len()).texts("success"), expected);
    }
}

#[test]
fn listens_with_both_protocols_in_silence() {
    let port = free_port();
    let rig = Rig::new(ListenSyslog::DESCRIPTOR).set("Local Network Interface", "lo");
    let mut listening = Listening { running: rig.set("TCP Port", port).set("UDP Port", port).start(), port };
    listening.running.settle();
    let _open = listening.stream(message("tcp") + "\n");
    listening.texts(1);
    listening.datagram(message("udp") + "\n");
    assert_eq!(listening.texts(2), ["tcp", "udp"]);
    listening.running.wait_until_silent();
}

#[test]
fn checks_its_properties() {
    assert!(rig("TCP").problems().contains("a port is required"));
    for (name, value, problem) in [
        ("Max Batch Size", "5", "Parse Messages"),
        ("Receive Buffer Size", "1 GB", "16 MB"),
        ("Local Network Interface", "lo", "not both"),
        ("Address", "pump", "Address"),
    ] {
        assert!(rig("TCP").set("Port", 5140).set(name, value).problems().contains(problem), "{name}");
    }
    let former = [("Max Number of TCP Connections", "2"), ("socket-keep-alive", "false"), ("Port", "5140")];
    assert_eq!(rig("TCP").dialect(Dialect::Java).set_all(&former).problems(), "");
}
