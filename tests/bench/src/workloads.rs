//! What is done to an agent in each workload, and what is measured.

use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use clap::ValueEnum;
use weir_rig::{Mosquitto, PATIENCE, Poster, Process, Publisher, Signal, allocated_bytes, wait_for_port};

use crate::Options;
use crate::agent::{Agent, Trial};
use crate::inputs::{Input, TOPIC};
use crate::large_csv::LargeCsv;
use crate::receiver::{Delivery, Protocol, fingerprint};
use crate::report::{Figures, MIB, Measure};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Workload {
    /// Tail 1M access log lines, parse them, drop status 404, add a field, post JSON lines
    Logs,
    /// Parse 1M RFC 5424 messages from TCP, post JSON lines
    Syslog,
    /// Post 200k QoS 1 readings as JSON lines, with 1,000 in flight
    Mqtt,
    /// The same with Mosquitto's stock 20 in flight
    #[value(name = "mqtt-20")]
    MqttStock,
    /// `logs` with the receiver down, then a restart with it up
    Outage,
    /// One reading at a time, each acknowledged, with the receiver down
    Trickle,
    /// `logs` and `mqtt` loaded, with no input
    Idle,
    /// Post a 2 GB file
    LargeFile,
    /// `logs` with GrokReader and QueryRecord
    LogsRecords,
    /// `syslog` with Syslog5424Reader
    SyslogRecords,
    /// `logs` with signed S3 uploads in place of posts; compare with Fluent Bit's `logs`; needs the preset `full`
    S3,
    /// Convert a 1 GB CSV file to JSON, and partition it by 6 values and by 100,000
    LargeCsv,
    /// Every reader, writer, lookup service and record processor, beside NiFi's own
    Records,
    /// Every other type by itself, on items of 200 B and of 100 MB; needs the preset `full`
    Types,
    /// Send 2M FlowFiles of 200 B by site-to-site, beside NiFi's Java client
    S2s,
    /// 13M readings through an outage with 100 kills, then a line of 256 kbit/s; about 12 minutes
    Weekend,
    /// Roll a bad flow and a good one out to 2,000 gateways, of which 30 are real; takes a quarter of an hour
    Friday,
    /// Hold 10,000 simulated devices on one server, and compare a managed agent with one that is not
    Fleet,
}

impl Workload {
    pub fn needs_fleet_server(self) -> bool {
        matches!(self, Self::Friday | Self::Fleet)
    }

    pub fn has_own_table(self) -> bool {
        matches!(self, Self::Records | Self::Types | Self::S2s | Self::Weekend) || self.needs_fleet_server()
    }

    pub fn agents(self) -> &'static [Agent] {
        match self {
            Self::Syslog => &[Agent::Weir, Agent::FluentBit, Agent::Rsyslog],
            Self::LargeFile | Self::LargeCsv | Self::S3 => &[Agent::Weir],
            _ if self.has_own_table() => &[Agent::Weir],
            _ => &[Agent::Weir, Agent::FluentBit],
        }
    }

    /// Generates the input once, and returns what performs one run on it.
    pub fn prepare(self, options: &Options) -> Box<dyn Fn(Trial) -> Figures> {
        let &Options { seed, scale, trickle_readings, idle_seconds, .. } = options;
        let scaled = |count: usize| ((count as f64 * scale) as usize).max(1);
        let with = |input: Input, run: fn(Trial, &Input) -> Figures| Box::new(move |trial: Trial| run(trial, &input));
        match self {
            Self::Logs => with(Input::access_log(seed, scaled(1_000_000)), |trial, input| logs(trial, input, "logs")),
            Self::S3 => with(Input::access_log(seed, scaled(1_000_000)), |trial, input| logs(trial, input, "s3")),
            Self::LogsRecords => with(Input::access_log(seed, scaled(1_000_000)), |trial, input| {
                let configuration = if trial.agent == Agent::Weir { "logs-records" } else { "logs" };
                logs(trial, input, configuration)
            }),
            Self::Syslog => with(Input::syslog(seed, scaled(1_000_000)), |trial, input| syslog(trial, input, "syslog")),
            Self::SyslogRecords => {
                let [ours, theirs] = [Input::syslog_records, Input::syslog].map(|make| make(seed, scaled(1_000_000)));
                Box::new(move |trial| match trial.agent {
                    Agent::Weir => syslog(trial, &ours, "syslog-records"),
                    _ => syslog(trial, &theirs, "syslog"),
                })
            }
            Self::LargeCsv => {
                let csv = LargeCsv::generate(seed, scaled(1_000_000_000), &options.dir);
                Box::new(move |trial| csv.run(&trial))
            }
            Self::Records | Self::Types | Self::S2s | Self::Weekend | Self::Friday | Self::Fleet => {
                unreachable!("it has a table of its own")
            }
            Self::Mqtt => with(Input::readings(seed, scaled(200_000)), |trial, input| mqtt(trial, input, 1000)),
            Self::MqttStock => with(Input::readings(seed, scaled(200_000)), |trial, input| mqtt(trial, input, 20)),
            Self::Outage => with(Input::access_log(seed, scaled(1_000_000)), outage),
            Self::Trickle => with(Input::readings(seed, scaled(trickle_readings)), trickle),
            Self::Idle => Box::new(move |trial| idle(trial, Duration::from_secs(idle_seconds))),
            Self::LargeFile => {
                let mebibytes = scaled(2048);
                Box::new(move |trial| large_file(trial, seed, mebibytes))
            }
        }
    }
}

