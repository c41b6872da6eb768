//! Running plans: each record is pushed through the steps, and those that must see all records give theirs at the end.

mod fold;
mod group;
mod join;
mod sort;
mod table;
mod window;

use std::sync::Arc;

use weir_api::prelude::*;
use weir_record::{Conformer, Formats, Mode, Reader, Record, Records, Schema, Value};

use crate::eval::functions::not_a_collection;
use crate::eval::{Context, Expr, assign, assign_all};
use crate::plan::{Plan, Program, Source, Step};
use group::Grouper;
use join::Joiner;
use sort::Orderer;
pub use table::Table;
use window::Windower;

/// Takes a record, and may change it.
pub type Emit<'a> = &'a mut dyn FnMut(&mut Record) -> Result<()>;

/// A step at work.
enum Stage<'a> {
    Filter(&'a Expr),
    Project(&'a [Expr], &'a Arc<Schema>, Record),
    /// With the schema that the record came with.
    Extend(&'a [Expr], &'a Arc<Schema>, Option<Arc<Schema>>),
    Limit {
        skip: u64,
        take: u64,
    },
    Unnest(&'a Expr, &'a Arc<Schema>, Record),
    Holding(Box<dyn Holding + 'a>),
}

/// A step that holds something back until its input ends.
trait Holding {
    fn push(&mut self, record: &Record, emit: Emit<'_>) -> Result<()>;
    fn finish(self: Box<Self>, emit: Emit<'_>) -> Result<()>;
}

/// The steps of one plan, for one item.
pub struct Pipeline<'a> {
    stages: Vec<Stage<'a>>,
    context: &'a Context,
}

impl<'a> Pipeline<'a> {
    pub fn new(plan: &'a Plan, context: &'a Context, contents: &Contents) -> Self {
        let stage = |step: &'a Step| match step {
            Step::Filter(condition) => Stage::Filter(condition),
            Step::Project(columns, schema) => Stage::Project(columns, schema, Record::new(Arc::clone(schema))),
            Step::Extend(columns, schema) => Stage::Extend(columns, schema, None),
            Step::Limit { skip, take } => Stage::Limit { skip: *skip, take: *take },
            Step::Unnest(array, schema) => Stage::Unnest(array, schema, Record::default()),
            Step::Group(grouping) => Stage::Holding(Box::new(Grouper::new(grouping, contents))),
            Step::Sort { order, keep } => Stage::Holding(Box::new(Orderer::new(order, *keep, context, contents))),
            Step::Window(windowing) => Stage::Holding(Box::new(Windower::new(windowing, context, contents))),
            Step::Join(joining) => Stage::Holding(Box::new(Joiner::new(joining, context))),
        };
        Self { stages: plan.steps.iter().map(stage).collect(), context }
    }

    /// Leaves the record as it was, unless `emit` changes it.
    #[inline]
    pub fn push(&mut self, record: &mut Record, emit: Emit<'_>) -> Result<()> {
        push(&mut self.stages, record, self.context, emit)
    }

    /// Whether further records can change nothing.
    #[inline]
    pub fn is_satisfied(&self) -> bool {
        self.stages.iter().any(|stage| matches!(stage, Stage::Limit { take: 0, .. }))
    }

    /// Whether `emit` is given the very record that was pushed.
    pub fn passes_records_on(&self) -> bool {
        self.stages.iter().all(|stage| matches!(stage, Stage::Filter(_) | Stage::Extend(..) | Stage::Limit { .. }))
    }

    pub fn finish(mut self, emit: Emit<'_>) -> Result<()> {
        while !self.stages.is_empty() {
            if let Stage::Holding(stage) = self.stages.remove(0) {
                stage.finish(&mut |record| self.push(record, emit))?;
            }
        }
        Ok(())
    }
}

fn push(stages: &mut [Stage<'_>], record: &mut Record, context: &Context, emit: Emit<'_>) -> Result<()> {
    let Some((stage, rest)) = stages.split_first_mut() else { return emit(record) };
    let mut next = |record: &mut Record| push(rest, record, context, emit);
    match stage {
        Stage::Filter(condition) if condition.holds(record.values(), context)? => next(record),
        Stage::Filter(_) | Stage::Limit { take: 0, .. } => Ok(()),
        Stage::Project(columns, schema, projected) => {
            store(columns, record.values(), context, projected.reuse(schema))?;
            next(projected)
        }
        Stage::Extend(columns, schema, own) => {
            let own = match own {
                Some(own) if Arc::ptr_eq(own, record.schema()) => own,
                _ => own.insert(Arc::clone(record.schema())),
            };
            let (row, added) = record.reuse(schema).split_at_mut(own.fields().len());
            let result = store(columns, row, context, added).and_then(|()| next(record));
            record.reuse(own);
            result
        }
        Stage::Limit { skip: skip @ 1.., .. } => {
            *skip -= 1;
            Ok(())
        }
        Stage::Limit { take, .. } => {
            *take -= 1;
            next(record)
        }
        Stage::Unnest(array, schema, unnested) => match &*array.value(record.values(), context)? {
            Value::Missing | Value::Null => Ok(()),
            Value::Array(elements) => elements.iter().zip(1..).try_for_each(|(element, position)| {
                let added = start_with(unnested, schema, record.values());
                assign(&mut added[0], element);
                assign_all(&mut added[1..], &[Value::Int(position)]);
                next(unnested)
            }),
            other => Err(not_a_collection(other)),
        },
        Stage::Holding(stage) => stage.push(record, &mut next),
    }
}

#[inline]
fn store(columns: &[Expr], row: &[Value], context: &Context, slots: &mut [Value]) -> Result<()> {
    columns.iter().zip(slots).try_for_each(|(column, slot)| column.store(row, context, slot))
}

/// Gives `record` its schema and first values, and returns the others.
pub fn start_with<'a>(record: &'a mut Record, schema: &Arc<Schema>, first: &[Value]) -> &'a mut [Value] {
    let (start, rest) = record.reuse(schema).split_at_mut(first.len());
    assign_all(start, first);
    rest
}

