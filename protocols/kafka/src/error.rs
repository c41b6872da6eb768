//! What brokers answer, and what else goes wrong.

use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One of Kafka's error codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub i16);

macro_rules! codes {
    ($($number:literal $name:ident $meaning:literal,)+) => {
        impl Code {
            $(pub const $name: Self = Self($number);)+
        }

        impl fmt::Display for Code {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.0 {
                    $($number => f.write_str(concat!($meaning, " (", stringify!($name), ")")),)+
                    other => write!(f, "the broker answered with error code {other}"),
                }
            }
        }
    };
}

codes! {
    0 NONE "all is well",
    1 OFFSET_OUT_OF_RANGE "the broker does not have this offset",
    2 CORRUPT_MESSAGE "the message is damaged, or lacks the key that a compacted topic needs",
    3 UNKNOWN_TOPIC_OR_PARTITION "there is no such topic or partition",
    5 LEADER_NOT_AVAILABLE "the partition has no leader",
    6 NOT_LEADER_OR_FOLLOWER "the partition has moved",
    7 REQUEST_TIMED_OUT "the replicas did not answer in time",
    9 REPLICA_NOT_AVAILABLE "the replica is not available",
    10 MESSAGE_TOO_LARGE "the message is larger than the topic allows",
    13 NETWORK_EXCEPTION "the connection failed",
    14 COORDINATOR_LOAD_IN_PROGRESS "the coordinator is starting",
    15 COORDINATOR_NOT_AVAILABLE "there is no coordinator",
    16 NOT_COORDINATOR "the coordinator has moved",
    17 INVALID_TOPIC_EXCEPTION "the topic's name is not allowed",
    18 RECORD_LIST_TOO_LARGE "the message is larger than a segment of the topic",
    19 NOT_ENOUGH_REPLICAS "too few replicas are in sync",
    20 NOT_ENOUGH_REPLICAS_AFTER_APPEND "too few replicas were in sync",
    22 ILLEGAL_GENERATION "the group has moved on",
    23 INCONSISTENT_GROUP_PROTOCOL "the group's members have no assignment strategy in common",
    24 INVALID_GROUP_ID "the group's name is not allowed",
    25 UNKNOWN_MEMBER_ID "this consumer is not a member of the group",
    26 INVALID_SESSION_TIMEOUT "the broker does not allow this session time-out",
    27 REBALANCE_IN_PROGRESS "the group is rebalancing",
    29 TOPIC_AUTHORIZATION_FAILED "access to the topic is denied",
    30 GROUP_AUTHORIZATION_FAILED "access to the group is denied",
    31 CLUSTER_AUTHORIZATION_FAILED "access to the cluster is denied; `enable.idempotence: false` needs less",
    32 INVALID_TIMESTAMP "the device's clock is too far from the broker's",
    33 UNSUPPORTED_SASL_MECHANISM "the broker does not offer this SASL mechanism",
    34 ILLEGAL_SASL_STATE "the broker expects no SASL on this port",
    43 UNSUPPORTED_FOR_MESSAGE_FORMAT "the topic has a message format from before Kafka 0.11",
    45 OUT_OF_ORDER_SEQUENCE_NUMBER "an earlier batch is missing",
    46 DUPLICATE_SEQUENCE_NUMBER "the broker has this batch already",
    47 INVALID_PRODUCER_EPOCH "the transaction has timed out, or another producer has its id",
    48 INVALID_TXN_STATE "the transaction has ended",
    50 INVALID_TRANSACTION_TIMEOUT "the broker does not allow this transaction time-out",
    51 CONCURRENT_TRANSACTIONS "the last transaction is still ending",
    53 TRANSACTIONAL_ID_AUTHORIZATION_FAILED "access to the transactional id is denied",
    55 OPERATION_NOT_ATTEMPTED "another partition was refused",
    56 KAFKA_STORAGE_ERROR "the broker's disk has failed",
    58 SASL_AUTHENTICATION_FAILED "the broker refused the credentials",
    59 UNKNOWN_PRODUCER_ID "the broker has forgotten this producer",
    76 UNSUPPORTED_COMPRESSION_TYPE "the broker does not know this compression",
    78 OFFSET_NOT_AVAILABLE "the new leader is catching up",
    87 INVALID_RECORD "the broker found the message invalid, as a compacted topic does one without a key",
}

impl Code {
    pub fn check(self) -> Result<()> {
        if self == Self::NONE { Ok(()) } else { Err(self.into()) }
    }

    /// Whether the same request may soon succeed, perhaps at another broker.
    pub fn is_passing(self) -> bool {
        matches!(self.0, 3 | 5..=7 | 9 | 13..=16 | 19 | 20 | 51 | 56 | 78)
    }

    /// Whether a message is itself at fault.
    pub fn blames_message(self) -> bool {
        matches!(self.0, 2 | 10 | 17 | 18 | 87)
    }

    /// Whether a consumer must join its group again.
    pub fn asks_to_rejoin(self) -> bool {
        matches!(self, Self::ILLEGAL_GENERATION | Self::UNKNOWN_MEMBER_ID | Self::REBALANCE_IN_PROGRESS)
    }
}

#[derive(Clone, Debug)]
pub struct Error {
    /// [`Code::NONE`] for a fault that Kafka has no code for.
    pub code: Code,
    text: String,
}

impl Error {
    pub fn new(code: Code, text: impl fmt::Display) -> Self {
        Self { code, text: text.to_string() }
    }

    pub fn other(text: impl fmt::Display) -> Self {
        Self::new(Code::NONE, text)
    }

    #[must_use]
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { text: format!("{subject}: {}", self.text), ..self }
    }
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        Self::new(code, code)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(Code::NETWORK_EXCEPTION, error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Error {}
