//! Tries a query on a message.

use std::cell::Cell;

use weir_api::{Error, Result};

use crate::message::Message;
use crate::query::{Comparison, Condition, Declaration, Operand, Query};

/// Declarations multiply, so the work has a limit. A step is a segment or a value looked at, or 64 bytes of one.
const MAX_STEPS: usize = 10_000_000;

pub fn matches(query: &Query, message: &Message<'_>) -> Result<bool> {
    let mut search = Search { message, bound: Vec::new(), steps: Cell::new(0) };
    let is_match = search.bind(&query.declarations, query.condition.as_ref());
    if search.is_spent(0) {
        return Err(Error::invalid(format!("the query needs more than {MAX_STEPS} steps for this message")));
    }
    Ok(is_match)
}

struct Search<'a> {
    message: &'a Message<'a>,
    /// The segment that each declaration stands for just now.
    bound: Vec<Option<&'a str>>,
    steps: Cell<usize>,
}

impl<'a> Search<'a> {
    fn is_spent(&self, bytes: usize) -> bool {
        self.steps.set(self.steps.get().saturating_add(1 + bytes / 64));
        self.steps.get() > MAX_STEPS
    }

    fn bind(&mut self, declarations: &[Declaration], condition: Option<&Condition>) -> bool {
        let Some((declared, others)) = declarations.split_first() else {
            return condition.is_none_or(|condition| self.holds(condition));
        };
        let with = |search: &mut Self, segment| {
            search.bound.push(segment);
            let is_match = search.bind(others, condition);
            search.bound.pop();
            is_match
        };
        let mut is_absent = true;
        for &segment in &self.message.segments {
            let is_named = segment.starts_with(&declared.segment);
            if self.is_spent(0) || is_named && with(self, Some(segment)) {
                return true;
            }
            is_absent &= !is_named;
        }
        is_absent && !declared.is_required && with(self, None)
    }

    fn holds(&self, condition: &Condition) -> bool {
        match condition {
            Condition::Not(inner) => !self.holds(inner),
            Condition::Chain(links) => links
                .iter()
                .fold(true, |so_far, (is_and, next)| if so_far == *is_and { self.holds(next) } else { so_far }),
            Condition::Exists(operand) => self.any(operand, &mut |_| true),
            Condition::Compare(left, comparison, right) => self.any(left, &mut |left| {
                self.any(right, &mut |right| self.is_spent(left.len()) || compare(left, *comparison, right))
            }),
        }
    }

    /// It is also true once the steps are spent, which ends every loop.
    fn any(&self, operand: &Operand, test: &mut dyn FnMut(&str) -> bool) -> bool {
        let mut within = |segment: &'a str, path| {
            self.is_spent(segment.len()) || self.message.any(segment, path, &mut |value| test(value))
        };
        match operand {
            Operand::Literal(text) => test(text),
            Operand::Declared(index, path) => self.bound[*index].is_some_and(|segment| within(segment, path)),
            Operand::Segments(name, path) => self
                .message
                .segments
                .iter()
                .any(|segment| self.is_spent(0) || segment.starts_with(name) && within(segment, path)),
        }
    }
}

fn compare(left: &str, comparison: Comparison, right: &str) -> bool {
    let number = |text: &str| text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    match comparison {
        Comparison::Equal(wanted) => (left == right) == wanted,
        Comparison::Order(accepts) => {
            number(left).zip(number(right)).and_then(|(left, right)| left.partial_cmp(&right)).is_some_and(accepts)
        }
    }
}
