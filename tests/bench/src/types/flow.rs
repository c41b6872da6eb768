//! A native flow around the processor named `measured`, and the agent that runs it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use weir_rig::{Process, Signal, command, wait_until};

use super::items::Items;
use crate::Options;
use crate::agent::start_weir;

/// Each stage of copying multiplies the items by this.
pub const FAN_OUT: u32 = 4;

pub struct Flow {
    /// Its `processors`, and whatever else the case has put beside them.
    root: Value,
    /// The outputs that the next processor takes.
    ends: Vec<Value>,
}

impl Flow {
    pub fn new(root: Value) -> Self {
        Self { root, ends: Vec::new() }
    }

    /// Reads the items once, and copies them `FAN_OUT` to the power of `stages` times.
    pub fn feed(&mut self, items: &Items, stages: u32) {
        let get = json!({
            "type": "GetFile", "input_directory": items.dir, "keep_source_file": true, "polling_interval": "1 hour",
            "batch_size": 1000,
        });
        self.add("files", get, &["success"]);
        let routes: Vec<_> = (0..FAN_OUT).map(|route| format!("copy{route}")).collect();
        let always: Map<_, _> = routes.iter().map(|route| (route.clone(), "${literal(true)}".into())).collect();
        for stage in 0..stages {
            let copy = json!({ "type": "RouteOnAttribute", "dynamic": always, "drop": ["unmatched"] });
            self.add(&format!("copies{stage}"), copy, &routes);
        }
        if items.attributes != json!({}) {
            self.add("attributes", json!({ "type": "UpdateAttribute", "dynamic": items.attributes }), &["success"]);
        }
    }

    pub fn add(&mut self, name: &str, mut processor: Value, outputs: &[impl AsRef<str>]) {
        let end = |output: &str| json!({ "output": format!("{name}.{output}"), "max_count": 1000 });
        let inputs = std::mem::replace(&mut self.ends, outputs.iter().map(|output| end(output.as_ref())).collect());
        if !inputs.is_empty() {
            processor["from"] = inputs.into();
        }
        self.root["processors"][name] = processor;
    }

    pub fn start<'a>(self, options: &'a Options, dir: &Path) -> Agent<'a> {
        let (file, data) = (dir.join("flow.yml"), dir.join("data"));
        fs::write(&file, self.root.to_string()).expect("the flow is written");
        let process = start_weir(options, dir, |command| {
            command.arg("run").arg(file).arg("--data-dir").arg(&data).args(["--log-level", "warn"]);
        });
        Agent { process, options, data }
    }
}

pub struct Agent<'a> {
    pub process: Process,
    options: &'a Options,
    data: PathBuf,
}

impl Agent<'_> {
    /// Waits until the agent's status meets the condition, and returns it. Panics once an item has failed.
    pub fn wait_for(&mut self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        wait_until(what, || {
            assert!(self.process.is_running(), "the agent has ended:\n{}", self.process.log());
            // On a directory that no agent has opened yet, `status` would take the lock itself.
            if !self.data.join("admin.sock").exists() {
                return false;
            }
            let asked = command(&self.options.weir).args(["status", "--json", "--data-dir"]).arg(&self.data).output();
            status = serde_json::from_slice(&asked.expect("weir starts").stdout).unwrap_or_default();
            let is_faulty = status["failed"].as_u64() > Some(0) || processor(&status, "measured")["fault"].is_string();
            assert!(!is_faulty, "the case fails: {}\n{}", status["faults"], self.process.log());
            status["running"] == true && condition(&status)
        });
        status
    }
}

impl Drop for Agent<'_> {
    /// A profiler in front of the agent writes its findings only if it is left to end by itself.
    fn drop(&mut self) {
        if self.process.is_running() && !std::thread::panicking() {
            self.process.signal(Signal::SIGKILL);
            wait_until("the agent ends", || !self.process.is_running());
        }
    }
}

/// A processor's part of the status.
pub fn processor<'a>(status: &'a Value, name: &str) -> &'a Value {
    status["processors"].as_array().into_iter().flatten().find(|it| it["id"] == name).unwrap_or(&Value::Null)
}
