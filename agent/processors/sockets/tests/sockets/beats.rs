//! ListenBeats and ListenLumberjack.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::ZlibEncoder;
use weir_api::Dialect;
use weir_processors_sockets::{ListenBeats, ListenLumberjack};
use weir_rig::python_program;
use weir_testkit::Delivery;

use crate::support::*;

fn frame(kind: &str, numbers: &[usize], rest: &[u8]) -> Vec<u8> {
    let numbers = numbers.iter().flat_map(|&number| (number as u32).to_be_bytes());
    kind.bytes().chain(numbers).chain(rest.iter().copied()).collect()
}

fn fields(sequence: usize, keys_and_values: &[&str]) -> Vec<u8> {
    let texts = Vec::from_iter(keys_and_values.iter().flat_map(|text| frame("", &[text.len()], text.as_bytes())));
    frame("1D", &[sequence, keys_and_values.len() / 2], &texts)
}

fn compressed(frames: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    ZlibEncoder::new(frames, Compression::fast()).read_to_end(&mut packed).unwrap();
    frame("1C", &[packed.len()], &packed)
}

#[test]
fn pylogbeat_sends_small_and_large_windows() {
    const SCRIPT: &str = "
import sys, pylogbeat
with pylogbeat.PyLogBeatClient('127.0.0.1', int(sys.argv[1])) as client:
    client.send([{'n': 0}])
    client.send([{'n': n, 'pad': 'x' * 500} for n in range(1, 3000)])
    client.send([{'n': 3000, 'pad': 'x' * 2000000}])";
    for (descriptor, prefix) in [(ListenBeats::DESCRIPTOR, "beats"), (ListenLumberjack::DESCRIPTOR, "lumberjack")] {
        let (running, port) = listen(on_loopback(descriptor));
        assert!(python_program("python").args(["-c", SCRIPT, &port.to_string()]).status().unwrap().success());
        let out = running.wait_for("success", 3001);
        assert!(out.texts("success").iter().zip(0..).all(|(text, n)| text.starts_with(&format!("{{\"n\": {n}"))));
        let last = &out.on("success")[3000];
        let attributes = ["sender", "port", "sequencenumber"].map(|name| last.attribute(&format!("{prefix}.{name}")));
        assert_eq!((attributes, last.content.len()), (["127.0.0.1", &port.to_string(), "3001"], 2_000_022));
    }
}

#[test]
fn version_1_has_lines_and_fields_and_one_acknowledgement_for_each_window() {
    let (running, port) = listen(on_loopback(ListenLumberjack::DESCRIPTOR).dialect(Dialect::Java));
    let packed = compressed(&[fields(1, &["file", "/a.log", "line", "dry"]), fields(2, &["line", "wet"])].concat());
    let mut sender = connect(port).unwrap();
    for byte in [frame("1W", &[2], &[]), packed, fields(3, &[]), fields(4, &["line", "end"])].concat() {
        sender.write_all(&[byte]).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    sender.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(read_all(sender).as_bytes(), [frame("1A", &[2], &[]), frame("1A", &[4], &[])].concat());
    let out = running.wait_for("success", 4);
    assert_eq!(out.texts("success"), ["dry", "wet", "", "end"]);
    let attributes = ["lumberjack.fields.file", "lumberjack.sender"].map(|name| out.on("success")[0].attribute(name));
    assert_eq!(attributes, ["/a.log", "/127.0.0.1"]);
}

#[test]
fn bad_input_is_named_and_not_acknowledged() {
    for (bytes, fault) in [
        (b"GET / HTTP/1.1\r\n".to_vec(), "does not speak"),
        (frame("2C", &[4], b"junk"), "damaged"),
        (compressed(&frame("2J", &[1, 9], b"{")), "damaged"),
        (compressed(&compressed(b"")), "holds another"),
        (frame("1D", &[1, 1001], &[]), "1000 fields"),
        (frame("2J", &[1, 1 << 30], &vec![0; 17 << 20]), "larger than"),
    ] {
        let (running, port) = listen(on_loopback(ListenBeats::DESCRIPTOR));
        assert_eq!(read_all(stream(port, bytes)), "");
        running.wait_for_fault(fault);
        assert_eq!(running.stop().ledger.accepted, 0);
    }
}

#[test]
fn both_pass_the_delivery_suite() {
    for descriptor in [ListenBeats::DESCRIPTOR, ListenLumberjack::DESCRIPTOR] {
        let send = |port, events: &[String]| {
            let frames = events.iter().zip(1..).flat_map(|(event, n)| frame("2J", &[n, event.len()], event.as_bytes()));
            let window = [frame("2W", &[events.len()], &[]), compressed(&Vec::from_iter(frames))].concat();
            let answered = connect(port).and_then(|mut to| to.write_all(&window).and(to.read_exact(&mut [0; 6])));
            answered.map_or(0, |()| events.len())
        };
        Delivery::listener(|port| on_loopback(descriptor).set("Port", port), send).run();
    }
}
