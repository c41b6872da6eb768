//! `weir queue export` and `import`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;
use weir_engine::queues::{Contents, Summary, Tally, inspect_export};
use weir_engine::status::QueueKind;
use weir_store::{ArchiveReader, ArchiveWriter, Disk, Key, PART_SIZE, RealDisk};

use super::connect::Queues;
use super::progress::Bar;
use super::{DAMAGED, Format, IN_USE, items};
use crate::data_dir::{DataDir, read_key, with_key};
use crate::failure::{Failure, Outcome};
use crate::text::size;

#[derive(clap::Args)]
pub struct ExportKey {
    /// The export's key, where it is not that of the data directory
    #[arg(long, value_name = "FILE")]
    export_key_file: Option<PathBuf>,
}

impl ExportKey {
    fn or_that_of(&self, data_dir: &DataDir) -> Result<Option<Key>, String> {
        self.export_key_file.as_deref().or(data_dir.key_file.as_deref()).map(read_key).transpose()
    }
}

/// The directory of an export, and its name there.
fn locate(file: &Path, key: Option<Key>) -> io::Result<(Arc<dyn Disk>, String)> {
    let path = std::path::absolute(file)?;
    match (path.parent(), path.file_name().and_then(|name| name.to_str())) {
        (Some(directory), Some(name)) if !path.is_dir() && !file.as_os_str().as_encoded_bytes().ends_with(b"/") => {
            Ok((with_key(Arc::new(RealDisk::for_archives(directory)?), key), name.to_owned()))
        }
        _ => Err(io::Error::other("that is not the name of a file")),
    }
}

fn open_export(file: &Path, key: Option<Key>) -> io::Result<ArchiveReader> {
    locate(file, key).and_then(|(disk, name)| ArchiveReader::open(disk, &name))
}

/// Reads all of an export.
pub fn check_export(file: &Path, key: Option<Key>) -> io::Result<Contents> {
    let archive = open_export(file, key)?;
    let mut bar = Bar::new("Checking", archive.size());
    inspect_export(archive, &mut |done| bar.show(done))
}

#[derive(clap::Args)]
pub struct Export {
    /// The file to make
    file: PathBuf,
    /// The queues to export; by default all, with the dead letters
    #[arg(value_name = "QUEUE")]
    queues: Vec<String>,
    #[command(flatten)]
    data_dir: DataDir,
    /// Remove the items from their queues, once the export is synced
    #[arg(long)]
    remove: bool,
    #[command(flatten)]
    key: ExportKey,
    /// Do not encrypt the export of an encrypted data directory
    #[arg(long, conflicts_with = "export_key_file")]
    plain: bool,
    #[command(flatten)]
    format: Format,
}

impl Export {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        let key = self.key.or_that_of(&self.data_dir)?.filter(|_| !self.plain);
        let (file, is_encrypted) = (self.file.display(), key.is_some());
        let mut queues = Queues::open(&self.data_dir)?;
        if queues.overview.key.is_some() && !is_encrypted && !self.plain {
            return Err("the store is encrypted; give --key-file to encrypt the export too, or --plain"
                .to_owned()
                .into());
        }
        let named: Vec<Summary> = self.queues.iter().map(|name| queues.find(name)).collect::<Result<_, _>>()?;
        let mut chosen = queues.overview.queues.clone();
        chosen.retain(|queue| queue.items > 0 && (named.is_empty() || named.iter().any(|it| it.id == queue.id)));

        let mut bar = Bar::new("Exporting", chosen.iter().map(|queue| queue.items).sum());
        let (tally, files, bytes) = locate(&self.file, key)
            .and_then(|(disk, name)| ArchiveWriter::create(disk, &name, PART_SIZE))
            .and_then(|archive| queues.client.export(&chosen, archive, &mut |done| bar.show(done)))
            .map_err(|error| format!("cannot export to {file}: {error}; the queues are unchanged"))?;
        drop(bar);
        let removal = if self.remove { queues.client.remove_exported() } else { Ok(Tally::default()) };
        let removal =
            removal.map_err(|error| format!("{file} is whole, but its items may still be queued: {error}"))?;
        drop(queues);

        let facts = json!({
            "items": tally.items, "damaged": tally.damaged, "removed": removal.items, "in_use": removal.in_use,
            "files": files, "bytes": bytes, "encrypted": is_encrypted,
        });
        let parts = if files > 1 { format!(" to {file}.{files}, which belong together") } else { String::new() };
        let form = if is_encrypted { "encrypted" } else { "not encrypted" };
        let summary = format!("Exported {} to {file}{parts} ({}, {form})", items(tally.items), size(bytes));
        let gone = if self.remove { tally.items - removal.items - removal.in_use } else { 0 };
        let remarks = [
            (removal.items, "removed from the queues"),
            (gone, "also taken by the flow meanwhile"),
            (removal.in_use, IN_USE),
            (tally.damaged, DAMAGED),
        ];
        self.format.report(out, &facts, &summary, &remarks)?;
        if tally.damaged > 0 { Err(Failure::Reported) } else { Ok(()) }
    }
}

#[derive(clap::Args)]
pub struct Import {
    /// An export
    file: PathBuf,
    #[command(flatten)]
    data_dir: DataDir,
    /// The queue for all of its items; otherwise each goes to the queue that it came from
    #[arg(long, value_name = "QUEUE")]
    to: Option<String>,
    /// Also add the items that this directory has imported before
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    key: ExportKey,
    #[command(flatten)]
    format: Format,
}

impl Import {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        let (file, key) = (self.file.display(), self.key.or_that_of(&self.data_dir)?);
        let unusable = |error| format!("cannot import {file}: {error}; nothing was changed");
        let contents = check_export(&self.file, key.clone()).map_err(unusable)?;
        let archive = open_export(&self.file, key).map_err(unusable)?;
        let mut queues = Queues::open_or_create(&self.data_dir)?;
        let to = self.to.map(|to| queues.target(&to)).transpose()?;

        let mut bar = Bar::new("Importing", archive.size());
        let tally = queues.client.import(archive, to.as_deref(), self.again, &mut |done| bar.show(done));
        let tally = tally
            .map_err(|error| format!("the import stopped: {error}; run it without --again to go on from there"))?;
        let is_parked = |id: &String| {
            let is_taken = |queue: &Summary| queue.id == *to.as_ref().unwrap_or(id) && queue.kind != QueueKind::Parked;
            queues.overview.knows_flow && !queues.overview.queues.iter().any(is_taken)
        };
        let parked: u64 = contents.queues.iter().filter(|(id, _)| is_parked(id)).map(|(_, count)| count).sum();
        drop((bar, queues));

        let parked = parked.min(tally.items);
        let facts = json!({ "items": tally.items, "skipped": tally.skipped, "parked": parked });
        let remarks = [
            (tally.skipped, "imported before, and skipped; --again adds them once more"),
            (parked, "parked, since the flow lacks their connection; `weir queue replay --to` moves them"),
        ];
        self.format.report(out, &facts, &format!("Imported {}", items(tally.items)), &remarks)
    }
}
