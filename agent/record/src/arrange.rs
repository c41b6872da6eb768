//! Moving a record's values into the order of another schema. Every thread remembers the recent moves, since a stream
//! tends to spell its fields the same way each time.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use crate::{Record, Schema, Value};

const REMEMBERED: usize = 8;
/// Larger records are not worth keeping their schemas alive for.
const MOST_FIELDS: usize = 512;

thread_local! {
    static RECENT: RefCell<VecDeque<Arrangement>> = const { RefCell::new(VecDeque::new()) };
}

struct Arrangement {
    from: Arc<Schema>,
    to: Arc<Schema>,
    swaps: Vec<(usize, usize)>,
    /// The fields of `to` that `from` lacks.
    absent: Vec<usize>,
}

impl Arrangement {
    /// `None` if two fields go to one place, so that their values decide.
    fn new(from: &Arc<Schema>, to: &Arc<Schema>) -> Option<Self> {
        let width = from.fields().len().max(to.fields().len());
        if width > MOST_FIELDS {
            return None;
        }
        let mut targets: Vec<_> = from.fields().iter().map(|field| to.resolve(&field.name)).collect();
        targets.resize(width, None);
        let (mut swaps, mut absent) = (Vec::new(), Vec::new());
        for target in 0..to.fields().len() {
            let mut places = (0..width).filter(|&place| targets[place] == Some(target));
            match (places.next(), places.next()) {
                (None, _) => absent.push(target),
                (Some(place), None) if place != target => {
                    targets.swap(place, target);
                    swaps.push((place, target));
                }
                (Some(_), None) => {}
                (Some(_), Some(_)) => return None,
            }
        }
        Some(Self { from: Arc::clone(from), to: Arc::clone(to), swaps, absent })
    }

    fn swap<'a>(&self, values: &mut Vec<Value>, swaps: impl Iterator<Item = &'a (usize, usize)>, length: usize) {
        values.resize_with(values.len().max(length), Value::default);
        swaps.for_each(|&(one, other)| values.swap(one, other));
        values.truncate(length);
    }
}

/// Gives the values the places that their names have in `to`. The caller sets the schema.
pub fn arrange(record: &mut Record, to: &Arc<Schema>) {
    RECENT.with_borrow_mut(|recent| {
        let known = recent.iter().position(|it| Arc::ptr_eq(&it.from, &record.schema) && Arc::ptr_eq(&it.to, to));
        if known.is_none() {
            let Some(new) = Arrangement::new(&record.schema, to) else { return arrange_by_value(record, to) };
            recent.truncate(REMEMBERED - 1);
            recent.push_front(new);
        }
        let arrangement = &recent[known.unwrap_or(0)];
        arrangement.swap(&mut record.values, arrangement.swaps.iter(), to.fields().len());
        arrangement.absent.iter().for_each(|&place| record.values[place] = Value::Missing);
    });
}

/// Undoes an arrangement, if one began with the record's first `filled` names and then `next`, or ended there. A
/// reader then finds the names that it expects, and the buffers that suit them.
pub fn restore(record: &mut Record, filled: usize, next: Option<&str>) -> bool {
    RECENT.with_borrow(|recent| {
        let fits = |it: &&Arrangement| {
            let (from, to) = (it.from.fields(), it.to.fields());
            Arc::ptr_eq(&it.to, &record.schema)
                && from.len() >= filled
                && from.get(filled).map(|field| &*field.name) == next
                && from.iter().zip(to).take(filled).all(|(one, other)| one.name == other.name)
        };
        let Some(arrangement) = recent.iter().find(fits) else { return false };
        arrangement.swap(&mut record.values, arrangement.swaps.iter().rev(), arrangement.from.fields().len());
        record.schema = Arc::clone(&arrangement.from);
        true
    })
}

fn arrange_by_value(record: &mut Record, to: &Schema) {
    let mut values = vec![Value::Missing; to.fields().len()];
    for (field, value) in record.schema.fields().iter().zip(record.values.drain(..)) {
        // A field's own name goes before its aliases.
        match to.resolve(&field.name) {
            Some(index) if values[index].is_null() || to.fields()[index].name == field.name => values[index] = value,
            _ => {}
        }
    }
    record.values = values;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Conformer, Formats, Mode, Type, json};

    #[test]
    fn one_record_serves_any_sequence_of_orders() {
        let mut random = fastrand::Rng::with_seed(7);
        let names = |random: &mut fastrand::Rng| {
            let mut names = vec!["a", "b", "c", "d"];
            random.shuffle(&mut names);
            names.truncate(random.usize(..=4));
            names
        };
        for _ in 0..100 {
            let schema = Schema::of_names(names(&mut random), &Type::Long).unwrap();
            let orders: Vec<_> = (0..random.usize(1..12)).map(|_| names(&mut random)).collect();
            let mut value = Value::Missing;
            for _ in 0..60 {
                let order = &orders[random.usize(..orders.len())];
                let spelt = Record::from_pairs(order.iter().map(|name| (name, random.i64(..).into()))).unwrap();
                json::parse_into(&json::to_string(&spelt.clone().into(), &Formats::default()), &mut value).unwrap();
                let record = value.make_record();
                assert_eq!(*record, spelt);
                Conformer { formats: &Formats::default(), mode: Mode::Convert }.record(record, &schema).unwrap();
                assert_eq!(record.values().len(), schema.fields().len());
                assert!(record.iter().all(|(name, value)| value == spelt.get(name)), "{record:?} of {spelt:?}");
            }
        }
    }
}
