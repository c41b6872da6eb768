//! ParseNetflowv5.

use weir_api::prelude::*;

use crate::packet::{dotted, next_packet, unsigned};

/// NiFi's name for each field, and its size.
type Layout = [(&'static str, usize)];

#[rustfmt::skip]
const HEADER: &Layout = &[
    ("version", 2), ("count", 2), ("sys_uptime", 4), ("unix_secs", 4), ("unix_nsecs", 4), ("flow_sequence", 4),
    ("engine_type", 1), ("engine_id", 1), ("sampling_interval", 2),
];
#[rustfmt::skip]
const RECORD: &Layout = &[
    ("srcaddr", 4), ("dstaddr", 4), ("nexthop", 4), ("input", 2), ("output", 2), ("dPkts", 4), ("dOctets", 4),
    ("first", 4), ("last", 4), ("srcport", 2), ("dstport", 2), ("pad1", 1), ("tcp_flags", 1), ("prot", 1), ("tos", 1),
    ("src_as", 2), ("dst_as", 2), ("src_mask", 1), ("dst_mask", 1), ("pad2", 2),
];

/// Makes an item of each flow in a packet of NetFlow version 5.
///
/// The JSON has `port` (the attribute `udp.port`, or 0), `format`, and the objects `header` and `record` with Cisco's
/// names for the fields. Unlike in NiFi, the content may hold any number of packets, with or without line feeds between
/// them, and other bytes after a packet are an error. It is tested against softflowd.
#[derive(Processor)]
#[processor(shape = Splitter)]
#[route(success, "An item for each flow.")]
#[route(original, "The packets that were read.")]
#[route(failure, "The content is not NetFlow version 5, or is cut off.")]
#[writes("netflowv5.header.*", "Each field of the header, if the destination is attributes.")]
#[writes("netflowv5.record.*", "Each field of the flow, if the destination is attributes.")]
#[writes("mime.type", "`application/json`, if the destination is the content.")]
pub struct ParseNetflowv5 {
    /// Where the fields go.
    #[property(alias = "FIELDS_DESTINATION", default = "flowfile-content")]
    parsed_fields_destination: Destination,
    packet: Vec<u8>,
    text: String,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Destination {
    /// The content is JSON.
    #[choice(name = "flowfile-content")]
    Content,
    /// Each field is an attribute, and the content is empty.
    #[choice(name = "flowfile-attribute")]
    Attributes,
}

fn fields<'a>(layout: &'static Layout, mut bytes: &'a [u8]) -> impl Iterator<Item = (&'static str, u32)> + 'a {
    layout.iter().map(move |&(name, size)| (name, unsigned(bytes.split_off(..size).unwrap_or_default()) as u32))
}

#[inline]
fn write_value(name: &str, value: u32, quote: &str, out: &mut String) {
    match name {
        "srcaddr" | "dstaddr" | "nexthop" => out.extend([quote, &dotted(value), quote]),
        _ => out.push_str(itoa::Buffer::new().format(value)),
    }
}

fn write_object(layout: &'static Layout, bytes: &[u8], out: &mut String) {
    for (index, (name, value)) in fields(layout, bytes).enumerate() {
        out.push_str(if index == 0 { "{\"" } else { ",\"" });
        out.push_str(name);
        out.push_str("\":");
        write_value(name, value, "\"", out);
    }
    out.push('}');
}

fn set_attributes(prefix: &str, layout: &'static Layout, bytes: &[u8], text: &mut String, item: &mut Item) {
    for (name, value) in fields(layout, bytes) {
        text.clear();
        text.extend([prefix, name]);
        write_value(name, value, "", text);
        let (name, value) = text.split_at(prefix.len() + name.len());
        item.set(name, value);
    }
}

impl Splitter for ParseNetflowv5 {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let port: u16 = input.get("udp.port").and_then(|port| port.parse().ok()).unwrap_or_default();
        let (mut content, text, mut has_packet) = (input.content().seekable()?, &mut self.text, false);
        while next_packet(&mut content, 5, |count| 24 + 48 * count, &mut self.packet)? {
            has_packet = true;
            let (header, records) = self.packet.split_at(24);
            text.clear();
            text.extend([r#"{"port":"#, itoa::Buffer::new().format(port), r#","format":"netflowv5","header":"#]);
            write_object(HEADER, header, text);
            text.push_str(r#","record":"#);
            let shared = text.len();
            for record in records.chunks_exact(48) {
                let mut flow = input.child();
                if self.parsed_fields_destination == Destination::Content {
                    text.truncate(shared);
                    write_object(RECORD, record, text);
                    text.push('}');
                    flow.set_bytes(text.as_bytes());
                    flow.set("mime.type", "application/json");
                } else {
                    set_attributes("netflowv5.header.", HEADER, header, text, &mut flow);
                    set_attributes("netflowv5.record.", RECORD, record, text, &mut flow);
                }
                parts.push(flow, Self::SUCCESS)?;
            }
        }
        if has_packet { Ok(Some(Self::ORIGINAL)) } else { Err(Error::invalid("the content is empty")) }
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;

    /// Two flows. Each byte after the count is its own place.
    fn packet() -> Vec<u8> {
        [0, 5, 0, 2].into_iter().chain(4..120).collect()
    }

    #[test]
    fn writes_json_or_attributes() {
        let joined = [packet(), packet()].join(&b'\n');
        let out = Rig::new(ParseNetflowv5::DESCRIPTOR).input_with(&joined, &[("udp.port", "2055")]).run();
        assert_eq!((out.on("success").len(), &out.one("original").content), (4, &joined));
        assert_eq!(
            out.texts("success")[2].replace('"', "'"),
            "{'port':2055,'format':'netflowv5','header':{'version':5,'count':2,'sys_uptime':67438087,\
             'unix_secs':134810123,'unix_nsecs':202182159,'flow_sequence':269554195,'engine_type':20,'engine_id':21,\
             'sampling_interval':5655},'record':{'srcaddr':'24.25.26.27','dstaddr':'28.29.30.31','nexthop':'32.33.34.35',\
             'input':9253,'output':9767,'dPkts':673786411,'dOctets':741158447,'first':808530483,'last':875902519,\
             'srcport':14393,'dstport':14907,'pad1':60,'tcp_flags':61,'prot':62,'tos':63,'src_as':16449,'dst_as':16963,\
             'src_mask':68,'dst_mask':69,'pad2':17991}}"
        );
        let out =
            Rig::new(ParseNetflowv5::DESCRIPTOR).set("FIELDS_DESTINATION", "flowfile-attribute").input(packet()).run();
        let second = &out.on("success")[1];
        assert_eq!(second.attribute("netflowv5.record.srcaddr"), "72.73.74.75");
        assert_eq!(second.attribute("netflowv5.header.count"), "2");
    }

    #[test]
    fn damaged_packets_are_read_or_fail() {
        let rig = || Rig::new(ParseNetflowv5::DESCRIPTOR);
        assert!(rig().input(&packet()[..119]).outcome().unwrap_err().contains("119 of its 120"));
        assert!(rig().input([0, 9, 0, 0]).outcome().unwrap_err().contains("version 9"));
        let out = weir_rig::damaged(&packet(), 300).fold(rig(), Rig::input).run();
        assert_eq!(out.on("original").len() + out.on("failure").len(), 300);
    }
}
