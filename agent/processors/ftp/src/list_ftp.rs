use weir_api::prelude::*;
use weir_remote::{Bounds, List};

use crate::settings::Settings;

/// Makes an empty item for each new or changed file on an FTP or FTPS server, for FetchFTP to fill.
///
/// A file is listed again whenever its size or time changes, so one that is still being uploaded may be listed twice:
/// set `Minimum File Age`, or upload under a dotted name. Unlike in NiFi, one that arrives with an old time is listed too.
/// The server is asked on the `schedule`, by default every second.
///
/// `MLSD` is used where the server has it. Else listings in the style of Unix and Windows are read, and each file's time
/// is asked with `MDTM`. Tested against vsftpd; `MLSD` and the style of Windows only with sample lines.
#[derive(Processor)]
#[processor(name = "ListFTP", input = forbidden, serial)]
#[route(success, "A file's attributes, or the records of many files.")]
#[writes("filename", "The file's name.")]
#[writes("path", "Its directory, starting with `Remote Path`.")]
#[writes("file.size", "Its size in bytes.")]
#[writes("file.lastModifiedTime", "When it was last written, such as `2024-02-03T04:05:06+0100`.")]
#[writes("file.owner", "Its owner.")]
#[writes("file.group", "Its group.")]
#[writes("file.permissions", "Such as `rw-r--r--`.")]
#[writes("ftp.remote.host", "The server.")]
#[writes("ftp.remote.port", "Its port.")]
#[writes("ftp.listing.user", "The user.")]
pub struct ListFtp {
    #[property(flatten)]
    settings: Settings,
    #[property(flatten)]
    list: List,
    #[property(flatten)]
    bounds: Bounds,
}

impl Build for ListFtp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.list.task(self.settings.dialer()?, self.bounds, Self::SUCCESS, setup)
    }
}
