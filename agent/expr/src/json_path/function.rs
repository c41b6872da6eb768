//! The functions that may end a path, such as `.length()`.

use std::borrow::Cow;

use super::element;
use super::filter::Operand;
use crate::error::{Error, Result};
use crate::json::Json;
use crate::number::Number;

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub function: Function,
    pub arguments: Vec<Operand>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Function {
    Aggregate(fn(&[f64]) -> f64),
    Length,
    Keys,
    Concat,
    Append,
    /// The element at this index, or at the one given as the argument.
    Element(Option<i64>),
}

pub(super) const FUNCTIONS: &[(&str, Function)] = &[
    ("min", Function::Aggregate(|numbers| numbers.iter().copied().fold(f64::INFINITY, f64::min))),
    ("max", Function::Aggregate(|numbers| numbers.iter().copied().fold(f64::NEG_INFINITY, f64::max))),
    ("sum", Function::Aggregate(|numbers| numbers.iter().sum())),
    ("avg", Function::Aggregate(|numbers| numbers.iter().sum::<f64>() / numbers.len() as f64)),
    ("stddev", Function::Aggregate(standard_deviation)),
    ("length", Function::Length),
    ("size", Function::Length),
    ("keys", Function::Keys),
    ("concat", Function::Concat),
    ("append", Function::Append),
    ("first", Function::Element(Some(0))),
    ("last", Function::Element(Some(-1))),
    ("index", Function::Element(None)),
];

fn standard_deviation(numbers: &[f64]) -> f64 {
    let (count, sum) = (numbers.len() as f64, numbers.iter().sum::<f64>());
    let squares: f64 = numbers.iter().map(|number| number * number).sum();
    (squares / count - sum * sum / count / count).max(0.0).sqrt()
}

/// Turns a path's matches into its result, through its functions.
pub(super) fn finish<'v, 'a>(
    calls: &[Call],
    mut values: Vec<Cow<'v, Json<'a>>>,
    mut definite: bool,
    scans: bool,
    root: &Json<'a>,
) -> Result<Option<Cow<'v, Json<'a>>>> {
    let gather = |values: Vec<Cow<'v, Json<'a>>>| Json::Array(values.into_iter().map(Cow::into_owned).collect());
    for call in calls {
        // After a leading scan a function takes all matches together, and so it does where they are single values.
        if !definite && (scans || !values.is_empty() && values.iter().all(|value| value.is_scalar())) {
            let all: Vec<Json<'a>> = match call.function {
                Function::Length if values.iter().all(|value| !value.is_scalar()) => {
                    values.iter().flat_map(|value| value.children()).cloned().collect()
                }
                _ => values.iter().flat_map(|value| spread(value)).cloned().collect(),
            };
            (values, definite) = (vec![Cow::Owned(Json::Array(all))], true);
        }
        values = values.iter().map(|value| call.apply(value, root).map(Cow::Owned)).collect::<Result<_>>()?;
    }
    Ok(if definite { values.pop() } else { Some(Cow::Owned(gather(values))) })
}

/// The elements of an array, or any other value by itself.
pub(super) fn spread<'v, 'a>(value: &'v Json<'a>) -> &'v [Json<'a>] {
    if let Json::Array(elements) = value { elements } else { std::slice::from_ref(value) }
}

impl Call {
    fn apply<'a>(&self, value: &Json<'a>, root: &Json<'a>) -> Result<Json<'a>> {
        let mut arguments = Vec::new();
        for argument in &self.arguments {
            arguments.extend(argument.read(value, root)?);
        }
        let elements = if let Json::Array(elements) = value { &elements[..] } else { &[] };
        let inputs = elements.iter().chain(arguments.iter().flat_map(|argument| spread(argument)));
        Ok(match (self.function, value) {
            (Function::Aggregate(aggregate), _) => {
                let numbers: Vec<f64> = inputs.filter_map(Json::number).map(Number::decimal).collect();
                if numbers.is_empty() {
                    return Err(Error::new("the JSON path's function has no numbers to work on"));
                }
                Number::Decimal(aggregate(&numbers)).into()
            }
            (Function::Length, _) => match arguments.first().map_or(value, |argument| argument) {
                measured if measured.is_scalar() => Json::Null,
                measured => Number::Whole(measured.children().count() as i64).into(),
            },
            (Function::Keys, Json::Object(members)) => {
                Json::Array(members.iter().map(|(name, _)| Json::String(name.clone())).collect())
            }
            (Function::Keys, _) => Json::Null,
            (Function::Concat, _) => Json::String(inputs.map(Json::to_text).collect::<String>().into()),
            (Function::Append, Json::Array(_)) => {
                Json::Array(elements.iter().cloned().chain(arguments.into_iter().map(Cow::into_owned)).collect())
            }
            (Function::Append, _) => value.clone(),
            (Function::Element(fixed), _) => {
                let index = fixed.or_else(|| arguments.first()?.number().map(Number::whole));
                let found = index.and_then(|index| element(elements, index));
                found.ok_or_else(|| Error::new("the JSON path's function finds no such element"))?.clone()
            }
        })
    }
}
