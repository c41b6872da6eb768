//! Converts and partitions a CSV file far larger than memory, and checks every line that comes out.

use std::collections::HashSet;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use fastrand::Rng;
use tempfile::NamedTempFile;
use weir_rig::Signal;

use crate::agent::Trial;
use crate::inputs::Row;
use crate::receiver::Protocol;
use crate::report::{Figures, MIB, Measure};

const DEVICES: usize = 100_000;

pub struct LargeCsv {
    file: NamedTempFile,
    rows: usize,
    /// The sum of the hashes of the JSON lines, which no order changes.
    sum: u64,
    areas: usize,
    devices: usize,
}

impl LargeCsv {
    pub fn generate(seed: u64, bytes: usize, dir: &Path) -> Self {
        let file = NamedTempFile::with_prefix_in("weir-bench-", dir).expect("--dir is a writable directory");
        let (mut rng, mut output) = (Rng::with_seed(seed), BufWriter::new(file.as_file()));
        let (mut written, mut rows, mut sum) = (0, 0, 0_u64);
        let (mut areas, mut devices) = (HashSet::new(), HashSet::new());
        writeln!(output, "{}", Row::HEADER).expect("the disk has room");
        while written < bytes {
            let row = Row::new(&mut rng, rows, DEVICES);
            let line = row.csv();
            writeln!(output, "{line}").expect("the disk has room");
            (written, rows) = (written + line.len() + 1, rows + 1);
            sum = sum.wrapping_add(hash(row.json().as_bytes()));
            areas.insert(row.area);
            devices.insert(row.device);
        }
        output.flush().and_then(|()| File::sync_all(file.as_file())).expect("the disk has room");
        drop(output);
        Self { file, rows, sum, areas: areas.len(), devices: devices.len() }
    }

    pub fn run(&self, trial: &Trial) -> Figures {
        let jobs = [
            ("csv-to-json", 0, 1, [Measure::CONVERTING_RSS, Measure::CONVERTING_RATE]),
            ("csv-by-area", 1, self.areas, [Measure::FEW_PARTS_RSS, Measure::FEW_PARTS_RATE]),
            ("csv-by-device", 2, self.devices, [Measure::MANY_PARTS_RSS, Measure::MANY_PARTS_RATE]),
        ];
        let job = |(flow, key_fields, parts, [rss, rate]): (&str, usize, usize, [Measure; 2])| {
            let trial = trial.again();
            fs::hard_link(self.file.path(), trial.inbox().join("readings.csv")).expect("the file is linked");
            let receiver = trial.receiver(Protocol::HttpGroups { key_fields });
            let agent = trial.start(flow);
            let sum = (0..parts).fold(0, |sum: u64, _| {
                let part = receiver.next_file(&agent).unwrap_or_else(|| panic!("a part is missing:\n{}", agent.log()));
                sum.wrapping_add(u64::from_le_bytes(part.try_into().expect("a part holds one value of the key")))
            });
            assert!(sum == self.sum, "{flow} changed or lost a row:\n{}", agent.log());
            let usage = agent.usage();
            agent.end(Signal::SIGTERM);
            [(rss, usage.peak_rss as f64 / MIB), (rate, self.rows as f64 / usage.cpu.as_secs_f64())]
        };
        jobs.into_iter().flat_map(job).collect()
    }
}

/// The sum of the hashes of JSON lines; or nothing, unless all agree in their first `key_fields` fields.
pub fn digest(body: impl Read, key_fields: usize) -> io::Result<Vec<u8>> {
    let (mut key, mut sum, mut is_uniform) = (None, 0_u64, true);
    for line in BufReader::new(body).split(b'\n') {
        let line = line?;
        let key_end = memchr::memchr_iter(b',', &line).take(key_fields).last().unwrap_or(0);
        is_uniform &= line.starts_with(key.get_or_insert_with(|| line[..key_end].to_vec()));
        sum = sum.wrapping_add(hash(&line));
    }
    Ok(if is_uniform { sum.to_le_bytes().to_vec() } else { Vec::new() })
}

fn hash(line: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(line);
    hasher.finish()
}
