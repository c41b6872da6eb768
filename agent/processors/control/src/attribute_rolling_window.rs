mod window;

use std::fmt::Write;

use weir_api::prelude::*;
use weir_expr::number::float_to_text;

use self::window::Window;
use crate::BATCH;
use crate::timeline::{Millis, Timeline, millis};

const MOST_ENTRIES: usize = 50_000;
const STATISTICS: [&str; 8] = ["count", "value", "mean", "variance", "stddev", "min", "max", "median"];

/// Gives each item statistics of a number over the latest items, itself included.
///
/// The window is stored with the items, and outlasts a restart. It holds 50,000 entries. An entry is a subwindow, or the
/// values of one millisecond, or with `Window Length` or a median one value. Unlike in NiFi, the variance is that of the
/// values even with subwindows, and values of the same millisecond all count.
#[derive(Processor)]
#[processor(serial)]
#[route(success, "The statistics were added.")]
#[route(failure, "The value is not a finite number, or the window is full.")]
#[route(set_state_fail, "Never taken: the state is stored with the item.", name = "set state fail", role = done)]
#[writes("rolling_window_count", "How many values the window has.")]
#[writes("rolling_window_value", "Their sum.")]
#[writes("rolling_window_mean", "Their mean.")]
#[writes("rolling_window_variance", "Their variance.")]
#[writes("rolling_window_stddev", "Its square root.")]
#[writes("rolling_window_min", "The least value, unless the flow is from NiFi.")]
#[writes("rolling_window_max", "The greatest, likewise.")]
#[difference(
    java = "The variance is that of a sample.",
    cpp = "It is that of a population. Numbers have six decimals, and without subwindows there is a `median` too."
)]
pub struct AttributeRollingWindow {
    /// The number.
    #[property(name = "Value to Track")]
    value: Expr<f64>,
    /// How long a value stays in the window.
    #[property]
    time_window: Option<Duration>,
    /// Values that come within this time leave the window together, which keeps a long window small.
    #[property]
    subwindow_length: Option<Duration>,
    /// Above 0, the window is so many values, whatever their age.
    #[property(default = "0", only = cpp)]
    window_length: usize,
    /// What the names of the attributes start with.
    #[property(default = "rolling_window_", cpp_default = "rolling.window.", only = cpp)]
    attribute_name_prefix: String,
}

impl Build for AttributeRollingWindow {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.window_length == 0 && self.time_window.is_none() {
            return Err(Error::property("Time Window", "give this or a Window Length"));
        }
        if self.window_length > MOST_ENTRIES {
            return Err(Error::property("Window Length", format!("it may be {MOST_ENTRIES} at most")));
        }
        let (state, dialect) = (setup.state(), setup.dialect());
        let window = Window::load(&state)?;
        let subwindow = self.subwindow_length.map(millis).filter(|&it| it > 0 && self.window_length == 0);
        let sorted = (dialect == Dialect::Cpp && subwindow.is_none()).then(|| {
            let mut sorted = Vec::new();
            window.entries().iter().for_each(|(_, summary)| insert(&mut sorted, summary.mean()));
            sorted
        });
        Ok(Task::worker(Roller {
            names: STATISTICS.map(|name| format!("{}{name}", self.attribute_name_prefix)),
            time: Timeline::resume(window.entries().back().map_or(0, |&(time, _)| time)),
            grain: subwindow.or((self.window_length == 0 && sorted.is_none()).then_some(0)),
            settings: self,
            text: String::new(),
            state,
            dialect,
            window,
            sorted,
        }))
    }
}

struct Roller {
    settings: AttributeRollingWindow,
    state: State,
    dialect: Dialect,
    names: [String; 8],
    time: Timeline,
    /// For how long after its first value an entry takes more.
    grain: Option<Millis>,
    window: Window,
    /// The values, for the median.
    sorted: Option<Vec<f64>>,
    text: String,
}

fn insert(sorted: &mut Vec<f64>, value: f64) {
    sorted.insert(sorted.partition_point(|&other| other < value), value);
}

impl Roller {
    fn add(&mut self, item: &Item, now: Millis) -> Result<()> {
        let Self { settings, window, sorted, .. } = self;
        let value = settings.value.text(item)?.trim().parse().ok().filter(|value: &f64| value.is_finite());
        let value = value.ok_or_else(|| Error::invalid("the value to track is not a finite number"))?;
        let is_over = |window: &Window| match (settings.window_length, settings.time_window) {
            (0, Some(span)) => window.entries().front().is_some_and(|(time, _)| time + millis(span) < now),
            (length, _) => window.entries().len() >= length,
        };
        while is_over(window)
            && let Some(oldest) = window.drop_oldest()
        {
            if let Some(sorted) = sorted {
                sorted.remove(sorted.partition_point(|&other| other < oldest.mean()));
            }
        }
        let joins_last = window.entries().back().zip(self.grain).is_some_and(|((time, _), grain)| now <= time + grain);
        if !joins_last && window.entries().len() >= MOST_ENTRIES {
            return Err(Error::invalid(format!(
                "the window has {MOST_ENTRIES} entries; set a longer Subwindow Length"
            )));
        }
        window.add(value, now, joins_last);
        sorted.iter_mut().for_each(|sorted| insert(sorted, value));
        Ok(())
    }

    fn describe(&mut self, item: &mut Item) {
        let (all, is_cpp) = (self.window.summary(), self.dialect == Dialect::Cpp);
        let variance = all.spread / (all.count - u64::from(!is_cpp)).max(1) as f64;
        let extremes = [all.min, all.max].into_iter().filter(|_| self.dialect != Dialect::Java);
        let median = self.sorted.as_ref().map(|it| it[it.len() / 2].midpoint(it[(it.len() - 1) / 2]));
        let numbers = [all.count as f64, all.sum, all.mean(), variance, variance.sqrt()];
        for (index, number) in numbers.into_iter().chain(extremes).chain(median).enumerate() {
            let name = &self.names[index];
            if is_cpp {
                self.text.clear();
                write!(self.text, "{number:.6}").expect("writing to memory succeeds");
                item.set(name, &self.text);
            } else if index == 0 {
                item.set(name, itoa::Buffer::new().format(all.count));
            } else {
                item.set(name, float_to_text(number));
            }
        }
    }
}

impl Worker for Roller {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        let now = self.time.now();
        for mut item in session.take(BATCH) {
            match self.add(&item, now) {
                Ok(()) => {
                    self.describe(&mut item);
                    session.send(item, AttributeRollingWindow::SUCCESS);
                }
                Err(error) => session.fail(item, error),
            }
        }
        self.window.store(&self.state);
        Ok(())
    }
}
