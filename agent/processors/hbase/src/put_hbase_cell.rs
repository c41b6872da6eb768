//! PutHBaseCell: what an item becomes.

use std::num::NonZeroUsize;

use bytes::{Bytes, BytesMut};
use weir_api::Property;
use weir_api::prelude::*;
use weir_hbase::{Options, Put, Table};

use crate::row_id::RowEncoding;
use crate::visibility::Labels;
use crate::writer::Writer;

/// Stores the content of each item as one cell in HBase.
///
/// A batch goes out as one request to each region server, grouped by table and region, and follows regions that move
/// or split. Each item has its own verdict: one that is at fault fails alone, where NiFi fails all of its table. A
/// table or family that does not exist is the item's fault if its name comes from an expression. If the name is fixed,
/// the items wait until it is created, as they do in an outage.
///
/// A cell is held in memory whole, and the client service limits its size. Without a `Timestamp`, a put that is
/// repeated after a lost answer adds a version to its cell.
///
/// The visibility expression of a cell is the first of these that exists: the attribute
/// `visibility.FAMILY.QUALIFIER`, the attribute `visibility.FAMILY`, and the dynamic properties of those names. If it
/// is empty, the cell has no label. A labelled cell is never sent to a cluster without the table `hbase:labels`,
/// which would ignore the label.
///
/// Tested against HBase 2.6.1 with two region servers and the visibility coprocessor, reading back with HBase's own
/// client, and once against HBase 1.1.2.
#[derive(Processor)]
#[processor(name = "PutHBaseCell")]
#[route(success, "HBase has stored the cell.", role = done)]
#[route(failure, "The item makes no valid cell: it is too large, or its table, row, family or label is wrong.")]
pub struct PutHBaseCell {
    /// The cluster.
    #[property(name = "HBase Client Service")]
    cluster: Service<Options>,
    /// The table, as `table` or `namespace:table`.
    #[property]
    table_name: Expr,
    /// The row: 1 to 32,767 bytes.
    #[property]
    row_identifier: Expr,
    /// How the row's text becomes bytes.
    #[property(default = "String")]
    row_identifier_encoding_strategy: RowEncoding,
    /// The column's family.
    #[property]
    column_family: Expr,
    /// The column's name within its family.
    #[property]
    column_qualifier: Expr,
    /// The cell's timestamp, usually in milliseconds since 1970. If it is blank, the server takes its own time.
    #[property]
    timestamp: Option<Expr<Timestamp>>,
    /// The most items to send at once. A batch is also cut at 2 MiB.
    #[property(default = "25", native_default = "1000")]
    batch_size: NonZeroUsize,
    /// `visibility.FAMILY` or `visibility.FAMILY.QUALIFIER`: the visibility expression for those cells.
    #[property(dynamic)]
    visibility: Dynamic<Expr>,
}

#[derive(Clone, Copy)]
struct Timestamp(Option<u64>);

impl Property for Timestamp {
    const INFO: weir_api::ValueInfo = u64::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self(None));
        }
        let time = text.trim().parse::<i64>().ok().and_then(|time| time.try_into().ok());
        time.map(|time| Self(Some(time))).ok_or_else(|| format!("the timestamp `{text}` is not a whole number from 0"))
    }
}

impl Build for PutHBaseCell {
    fn build(mut self, _: &mut Setup<'_>) -> Result<Task> {
        let table = self.table_name.constant().map(|name| name.parse()).transpose().or_blame("Table Name")?;
        for (property, value) in [("Row Identifier", &self.row_identifier), ("Column Family", &self.column_family)] {
            if value.constant().is_some_and(String::is_empty) {
                return Err(Error::property(property, "a value is required"));
            }
        }
        if let Some(row) = self.row_identifier.constant() {
            self.row_identifier_encoding_strategy.encode(row, &mut BytesMut::new()).or_blame("Row Identifier")?;
        }
        let (options, batch_size) = (self.cluster.shared(), self.batch_size.get());
        let labels = Labels::new(std::mem::take(&mut self.visibility))?;
        Ok(Task::sink(Writer::new(options, batch_size, Cells { settings: self, labels, table })))
    }
}

pub struct Cells {
    settings: PutHBaseCell,
    labels: Labels,
    /// That of the last item, which the next is likely to share.
    table: Option<Table>,
}

impl Cells {
    /// The put for an item, without its value. Its bytes are cut from `buffer`.
    pub fn address(&mut self, item: &Item, buffer: &mut BytesMut) -> Result<Put> {
        let settings = &self.settings;
        let name = settings.table_name.text(item)?;
        let table = match self.table.take().filter(|table| table.is_named(&name)) {
            Some(table) => table,
            None => name.parse().map_err(Error::invalid)?,
        };
        let (family, qualifier) = (settings.column_family.text(item)?, settings.column_qualifier.text(item)?);
        let timestamp = settings.timestamp.as_ref().map(|timestamp| timestamp.get(item)).transpose()?;
        let visibility = self.labels.pick(item, &family, &qualifier)?;

        settings.row_identifier_encoding_strategy.encode(&settings.row_identifier.text(item)?, buffer)?;
        let row = buffer.split().freeze();
        let mut keep = |text: &str| {
            buffer.extend_from_slice(text.as_bytes());
            buffer.split().freeze()
        };
        Ok(Put {
            table: self.table.insert(table).clone(),
            row,
            family: keep(&family),
            qualifier: keep(&qualifier),
            value: Bytes::new(),
            timestamp: timestamp.and_then(|timestamp| timestamp.0),
            visibility: visibility.as_deref().map(keep),
        })
    }

    pub fn has_fixed_table(&self) -> bool {
        self.settings.table_name.constant().is_some()
    }

    pub fn has_fixed_family(&self) -> bool {
        self.settings.column_family.constant().is_some()
    }
}
