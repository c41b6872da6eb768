use weir_api::prelude::*;
use weir_remote::{Bounds, List};

use crate::settings::Settings;

/// Makes an empty item for each new or changed file on an SFTP server, for FetchSFTP to fill.
///
/// A file is listed again whenever its size or time changes, so one that is still being uploaded may be listed twice:
/// set `Minimum File Age`, or upload under a dotted name. Unlike in NiFi, one that arrives with an old time is listed too.
/// The server is asked on the `schedule`, by default every second.
///
/// Times are whole seconds, so a rewrite within the same second and to the same size is not seen.
///
/// Tested against OpenSSH; logging in with a password, against a fake.
#[derive(Processor)]
#[processor(name = "ListSFTP", input = forbidden, serial)]
#[route(success, "A file's attributes, or the records of many files.")]
#[writes("filename", "The file's name.")]
#[writes("path", "Its directory, starting with `Remote Path`.")]
#[writes("file.size", "Its size in bytes.")]
#[writes("file.lastModifiedTime", "When it was last written, such as `2024-02-03T04:05:06+0100`.")]
#[writes("file.owner", "Its owner's number.")]
#[writes("file.group", "Its group's number.")]
#[writes("file.permissions", "Such as `rw-r--r--`.")]
#[writes("sftp.remote.host", "The server.")]
#[writes("sftp.remote.port", "Its port.")]
#[writes("sftp.listing.user", "The user.")]
pub struct ListSftp {
    #[property(flatten)]
    settings: Settings,
    #[property(flatten)]
    list: List,
    #[property(flatten)]
    bounds: Bounds,
}

impl Build for ListSftp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.list.task(self.settings.dialer(setup)?, self.bounds, Self::SUCCESS, setup)
    }
}
