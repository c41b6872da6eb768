use std::sync::Arc;

use serde_json::{Value, json};
use weir_processors_json::JsonLinesWriter;
use weir_processors_records::ConvertRecord;
use weir_rig::{damaged, filtered, python_program};
use weir_testkit::{Outputs, Rig};

use super::IpfixReader;
use super::elements::{Elements, Kind};
use super::memory::Memory;
use super::template::Template;

fn rig() -> Rig {
    let rig = Rig::new(ConvertRecord::DESCRIPTOR).service("Record Writer", JsonLinesWriter::DESCRIPTOR, &[]);
    rig.service("Record Reader", IpfixReader::DESCRIPTOR, &[])
        .service_dynamic("Record Reader", &[("site", "35566/1 string")])
}

fn records(out: &Outputs) -> Vec<Value> {
    out.texts("success").concat().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn exported() -> Vec<u8> {
    filtered(python_program("python").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/exporter.py")), b"")
}

fn message(time: u8, sets: &[(u16, &[u8])]) -> Vec<u8> {
    let framed = |id: u16, body: &[u8]| [&id.to_be_bytes()[..], &(body.len() as u16 + 4).to_be_bytes(), body].concat();
    let sets: Vec<_> = sets.iter().flat_map(|(id, body)| framed(*id, body)).collect();
    framed(10, &[&[0, 0, 0, time][..], &[0; 8], &sets].concat())
}

const SOURCE_PORT: (u16, &[u8]) = (2, &[1, 0, 0, 1, 0, 7, 0, 2]);
const TARGET_PORT: (u16, &[u8]) = (2, &[1, 0, 0, 1, 0, 11, 0, 2]);
const PORT_80: (u16, &[u8]) = (256, &[0, 80, 0]);

#[test]
fn reads_what_python_ipfix_exports_whole_or_in_items() {
    let bytes = exported();
    let (templates, data) = bytes.split_at(usize::from(bytes[3]));
    let expected = json!({
        "_observationDomainId": 5, "_templateId": 256, "sourceIPv4Address": "10.1.2.3",
        "destinationIPv6Address": "2001:db8::7", "sourceMacAddress": "0a:0b:0c:0d:0e:0f", "octetDeltaCount": u64::MAX,
        "reverseOctetDeltaCount": 7, "flowStartMilliseconds": 1_704_416_523_500_u64, "samplingProbability": 0.25,
        "interfaceName": "é".repeat(200), "site": "plant", "element_35566_2": "0102", "meteringProcessId": null,
    });
    for rig in [rig().input(&bytes), rig().input(templates).input(data)] {
        let [flow, options] = &records(&rig.run())[..] else { panic!("there are not two records") };
        expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(flow[name], *value, "{name}"));
        assert_eq!((&options["ignoredPacketTotalCount"], &options["site"]), (&json!(9), &Value::Null));
    }
}

#[test]
fn a_template_belongs_to_its_exporter_and_its_time() {
    let (old, redefining) = (message(1, &[PORT_80]), message(2, &[PORT_80, TARGET_PORT, PORT_80]));
    let rig = rig().input(message(1, &[PORT_80, SOURCE_PORT])).input(&old).input(&redefining).input(&old);
    let out = rig.input(message(3, &[PORT_80])).input_with(&old, &[("udp.sender", "other")]).run();
    let is_source: Vec<_> = records(&out).iter().map(|record| record["sourceTransportPort"] == 80).collect();
    assert_eq!((is_source, out.on("failure").len()), (vec![true, true, false, true, false], 2));
    assert!(self::rig().input(old).outcome().unwrap_err().contains("template 256 of observation domain 0 has not"));
}

#[test]
fn repeats_padding_and_times_of_ntp() {
    let template: &[u8] = &[1, 0, 0, 3, 0, 4, 0, 1, 0, 210, 0, 1, 0, 4, 0, 1];
    let record = &records(&rig().input(message(0, &[(2, template), (256, &[6, 0, 17])])).run())[0];
    assert_eq!((&record["protocolIdentifier"], &record["protocolIdentifier_2"]), (&json!(6), &json!(17)));
    for (seconds, expected) in [(2_208_988_801_u64, "1970-01-01T00:00:01.5Z"), (0, "2036-02-07T06:28:16.5Z")] {
        let mut value = weir_record::Value::Null;
        Kind::Micros.read(&(seconds << 32 | 1 << 31).to_be_bytes(), &mut value);
        assert_eq!(value, weir_record::Value::Timestamp(expected.parse().unwrap()));
    }
}

#[test]
fn the_oldest_templates_are_forgotten() {
    let (mut memory, template) =
        (Memory::default(), Arc::new(Template::new(vec![((0, 1), 4); 100], &Elements::registered())));
    (0..2000).for_each(|domain| memory.learn(&("".into(), domain, 256), &template, 0));
    assert_eq!([0, 1999].map(|domain| memory.get(&("".into(), domain, 256), 0).is_some()), [false, true]);
}

#[test]
fn damaged_messages_are_read_or_fail() {
    let samples = [exported(), message(0, &[SOURCE_PORT, PORT_80])];
    let out = samples.iter().flat_map(|sample| damaged(sample, 500)).fold(rig(), Rig::input).run();
    assert_eq!(out.on("success").len() + out.on("failure").len(), 1000);
}
