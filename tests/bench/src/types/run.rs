//! What a case measures with. In a processor's description, list under `drop` the main outputs that are not `output`.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::flow::{Agent, FAN_OUT, Flow, processor};
use super::items::Items;
use crate::Options;

/// Small items are repeated until they take this long, so that starting up and reading them count for little.
const LEAST_CPU: Duration = Duration::from_millis(200);

/// What the measured processor took in, and what the whole agent spent on that.
pub struct Figure {
    pub items: u64,
    pub bytes: u64,
    pub cpu: Duration,
    pub peak_rss: u64,
}

/// One case at one size.
pub struct Run<'a> {
    pub is_large: bool,
    pub(super) options: &'a Options,
    dir: TempDir,
    dirs: Cell<u32>,
    beside: RefCell<Value>,
}

impl<'a> Run<'a> {
    pub(super) fn new(options: &'a Options, is_large: bool) -> Self {
        let dir = TempDir::with_prefix_in("weir-bench-", &options.dir).expect("--dir is a writable directory");
        Self { is_large, options, dir, dirs: Cell::new(0), beside: json!({}).into() }
    }

    /// 200 B, or 100 MB times `--scale`.
    pub fn item_size(&self) -> usize {
        if self.is_large { self.scaled(100_000_000) } else { 200 }
    }

    /// A count times `--scale`.
    pub fn scaled(&self, count: usize) -> usize {
        (count as f64 * self.options.scale).ceil() as usize
    }

    /// An empty directory that goes with the run.
    pub fn new_dir(&self) -> PathBuf {
        let dir = self.dir.path().join(self.dirs.replace(self.dirs.get() + 1).to_string());
        fs::create_dir(&dir).expect("the directory is made");
        dir
    }

    /// Starts the flows that follow from this one, which may have `services` and other `processors`.
    pub fn beside(&self, flow: Value) -> &Self {
        self.beside.replace(flow);
        self
    }

    /// Passes the items through a processor or into a sink. Something must come out of `output`, and nothing may fail.
    pub fn pass(&self, items: &Items, processor: Value, output: &str) -> Option<Figure> {
        let mut stages = 0;
        loop {
            let mut flow = self.flow();
            flow.feed(items, stages);
            let count = items.count * u64::from(FAN_OUT.pow(stages));
            let mut agent = self.start(flow, processor.clone(), output, json!({ "type": "UpdateAttribute" }));
            let status = agent.wait_for("every item has passed", |status| has_passed(status, count));
            assert!(tally(&status, "end", "taken") > 0, "nothing came out of `{output}`: {}", status["ledger"]);
            let figure = figure(&agent, &status, "taken");
            if self.is_large || figure.cpu >= LEAST_CPU.mul_f64(self.options.scale.min(1.0)) {
                return Some(figure);
            }
            stages += if figure.cpu < LEAST_CPU / 8 { 2 } else { 1 };
        }
    }

    /// Converts the items to JSON Lines with this record reader.
    pub fn read(&self, items: &Items, reader: Value) -> Option<Figure> {
        self.pass(
            items,
            json!({ "type": "ConvertRecord", "record_reader": reader, "record_writer": "jsonl" }),
            "success",
        )
    }

    /// Runs a source until `count` items have come out of `output`. `send` is called once the agent is up.
    pub fn receive(&self, processor: Value, output: &str, count: usize, send: impl FnOnce()) -> Option<Figure> {
        let mut agent = self.start(self.flow(), processor, output, json!({ "type": "UpdateAttribute" }));
        agent.wait_for("the agent is up", |_| true);
        send();
        let status = agent.wait_for("every item has arrived", |status| tally(status, "end", "taken") >= count as u64);
        Some(figure(&agent, &status, "sent"))
    }

    pub(super) fn save(&self, items: &Items, processor: Value, output: &str, dir: &Path) {
        let mut flow = self.flow();
        flow.feed(items, 0);
        let mut agent = self.start(flow, processor, output, json!({ "type": "PutFile", "directory": dir }));
        agent.wait_for("every item is saved", |status| has_passed(status, items.count));
    }

    fn flow(&self) -> Flow {
        Flow::new(self.beside.borrow().clone())
    }

    fn start(&self, mut flow: Flow, processor: Value, output: &str, mut end: Value) -> Agent<'a> {
        flow.add("measured", processor, &[output]);
        end["drop"] = json!(["success"]);
        flow.add("end", end, &[""; 0]);
        flow.start(self.options, &self.new_dir())
    }
}

fn tally(status: &Value, name: &str, counter: &str) -> u64 {
    processor(status, name)[counter].as_u64().unwrap_or_default()
}

fn has_passed(status: &Value, count: u64) -> bool {
    tally(status, "measured", "taken") >= count && status["ledger"]["queued"] == 0
}

fn figure(agent: &Agent, status: &Value, counter: &str) -> Figure {
    let usage = agent.process.usage();
    let (items, bytes) = (tally(status, "measured", counter), tally(status, "measured", &format!("{counter}_bytes")));
    Figure { items, bytes, cpu: usage.cpu, peak_rss: usage.peak_rss }
}
