//! Joins: the left side streams past the right, which is in memory.

use weir_api::Result;
use weir_record::{Record, Value};

use super::{Emit, Holding, Table, start_with};
use crate::eval::{Context, assign_all};
use crate::plan::Joining;

pub struct Joiner<'a> {
    joining: &'a Joining,
    context: &'a Context,
    right: &'a Table,
    was_matched: Vec<bool>,
    joined: Record,
}

impl<'a> Joiner<'a> {
    pub fn new(joining: &'a Joining, context: &'a Context) -> Self {
        let right = &context.tables[joining.table];
        Self { joining, context, right, was_matched: vec![false; right.rows.len()], joined: Record::default() }
    }
}

impl Holding for Joiner<'_> {
    fn push(&mut self, left: &Record, emit: Emit<'_>) -> Result<()> {
        let Joining { keys, condition, keeps_left, schema, .. } = self.joining;
        let mut is_matched = false;
        for &position in self.right.find(keys, left.values(), self.context)? {
            assign_all(start_with(&mut self.joined, schema, left.values()), &self.right.rows[position]);
            if condition.holds(self.joined.values(), self.context)? {
                (is_matched, self.was_matched[position]) = (true, true);
                emit(&mut self.joined)?;
            }
        }
        if *keeps_left && !is_matched {
            start_with(&mut self.joined, schema, left.values()).fill(Value::Null);
            emit(&mut self.joined)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let Joining { keeps_right, schema, .. } = self.joining;
        for (row, _) in self.right.rows.iter().zip(&self.was_matched).filter(|(_, was)| *keeps_right && !**was) {
            let (left, right) = self.joined.reuse(schema).split_at_mut(schema.fields().len() - row.len());
            left.fill(Value::Null);
            assign_all(right, row);
            emit(&mut self.joined)?;
        }
        Ok(())
    }
}
