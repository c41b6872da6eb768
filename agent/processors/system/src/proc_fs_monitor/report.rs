//! Samples as JSON, under MiNiFi C++'s names.

use std::borrow::Cow;

use weir_expr::json::Json;

use super::sample::{ProcessRow, Row, Sample};

pub type Members = Vec<(Cow<'static, str>, Json<'static>)>;

// The columns of each file. Those without a name are not reported.
const PROCESSOR: &str = "user time,nice time,system time,idle time,io wait time,irq time,soft irq time,steal time,\
    guest time,guest nice time";
const DISK: &str = "Major Device Number,Minor Device Number,Reads Completed,Reads Merged,Sectors Read,,\
    Writes Completed,Writes Merged,Sectors Written,,IOs in progress";
const NETWORK: &str = "Bytes Received,Packets Received,Receive Errors,Receive Drop Errors,Receive Fifo Errors,\
    Receive Frame Errors,Compressed Packets Received,Multicast Frames Received,Bytes Transmitted,Packets Transmitted,\
    Transmit errors,Transmit drop errors,Transmit fifo errors,Transmit collisions,Transmit carrier losses,\
    Compressed Packets Transmitted";
const DISK_LEVELS: [usize; 3] = [0, 1, 10];
const MEMORY: [&str; 5] = ["MemTotal", "MemFree", "MemAvailable", "SwapTotal", "SwapFree"];

pub struct Report<'a> {
    pub now: &'a Sample,
    /// For rates: the sample before, and the seconds since.
    pub before: Option<(&'a Sample, f64)>,
    pub decimals: Option<u8>,
    pub page_size: u64,
}

pub fn whole(number: u64) -> Json<'static> {
    Json::Number(number.to_string().into())
}

/// The time of guests is part of the first two columns too.
fn total(ticks: &[u64]) -> u64 {
    ticks[..8].iter().sum()
}

impl Report<'_> {
    pub fn sections(&self) -> Members {
        let wanted = self.now.memory.iter().filter(|(name, _)| MEMORY.contains(&name.as_str()));
        let sections = [
            ("CPU", self.table(|it| &it.processors, PROCESSOR)),
            ("Disk", self.table(|it| &it.disks, DISK)),
            ("Network", self.table(|it| &it.networks, NETWORK)),
            ("Process", self.now.processes.iter().filter_map(|it| self.process(it)).collect()),
            ("Memory", wanted.map(|(name, kibibytes)| (name.clone().into(), whole(kibibytes[0] * 1024))).collect()),
        ];
        let filled = sections.into_iter().filter(|(_, members): &(_, Members)| !members.is_empty());
        filled.map(|(name, members)| (name.into(), Json::Object(members))).collect()
    }

    fn table(&self, rows: fn(&Sample) -> &Vec<Row>, columns: &'static str) -> Members {
        let entry = |(name, values): &Row| {
            let named = columns.split(',').enumerate().filter(|(_, column)| !column.is_empty());
            let Some((before, seconds)) = self.before else {
                return Some(named.map(|(at, column)| (column.into(), whole(values[at]))).collect());
            };
            let (_, old) = rows(before).iter().find(|(other, _)| other == name)?;
            let ticks = total(values).saturating_sub(total(old));
            let change = |(at, column): (usize, &'static str)| {
                // A counter that has gone back was reset, or has wrapped.
                let gain = values[at].saturating_sub(old[at]) as f64;
                match columns {
                    DISK if DISK_LEVELS.contains(&at) => (column.into(), whole(values[at])),
                    PROCESSOR => {
                        let name = format!("{} %", column.replace("soft irq time", "soft irq"));
                        (name.into(), self.decimal(gain / ticks as f64))
                    }
                    _ => (format!("{column}/sec").into(), self.decimal(gain / seconds)),
                }
            };
            (columns != PROCESSOR || ticks > 0).then(|| named.map(change).collect())
        };
        rows(self.now).iter().filter_map(|row| Some((row.0.clone().into(), Json::Object(entry(row)?)))).collect()
    }

    fn process(&self, process: &ProcessRow) -> Option<(Cow<'static, str>, Json<'static>)> {
        let (name, time) = match self.before {
            None => ("CPUTIME", whole(process.ticks)),
            Some((before, _)) => {
                let old = &before.processes[before.processes.binary_search_by_key(&process.id, |it| it.id).ok()?];
                let all = total(&self.now.processors.first()?.1).saturating_sub(total(&before.processors.first()?.1));
                if all == 0 || old.started != process.started {
                    return None;
                }
                let (cores, used) = (self.now.processors.len() - 1, process.ticks.saturating_sub(old.ticks));
                ("CPU%", self.decimal(100.0 * used as f64 * cores as f64 / all as f64))
            }
        };
        let members = vec![
            ("COMM".into(), Json::String(process.name.clone().into())),
            ("RES".into(), whole(process.pages * self.page_size)),
            (name.into(), time),
        ];
        Some((process.id.to_string().into(), Json::Object(members)))
    }

    fn decimal(&self, number: f64) -> Json<'static> {
        let scale = self.decimals.map(|decimals| 10f64.powi(decimals.min(17).into()));
        Json::Number(weir_expr::number::float_to_text(scale.map_or(number, |it| (number * it).round() / it)).into())
    }
}

#[test]
fn reports_totals_and_rates() {
    let sample = |step: u64| {
        let root = tempfile::tempdir().unwrap();
        let write = |file: &str, text: String| {
            std::fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(file), text).unwrap();
        };
        let (busy, idle, zeros) = (step * 100, step * 200, |count| " 0".repeat(count));
        write("stat", format!("cpu  {busy} 0 0 {idle}{0}\ncpu0 1 0 0 1{0}\ncpu1 1 0 0 1{0}\nintr 1 2\n", zeros(6)));
        write("diskstats", format!(" 179 0 mmcblk0 1 2 {busy} 4 5 6 7 8 9 10 11\ncut 1\n"));
        write("net/dev", format!("Inter-| Receive\n  eth0:{idle}{}\n", zeros(15)));
        write("meminfo", "MemTotal:  2 kB\nCached: 1 kB\n".to_owned());
        write("7/stat", format!("7 (a) \"b) S{} {step}0 {step}0{} 55 0 3 0\n", zeros(10), zeros(6)));
        Sample::take(root.path())
    };
    let (first, second) = (sample(1), sample(2));
    let at = |before, pointer: &str| {
        let report = Json::Object(Report { now: &second, before, decimals: Some(2), page_size: 4096 }.sections());
        serde_json::from_str::<serde_json::Value>(&report.to_text()).unwrap().pointer(pointer).map(|it| it.to_string())
    };
    assert_eq!(at(None, "/Memory").unwrap(), r#"{"MemTotal":2048}"#);
    assert_eq!(at(None, "/Disk/mmcblk0/Sectors Read").unwrap(), "200");
    assert_eq!(["COMM", "RES"].map(|it| at(None, &format!("/Process/7/{it}")).unwrap()), [r#""a) \"b""#, "12288"]);
    let rate = |pointer| at(Some((&first, 4.0)), pointer);
    assert_eq!((rate("/CPU/cpu/user time %").unwrap(), rate("/CPU/cpu0")), ("0.33".to_owned(), None));
    assert_eq!(rate("/Network/eth0/Bytes Received~1sec").unwrap(), "50.0");
    assert_eq!(rate("/Disk/mmcblk0/IOs in progress").unwrap(), "9");
    assert_eq!(rate("/Process/7/CPU%").unwrap(), "13.33");
}