fn logs(trial: Trial, input: &Input, configuration: &str) -> Figures {
    input.save(&trial.log_file());
    let receiver = trial.receiver(Protocol::HttpLines);
    let start = Instant::now();
    let agent = trial.start(configuration);
    let delivery = receiver.collect(&agent, &input.expected);
    agent.end(Signal::SIGTERM);
    throughput(input, start, &delivery)
}

fn syslog(trial: Trial, input: &Input, configuration: &str) -> Figures {
    let protocol = if trial.agent == Agent::Rsyslog { Protocol::TcpLines } else { Protocol::HttpLines };
    live(&trial, input, protocol, || {
        let agent = trial.start(configuration);
        wait_for_port(trial.input_port);
        let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, trial.input_port)).expect("the agent listens");
        socket.set_write_timeout(Some(PATIENCE)).expect("the time-out is valid");
        (agent, move || socket.write_all(input.text.as_bytes()).expect("the agent reads everything"))
    })
}

fn mqtt(mut trial: Trial, input: &Input, in_flight: u16) -> Figures {
    let broker = broker_for(&mut trial, in_flight);
    live(&trial, input, Protocol::HttpLines, || {
        let agent = start_subscriber(&trial, "mqtt", broker.as_ref());
        let mut publisher = Publisher::connect(trial.input_port, in_flight);
        let feed = move || {
            input.text.lines().for_each(|reading| publisher.publish(TOPIC, reading.as_bytes()));
            publisher.flush();
        };
        (agent, feed)
    })
}

/// Measures an agent that is fed while it runs. `start` returns the agent and what feeds it.
fn live<Feed: FnOnce() + Send>(
    trial: &Trial,
    input: &Input,
    protocol: Protocol,
    start: impl FnOnce() -> (Process, Feed),
) -> Figures {
    let receiver = trial.receiver(protocol);
    let started = Instant::now();
    let (agent, feed) = start();
    let delivery = thread::scope(|scope| {
        scope.spawn(feed);
        receiver.collect(&agent, &input.expected)
    });
    agent.end(Signal::SIGTERM);
    throughput(input, started, &delivery)
}

/// weir subscribes to Mosquitto, whereas Fluent Bit is its own broker.
fn broker_for(trial: &mut Trial, in_flight: u16) -> Option<Mosquitto> {
    (trial.agent == Agent::Weir).then(|| Mosquitto::new(in_flight)).inspect(|broker| trial.input_port = broker.port)
}

fn start_subscriber(trial: &Trial, configuration: &str, broker: Option<&Mosquitto>) -> Process {
    let agent = trial.start(configuration);
    match broker {
        Some(broker) => broker.wait_for_subscriber("plant/#"),
        None => wait_for_port(trial.input_port),
    }
    agent
}

fn throughput(input: &Input, start: Instant, delivery: &Delivery) -> Figures {
    let usage = delivery.usage;
    vec![
        (Measure::RATE, input.events as f64 / usage.cpu.as_secs_f64()),
        (Measure::WALL, (delivery.last - start).as_secs_f64()),
        (Measure::PEAK_RSS, usage.peak_rss as f64 / MIB),
        (Measure::WRITTEN, 100.0 * usage.written as f64 / input.text.len() as f64),
        (Measure::LOST, delivery.lost as f64),
        (Measure::REPEATED, delivery.repeated as f64),
    ]
}

fn outage(trial: Trial, input: &Input) -> Figures {
    File::create(trial.log_file()).expect("the log file is created");
    let agent = trial.start("logs");
    let empty = settled_size(&trial, &agent, Duration::from_secs(1));
    input.save(&trial.log_file());
    let full = settled_size(&trial, &agent, Duration::from_secs(5));
    // With the input gone, whatever arrives has come out of the agent's own buffer.
    fs::remove_file(trial.log_file()).expect("the log file is removed");
    let growth = full.saturating_sub(empty) as f64 / input.text.len() as f64;
    [vec![(Measure::DISK_GROWTH, growth)], drain(&trial, agent, "logs", input)].concat()
}

type Sender = Box<dyn FnMut(&[u8])>;

