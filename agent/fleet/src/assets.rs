//! Files that a server delivers for flows to read.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use ring::digest::{Algorithm, Context, SHA256};
use weir_c2::{Asset, Release, Resource};

use crate::Settings;

#[derive(Clone)]
pub struct Assets {
    /// For `UPDATE asset`.
    pub single: PathBuf,
    /// For `SYNC resource`, and for the assets of releases, which are named by their digest.
    pub synced: PathBuf,
}

impl Assets {
    pub fn new(settings: &Settings) -> Self {
        let own = std::path::absolute(&settings.data_dir).unwrap_or_default().join("assets");
        let given = settings.plain.as_ref().and_then(|plain| plain.asset_directories.clone());
        let (single, synced) = given.unwrap_or_else(|| (own.clone(), own));
        Self { single, synced }
    }

    pub fn find(&self, id: &str, release: &Release, resources: &[Resource]) -> Option<PathBuf> {
        match release.assets.iter().find(|asset| asset.id == id) {
            Some(asset) => self.of_release(asset).ok(),
            None => self.of_resource(resources.iter().find(|resource| resource.resource_id == id)?).ok(),
        }
    }

    pub fn of_release(&self, asset: &Asset) -> Result<PathBuf, String> {
        let is_digest = is_digest(&asset.sha256);
        is_digest
            .then(|| self.synced.join(&asset.sha256))
            .ok_or_else(|| format!("the asset `{}` has no SHA-256", asset.id))
    }

    pub fn of_resource(&self, resource: &Resource) -> Result<PathBuf, String> {
        let folder = Path::new(resource.resource_path.as_deref().unwrap_or_default());
        beneath(&self.synced, &folder.join(&resource.resource_name))
    }

    /// Deletes the assets that only other releases than these have.
    pub fn keep_only(&self, releases: &[&Release]) {
        let is_used = |name: &str| releases.iter().flat_map(|it| &it.assets).any(|asset| asset.sha256 == name);
        for entry in fs::read_dir(&self.synced).into_iter().flatten().flatten() {
            if entry.file_name().to_str().is_some_and(|name| is_digest(name) && !is_used(name)) {
                _ = fs::remove_file(entry.path());
            }
        }
    }
}

fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn beneath(directory: &Path, relative: &Path) -> Result<PathBuf, String> {
    let stays_inside = relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if !stays_inside || relative.file_name().is_none() {
        return Err(format!("`{}` does not name a file inside the asset directory", relative.display()));
    }
    Ok(directory.join(relative))
}

/// Writes a download beside `path`, and renames it once it is whole, synced and has the `expected` digest in hex.
/// It may take half of the free space, since the queues need room too.
pub fn store(mut download: impl Read, path: &Path, expected: Option<(&'static Algorithm, &str)>) -> Result<(), String> {
    let directory = path.parent().unwrap_or(path);
    let beside = directory.join(".weir-download");
    let mut write = || -> io::Result<()> {
        fs::create_dir_all(directory)?;
        let space = rustix::fs::statvfs(directory)?;
        let mut room = space.f_bavail.saturating_mul(space.f_frsize) / 2;
        let (mut file, mut buffer) = (File::create(&beside)?, vec![0; 16 << 10]);
        let mut digest = Context::new(expected.map_or(&SHA256, |(algorithm, _)| algorithm));
        while let length @ 1.. = download.read(&mut buffer)? {
            room = room
                .checked_sub(length as u64)
                .ok_or_else(|| io::Error::other("it needs over half of the free space"))?;
            digest.update(&buffer[..length]);
            file.write_all(&buffer[..length])?;
        }
        if expected.is_some_and(|(_, expected)| !expected.eq_ignore_ascii_case(&hex::encode(digest.finish()))) {
            return Err(io::Error::other("its content does not match its digest"));
        }
        file.sync_all()?;
        fs::rename(&beside, path)?;
        File::open(directory)?.sync_all()
    };
    write().map_err(|error| {
        _ = fs::remove_file(&beside);
        error.to_string()
    })
}
