//! Sends the same FlowFiles by site-to-site with weir and with NiFi's Java client, to a site in this process.

mod site;

use std::fs;

use serde_json::json;
use weir_rig::{Conversation, Java, Signal};

use self::site::Site;
use crate::Options;
use crate::agent::{Agent, Trial};
use crate::report::{MIB, median};

const CONTENT: &str = concat!(
    r#"{"device":"press-07","site":"Malmö","time":"2026-03-02T08:15:00.250Z","sequence":482113,"celsius":71.25,"#,
    r#""bar":6.08,"rpm":1480,"vibration":[0.12,0.09,0.31],"state":"running","firmware":"4.2.1-lts.10"}"#
);
const _: () = assert!(CONTENT.len() == 200);
const FLOW_FILES: f64 = 2e6;
/// weir's default.
const BATCH_COUNT: usize = 1024;
/// The first ones warm the JVM up.
const STRETCHES: usize = 8;
/// The serial collector needs the least CPU. The heap is half of MiNiFi's own.
const JVM_OPTIONS: &[&str] = &["-XX:+UseSerialGC", "-Xms128m", "-Xmx128m"];
const CLIENT: &[&str] = &["org.apache.nifi:nifi-site-to-site-client:1.28.1", "org.slf4j:jcl-over-slf4j:1.7.36"];

/// FlowFiles per CPU-second, and the peak RSS in MiB.
type Figures = [f64; 2];

/// Returns the table. Panics if a FlowFile is lost or changed.
pub fn run(options: &Options) -> String {
    let java = options.only.is_none().then(|| Java::compile("Sender", include_str!("../s2s/Sender.java"), CLIENT));
    let mut table = "\n| Site-to-site | weir, FlowFiles per CPU-second | NiFi's client | weir / NiFi \
        | weir, peak RSS, MiB | NiFi's client |\n|---|--:|--:|--:|--:|--:|\n"
        .to_owned();
    for (transport, compress) in [("RAW", false), ("HTTP", false), ("RAW", true), ("HTTP", true)] {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..options.runs {
            ours.push(weir(options, transport, compress));
            theirs.extend(java.as_ref().map(|java| nifi(options, java, transport, compress)));
        }
        let middle = |runs: &[Figures], index: usize| median(&mut Vec::from_iter(runs.iter().map(|run| run[index])));
        let (rate, their_rate) = (middle(&ours, 0), middle(&theirs, 0));
        let ratio = rate.zip(their_rate).map(|(ours, theirs)| ours / theirs);
        let cells = [(rate, 0), (their_rate, 0), (ratio, 2), (middle(&ours, 1), 1), (middle(&theirs, 1), 1)]
            .map(|(value, decimals)| value.map(|value| format!("{value:.decimals$}")).unwrap_or_default());
        let row = format!("| {transport}{} | {} |\n", if compress { ", compressed" } else { "" }, cells.join(" | "));
        eprint!("s2s: {row}");
        table += &row;
    }
    table
}

/// The whole process counts, from its start: making the FlowFiles and queueing them too.
fn weir(options: &Options, transport: &str, compress: bool) -> Figures {
    let (site, trial) = (Site::start(), Trial::new(Agent::Weir, options));
    let count = (FLOW_FILES * options.scale).max(1.0) as usize;
    let flow = json!({ "processors": {
        "make": { "type": "GenerateFlowFile", "schedule": "1 hour", "batch_size": count, "custom_text": CONTENT },
        "send": {
            "type": "PutSiteToSite", "from": "make", "url": site.url, "port": "input",
            "transport": transport, "compression": compress,
        },
    }});
    let file = trial.inbox().join("s2s.yml");
    fs::write(&file, flow.to_string()).expect("the flow is written");
    let agent = trial.start(file.to_str().expect("--dir is UTF-8"));
    assert!(site.receives(count), "weir lost or changed a FlowFile:\n{}", agent.log());
    let usage = agent.usage();
    agent.end(Signal::SIGTERM);
    [count as f64 / usage.cpu.as_secs_f64(), usage.peak_rss as f64 / MIB]
}

/// The best stretch counts.
fn nifi(options: &Options, java: &Java, transport: &str, compress: bool) -> Figures {
    let (site, log) = (Site::start(), tempfile::NamedTempFile::new_in(&options.dir).expect("--dir is writable"));
    let mut command = java.command(JVM_OPTIONS);
    command.env("LC_ALL", "C.UTF-8");
    command.args([&site.url, transport, &compress.to_string(), &BATCH_COUNT.to_string(), CONTENT]);
    let mut sender = Conversation::start(&mut command, log.path());
    let stretch = |[best, _]: Figures, _| {
        let answer = sender.ask(&options.nifi_seconds.to_string());
        let numbers: Vec<f64> = answer.split(' ').filter_map(|word| word.parse().ok()).collect();
        let [count, cpu, peak_kib] = numbers[..] else { panic!("NiFi: {answer}") };
        assert!(site.receives(count as usize), "NiFi's client lost or changed a FlowFile");
        [best.max(count / cpu), peak_kib / 1024.0]
    };
    (0..STRETCHES).fold([0.0; 2], stretch)
}
