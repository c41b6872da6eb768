//! The fields of HBase's protobuf messages that this client uses.
//!
//! A repeated field of which we send one member is declared as single: the bytes are the same, without a `Vec`.

use bytes::Bytes;
use prost::Message;

use crate::{Error, Result};

/// Decodes a message that HBase has stored, in ZooKeeper or in a cell.
pub fn decode_stored<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    let message = bytes.strip_prefix(b"PBUF").ok_or_else(|| Error::unavailable("the data is not HBase's"))?;
    Ok(M::decode(message)?)
}

#[derive(Message)]
pub struct MetaRegionServer {
    #[prost(message, required, tag = 1)]
    pub server: ServerName,
}

#[derive(Message)]
pub struct ServerName {
    #[prost(string, required, tag = 1)]
    pub host_name: String,
    #[prost(uint32, tag = 2)]
    pub port: u32,
}

#[derive(Message)]
pub struct RegionInfo {
    #[prost(bytes = "bytes", tag = 3)]
    pub start_key: Bytes,
    #[prost(bytes = "bytes", tag = 4)]
    pub end_key: Bytes,
    #[prost(bool, tag = 5)]
    pub offline: bool,
    #[prost(bool, tag = 6)]
    pub split: bool,
}

#[derive(Message)]
pub struct ConnectionHeader {
    #[prost(message, required, tag = 1)]
    pub user_info: UserInformation,
    #[prost(string, tag = 2)]
    pub service_name: String,
}

#[derive(Message)]
pub struct UserInformation {
    #[prost(string, required, tag = 1)]
    pub effective_user: String,
}

#[derive(Message)]
pub struct RequestHeader {
    #[prost(uint32, required, tag = 1)]
    pub call_id: u32,
    #[prost(bytes = "bytes", tag = 3)]
    pub method_name: Bytes,
    #[prost(bool, tag = 4)]
    pub request_param: bool,
    #[prost(uint32, tag = 7)]
    pub timeout: u32,
}

#[derive(Message)]
pub struct ResponseHeader {
    #[prost(uint32, tag = 1)]
    pub call_id: u32,
    #[prost(message, optional, tag = 2)]
    pub exception: Option<Exception>,
}

/// Both `ExceptionResponse` and the `NameBytesPair` that holds an exception.
#[derive(Message)]
pub struct Exception {
    #[prost(string, tag = 1)]
    pub class: String,
    #[prost(bytes = "bytes", tag = 2)]
    pub stack_trace: Bytes,
}

impl From<&Exception> for Error {
    fn from(exception: &Exception) -> Self {
        Self::from_exception(&exception.class, &String::from_utf8_lossy(&exception.stack_trace))
    }
}

/// A request to a region server.
pub trait Call: Message {
    const METHOD: &'static str;
    type Response: Message + Default;
}

#[derive(Message)]
pub struct RegionSpecifier {
    #[prost(int32, required, tag = 1)]
    kind: i32,
    #[prost(bytes = "bytes", required, tag = 2)]
    value: Bytes,
}

impl RegionSpecifier {
    pub fn named(name: Bytes) -> Self {
        const REGION_NAME: i32 = 1;
        Self { kind: REGION_NAME, value: name }
    }
}

#[derive(Message)]
pub struct MultiRequest {
    #[prost(message, repeated, tag = 1)]
    pub regions: Vec<RegionAction>,
}

impl Call for MultiRequest {
    const METHOD: &'static str = "Multi";
    type Response = MultiResponse;
}

#[derive(Message)]
pub struct RegionAction {
    #[prost(message, required, tag = 1)]
    pub region: RegionSpecifier,
    #[prost(message, repeated, tag = 3)]
    pub actions: Vec<Action>,
}

#[derive(Message)]
pub struct Action {
    #[prost(uint32, required, tag = 1)]
    pub index: u32,
    #[prost(message, required, tag = 2)]
    pub mutation: Mutation,
}

