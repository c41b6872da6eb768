//! Writes databases in MaxMind's format, version 2.0.

use std::net::IpAddr;

use serde_json::{Value, json};

const RECORD_BITS: u16 = 32;

#[derive(Clone, Copy)]
enum Branch {
    Empty,
    Node(usize),
    Data(usize),
}

/// A database of IPv4 and IPv6 networks that do not overlap, each written like `192.0.2.0/24`, and their entries.
pub fn mmdb(kind: &str, networks: &[(&str, Value)]) -> Vec<u8> {
    let (mut nodes, mut data) = (vec![[Branch::Empty; 2]], Vec::new());
    for (network, entry) in networks {
        insert(&mut nodes, network, data.len());
        encode(entry, &mut data);
    }
    let record = |branch: &Branch| match *branch {
        Branch::Node(index) => index,
        Branch::Empty => nodes.len(),
        Branch::Data(offset) => nodes.len() + 16 + offset,
    };
    let mut file: Vec<_> = nodes.iter().flatten().flat_map(|branch| (record(branch) as u32).to_be_bytes()).collect();
    file.extend([0; 16].iter().chain(&data).chain(b"\xab\xcd\xefMaxMind.com"));
    encode_metadata(kind, nodes.len() as u32, &mut file);
    file
}

fn insert(nodes: &mut Vec<[Branch; 2]>, network: &str, offset: usize) {
    let (address, length) = network.split_once('/').expect("a network has a length");
    let length: u32 = length.parse().expect("a length is a number");
    let (bits, length) = match address.parse().expect("a network starts with an address") {
        IpAddr::V4(address) => (u128::from(address.to_bits()), length + 96),
        IpAddr::V6(address) => (address.to_bits(), length),
    };
    let side = |depth: u32| (bits >> (127 - depth)) as usize & 1;
    let mut node = 0;
    for depth in 0..length - 1 {
        node = match nodes[node][side(depth)] {
            Branch::Node(next) => next,
            Branch::Data(_) => panic!("{network} overlaps another network"),
            Branch::Empty => {
                nodes[node][side(depth)] = Branch::Node(nodes.len());
                nodes.push([Branch::Empty; 2]);
                nodes.len() - 1
            }
        };
    }
    nodes[node][side(length - 1)] = Branch::Data(offset);
}

const TEXT: u8 = 2;
const DOUBLE: u8 = 3;
const UINT16: u8 = 5;
const UINT32: u8 = 6;
const MAP: u8 = 7;
const UINT64: u8 = 9;
const ARRAY: u8 = 11;
const BOOLEAN: u8 = 14;

/// Readers insist on the width of each number here.
fn encode_metadata(kind: &str, node_count: u32, out: &mut Vec<u8>) {
    let numbers: [(_, _, &[u8]); _] = [
        ("binary_format_major_version", UINT16, &[2]),
        ("binary_format_minor_version", UINT16, &[]),
        ("build_epoch", UINT64, &[1]),
        ("ip_version", UINT16, &[6]),
        ("node_count", UINT32, &node_count.to_be_bytes()),
        ("record_size", UINT16, &RECORD_BITS.to_be_bytes()),
    ];
    let others = [
        ("database_type", json!(kind)),
        ("description", json!({ "en": "Made-up data" })),
        ("languages", json!(["en"])),
    ];
    head(MAP, numbers.len() + others.len(), out);
    for (name, kind, bytes) in numbers {
        field(TEXT, name.as_bytes(), out);
        field(kind, bytes, out);
    }
    others.iter().for_each(|(name, value)| member(name, value, out));
}

fn encode(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::String(text) => field(TEXT, text.as_bytes(), out),
        Value::Bool(truth) => head(BOOLEAN, usize::from(*truth), out),
        Value::Number(number) => match number.as_u64().and_then(|whole| u32::try_from(whole).ok()) {
            Some(whole) => field(UINT32, &whole.to_be_bytes(), out),
            None => field(DOUBLE, &number.as_f64().expect("it is finite").to_be_bytes(), out),
        },
        Value::Array(elements) => {
            head(ARRAY, elements.len(), out);
            elements.iter().for_each(|element| encode(element, out));
        }
        Value::Object(members) => {
            // Whether a JSON object keeps its order depends on the other crates in the build.
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|&(name, _)| name);
            head(MAP, members.len(), out);
            members.into_iter().for_each(|(name, value)| member(name, value, out));
        }
        Value::Null => panic!("the format has no null"),
    }
}

fn member(name: &str, value: &Value, out: &mut Vec<u8>) {
    field(TEXT, name.as_bytes(), out);
    encode(value, out);
}

fn field(kind: u8, bytes: &[u8], out: &mut Vec<u8>) {
    head(kind, bytes.len(), out);
    out.extend(bytes);
}

/// A type and a size share one byte, and what does not fit follows it.
fn head(kind: u8, size: usize, out: &mut Vec<u8>) {
    let (mark, base, width) = match size {
        0..29 => (size as u8, size, 0),
        29..285 => (29, 29, 1),
        285..65_821 => (30, 285, 2),
        _ => (31, 65_821, 3),
    };
    if kind <= MAP {
        out.push(kind << 5 | mark);
    } else {
        out.extend([mark, kind - MAP]);
    }
    out.extend(&((size - base) as u32).to_be_bytes()[4 - width..]);
}
