use weir_api::prelude::*;
use weir_remote::Get;

use crate::settings::Settings;

/// Takes the files in a directory on an SFTP server, and deletes each once its item is safe.
///
/// A file of any size is streamed. One that changes between the listing and the end of its transfer waits for the next
/// listing; a native flow leaves a second for that to show. One that changes later is not deleted, but taken again, and
/// one that cannot be deleted is not repeated. An upload that pauses for longer cannot be told from a whole file, so
/// upload under a dotted name and rename.
///
/// Tested against OpenSSH; logging in with a password, against a fake.
#[derive(Processor)]
#[processor(name = "GetSFTP", input = forbidden, serial)]
#[route(success, "A file.")]
#[writes("filename", "The file's name.")]
#[writes("path", "Its directory below `Remote Path`, such as `a/b/`, or `./`.")]
#[writes("absolute.path", "Its directory, starting with `Remote Path`, with a final slash.")]
#[writes("file.size", "Its size in bytes.")]
#[writes("file.lastModifiedTime", "When it was last written, such as `2024-02-03T04:05:06+0100`.")]
#[writes("file.owner", "Its owner's number.")]
#[writes("file.group", "Its group's number.")]
#[writes("file.permissions", "Such as `rw-r--r--`.")]
#[writes("getsftp.remote.source", "The server.")]
pub struct GetSftp {
    #[property(flatten)]
    settings: Settings,
    #[property(flatten)]
    get: Get,
}

impl Build for GetSftp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.get.task(self.settings.dialer(setup)?, Self::SUCCESS, setup)
    }
}
