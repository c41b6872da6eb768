//! Real agents and simulated ones under a real `weir-fleet`. A wrong outcome is a panic; a time is only reported.

pub mod capacity;
mod centre;
mod crowd;
mod destination;
pub mod friday;
mod gateway;
mod relay;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::runtime::{Builder, Handle};

pub use centre::Centre;
pub use destination::Destination;
pub use gateway::{Gateway, flow};
pub use relay::Relay;

#[derive(Clone)]
pub struct Programs {
    pub weir: PathBuf,
    pub fleet: PathBuf,
}

/// Rows of Markdown.
#[derive(Default)]
pub struct Table(String);

impl Table {
    fn add(&mut self, measure: &str, result: impl std::fmt::Display, target: &str) {
        eprintln!("{measure}: {result}");
        self.0 += &format!("| {measure} | {result} | {target} |\n");
    }

    fn add_time(&mut self, measure: &str, time: Duration, target: &str) {
        self.add(measure, format_args!("{:.2} s", time.as_secs_f64()), target);
    }

    pub fn titled(&self, title: &str) -> String {
        format!("| {title} | Result | Target |\n|---|--:|--:|\n{}", self.0)
    }
}

/// Simulated devices live on a thread of their own, so that a scenario may block.
static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime starts");
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}
