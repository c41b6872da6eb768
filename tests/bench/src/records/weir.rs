//! Runs a case in the weir binary, as a flow of the Java dialect, so that its defaults are NiFi's.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde_json::{Map, Value, json};
use weir_rig::{Process, command};

use super::cases::{Attributes, Case, Step};
use super::{Items, fresh};
use crate::Options;

/// A run repeats its input until it takes this long, so that starting up and reading the files count for little.
const LEAST_CPU: Duration = Duration::from_millis(250);
/// Each stage of copying multiplies the items by this.
const FAN_OUT: u32 = 3;

pub struct Weir<'a> {
    options: &'a Options,
    dir: &'a Path,
    /// The outputs of each type.
    outputs: HashMap<String, Vec<String>>,
}

/// A chain of processors.
struct Flow<'a> {
    weir: &'a Weir<'a>,
    processors: Map<String, Value>,
    ends: Vec<Value>,
}

impl<'a> Weir<'a> {
    pub fn new(options: &'a Options, dir: &'a Path) -> Self {
        let catalog = command(&options.weir).args(["catalog", "--json"]).output().expect("weir starts");
        let catalog: Vec<Value> = serde_json::from_slice(&catalog.stdout).expect("the catalog is JSON");
        let name = |entry: &Value| entry["name"].as_str().or(entry.as_str()).unwrap_or_default().to_owned();
        let outputs = |entry: &Value| entry["relationships"].as_array().into_iter().flatten().map(name).collect();
        Self { options, dir, outputs: catalog.iter().map(|entry| (name(entry), outputs(entry))).collect() }
    }

    /// Passes the items through `steps` into files of `dir`, whose names keep their order. Returns the CPU time.
    pub fn convert(
        &self,
        items: &Items,
        attributes: &Attributes,
        steps: &[&Step],
        dir: &Path,
    ) -> Result<Duration, String> {
        let mut flow = self.flow(items, attributes);
        for step in steps {
            flow.add(step.processor.clone(), &[&step.output]);
        }
        flow.add(
            json!({ "type": "UpdateAttribute", "dynamic": { "filename": "${nextInt():padLeft(9, '0')}" } }),
            &["success"],
        );
        flow.add(json!({ "type": "PutFile", "directory": dir }), &[]);
        flow.run("")
    }

    /// Records per CPU-second of the whole process.
    pub fn rate(&self, items: &Items, case: &Case, single_pass: Duration) -> Result<f64, String> {
        let stages_for = |cpu: Duration| LEAST_CPU.div_duration_f64(cpu).log(FAN_OUT.into()).ceil() as u32;
        let mut stages = stages_for(single_pass);
        loop {
            let mut flow = self.flow(items, &case.attributes);
            let routes: Vec<_> = (0..FAN_OUT).map(|route| format!("copy{route}")).collect();
            let always: Map<_, _> = routes.iter().map(|route| (route.clone(), "${literal(true)}".into())).collect();
            for _ in 0..stages {
                flow.add(
                    json!({ "type": "RouteOnAttribute", "dynamic": always }),
                    &routes.iter().map(String::as_str).collect::<Vec<_>>(),
                );
            }
            flow.add(case.measured.processor.clone(), &[&case.measured.output]);
            let cpu = flow.run(&self.options.prefix)?;
            if cpu >= LEAST_CPU {
                return Ok(items.records as f64 * f64::from(FAN_OUT.pow(stages)) / cpu.as_secs_f64());
            }
            stages += stages_for(cpu);
        }
    }

    fn flow(&self, items: &Items, attributes: &Attributes) -> Flow<'_> {
        let mut flow = Flow { weir: self, processors: Map::new(), ends: Vec::new() };
        let get = json!({
            "type": "GetFile", "input_directory": items.dir, "keep_source_file": true, "polling_interval": "1 hour",
            "batch_size": 1000,
        });
        flow.add(get, &["success"]);
        flow.add(json!({ "type": "UpdateAttribute", "dynamic": attributes }), &["success"]);
        flow
    }
}

impl Flow<'_> {
    /// `kept` are the outputs that lead on. The others are dropped, but for `failure`, whose items are saved.
    fn add(&mut self, mut processor: Value, kept: &[&str]) {
        let (name, kind) = (format!("step{}", self.processors.len()), processor["type"].as_str().unwrap_or_default());
        let mut outputs = self.weir.outputs.get(kind).cloned().unwrap_or_default();
        if outputs.iter().any(|output| output == "failure") {
            let save = json!({
                "type": "PutFile", "from": format!("{name}.failure"), "directory": self.weir.dir.join("failed"),
                "drop": ["success", "failure"],
            });
            self.processors.insert(format!("{name}-failed"), save);
        }
        outputs.retain(|output| output != "failure" && !kept.contains(&output.as_str()));
        processor["drop"] = outputs.into();
        let end = |output| json!({ "output": format!("{name}.{output}"), "max_count": 300 });
        let inputs = std::mem::replace(&mut self.ends, kept.iter().map(end).collect());
        if !inputs.is_empty() {
            processor["from"] = inputs.into();
        }
        self.processors.insert(name, processor);
    }

    /// Whatever reaches the end of the chain is dropped.
    fn run(mut self, prefix: &str) -> Result<Duration, String> {
        for (name, output) in self.ends.iter().filter_map(|end| end["output"].as_str()?.split_once('.')) {
            self.processors[name]["drop"].as_array_mut().expect("each step has the list").push(output.into());
        }
        let Weir { options, dir, .. } = self.weir;
        let (run, failed) = (fresh(dir.join("run")), fresh(dir.join("failed")));
        let flow = json!({ "dialect": "java", "processors": self.processors });
        fs::write(run.join("flow.yml"), flow.to_string()).expect("the flow is written");

        let mut words = prefix.split_whitespace().map(Path::new).chain([options.weir.as_path()]);
        let mut command = command(words.next().expect("weir is among the words"));
        command.args(words).arg("run").arg(run.join("flow.yml")).arg("--data-dir").arg(run.join("data"));
        let before = cpu_of_children();
        let status = Process::spawn(command.args(["--until-idle", "--log-level", "warn"]), &run.join("log")).wait();
        let cpu = cpu_of_children().saturating_sub(before);
        if status.success() && super::files(&failed).is_empty() {
            return Ok(cpu);
        }
        let log = fs::read_to_string(run.join("log")).expect("the log is readable");
        Err(format!(
            "weir: {}",
            log.lines().find(|line| line.contains(" ERROR ")).or(log.lines().last()).unwrap_or_default()
        ))
    }
}

/// Of those that have ended.
fn cpu_of_children() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).expect("the call is valid");
    Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds().cast_unsigned())
}
