//! Measures weir beside its peers. This process generates the input and receives the output.

mod agent;
mod inputs;
mod large_csv;
mod receiver;
mod records;
mod report;
mod s2s;
mod tally;
mod types;
mod weekend;
mod workloads;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use weir_bench::fleet::{Programs, capacity, friday::Friday};

use agent::{Agent, Trial};
use report::Measure;
use workloads::Workload;

/// Measures weir beside Fluent Bit, rsyslog and NiFi, and prints Markdown tables.
///
/// Fluent Bit is found through PATH or the variable FLUENT_BIT. NiFi needs Maven and a JDK of release 21 or later.
/// Fails if weir loses an event or breaks a clause of `weekend`, and otherwise never on a time.
#[derive(Parser)]
#[command(name = "benchmark", bin_name = "tests/benchmark", args_override_self = true)]
struct Options {
    /// What to run [default: all but types, friday and fleet]
    workloads: Vec<Workload>,
    /// Runs of each agent, in turn; the table shows their median
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// Multiplies every input; 10 gives ten times the backlog
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Decides the generated input
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Run this agent alone
    #[arg(long, value_name = "AGENT")]
    only: Option<Agent>,
    /// The weir binary
    #[arg(long, value_name = "FILE", default_value = "target/release/weir")]
    weir: PathBuf,
    /// The weir-fleet binary
    #[arg(long, value_name = "FILE", default_value = "target/release/weir-fleet")]
    fleet: PathBuf,
    /// Run `friday` on two replicas over PostgreSQL, and kill one midway
    #[arg(long)]
    postgres: bool,
    /// Shortens `friday`, which then cannot show the idle traffic [default: the product's]
    #[arg(long, value_name = "SECONDS")]
    probation: Option<u32>,
    /// Words to put before weir's command, such as "perf record -g -o perf.data". In `records` their own CPU time
    /// counts too
    #[arg(long, value_name = "WORDS", default_value = "", hide_default_value = true)]
    prefix: String,
    /// Readings in `trickle`; each costs a sync
    #[arg(long, value_name = "COUNT", default_value_t = 100_000)]
    trickle_readings: usize,
    /// How long `idle` and `fleet` watch what is idle
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    idle_seconds: u64,
    /// Run only the cases of `records` and `types` whose names contain this; may be repeated
    #[arg(long, value_name = "TEXT")]
    case: Vec<String>,
    /// How long NiFi repeats each case of `records`, or each stretch of `s2s`; its best stretch counts
    #[arg(long, value_name = "SECONDS", default_value_t = 1.5)]
    nifi_seconds: f64,
    /// Start an HBase, and time PutHBaseCell in `records` too
    #[arg(long)]
    hbase: bool,
    /// Where inputs and buffers go; it must be on a real disk
    #[arg(long, default_value = "/var/tmp")]
    dir: PathBuf,
}

impl Options {
    fn wants_case(&self, name: &str) -> bool {
        self.case.is_empty() || self.case.iter().any(|part| name.contains(part))
    }
}

fn main() -> ExitCode {
    let options = Options::parse();
    let is_usual =
        |workload: &Workload| !workload.needs_fleet_server() && !matches!(workload, Workload::Types | Workload::S3);
    let usual: Vec<_> = Workload::value_variants().iter().copied().filter(is_usual).collect();
    let workloads = if options.workloads.is_empty() { &usual } else { &options.workloads };
    if workloads.iter().any(|workload| workload.needs_fleet_server()) && !options.fleet.is_file() {
        eprintln!("weir-fleet is missing: build it, or name it with --fleet");
        return ExitCode::FAILURE;
    }

    let mut agents = Vec::new();
    for &agent in Agent::value_variants() {
        let wanted = options.only.is_none_or(|only| only == agent);
        if !wanted || !workloads.iter().any(|workload| workload.agents().contains(&agent)) {
            continue;
        }
        if let Err(advice) = agent.program(&options) {
            eprintln!("{} is missing: {advice}", agent.name());
            if agent == Agent::Weir || options.only.is_some() {
                return ExitCode::FAILURE;
            }
        } else {
            agents.push(agent);
        }
    }

    let mut table = String::new();
    let mut weir_lost_events = false;
    for workload in workloads.iter().filter(|workload| !workload.has_own_table()) {
        let name = workload.to_possible_value().expect("every workload has a name").get_name().to_owned();
        let run = workload.prepare(&options);
        let mut runs = Vec::new();
        for _ in 0..options.runs {
            for &agent in workload.agents().iter().filter(|agent| agents.contains(agent)) {
                let figures = run(Trial::new(agent, &options));
                eprintln!("{name}, {}: {}", agent.name(), report::describe(&figures));
                weir_lost_events |=
                    agent == Agent::Weir && figures.iter().any(|&(measure, n)| measure == Measure::LOST && n > 0.0);
                runs.push((agent, figures));
            }
        }
        table += &report::rows(&name, &agents, &runs);
    }
    if !table.is_empty() {
        println!("{}{table}", report::header(&agents));
    }
    let own_tables: [(_, fn(&Options) -> _); _] = [
        (Workload::Records, records::run),
        (Workload::Types, types::run),
        (Workload::S2s, |options| (s2s::run(options), true)),
        (Workload::Weekend, weekend::run),
    ];
    for (workload, run) in own_tables {
        if workloads.contains(&workload) && agents.contains(&Agent::Weir) {
            let (table, is_sound) = run(&options);
            print!("{table}");
            weir_lost_events |= !is_sound;
        }
    }
    run_fleets(workloads, &options);
    if weir_lost_events { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn run_fleets(workloads: &[Workload], options: &Options) {
    // They run in directories of their own.
    let [weir, fleet] = [&options.weir, &options.fleet].map(|file| std::path::absolute(file).expect("it is a path"));
    let programs = Programs { weir, fleet };
    let hundreds = |count: f64| (count * options.scale).ceil() as usize * 100;
    if workloads.contains(&Workload::Friday) {
        let friday = Friday { gateways: hundreds(20.0), probation: options.probation, on_postgres: options.postgres };
        let title = if options.postgres { "friday, on PostgreSQL" } else { "friday, on SQLite" };
        println!("{}", friday.run(&programs).titled(title));
    }
    if workloads.contains(&Workload::Fleet) {
        let idle = Duration::from_secs(options.idle_seconds);
        println!("{}", capacity::run(&programs, hundreds(100.0), idle).titled("fleet"));
    }
}