#[derive(Message)]
pub struct Mutation {
    #[prost(bytes = "bytes", required, tag = 1)]
    pub row: Bytes,
    #[prost(int32, required, tag = 2)]
    pub mutate_type: i32,
    #[prost(message, required, tag = 3)]
    pub column_value: ColumnValue,
    #[prost(message, optional, tag = 5)]
    pub attribute: Option<VisibilityAttribute>,
}

#[derive(Message)]
pub struct ColumnValue {
    #[prost(bytes = "bytes", required, tag = 1)]
    pub family: Bytes,
    #[prost(message, required, tag = 2)]
    pub qualifier_value: QualifierValue,
}

#[derive(Message)]
pub struct QualifierValue {
    #[prost(bytes = "bytes", required, tag = 1)]
    pub qualifier: Bytes,
    #[prost(bytes = "bytes", required, tag = 2)]
    pub value: Bytes,
    #[prost(uint64, optional, tag = 3)]
    pub timestamp: Option<u64>,
}

/// A `NameBytesPair` whose bytes are a `CellVisibility`.
#[derive(Message)]
pub struct VisibilityAttribute {
    #[prost(bytes = "bytes", required, tag = 1)]
    pub name: Bytes,
    #[prost(message, required, tag = 2)]
    pub value: CellVisibility,
}

#[derive(Message)]
pub struct CellVisibility {
    #[prost(bytes = "bytes", required, tag = 1)]
    pub expression: Bytes,
}

#[derive(Message)]
pub struct MultiResponse {
    #[prost(message, repeated, tag = 1)]
    pub regions: Vec<RegionActionResult>,
}

#[derive(Message)]
pub struct RegionActionResult {
    #[prost(message, repeated, tag = 1)]
    pub results: Vec<ResultOrException>,
    #[prost(message, optional, tag = 2)]
    pub exception: Option<Exception>,
}

#[derive(Message)]
pub struct ResultOrException {
    #[prost(uint32, tag = 1)]
    pub index: u32,
    #[prost(message, optional, tag = 3)]
    pub exception: Option<Exception>,
}

#[derive(Message)]
pub struct ScanRequest {
    #[prost(message, required, tag = 1)]
    pub region: RegionSpecifier,
    #[prost(message, required, tag = 2)]
    pub scan: Scan,
    #[prost(uint32, tag = 4)]
    pub number_of_rows: u32,
    #[prost(bool, tag = 5)]
    pub close_scanner: bool,
}

impl Call for ScanRequest {
    const METHOD: &'static str = "Scan";
    type Response = ScanResponse;
}

#[derive(Message)]
pub struct Scan {
    #[prost(message, required, tag = 1)]
    pub column: Column,
    #[prost(bytes = "vec", tag = 3)]
    pub start_row: Vec<u8>,
    #[prost(bytes = "vec", tag = 4)]
    pub stop_row: Vec<u8>,
    #[prost(bool, tag = 14)]
    pub small: bool,
    #[prost(bool, tag = 15)]
    pub reversed: bool,
}

#[derive(Message)]
pub struct Column {
    #[prost(bytes = "bytes", required, tag = 1)]
    pub family: Bytes,
    #[prost(bytes = "bytes", repeated, tag = 2)]
    pub qualifiers: Vec<Bytes>,
}

#[derive(Message)]
pub struct ScanResponse {
    #[prost(message, repeated, tag = 5)]
    pub rows: Vec<Row>,
}

/// HBase calls it `Result`.
#[derive(Message)]
pub struct Row {
    #[prost(message, repeated, tag = 1)]
    pub cells: Vec<Cell>,
}

#[derive(Message)]
pub struct Cell {
    #[prost(bytes = "bytes", tag = 1)]
    pub row: Bytes,
    #[prost(bytes = "bytes", tag = 3)]
    pub qualifier: Bytes,
    #[prost(bytes = "bytes", tag = 6)]
    pub value: Bytes,
}