/// Segments grow in steps and shrink when repacked, so the growth is the slope of a line through many samples.
fn trickle(trial: Trial, input: &Input) -> Figures {
    const SAMPLES: usize = 40;
    let agent = trial.start("trickle");
    wait_for_port(trial.input_port);
    let mut send: Sender = if trial.agent == Agent::Weir {
        let poster = Poster::new(trial.input_port, "readings", PATIENCE);
        Box::new(move |reading| poster.post(reading).expect("the reading is acknowledged"))
    } else {
        let mut publisher = Publisher::connect(trial.input_port, 1);
        Box::new(move |reading| publisher.publish(TOPIC, reading))
    };

    let readings: Vec<_> = input.text.lines().map(str::as_bytes).collect();
    let (mut sent, mut samples) = (0, Vec::new());
    for stage in readings.chunks(readings.len().div_ceil(SAMPLES)) {
        for reading in stage {
            send(reading);
            sent += reading.len();
        }
        // Work in the background gets the time that it would have had at 50 readings a second.
        samples.push((sent as f64, settled_size(&trial, &agent, Duration::from_millis(200)) as f64));
    }
    let total = settled_size(&trial, &agent, Duration::from_secs(2)) as f64 / sent as f64;
    let disk = vec![(Measure::DISK_GROWTH, slope(&samples)), (Measure::DISK, total)];
    [disk, drain(&trial, agent, "trickle", input)].concat()
}

/// By least squares.
fn slope(points: &[(f64, f64)]) -> f64 {
    let mean_x = points.iter().map(|point| point.0).sum::<f64>() / points.len() as f64;
    let covariance: f64 = points.iter().map(|(x, y)| (x - mean_x) * y).sum();
    covariance / points.iter().map(|(x, _)| (x - mean_x).powi(2)).sum::<f64>()
}

/// The size of the data directory, once it has kept still for `calm` and the agent has all but stopped working.
fn settled_size(trial: &Trial, agent: &Process, calm: Duration) -> u64 {
    let sample = || (allocated_bytes(&trial.data_dir()), agent.usage().cpu);
    loop {
        let (size_before, cpu_before) = sample();
        sleep(calm);
        let (size, cpu) = sample();
        // Retries alone keep Fluent Bit busy, so its CPU time says nothing.
        if size == size_before && (trial.agent != Agent::Weir || cpu - cpu_before < calm / 20) {
            return size;
        }
    }
}

/// Ends an outage: stops the agent, brings the receiver up and starts the agent again.
fn drain(trial: &Trial, agent: Process, configuration: &str, input: &Input) -> Figures {
    let buffering = agent.usage();
    agent.end(Signal::SIGTERM);
    let receiver = trial.receiver(Protocol::HttpLines);
    let restart = Instant::now();
    let agent = trial.start(configuration);
    let delivery = receiver.collect(&agent, &input.expected);
    agent.end(Signal::SIGTERM);
    vec![
        (Measure::PEAK_RSS, buffering.peak_rss as f64 / MIB),
        (Measure::DRAINING_RSS, delivery.usage.peak_rss as f64 / MIB),
        (Measure::RESTART, (delivery.first - restart).as_secs_f64()),
        (Measure::CPU, (buffering.cpu + delivery.usage.cpu).as_secs_f64()),
        (Measure::LOST, delivery.lost as f64),
        (Measure::REPEATED, delivery.repeated as f64),
    ]
}

fn idle(mut trial: Trial, period: Duration) -> Figures {
    File::create(trial.log_file()).expect("the log file is created");
    let _receiver = trial.receiver(Protocol::HttpLines);
    let broker = broker_for(&mut trial, 1000);
    let agent = start_subscriber(&trial, "idle", broker.as_ref());
    settled_size(&trial, &agent, Duration::from_secs(3));
    let before = agent.usage();
    sleep(period);
    let after = agent.usage();
    agent.end(Signal::SIGTERM);
    vec![
        (Measure::RSS, after.rss as f64 / MIB),
        (Measure::WAKE_UPS, after.wake_ups.saturating_sub(before.wake_ups) as f64 / period.as_secs_f64()),
        (Measure::WRITTEN_BYTES, (after.written - before.written) as f64),
    ]
}

fn large_file(trial: Trial, seed: u64, mebibytes: usize) -> Figures {
    let path = trial.inbox().join("recording.bin");
    let mut file = File::create(&path).expect("the large file is created");
    let (mut rng, mut block) = (fastrand::Rng::with_seed(seed), vec![0; 1 << 20]);
    for _ in 0..mebibytes {
        rng.fill(&mut block);
        file.write_all(&block).expect("the disk has room for the large file");
    }
    file.sync_all().expect("the large file is synced");
    drop(file);
    let sent = File::open(&path).and_then(fingerprint).expect("the large file is readable");

    let receiver = trial.receiver(Protocol::HttpFiles);
    let start = Instant::now();
    let agent = trial.start("large-file");
    assert!(receiver.next_file(&agent) == Some(sent), "the file did not arrive whole:\n{}", agent.log());
    let (wall, usage) = (start.elapsed(), agent.usage());
    agent.end(Signal::SIGTERM);
    vec![
        (Measure::PEAK_RSS, usage.peak_rss as f64 / MIB),
        (Measure::CPU, usage.cpu.as_secs_f64()),
        (Measure::WALL, wall.as_secs_f64()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_ignores_preallocation() {
        let staircase = (0..1000_u32).map(|input| (f64::from(input), f64::from(5000 + input.div_ceil(100) * 20)));
        assert!((slope(&staircase.collect::<Vec<_>>()) - 0.2).abs() < 0.005);
    }
}
