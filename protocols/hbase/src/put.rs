//! A cell to store.

use bytes::Bytes;

use crate::messages::{CellVisibility, ColumnValue, Mutation, QualifierValue, VisibilityAttribute};
use crate::{Error, Options, Result, Table};

const PUT: i32 = 2;
const LONGEST_ROW: usize = i16::MAX as usize;
const LONGEST_FAMILY: usize = i8::MAX as usize;
/// The lengths, timestamp and type that HBase counts as part of a cell.
const CELL_OVERHEAD: usize = 20;

#[derive(Clone, Debug)]
pub struct Put {
    pub table: Table,
    pub row: Bytes,
    pub family: Bytes,
    pub qualifier: Bytes,
    pub value: Bytes,
    /// Without one, the server takes its own time.
    pub timestamp: Option<u64>,
    /// An expression over labels, such as `plant&!office`.
    pub visibility: Option<Bytes>,
}

impl Put {
    /// Says whether the cell would be valid with a value of this length, so that a huge one need not be read.
    pub fn check(&self, value_length: u64, options: &Options) -> Result<()> {
        for (what, length, most) in
            [("row id", self.row.len(), LONGEST_ROW), ("column family", self.family.len(), LONGEST_FAMILY)]
        {
            if !(1..=most).contains(&length) {
                return Err(Error::invalid(format_args!("the {what} has {length} bytes, and needs 1 to {most}")));
            }
        }
        let size = (CELL_OVERHEAD + self.row.len() + self.family.len() + self.qualifier.len()) as u64 + value_length;
        if size > options.largest_cell {
            return Err(Error::invalid(format_args!(
                "the cell has {size} bytes, and the limit is {} (hbase.client.keyvalue.maxsize)",
                options.largest_cell
            )));
        }
        Ok(())
    }

    pub(crate) fn mutation(&self) -> Mutation {
        let (qualifier, value) = (self.qualifier.clone(), self.value.clone());
        let qualifier_value = QualifierValue { qualifier, value, timestamp: self.timestamp };
        Mutation {
            row: self.row.clone(),
            mutate_type: PUT,
            column_value: ColumnValue { family: self.family.clone(), qualifier_value },
            attribute: self.visibility.clone().map(|expression| VisibilityAttribute {
                name: Bytes::from_static(b"VISIBILITY"),
                value: CellVisibility { expression },
            }),
        }
    }
}
