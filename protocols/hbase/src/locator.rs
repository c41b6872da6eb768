//! Finds the region of a row in `hbase:meta`.
//!
//! That table has a row `table,first row,id` for each region, so the region of a row is the nearest one before
//! `table,row,highest id`.

use bytes::Bytes;

use crate::messages::{Column, RegionInfo, RegionSpecifier, Row, Scan, ScanRequest, decode_stored};
use crate::regions::{Region, Regions};
use crate::rpc::Servers;
use crate::{Address, Error, ErrorKind, Result, Table, zookeeper};

const META_REGION: &[u8] = b"hbase:meta,,1";
const HIGHEST_ID: &[u8] = b",99999999999999";
const INFO: &[u8] = b"regioninfo";
const SERVER: &[u8] = b"server";
/// Enough to get past the parents of splits, which stay listed for a while. The other rows save later look-ups.
const ROWS_PER_LOOK_UP: u32 = 16;
/// The key that is looked up is itself a row, so it must leave room for the table and the id.
const LONGEST_PREFIX: usize = 32_000;
const MOST_REGIONS: usize = 4096;

#[derive(Default)]
pub struct Locator {
    pub regions: Regions,
    meta_server: Option<Address>,
    zookeeper_member: usize,
}

impl Locator {
    /// Keeps memory flat, however many regions a cluster has.
    pub fn trim(&mut self) {
        if self.regions.len() > MOST_REGIONS {
            self.regions = Regions::default();
        }
    }

    /// Makes sure that the region of `row` is among the known ones.
    pub async fn locate(&mut self, servers: &Servers, table: &Table, row: &[u8]) -> Result<()> {
        if self.regions.find(table, row).is_some() {
            return Ok(());
        }
        let listed = self.scan_meta(servers, &look_up(table, row)).await?;
        if listed.is_empty() {
            return Err(Error::new(ErrorKind::NoSuchTable, format_args!("the table `{table}` does not exist")));
        }
        for region in listed.iter().rev().filter_map(open_region) {
            self.regions.insert(table, region);
        }
        self.regions.find(table, row).map(drop).ok_or_else(|| without_server(table))
    }

    async fn scan_meta(&mut self, servers: &Servers, request: &ScanRequest) -> Result<Vec<Row>> {
        // The table may have moved since it was last read, which only ZooKeeper can tell.
        if let Some(server) = &self.meta_server
            && let Ok(response) = servers.call(server, request).await
        {
            return Ok(response.rows);
        }
        self.meta_server = None;
        let server = zookeeper::meta_server(&servers.options, &mut self.zookeeper_member).await?;
        let response = servers.call(&server, request).await.map_err(|error| {
            let error = error.context("reading hbase:meta");
            if error.is_transient() { error } else { Error::unavailable(error) }
        })?;
        self.meta_server = Some(server);
        Ok(response.rows)
    }
}

pub fn without_server(table: &Table) -> Error {
    Error::new(ErrorKind::Displaced, format_args!("a region of `{table}` has no server"))
}

fn look_up(table: &Table, row: &[u8]) -> ScanRequest {
    let prefix = &row[..row.len().min(LONGEST_PREFIX)];
    let qualifiers = vec![Bytes::from_static(INFO), Bytes::from_static(SERVER)];
    let scan = Scan {
        column: Column { family: Bytes::from_static(b"info"), qualifiers },
        start_row: [format!("{table},").as_bytes(), prefix, HIGHEST_ID].concat(),
        stop_row: format!("{table},,").into_bytes(),
        small: true,
        reversed: true,
    };
    let region = RegionSpecifier::named(Bytes::from_static(META_REGION));
    ScanRequest { region, scan, number_of_rows: ROWS_PER_LOOK_UP, close_scanner: true }
}

fn open_region(row: &Row) -> Option<Region> {
    let cell = |qualifier| row.cells.iter().find(|cell| cell.qualifier == qualifier);
    let described = cell(INFO)?;
    let info: RegionInfo = decode_stored(&described.value).ok()?;
    let server = Address::parse(str::from_utf8(&cell(SERVER)?.value).ok()?, None)?;
    // A slice would keep the whole answer in memory.
    let name = Bytes::copy_from_slice(&described.row);
    (!info.offline && !info.split).then_some(Region { name, start: info.start_key, end: info.end_key, server })
}
