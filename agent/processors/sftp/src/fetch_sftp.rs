use weir_api::prelude::*;
use weir_remote::{Fetch, FetchRoutes};

use crate::settings::Settings;

/// Replaces an item's content with that of a file on an SFTP server, of any size.
///
/// The file is deleted or moved only once its content is safe on our disk or delivered, after a restart if need be.
///
/// Tested against OpenSSH; logging in with a password, against a fake.
#[derive(Processor)]
#[processor(name = "FetchSFTP", serial)]
#[route(success, "The item, with the file's content.")]
#[route(not_found, "There is no such file, or the item names none that may be asked for.", name = "not.found", role = failure)]
#[route(permission_denied, "The file may not be read.", name = "permission.denied", role = failure)]
#[route(comms_failure, "The server cannot be reached, or the transfer was cut.", name = "comms.failure", role = retry)]
#[writes("filename", "The file's name.")]
#[writes("path", "Its directory, if `Remote File` has one.")]
#[writes("sftp.remote.host", "The server.")]
#[writes("sftp.remote.port", "Its port.")]
#[writes("sftp.remote.filename", "The value of `Remote File`.")]
#[writes("fetch.failure.reason", "The name of the route, after a failure.")]
#[inert("Disable Directory Listing", "no directory is ever listed", unless = "false", unless = "true")]
pub struct FetchSftp {
    #[property(flatten)]
    settings: Settings,
    #[property(flatten)]
    fetch: Fetch,
}

impl Build for FetchSftp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let routes = FetchRoutes {
            success: Self::SUCCESS,
            not_found: Self::NOT_FOUND,
            permission_denied: Self::PERMISSION_DENIED,
            comms_failure: Self::COMMS_FAILURE,
        };
        self.fetch.task(self.settings.dialer(setup)?, routes, setup)
    }
}
