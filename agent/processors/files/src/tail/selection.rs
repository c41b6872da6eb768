//! Which names are tailed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use weir_api::Regex;

use super::body::is_gzip_name;
use crate::tree::{Depth, Met, walk};
use crate::watch::{NAMES, Watcher, directory_of};

pub enum Selection {
    One(PathBuf),
    Many(Search),
}

pub struct Search {
    pub base: PathBuf,
    pub pattern: Regex,
    /// Whether the pattern is for the name alone, and not for the path below `base`.
    pub by_name: bool,
    pub depth: Depth,
    pub maximum_age: Option<Duration>,
    /// How often to search where inotify cannot see.
    pub period: Duration,
}

impl Selection {
    /// Changes when the flow asks for other files.
    pub fn describe(&self) -> String {
        match self {
            Self::One(path) => path.display().to_string(),
            Self::Many(search) => format!("{}\n{}\n{:?}", search.base.display(), search.pattern.as_str(), search.depth),
        }
    }

    pub fn includes(&self, path: &Path) -> bool {
        let search = match self {
            Self::One(one) => return one == path,
            Self::Many(search) => search,
        };
        let Ok(relative) = path.strip_prefix(&search.base) else { return false };
        let subject = if search.by_name { relative.file_name().unwrap_or_default() } else { relative.as_os_str() };
        !is_gzip_name(path) && search.pattern.matches(&subject.to_string_lossy()).unwrap_or(false)
    }

    /// Lists the names, and watches for more.
    pub fn list(&self, watcher: &mut Watcher, mut fault: impl FnMut(String)) -> Vec<PathBuf> {
        let search = match self {
            Self::One(path) => {
                watch_for(path, watcher);
                return vec![path.clone()];
            }
            Self::Many(search) => search,
        };
        let mut found = Vec::new();
        watcher.add_route_to(&search.base);
        walk(&search.base, search.depth, |met| match met {
            Met::Directory(directory) => drop(watcher.add_directory(directory, NAMES)),
            Met::File(path) => found.extend(self.includes(&path).then_some(path)),
            Met::Unreadable(path, error) => fault(format!("cannot list {}: {error}", path.display())),
        });
        found
    }
}

/// Watches for a file to get the name `path`.
pub fn watch_for(path: &Path, watcher: &mut Watcher) {
    let directory = directory_of(path);
    watcher.add_route_to(directory);
    if directory.is_dir() {
        watcher.add_directory(directory, NAMES);
    }
}
