//! Both protocols, as the exporter softflowd speaks them.

use std::net::UdpSocket;

use serde_json::{Value, json};
use weir_processors_json::JsonLinesWriter;
use weir_processors_records::ConvertRecord;
use weir_rig::{PATIENCE, command, filtered, find_program};
use weir_testkit::Rig;

use crate::{IpfixReader, ParseNetflowv5};

/// The export of a capture with two datagrams of 28 bytes, from 10.1.2.3:4000 to 10.9.8.7:53.
fn exported(version: &str) -> Vec<u8> {
    let header = [0xa1b2_c3d4_u32, 0x0004_0002, 0, 0, 65_535, 1].map(u32::to_le_bytes);
    let packet = [1_704_416_523_u32, 0, 42, 42].map(u32::to_le_bytes);
    let ip = b"\x08\0\x45\0\0\x1c\0\0\0\0\x40\x11\0\0\x0a\x01\x02\x03\x0a\x09\x08\x07\x0f\xa0\0\x35\0\x08\0\0";
    let capture = [header.as_flattened(), &[packet.as_flattened(), &[2; 12], ip].concat().repeat(2)].concat();
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let target = socket.local_addr().unwrap().to_string();
    filtered(
        command(find_program("softflowd").expect("softflowd is installed"))
            .args(["-d", "-r", "-", "-c", "none", "-v", version, "-n", &target]),
        &capture,
    );
    let mut datagram = [0; 2048];
    let size = socket.recv(&mut datagram).unwrap();
    datagram[..size].to_vec()
}

fn assert_is_the_flow(record: &Value, names: [&str; 6]) {
    assert_eq!(json!(names.map(|name| &record[name])), json!(["10.1.2.3", 4000, "10.9.8.7", 53, 2, 56]), "{record}");
}

#[test]
fn version_5() {
    let json = Rig::new(ParseNetflowv5::DESCRIPTOR).input(exported("5")).run().one("success").text();
    let names = ["srcaddr", "srcport", "dstaddr", "dstport", "dPkts", "dOctets"];
    assert_is_the_flow(&serde_json::from_str::<Value>(&json).unwrap()["record"], names);
}

#[test]
fn ipfix() {
    let rig = Rig::new(ConvertRecord::DESCRIPTOR).service("Record Reader", IpfixReader::DESCRIPTOR, &[]);
    let lines = rig.service("Record Writer", JsonLinesWriter::DESCRIPTOR, &[]).input(exported("10")).outcome().unwrap();
    let names = [
        "sourceIPv4Address",
        "sourceTransportPort",
        "destinationIPv4Address",
        "destinationTransportPort",
        "packetDeltaCount",
        "octetDeltaCount",
    ];
    assert_is_the_flow(&serde_json::from_str(lines.lines().last().unwrap()).unwrap(), names);
}
