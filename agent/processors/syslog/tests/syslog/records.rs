//! ListenTCPRecord and ListenUDPRecord.

use std::io::Write;
use std::net::UdpSocket;
use std::sync::Arc;

use weir_api::{Descriptor, Result};
use weir_processors_syslog::{ListenTcpRecord, ListenUdpRecord};
use weir_record::{Field, ReaderService, Record, RecordReader, Schema, Type};
use weir_testkit::Rig;

use crate::listening::Listening;

fn rig(processor: &'static Descriptor, reader: &str) -> Rig {
    let rig = Rig::new(processor).knowing(weir_processors_json::COMPONENTS).knowing(weir_processors_csv::COMPONENTS);
    rig.set("Record Reader", reader).set("Record Writer", "jsonl")
}

fn tcp(reader: &str) -> Rig {
    rig(ListenTcpRecord::DESCRIPTOR, reader)
}

#[test]
fn a_header_applies_to_every_later_line_of_its_connection() {
    let listening = Listening::start(tcp("csv"));
    let mut stream = listening.stream("id,t\n1,994.40\n2,");
    listening.running.wait_for("success", 1);
    stream.write_all(b"3.5\n3,4").unwrap();
    let sender = stream.local_addr().unwrap().to_string();
    drop(stream);
    let out = listening.running.wait_for("success", 3);
    assert_eq!(out.texts("success"), ["{\"id\":1,\"t\":994.40}\n", "{\"id\":2,\"t\":3.5}\n", "{\"id\":3,\"t\":4}\n"]);
    assert_eq!(out.on("success")[0].attribute("tcp.sender"), sender);
}

#[test]
fn a_bad_line_is_kept_and_the_connection_goes_on() {
    let (first, bad, last) = ("{\"n\":1}\n", "{\"n\":?}\n", "{\"n\":3}\n");
    let all = [first, bad, last].concat();
    for (strategy, good, dead) in [("Transfer", [first, last, first].concat(), bad), ("Discard", first.into(), &all)] {
        let listening = Listening::start(tcp("json").set("Read Error Strategy", strategy));
        let mut stream = listening.stream(&all);
        listening.running.wait_for_fault("record");
        stream.write_all(first.as_bytes()).unwrap();
        listening
            .running
            .wait_until("the good lines are out", |running| running.outputs().texts("success").concat() == good);
        let out = listening.running.stop();
        assert_eq!(Vec::from_iter(out.dead_letters().iter().map(|letter| letter.text())), [dead]);
    }
}

#[test]
fn documents_are_read_whole_and_cut_into_batches() {
    let listening = Listening::start(tcp("json").set("Record Batch Size", 2).set("Read Timeout", "50 ms"));
    let mut stream = listening.stream("[\n {\"n\": 1},\n {\"n\": 2},\n {\"n\": 3}\n]\n");
    listening.running.wait_for("success", 2);
    stream.write_all(b"{\"n\": 4}").unwrap();
    let out = listening.running.wait_for("success", 3);
    assert_eq!(out.texts("success"), ["{\"n\":1}\n{\"n\":2}\n", "{\"n\":3}\n", "{\"n\":4}\n"]);
}

#[test]
fn an_endless_line_ends_its_connection() {
    let listening = Listening::start(tcp("json").set("Maximum Document Size", "100 B"));
    let _stream = listening.stream("x".repeat(200));
    listening.running.wait_for_fault("Maximum Document Size");
    assert_eq!(listening.running.stop().dead_letters().len(), 1);
}

#[test]
fn datagrams_are_joined_and_bad_ones_fail_alone() {
    let listening = Listening::start(rig(ListenUdpRecord::DESCRIPTOR, "json").set("Receive Buffer Size", "20 B"));
    let large = format!("{{\"n\":{}}}", "1".repeat(20));
    [&large, "{\"n\":1}", "{\"n\":2} {", "[]", "[{\"n\":3},{\"n\":4}]"]
        .iter()
        .for_each(|text| listening.datagram(text));
    listening.running.wait_for("parse.failure", 3);
    listening
        .running
        .wait_until("the last is out", |running| running.outputs().texts("success").concat().contains('4'));
    let out = listening.running.stop();
    assert_eq!(out.texts("success").concat(), "{\"n\":1}\n{\"n\":3}\n{\"n\":4}\n");
    assert_eq!(out.texts("parse.failure"), [&large, "{\"n\":2} {", "[]"]);
    assert_eq!(out.on("success")[0].attribute("udp.sender"), "127.0.0.1");
}

#[test]
fn only_the_sending_host_is_heard() {
    let sender = UdpSocket::bind("127.0.0.1:0").unwrap();
    let rig = rig(ListenUdpRecord::DESCRIPTOR, "json").set("Sending Host", "127.0.0.1").set("Batch Size", 1);
    let listening = Listening::start(rig.set("Sending Host Port", sender.local_addr().unwrap().port()));
    listening.datagram("{\"n\":0}");
    for text in ["{\"n\":1}", "{\"n\":2}"] {
        sender.send_to(text.as_bytes(), ("127.0.0.1", listening.port)).unwrap();
    }
    assert_eq!(listening.running.wait_for("success", 2).texts("success"), ["{\"n\":1}\n", "{\"n\":2}\n"]);
}

#[test]
fn a_slow_reader_has_a_thread_of_its_own_that_ends_with_the_agent() {
    for (processor, is_stream) in [(ListenTcpRecord::DESCRIPTOR, true), (ListenUdpRecord::DESCRIPTOR, false)] {
        let rig = rig(processor, "json").service("Record Reader", Slow::DESCRIPTOR, &[]);
        let mut listening = Listening::start(rig);
        for count in 1..4 {
            if is_stream {
                drop(listening.stream("a\n"))
            } else {
                listening.datagram("a\n")
            }
            listening.running.wait_until("it is read", |running| running.outputs().on("success").len() >= count);
            if count == 1 {
                listening.running.restart()
            } else {
                listening.running.crash()
            }
            listening.running.settle();
        }
        assert!(listening.running.stop().texts("success").iter().all(|text| text == "{\"thread\":\"beside\"}\n"));
    }
}

/// Reads one record, which tells on which thread it was read.
#[derive(weir_api::Service)]
struct Slow {
    is_open: bool,
}

impl weir_api::Provide for Slow {
    type Service = ReaderService;

    fn provide(self, _: &mut weir_api::Setup<'_>) -> Result<ReaderService> {
        Ok(ReaderService::new(|| Self { is_open: false }))
    }
}

fn schema() -> Result<Arc<Schema>> {
    Ok(Arc::new(Schema::new([Field::new("thread", Type::String)])?))
}

impl RecordReader for Slow {
    fn open(&mut self, _: &weir_api::Content, _: &dyn weir_api::Subject, _: bool) -> Result<Arc<Schema>> {
        self.is_open = true;
        schema()
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        // The test kit's thread for the actors has no name.
        record.reuse(&schema()?)[0].set_str(std::thread::current().name().map_or("actors", |_| "beside"));
        Ok(std::mem::take(&mut self.is_open))
    }

    fn close(&mut self) {}

    fn is_slow(&self) -> bool {
        true
    }
}
