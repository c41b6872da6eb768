//! Times each reader, writer, lookup service and record processor of `records/cases.json`, beside NiFi's own.

mod cases;
mod compare;
mod data;
mod nifi;
mod server;
mod weir;

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use weir_rig::HBase;

use crate::Options;
use crate::agent::Agent;
use crate::report::median;
use cases::{Case, Source, Table};
use nifi::NiFi;
use weir::Weir;

const LARGE_RECORDS: usize = 100_000;
const SMALL_ITEMS: usize = 100;

/// A directory of items.
#[derive(Clone)]
pub struct Items {
    dir: PathBuf,
    records: usize,
}

struct Bench<'a> {
    options: &'a Options,
    table: &'a Table,
    dir: &'a Path,
    weir: Weir<'a>,
    nifi: Option<NiFi>,
    inputs: HashMap<(String, bool), Items>,
}

/// The Markdown table, and whether weir ran every case and gave as many records as NiFi.
pub fn run(options: &Options) -> (String, bool) {
    let dir = TempDir::with_prefix_in("weir-bench-", &options.dir).expect("--dir is a writable directory");
    let dir = dir.path();
    data::write_lookup_tables(dir);
    let mut hbase = options.hbase.then(|| HBase::start(&dir.join("hbase.log")));
    let zookeeper = hbase.as_mut().map_or("", |hbase| {
        hbase.run(&["create", "readings"]);
        &hbase.zookeeper
    });
    let mut table =
        Table::load(&[("$DIR", &dir.to_string_lossy()), ("$URL", &server::start()), ("$ZOOKEEPER", zookeeper)]);
    table.cases.retain(|case| options.hbase || case.name != "PutHBaseCell");
    let nifi = (options.only != Some(Agent::Weir)).then(|| NiFi::new(dir, options.nifi_seconds));
    let nifi = nifi.and_then(|nifi| nifi.inspect_err(|advice| eprintln!("NiFi is missing: {advice}")).ok());
    let mut bench = Bench { options, table: &table, dir, weir: Weir::new(options, dir), nifi, inputs: HashMap::new() };

    let mut text = "| Records per CPU-second | Items | weir | NiFi | weir / NiFi | Output |\n".to_owned();
    text += "|---|---|--:|--:|--:|---|\n";
    let mut is_sound = true;
    for case in table.cases.iter().filter(|case| options.wants_case(&case.name)) {
        for (items, is_large) in [("large", true), ("small", false)] {
            if case.only.as_ref().is_some_and(|only| only != items) {
                continue;
            }
            let cells = bench.measure(case, is_large);
            if cells.as_ref().is_err_and(|fault| fault.contains("is left out of this build")) {
                eprintln!("{} needs a build with the feature `full`", case.name);
                break;
            }
            is_sound &= cells.is_ok();
            let cells = cells.unwrap_or_else(|fault| format!("| | | FAILED: {}", fault.trim().replace('\n', " ")));
            let row = format!("| {} | {items} | {cells} |\n", case.name);
            eprint!("{row}");
            text += &row;
        }
    }
    (text, is_sound)
}

impl Bench<'_> {
    fn measure(&mut self, case: &Case, is_large: bool) -> Result<String, String> {
        let items = self.items(&case.input, is_large)?;
        let (our_dir, their_dir) = (fresh(self.dir.join("ours")), fresh(self.dir.join("theirs")));
        let steps: Vec<_> = [&case.measured].into_iter().chain(&case.then).collect();
        let first_cpu = self.weir.convert(&items, &case.attributes, &steps, &our_dir)?;
        let ours = compare::load(&our_dir);
        if ours.is_empty() {
            return Err("no record came out".to_owned());
        }

        let mut nifi = self.nifi.as_mut().filter(|_| case.nifi.is_some());
        let (mut our_rates, mut their_rates) = (Vec::new(), Vec::new());
        for _ in 0..self.options.runs {
            our_rates.push(self.weir.rate(&items, case, first_cpu)?);
            their_rates.extend(nifi.as_mut().map(|nifi| nifi.rate(&items, case, &their_dir)).transpose()?);
        }
        let our_rate = median(&mut our_rates).unwrap_or_default();
        let Some(their_rate) = median(&mut their_rates) else {
            return Ok(format!("{our_rate:.0} | | | {} records", ours.len()));
        };
        let verdict = compare::verdict(ours, compare::load(&their_dir))?;
        Ok(format!("{our_rate:.0} | {their_rate:.0} | {:.1} | {verdict}", our_rate / their_rate))
    }

    /// One item of many records, or many items of one. Each input is made once.
    fn items(&mut self, name: &str, is_large: bool) -> Result<Items, String> {
        if let Some(items) = self.inputs.get(&(name.to_owned(), is_large)) {
            return Ok(items.clone());
        }
        let dir = fresh(self.dir.join(format!("{name}-{is_large}")));
        let records = match &self.table.inputs[name] {
            Source::Generated { generator, records } => {
                let large = (records.unwrap_or(LARGE_RECORDS) as f64 * self.options.scale) as usize;
                let (count, each) = if is_large { (1, large.max(1)) } else { (SMALL_ITEMS, 1) };
                for (number, content) in data::generate(generator, self.options.seed, count, each).iter().enumerate() {
                    fs::write(dir.join(format!("{number:04}")), content).expect("the input is written");
                }
                count * each
            }
            Source::Converted { from, by } => {
                let from = self.items(from, is_large)?;
                self.weir.convert(&from, &Default::default(), &[by], &dir)?;
                from.records
            }
        };
        // GetFile waits for a fresh file to settle, and takes the oldest first.
        for (number, file) in (0..).zip(files(&dir)) {
            let time = SystemTime::now() - Duration::from_secs(3600 - number);
            File::open(file).and_then(|file| file.set_modified(time)).expect("the input is dated");
        }
        let items = Items { dir, records };
        self.inputs.insert((name.to_owned(), is_large), items.clone());
        Ok(items)
    }
}

fn fresh(dir: PathBuf) -> PathBuf {
    if dir.exists() {
        fs::remove_dir_all(&dir).expect("the directory is removed");
    }
    fs::create_dir(&dir).expect("the directory is made");
    dir
}

/// In the order of their names.
fn files(dir: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir(dir).expect("the directory is there").flatten().map(|file| file.path()).collect();
    files.sort();
    files
}
