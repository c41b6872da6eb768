//! The state of one aggregate function.

use weir_api::Result;
use weir_record::Value;

use super::table::footprint;
use crate::eval::functions::check_size;
use crate::eval::number::{Arithmetic, Number};
use crate::eval::{assign, cast, compare};
use crate::plan::Fold;

#[derive(Clone, Default)]
pub struct Tally {
    count: i64,
    state: State,
}

#[derive(Clone, Default)]
enum State {
    #[default]
    Empty,
    Sum(Number),
    Chosen(Value),
    /// Welford's method, which keeps its precision around a large mean.
    Spread {
        mean: f64,
        squares: f64,
    },
    List(String),
    /// With their size.
    Elements(Vec<Value>, usize),
}

impl Tally {
    pub fn add(&mut self, fold: &Fold, value: &Value) -> Result<()> {
        if value.is_null() && !matches!(fold, Fold::First | Fold::Last) {
            return Ok(());
        }
        match (fold, &mut self.state) {
            (Fold::Count, _) => {}
            (Fold::Sum | Fold::Average, state) => {
                let Some(number) = Number::of(value)? else { return Ok(()) };
                *state =
                    State::Sum(if let State::Sum(sum) = state { Arithmetic::Add.apply(*sum, number)? } else { number });
            }
            (Fold::Spread { .. }, state) => {
                let Some(number) = Number::of(value)?.map(Number::double) else { return Ok(()) };
                let (before, squares) =
                    if let State::Spread { mean, squares } = *state { (mean, squares) } else { (0.0, 0.0) };
                let mean = before + (number - before) / (self.count + 1) as f64;
                *state = State::Spread { mean, squares: squares + (number - before) * (number - mean) };
            }
            (Fold::List(separator), State::List(list)) => {
                list.extend([separator.as_str(), &cast::text(value)]);
                check_size(list.len())?;
            }
            (Fold::List(_), state) => *state = State::List(cast::text(value).into_owned()),
            (Fold::Collect, State::Elements(elements, size)) => {
                *size += footprint(value);
                check_size(*size)?;
                elements.push(value.clone());
            }
            (Fold::Collect, state) => *state = State::Elements(vec![value.clone()], footprint(value)),
            (_, State::Chosen(chosen)) => {
                let is_better = match fold {
                    Fold::Least => compare::order(value, chosen)?.is_lt(),
                    Fold::Greatest => compare::order(value, chosen)?.is_gt(),
                    other => *other == Fold::Last,
                };
                if is_better {
                    assign(chosen, value);
                }
            }
            (_, state) => *state = State::Chosen(value.clone()),
        }
        self.count += 1;
        Ok(())
    }

    pub fn result(&self, fold: &Fold) -> Result<Value> {
        Ok(match (fold, &self.state) {
            (Fold::Count, _) => self.count.into(),
            (Fold::Average, State::Sum(sum)) => Arithmetic::Divide.apply(*sum, Number::Whole(self.count))?.into(),
            (Fold::Spread { is_sample, is_root }, State::Spread { squares, .. }) => {
                let freedom = self.count - i64::from(*is_sample);
                let variance = (freedom > 0).then(|| squares / freedom as f64);
                variance.map(|variance| if *is_root { variance.sqrt() } else { variance }).into()
            }
            (_, State::Sum(sum)) => (*sum).into(),
            (_, State::Chosen(value)) => value.clone(),
            (_, State::List(list)) => list.as_str().into(),
            (_, State::Elements(elements, _)) => elements.clone().into(),
            (_, State::Empty | State::Spread { .. }) => Value::Null,
        })
    }
}
