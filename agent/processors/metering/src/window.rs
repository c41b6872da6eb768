//! The open windows of one series.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::reading::Cell;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Track {
    pub open: Vec<Window>,
    /// The end of the newest window that was closed.
    pub closed_until: Option<i64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Window {
    /// The key fields and the carried ones. They are named, since the flow may change while the window is open.
    pub labels: Vec<(String, Cell)>,
    pub start: i64,
    pub end: i64,
    pub is_late: bool,
    /// The good readings, and the others.
    pub count: i64,
    pub bad: i64,
    /// How many of the good ones were numbers.
    numbers: i64,
    sum: f64,
    /// What rounding has lost from the sum.
    residue: f64,
    pub least: Cell,
    pub most: Cell,
    pub last: Cell,
    last_time: i64,
    /// The quality of the latest bad reading.
    pub flaw: Cell,
    /// When it is closed if nothing more comes.
    #[serde(skip)]
    pub expires: Option<Instant>,
}

impl Window {
    pub fn new(labels: Vec<(String, Cell)>, start: i64, end: i64, is_late: bool) -> Self {
        Self { labels, start, end, is_late, last_time: i64::MIN, ..Self::default() }
    }

    pub fn add(&mut self, value: Cell, time: i64) {
        self.count += 1;
        let number = if let Cell::Bool(truth) = value { Some(f64::from(u8::from(truth))) } else { value.as_number() };
        if let Some(number) = number {
            let exact = || if let Cell::Int(whole) = value { Cell::Int(whole) } else { Cell::Double(number) };
            if self.least.as_number().is_none_or(|least| number < least) {
                self.least = exact();
            }
            if self.most.as_number().is_none_or(|most| number > most) {
                self.most = exact();
            }
            let sum = self.sum + number;
            self.residue +=
                if self.sum.abs() >= number.abs() { self.sum - sum + number } else { number - sum + self.sum };
            (self.sum, self.numbers) = (sum, self.numbers + 1);
        }
        if time >= self.last_time {
            (self.last, self.last_time) = (value, time);
        }
    }

    /// Never outside the least and the most, so the mean of a steady value is that value.
    pub fn mean(&self) -> Option<f64> {
        let mean = (self.sum + self.residue) / self.numbers as f64;
        Some(mean.clamp(self.least.as_number()?, self.most.as_number()?)).filter(|_| mean.is_finite())
    }
}
