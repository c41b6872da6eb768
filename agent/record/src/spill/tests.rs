use std::sync::Arc;

use fastrand::Rng;
use jiff::{Timestamp, civil};
use weir_api::Contents;

use super::Sorter;
use crate::{Record, Schema, Type, Value};

fn any_value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u32(0..if depth == 0 { 12 } else { 15 }) {
        0 => Value::Missing,
        1 => Value::Null,
        2 => Value::Bool(rng.bool()),
        3 => Value::Int(rng.i64(..)),
        4 => Value::Float(rng.f32()),
        5 => Value::Double(-rng.f64()),
        6 => Value::Number("994.40".into()),
        7 => "größe ".repeat(rng.usize(..9)).into(),
        8 => Value::Bytes(vec![rng.u8(..); rng.usize(..4)]),
        9 => Value::Date(civil::date(rng.i16(-9999..9999), 2, 28)),
        10 => Value::Time(civil::time(23, 59, 58, rng.i32(0..1_000_000_000))),
        11 => Value::Timestamp(Timestamp::from_nanosecond(rng.i64(..).into()).unwrap()),
        12 => Value::Array((0..rng.usize(..3)).map(|_| any_value(rng, depth - 1)).collect()),
        13 => Value::Map(vec![("key".into(), any_value(rng, depth - 1))]),
        _ => any_record(rng, depth - 1).into(),
    }
}

fn any_record(rng: &mut Rng, depth: u32) -> Record {
    let fields = (0..rng.usize(..4)).map(|_| (format!("f{}", rng.u8(..)), any_value(rng, depth)));
    Record::from_pairs(fields).unwrap()
}

#[test]
fn sorts_stably_and_keeps_every_value_whatever_the_budget() {
    // In memory, with a few runs, and with enough for several rounds of merging.
    for (count, budget) in [(0, 100), (3000, 1 << 20), (3000, 20_000), (3000, 100)] {
        let mut rng = Rng::with_seed(budget as u64);
        let key =
            |rng: &mut Rng| [&b"a shared start"[..rng.usize(..3) * 7], &[0, rng.u8(..9)][..rng.usize(..3)]].concat();
        let mut expected: Vec<_> = (0..count).map(|_| (key(&mut rng), any_record(&mut rng, 2))).collect();
        let mut sorter = Sorter::with_budget(Contents::default(), budget);
        expected.iter().for_each(|(key, record)| sorter.push(key, record).unwrap());
        expected.sort_by(|one, other| one.0.cmp(&other.0));
        let mut sorted = sorter.finish().unwrap();
        for (key, record) in &mut expected {
            assert_eq!(sorted.next().unwrap(), Some((&key[..], record)));
        }
        assert_eq!(sorted.next().unwrap(), None);
    }
}

#[test]
fn a_record_comes_back_with_its_schema() {
    let schema = Schema::of_names(["a"], &Type::Long).unwrap();
    let mut sorter = Sorter::with_budget(Contents::default(), 0);
    sorter.push(b"", &Record::new(Arc::clone(&schema))).unwrap();
    assert!(Arc::ptr_eq(sorter.finish().unwrap().next().unwrap().unwrap().1.schema(), &schema));
}
