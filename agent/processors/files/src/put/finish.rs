//! The permissions, owner and time that a file is given.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{PermissionsExt, fchown};

use nix::unistd::{Group, User};
use weir_api::prelude::*;
use weir_api::{Property, ValueInfo};

/// NiFi's `yyyy-MM-dd'T'HH:mm:ssZ`.
pub const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S%z";
const LETTERS: &str = "rwxrwxrwx";

/// Mode bits. Empty text, as from a missing attribute, asks for none.
#[derive(Clone, Copy)]
pub struct Permissions(pub Option<u32>);

impl Permissions {
    pub fn letters(mode: u32) -> String {
        LETTERS.char_indices().map(|(place, letter)| if mode & (0o400 >> place) != 0 { letter } else { '-' }).collect()
    }
}

impl Property for Permissions {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let from_letters = text.bytes().fold(0u32, |mode, letter| mode << 1 | u32::from(letter != b'-'));
        match u32::from_str_radix(text, 8) {
            _ if text.is_empty() => Ok(Self(None)),
            Ok(mode) if mode <= 0o7777 => Ok(Self(Some(mode))),
            _ if Self::letters(from_letters) == text => Ok(Self(Some(from_letters))),
            _ => Err(format!("`{text}` is neither an octal number like 644 nor letters like rw-r--r--")),
        }
    }
}

#[derive(Properties)]
pub struct Finishing {
    /// The file's permissions, as `644` or `rw-r--r--`. An attribute cannot set the setuid, setgid or sticky bit.
    #[property]
    permissions: Option<Expr<Permissions>>,
    /// The permissions of directories that are made. Unless given, those of the file, searchable by whoever has any.
    #[property(only = cpp)]
    directory_permissions: Option<Permissions>,
    /// The name or number of the user who owns the file, and the directories that are made.
    #[property(only = java)]
    owner: Option<Expr>,
    /// The name or number of their group.
    #[property(only = java)]
    group: Option<Expr>,
    /// The file's modification time, such as `2024-02-03T04:05:06+0100`.
    #[property(only = java)]
    last_modified_time: Option<Expr>,
}

/// The settings for one item.
#[derive(Clone)]
pub struct Finish {
    pub mode: Option<u32>,
    directory_mode: Option<u32>,
    owner: Option<String>,
    group: Option<String>,
    modified: Option<String>,
}

impl Finishing {
    pub fn fixed(umask: Option<u32>, owner: Option<Expr>, group: Option<Expr>) -> Self {
        let mode = |umask: u32| Expr::parse(&format!("{:o}", 0o666 & !umask)).expect("an octal number is valid");
        let directory_permissions = umask.map(|umask| Permissions(Some(0o777 & !umask)));
        Self { permissions: umask.map(mode), directory_permissions, owner, group, last_modified_time: None }
    }

    pub fn of(&self, item: &Item) -> Result<Finish> {
        let text = |value: &Option<Expr>| -> Result<_> {
            let text = value.as_ref().map(|value| value.text(item)).transpose()?;
            Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
        };
        let mode = match &self.permissions {
            Some(given) if given.constant().is_some() => given.get(item)?.0,
            Some(given) => given.get(item)?.0.map(|mode| mode & 0o777),
            None => None,
        };
        let searchable = |mode: u32| mode & 0o777 | 0o100 | (mode & 0o444) >> 2 | (mode & 0o222) >> 1;
        let directory_mode = self.directory_permissions.and_then(|given| given.0).or(mode.map(searchable));
        let (owner, group, modified) = (text(&self.owner)?, text(&self.group)?, text(&self.last_modified_time)?);
        Ok(Finish { mode, directory_mode, owner, group, modified })
    }
}

impl Finish {
    pub fn for_directory(&self) -> Self {
        Self { mode: self.directory_mode, modified: None, ..self.clone() }
    }

    /// As in NiFi, the content is delivered even if some of this cannot be done.
    pub fn apply(&self, file: &File, mut warn: impl FnMut(&str, io::Error)) {
        let mut attempt =
            |what, result: Option<io::Result<()>>| result.and_then(Result::err).map(|error| warn(what, error));
        let unknown = |name: &str| io::Error::other(format!("`{name}` is not known"));
        let user = |name: &str| User::from_name(name).ok().flatten().map(|user| user.uid.as_raw());
        let group = |name: &str| Group::from_name(name).ok().flatten().map(|group| group.gid.as_raw());
        let id = |name: &str, found: Option<u32>| found.or(name.parse().ok()).map(Some).ok_or_else(|| unknown(name));
        let time = |text: &str| {
            let time = jiff::Timestamp::strptime(TIME_FORMAT, text).or_else(|_| text.parse());
            time.and_then(TryInto::try_into).map_err(io::Error::other)
        };
        attempt("owner", self.owner.as_deref().map(|name| fchown(file, id(name, user(name))?, None)));
        attempt("group", self.group.as_deref().map(|name| fchown(file, None, id(name, group(name))?)));
        attempt("permissions", self.mode.map(|mode| file.set_permissions(fs::Permissions::from_mode(mode))));
        attempt("time", self.modified.as_deref().map(|text| file.set_modified(time(text)?)));
    }
}
