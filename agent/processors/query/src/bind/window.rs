//! `OVER`.

use sqlparser::ast::{NamedWindowExpr, WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType};
use weir_api::{Error, Result};
use weir_record::{Type, Value};

use super::call::wrong_count;
use super::scope::Scope;
use super::select::direction;
use super::types::Typed;
use super::{Binder, is_same_name, unsupported, whole_number};
use crate::eval::Op;
use crate::plan::{Fold, FrameEnd, Measure, Window};

/// The rows of a sliding frame are in memory, and are folded again for each record.
const MAX_OFFSET: u64 = 10_000;

type Frame = (Option<i64>, FrameEnd);

impl<'a> Binder<'a> {
    pub(super) fn window_function(
        &mut self,
        name: &str,
        arguments: Vec<Typed>,
        over: &'a WindowType,
        scope: &Scope,
    ) -> Result<Typed> {
        let null = || Typed::literal(Value::Null);
        let (measure, frame) = match (name, &arguments[..]) {
            ("ROW_NUMBER", []) => (Measure::RowNumber, None),
            ("RANK", []) => (Measure::Rank, None),
            ("DENSE_RANK", []) => (Measure::DenseRank, None),
            ("FIRST_VALUE", [_]) => (Measure::Fold(Fold::First), None),
            ("LAST_VALUE", [_]) => (Measure::Fold(Fold::Last), None),
            ("LAG" | "LEAD", [_, rest @ ..]) if rest.len() <= 2 => {
                let count = |rows: &Typed| u64::try_from(rows.constant()?.as_i64()?).ok();
                let offset = offset(rest.first().map_or(Some(1), count))? * if name == "LAG" { -1 } else { 1 };
                (Measure::Fold(Fold::Last), Some((Some(offset), FrameEnd::Row(offset))))
            }
            ("ROW_NUMBER" | "RANK" | "DENSE_RANK" | "FIRST_VALUE" | "LAST_VALUE" | "LAG" | "LEAD", _) => {
                return Err(wrong_count(name, arguments.len()));
            }
            _ => return Err(Error::invalid(format!("the window function {name} is not supported"))),
        };
        let kind = arguments.first().map_or(Type::Long, |value| value.kind.clone());
        let values = [0, 2].map(|index| arguments.get(index).cloned().unwrap_or_else(null));
        Ok(Typed { kind, ..self.over(over, measure, frame, values, scope)? })
    }

    pub(super) fn aggregate_over(
        &mut self,
        over: &'a WindowType,
        fold: Fold,
        value: Typed,
        scope: &Scope,
    ) -> Result<Typed> {
        let of_nothing = Typed::literal((fold == Fold::Count).then_some(0));
        self.over(over, Measure::Fold(fold), None, [value, of_nothing], scope)
    }

    fn over(
        &mut self,
        over: &'a WindowType,
        measure: Measure,
        fixed: Option<Frame>,
        values: [Typed; 2],
        scope: &Scope,
    ) -> Result<Typed> {
        let spec = match over {
            WindowType::WindowSpec(spec) => spec,
            WindowType::NamedWindow(name) => {
                match self.windows.iter().find(|window| is_same_name(&window.0.value, &name.value)).map(|it| &it.1) {
                    Some(NamedWindowExpr::WindowSpec(spec)) => spec,
                    _ => return Err(Error::invalid(format!("there is no window `{name}`"))),
                }
            }
        };
        if spec.window_name.is_some() {
            return Err(Error::invalid("a window that extends another is not supported"));
        }
        let (start, end) = fixed.map_or_else(|| frame(spec), Ok)?;
        let keys = self.all(spec.partition_by.iter().chain(spec.order_by.iter().map(|item| &item.expr)), scope)?;
        let window = Window { measure, order: spec.order_by.iter().map(direction).collect(), start, end };
        Ok(Typed::apply(Op::Window(Box::new(window)), values.into_iter().chain(keys), Type::Any))
    }
}

fn offset(rows: Option<u64>) -> Result<i64> {
    let wrong = || Error::invalid(format!("an offset in a window must be a whole number from 0 to {MAX_OFFSET}"));
    rows.filter(|&rows| rows <= MAX_OFFSET).map(|rows| rows as i64).ok_or_else(wrong)
}

fn frame(spec: &WindowSpec) -> Result<Frame> {
    use WindowFrameBound::{CurrentRow, Following, Preceding};
    let Some(frame) = &spec.window_frame else { return Ok((None, FrameEnd::Peers)) };
    let (start, end) = (&frame.start_bound, frame.end_bound.as_ref().unwrap_or(&CurrentRow));
    let refusal = || unsupported(format_args!("{} BETWEEN {start} AND {end}", frame.units));
    let rows = |bound: &WindowFrameBound| match (bound, frame.units) {
        (CurrentRow, WindowFrameUnits::Rows) => Ok(0),
        (Preceding(Some(rows)), WindowFrameUnits::Rows) => Ok(-offset(whole_number(rows))?),
        (Following(Some(rows)), WindowFrameUnits::Rows) => offset(whole_number(rows)),
        _ => Err(refusal()),
    };
    Ok(match (start, end) {
        (Preceding(None), Following(None)) => (None, FrameEnd::Partition),
        (Preceding(None), CurrentRow) if !matches!(frame.units, WindowFrameUnits::Rows) => (None, FrameEnd::Peers),
        (Preceding(None), end) => (None, FrameEnd::Row(rows(end)?)),
        (start, end) => (Some(rows(start)?), FrameEnd::Row(rows(end)?)),
    })
}
