//! A query that is bound to a schema. Columns are positions in the record that the step before gives.

use std::sync::Arc;

use weir_record::Schema;

use crate::eval::Expr;

pub struct Program {
    /// Subqueries and the right sides of joins. Each is run before those after it, and all before `main`.
    pub tables: Vec<Stored>,
    pub main: Plan,
}

/// A result that is kept in memory.
pub struct Stored {
    pub plan: Plan,
    /// What it is looked up by.
    pub keys: Vec<Expr>,
    /// If not, only its keys are wanted.
    pub keeps_rows: bool,
}

pub struct Plan {
    pub source: Source,
    pub steps: Vec<Step>,
    /// Of the result.
    pub schema: Arc<Schema>,
}

pub enum Source {
    /// The item's records.
    Input,
    /// One record without fields.
    Unit,
    /// One result after the other.
    Union(Vec<Plan>),
}

pub enum Step {
    Filter(Expr),
    /// Makes a new record.
    Project(Vec<Expr>, Arc<Schema>),
    /// Adds columns to the record itself, and takes them away afterwards.
    Extend(Vec<Expr>, Arc<Schema>),
    Group(Grouping),
    /// `keep` is how many of the first are wanted.
    Sort {
        order: Vec<(Expr, Direction)>,
        keep: Option<u64>,
    },
    Limit {
        skip: u64,
        take: u64,
    },
    Window(Windowing),
    Join(Joining),
    /// Adds a column for each element of an array, and one for its position if the schema has room.
    Unnest(Expr, Arc<Schema>),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Direction {
    pub is_descending: bool,
    pub has_nulls_first: bool,
}

/// Takes records of the keys and then an argument for each aggregate, and gives the keys and the aggregates.
pub struct Grouping {
    pub keys: usize,
    pub aggregates: Vec<Aggregate>,
    /// Whether it only removes repeats, so that nothing gives nothing.
    pub is_distinct: bool,
    pub schema: Arc<Schema>,
}

#[derive(Clone, PartialEq)]
pub struct Aggregate {
    pub fold: Fold,
    pub is_distinct: bool,
}

#[derive(Clone, PartialEq)]
pub enum Fold {
    Count,
    Sum,
    Average,
    Least,
    Greatest,
    /// The first that is not null.
    Any,
    Spread {
        is_sample: bool,
        is_root: bool,
    },
    /// With its separator.
    List(String),
    Collect,
    First,
    Last,
}

/// Adds one column.
pub struct Windowing {
    pub window: Window,
    /// The value, the value for an empty frame, the partition's keys, and the order's.
    pub arguments: Vec<Expr>,
    pub schema: Arc<Schema>,
}

#[derive(Clone, PartialEq)]
pub struct Window {
    pub measure: Measure,
    pub order: Vec<Direction>,
    /// In rows from the current one. `None` is the start of the partition.
    pub start: Option<i64>,
    pub end: FrameEnd,
}

#[derive(Clone, PartialEq)]
pub enum Measure {
    RowNumber,
    Rank,
    DenseRank,
    Fold(Fold),
}

#[derive(Clone, Copy, PartialEq)]
pub enum FrameEnd {
    Row(i64),
    /// The last row that sorts with the current one.
    Peers,
    Partition,
}

pub struct Joining {
    pub table: usize,
    /// Of the left record, to be found among the table's keys.
    pub keys: Vec<Expr>,
    pub condition: Expr,
    pub keeps_left: bool,
    pub keeps_right: bool,
    pub schema: Arc<Schema>,
}

impl Program {
    /// Whether the work may grow faster than the input.
    pub fn has_join(&self) -> bool {
        self.tables.iter().any(|table| table.plan.has_join()) || self.main.has_join()
    }
}

impl Plan {
    fn has_join(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Join(_)))
            || matches!(&self.source, Source::Union(plans) if plans.iter().any(Self::has_join))
    }
}
