//! The attributes of a file that was picked up.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::ZonedDateTime;
use nix::unistd::{Group, User};
use weir_api::{Attributes, Dialect};

use crate::put::finish::{Permissions, TIME_FORMAT};
use crate::watch::directory_of;

/// Remembers the names of users and groups for one batch.
#[derive(Default)]
pub struct Describer {
    users: HashMap<u32, String>,
    groups: HashMap<u32, String>,
}

impl Describer {
    /// `relative` is the part of `path` below the input directory.
    pub fn describe(&mut self, path: &Path, relative: &Path, file: &Metadata, dialect: Dialect) -> Attributes {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let mut attributes = Attributes::new();
        attributes.set("filename", &path.file_name().unwrap_or_default().to_string_lossy());
        attributes.set("path", &directory_of(relative).join("").to_string_lossy());
        attributes.set("absolute.path", &directory_of(&absolute).join("").to_string_lossy());
        if dialect == Dialect::Cpp {
            return attributes;
        }
        let times = [
            ("file.creationTime", file.created().or_else(|_| file.modified())),
            ("file.lastModifiedTime", file.modified()),
            ("file.lastAccessTime", file.accessed()),
        ];
        for (name, time) in times {
            if let Some(time) = time.ok().and_then(|time| ZonedDateTime::try_from(time).ok()) {
                attributes.set(name, &time.strftime(TIME_FORMAT).to_string());
            }
        }
        let user = |&id: &u32| User::from_uid(id.into()).ok().flatten().map_or(id.to_string(), |user| user.name);
        let group = |&id: &u32| Group::from_gid(id.into()).ok().flatten().map_or(id.to_string(), |group| group.name);
        attributes.set("file.owner", self.users.entry(file.uid()).or_insert_with_key(user));
        attributes.set("file.group", self.groups.entry(file.gid()).or_insert_with_key(group));
        attributes.set("file.permissions", &Permissions::letters(file.mode()));
        attributes
    }
}
