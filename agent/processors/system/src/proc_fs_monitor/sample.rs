//! Reads the kernel's counters. A file that is missing, or a line that is not understood, is left out.

use std::fs;
use std::path::Path;

/// A name and the numbers of its line.
pub type Row = (String, Vec<u64>);

pub struct ProcessRow {
    pub id: u32,
    pub name: String,
    pub started: u64,
    pub ticks: u64,
    pub pages: u64,
}

#[derive(Default)]
pub struct Sample {
    pub processors: Vec<Row>,
    pub disks: Vec<Row>,
    pub networks: Vec<Row>,
    pub memory: Vec<Row>,
    /// By id.
    pub processes: Vec<ProcessRow>,
}

impl Sample {
    pub fn take(root: &Path) -> Self {
        let mut processes = Vec::new();
        for entry in fs::read_dir(root).into_iter().flatten().flatten() {
            let Some(id) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
            if let Some(row) = process(id, &text(&entry.path().join("stat"))) {
                processes.insert(processes.partition_point(|other: &ProcessRow| other.id < id), row);
            }
        }
        let rows = |file: &str, name_at: usize, count: usize| -> Vec<Row> {
            text(&root.join(file)).lines().filter_map(|line| row(line, name_at, count)).collect()
        };
        let mut processors = rows("stat", 0, 10);
        processors.retain(|(name, _)| name.starts_with("cpu"));
        let (disks, networks, memory) = (rows("diskstats", 2, 11), rows("net/dev", 0, 16), rows("meminfo", 0, 1));
        Self { processors, disks, networks, memory, processes }
    }
}

fn text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn row(line: &str, name_at: usize, count: usize) -> Option<Row> {
    let mut words: Vec<_> = line.split([' ', ':']).filter(|word| !word.is_empty()).take(count + 1).collect();
    let name = (words.len() > count).then(|| words.remove(name_at))?;
    Some((name.to_owned(), words.iter().map(|word| word.parse().ok()).collect::<Option<_>>()?))
}

fn process(id: u32, stat: &str) -> Option<ProcessRow> {
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    // The kernel's manual counts the fields from 1, and the name is the second.
    let field = |number: usize| rest.split_whitespace().nth(number - 3)?.parse::<u64>().ok();
    Some(ProcessRow {
        id,
        name: name.to_owned(),
        started: field(22)?,
        ticks: field(14)? + field(15)?,
        pages: field(24)?,
    })
}
