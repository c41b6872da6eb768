//! Writes the packets that a client sends. The rare ones come from rumqttc; PUBLISH and its acknowledgements are
//! written in place, because rumqttc's types own their topic and payload.

use bytes::{BufMut, BytesMut};
use rumqttc::{mqttbytes::v4, v5::mqttbytes::v5};

use crate::options::{Options, Qos, Version};

pub const PINGREQ: [u8; 2] = [0xC0, 0];
pub const DISCONNECT: [u8; 2] = [crate::frame::DISCONNECT, 0];
/// The most that can follow a packet's length.
pub const LONGEST: usize = 268_435_455;
const FITS: &str = "a packet of a few checked strings is far below the protocol's limit";

pub fn put_header(output: &mut BytesMut, first: u8, mut length: usize) {
    output.put_u8(first);
    while length >= 0x80 {
        output.put_u8(length as u8 | 0x80);
        length >>= 7;
    }
    output.put_u8(length as u8);
}

/// The size of a whole packet whose body has this length.
pub fn size(length: usize) -> usize {
    length.saturating_add(2 + length.max(1).ilog2() as usize / 7)
}

pub fn put_string(output: &mut BytesMut, text: &[u8]) {
    output.put_u16(text.len() as u16);
    output.put_slice(text);
}

pub fn put_acknowledgement(output: &mut BytesMut, kind: u8, id: u16) {
    let [high, low] = id.to_be_bytes();
    output.put_slice(&[kind, 2, high, low]);
}

pub fn connect(options: &Options, version: Version) -> BytesMut {
    match version {
        Version::V5 => connect_5(options),
        Version::V3_1 => {
            // 3.1 differs from 3.1.1 only in the protocol's name and level.
            let newer = connect_3(options);
            let after_length = 2 + newer[1..].iter().take_while(|byte| **byte >= 0x80).count();
            let rest = &newer[after_length + b"\0\x04MQTT\x04".len()..];
            let name = b"\0\x06MQIsdp\x03";
            let mut packet = BytesMut::new();
            put_header(&mut packet, newer[0], name.len() + rest.len());
            packet.put_slice(name);
            packet.put_slice(rest);
            packet
        }
        Version::V3 | Version::V3_1_1 => connect_3(options),
    }
}

fn connect_3(options: &Options) -> BytesMut {
    let mut packet = BytesMut::new();
    let connect = v4::Connect {
        keep_alive: options.keep_alive,
        clean_session: options.clean_start,
        last_will: (options.will.as_ref())
            .map(|will| v4::LastWill::new(&will.topic, &will.payload[..], will.qos.of_3(), will.retain)),
        login: options.login.as_ref().map(|login| v4::Login::new(&login.user, &login.password)),
        ..v4::Connect::new(&options.client_id)
    };
    connect.write(&mut packet).expect(FITS);
    packet
}

fn connect_5(options: &Options) -> BytesMut {
    let mut packet = BytesMut::new();
    // No Maximum Packet Size is announced: the broker would discard larger messages without telling anyone.
    let properties = v5::ConnectProperties {
        session_expiry_interval: Some(options.session_expiry),
        receive_maximum: Some(options.receive_maximum),
        topic_alias_max: Some(options.topic_aliases),
        ..v5::ConnectProperties::new()
    };
    let will = options.will.as_ref().map(|will| {
        let properties = v5::LastWillProperties {
            content_type: will.content_type.clone(),
            delay_interval: None,
            payload_format_indicator: None,
            message_expiry_interval: None,
            response_topic: None,
            correlation_data: None,
            user_properties: Vec::new(),
        };
        v5::LastWill::new(&will.topic, &will.payload[..], will.qos.of_5(), will.retain, Some(properties))
    });
    let login = options.login.as_ref().map(|login| v5::Login::new(&login.user, &login.password));
    let connect = v5::Connect {
        keep_alive: options.keep_alive,
        client_id: options.client_id.clone(),
        clean_start: options.clean_start,
        properties: Some(properties),
    };
    connect.write(&will, &login, &mut packet).expect(FITS);
    packet
}

pub fn put_subscribe(output: &mut BytesMut, version: Version, pkid: u16, filter: &str, qos: Qos) {
    if version == Version::V5 {
        // A resumed session has had its retained messages.
        let retain_forward_rule = v5::RetainForwardRule::OnNewSubscribe;
        let filters = vec![v5::Filter { retain_forward_rule, ..v5::Filter::new(filter, qos.of_5()) }];
        v5::Subscribe { pkid, filters, properties: None }.write(output).expect(FITS);
    } else {
        v4::Subscribe { pkid, ..v4::Subscribe::new(filter, qos.of_3()) }.write(output).expect(FITS);
    }
}

/// Starts an UNSUBSCRIBE whose filters, each with its length in front, take `filters` bytes.
pub fn put_unsubscribe_head(output: &mut BytesMut, version: Version, id: u16, filters: usize) {
    let no_properties: &[u8] = if version == Version::V5 { &[0] } else { &[] };
    put_header(output, 0xA2, 2 + no_properties.len() + filters);
    output.put_u16(id);
    output.put_slice(no_properties);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_of_a_packet_counts_its_header() {
        for length in [0, 127, 128, 16_383, 16_384, 2_097_151, 2_097_152, LONGEST] {
            let mut header = BytesMut::new();
            put_header(&mut header, 0, length);
            assert_eq!(size(length), header.len() + length);
        }
    }
}