/// Visits records until `visit` says that it has had enough.
#[inline]
pub fn scan(mut records: Records<'_>, mut visit: impl FnMut(&mut Record) -> Result<bool>) -> Result<()> {
    let schema = Arc::clone(&records.schema);
    while let Some(record) = records.next()? {
        // Columns are positions, and a script's records may each have fields of their own.
        if !Arc::ptr_eq(record.schema(), &schema) {
            Conformer { formats: &Formats::default(), mode: Mode::Arrange }.record(record, &schema)?;
        }
        if visit(record).map_err(|error| error.context(format_args!("record {}", records.count)))? {
            break;
        }
    }
    Ok(())
}

/// Runs plans that each take their own pass over an item.
pub struct Passes<'a> {
    pub reader: &'a mut Reader,
    pub item: &'a Item,
    pub contents: &'a Contents,
}

impl Passes<'_> {
    /// Runs what the main plan depends on.
    pub fn prepare(&mut self, program: &Program, context: &mut Context) -> Result<()> {
        for stored in &program.tables {
            let mut table = Table::default();
            self.run(&stored.plan, context, &mut |record| table.add(stored, record.values(), context))?;
            context.tables.push(table);
        }
        Ok(())
    }

    pub fn run(&mut self, plan: &Plan, context: &Context, emit: Emit<'_>) -> Result<()> {
        let mut pipeline = Pipeline::new(plan, context, self.contents);
        match &plan.source {
            Source::Unit => pipeline.push(&mut Record::default(), emit)?,
            Source::Input => scan(self.reader.open(self.item)?, |record| {
                pipeline.push(record, emit).map(|()| pipeline.is_satisfied())
            })?,
            Source::Union(plans) => {
                plans.iter().try_for_each(|it| self.run(it, context, &mut |record| pipeline.push(record, emit)))?;
            }
        }
        pipeline.finish(emit)
    }
}
