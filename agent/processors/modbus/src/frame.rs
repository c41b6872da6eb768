//! The bytes of a read and of its answer, in the framings of TCP and RTU.

use std::fmt;

/// The discriminant is the function that reads the table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    Coil = 1,
    Discrete = 2,
    Holding = 3,
    Input = 4,
}

impl Table {
    pub fn has_bits(self) -> bool {
        self <= Self::Discrete
    }

    /// The most that one request may ask for.
    pub fn longest_read(self) -> u16 {
        if self.has_bits() { 2000 } else { 125 }
    }
}

/// Why a read gave no data.
pub enum Fault {
    /// The bus itself cannot be reached.
    Offline(std::io::Error),
    Silent,
    Garbled,
    Exception(u8),
}

impl Fault {
    /// Whether the device seems not to be there, which a gateway says with an exception.
    pub fn is_absence(&self) -> bool {
        matches!(self, Self::Silent | Self::Garbled | Self::Exception(10 | 11))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offline(error) => error.fmt(formatter),
            Self::Silent => formatter.write_str("no answer in time"),
            Self::Garbled => {
                formatter.write_str("the answer is garbled: check the protocol, the line's settings and the wiring")
            }
            Self::Exception(code) => {
                let meaning = match code {
                    1 => "the device does not have this table",
                    2 => "the device does not have this address",
                    3 => "the device does not take a read of this length",
                    5 | 6 => "the device is busy",
                    10 | 11 => "the gateway cannot reach the device",
                    _ => "the device has failed",
                };
                write!(formatter, "{meaning} (exception {code})")
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Request {
    pub unit: u8,
    pub table: Table,
    pub address: u16,
    pub count: u16,
}

/// The data, or why there is none. `None` while more bytes must come.
type Answer<'a> = Option<Result<&'a [u8], Fault>>;

impl Request {
    pub fn data_length(self) -> usize {
        if self.table.has_bits() { usize::from(self.count).div_ceil(8) } else { usize::from(self.count) * 2 }
    }

    /// In TCP's framing if there is a transaction number, else in RTU's.
    pub fn encode(self, transaction: Option<u16>) -> Vec<u8> {
        let body = [[self.unit, self.table as u8], self.address.to_be_bytes(), self.count.to_be_bytes()];
        let body = body.as_flattened();
        match transaction {
            Some(number) => [&number.to_be_bytes()[..], &[0, 0, 0, 6], body].concat(),
            None => [body, &checksum(body)].concat(),
        }
    }

    pub fn tcp_answer(self, transaction: u16, received: &[u8]) -> Answer<'_> {
        let (head, rest) = received.split_first_chunk::<6>()?;
        if head[..2] != transaction.to_be_bytes() || head[2..5] != [0; 3] {
            return Some(Err(Fault::Garbled));
        }
        // Devices that are not behind a gateway answer with any unit.
        let pdu = rest.get(..head[5].into())?.get(1..).unwrap_or_default();
        Some(self.open(pdu).unwrap_or(Err(Fault::Garbled)))
    }

    /// Looks past noise, an adapter's echo, and the late answer of another device.
    pub fn rtu_answer(self, received: &[u8]) -> Answer<'_> {
        (0..received.len()).filter(|&start| received[start] == self.unit).find_map(|start| {
            let rest = &received[start..];
            let length = if rest.get(1)? & 0x80 == 0 { 3 + self.data_length() } else { 3 };
            let (frame, sum) = rest.get(..length + 2)?.split_at(length);
            self.open(&frame[1..]).filter(|_| checksum(frame) == sum)
        })
    }

    fn open(self, pdu: &[u8]) -> Answer<'_> {
        match *pdu {
            [function, code] if function == self.table as u8 | 0x80 => Some(Err(Fault::Exception(code))),
            [function, length, ref data @ ..] if function == self.table as u8 => {
                (data.len() == usize::from(length) && data.len() == self.data_length()).then_some(Ok(data))
            }
            _ => None,
        }
    }
}

fn checksum(bytes: &[u8]) -> [u8; 2] {
    let shift = |sum: u16, _| (sum >> 1) ^ ((sum & 1) * 0xA001);
    bytes.iter().fold(0xFFFF, |sum, byte| (0..8).fold(sum ^ u16::from(*byte), shift)).to_le_bytes()
}
