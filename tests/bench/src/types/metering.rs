//! Windows and dead bands.

use serde_json::json;

use super::Case;
use super::items::Items;
use super::run::Run;

/// Ten series, each with a reading a second.
pub fn readings(run: &Run) -> Items {
    run.records(["", "\n", "\n"], |rng, id| {
        let (time, value) = (1_767_225_600_000 + id as u64 * 100, f64::from(rng.u16(2280..2320)) / 10.0);
        json!({ "device": "main", "name": format!("volts{}", id % 10), "value": value, "unit": "V", "time": time, "quality": "good" })
            .to_string()
    })
}

pub const CASES: &[Case] = &[
    ("AggregateRecord", |run| {
        let aggregate =
            json!({ "type": "AggregateRecord", "record_reader": "json", "record_writer": "json", "window": "10 sec" });
        run.pass(&readings(run), aggregate, "success")
    }),
    ("FilterChanges", |run| {
        let filter =
            json!({ "type": "FilterChanges", "record_reader": "json", "record_writer": "json", "dead_band": "1%" });
        run.pass(&readings(run), filter, "success")
    }),
];
