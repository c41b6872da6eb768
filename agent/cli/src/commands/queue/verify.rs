//! `weir queue verify`.

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::Format;
use super::connect::Queues;
use super::progress::Bar;
use super::transfer::check_export;
use crate::data_dir::{DataDir, read_key};
use crate::failure::{Failure, Outcome};
use crate::text::{self, printable};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true).args(["file", "data_dir"]))]
pub struct Verify {
    /// An export
    file: Option<PathBuf>,
    /// A data directory
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The key that it is encrypted with
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Findings {
    queues: Vec<Count>,
    /// Faults that are not those of single items.
    damage: Vec<String>,
}

#[derive(Serialize)]
struct Count {
    name: String,
    sound: u64,
    damaged: u64,
}

impl Verify {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        let findings = match (self.data_dir, self.file) {
            (Some(path), _) => in_store(&DataDir { path, key_file: self.key_file })?,
            (None, file) => {
                let (file, key) = (file.unwrap_or_default(), self.key_file.as_deref().map(read_key).transpose()?);
                let contents =
                    check_export(&file, key).map_err(|error| format!("{} is unusable: {error}", file.display()))?;
                let queues = contents.queues.into_iter().map(|(name, sound)| Count { name, sound, damaged: 0 });
                Findings { queues: queues.collect(), damage: Vec::new() }
            }
        };
        let is_sound = findings.damage.is_empty() && findings.queues.iter().all(|queue| queue.damaged == 0);
        if self.format.json {
            text::json(out, &findings)?;
        } else {
            let rows = findings.queues.into_iter().map(|it| [it.name, it.sound.to_string(), it.damaged.to_string()]);
            text::table(out, [["QUEUE", "SOUND", "DAMAGED"].map(str::to_owned)].into_iter().chain(rows))?;
            findings.damage.iter().try_for_each(|damage| writeln!(out, "Damage: {}", printable(damage)))?;
            writeln!(out, "{}", if is_sound { "No damage was found" } else { "Damage was found" })?;
        }
        if is_sound { Ok(()) } else { Err(Failure::Reported) }
    }
}

fn in_store(data_dir: &DataDir) -> Result<Findings, String> {
    let Queues { mut client, overview } = Queues::open(data_dir)?;
    let mut bar = Bar::new("Checking", overview.queues.iter().map(|queue| queue.items).sum());
    let (mut queues, mut before) = (Vec::new(), 0);
    for queue in overview.queues {
        let tally = client.verify(&queue, &mut |done| bar.show(before + done));
        let tally = tally.map_err(|error| format!("cannot read `{}`: {error}", queue.name))?;
        before += queue.items;
        queues.push(Count { name: queue.name, sound: tally.items, damaged: tally.damaged });
    }
    Ok(Findings { queues, damage: overview.damage })
}
