//! What the packets of both protocols share.

use std::io::{BufRead, Read};

use weir_api::{Error, Result};
use weir_record::Text;

/// A big-endian number of up to eight bytes.
pub fn unsigned(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// An IPv4 address as text. `Ipv4Addr`'s own formatting would cost more than all other fields of a flow.
pub fn dotted(address: u32) -> Text {
    let (mut text, mut end) = ([b'.'; 16], 0);
    for byte in address.to_be_bytes() {
        // A leading zero is overwritten by the next digit.
        for (digit, counts) in [(byte / 100, byte >= 100), (byte / 10 % 10, byte >= 10), (byte % 10, true)] {
            text[end] = b'0' + digit;
            end += usize::from(counts);
        }
        text[end] = b'.';
        end += 1;
    }
    Text::from_utf8(&text[..end - 1]).expect("it is ASCII")
}

/// Reads the next packet of this version, whose `size` follows from its second number. False at the end.
pub fn next_packet(input: &mut dyn BufRead, version: u64, size: fn(u64) -> u64, packet: &mut Vec<u8>) -> Result<bool> {
    // A listener that joins datagrams puts a line feed between them, and no version starts with one.
    while input.fill_buf()?.first() == Some(&b'\n') {
        input.consume(1);
    }
    packet.clear();
    if input.take(4).read_to_end(packet)? == 0 {
        return Ok(false);
    }
    let (found, second) = packet.split_at(packet.len().min(2));
    if unsigned(found) != version {
        return Err(Error::invalid(format!("a packet has the version {}, not {version}", unsigned(found))));
    }
    let size = size(unsigned(second));
    input.take(size - 4).read_to_end(packet)?;
    if (packet.len() as u64) < size {
        return Err(Error::invalid(format!("a packet is cut off after {} of its {size} bytes", packet.len())));
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    #[test]
    fn addresses_are_spelt_as_the_standard_library_does() {
        for address in (0..=255).flat_map(|byte| [[byte; 4], [byte, 0, !byte, 7]]).map(std::net::Ipv4Addr::from) {
            assert_eq!(super::dotted(address.into()), address.to_string());
        }
    }
}
