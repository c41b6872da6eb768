use weir_api::prelude::*;
use weir_remote::{Ownership, Put, PutExtras, PutRoutes};

use crate::settings::Settings;

/// Writes each item as a file on an SFTP server, named by its `filename`.
///
/// The file gets its name only once the server has all of it, and has synced it if it can. An outage, a refused login and an error
/// reply are retried. No attribute can leave the directory.
///
/// Tested against OpenSSH; logging in with a password, against a fake.
#[derive(Processor)]
#[processor(name = "PutSFTP")]
#[route(success, "The server has the file.", role = done)]
#[route(failure, "The item names no valid file, or its name is taken.")]
#[route(reject, "The item is empty, or its name is taken.", role = failure)]
#[inert("Disable Directory Listing", "no directory is ever listed", unless = "false", unless = "true")]
pub struct PutSftp {
    #[property(flatten)]
    settings: Settings,
    #[property(flatten)]
    put: Put,
    #[property(flatten)]
    ownership: Ownership,
}

impl Build for PutSftp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let extras = PutExtras { ownership: self.ownership, ..PutExtras::default() };
        let routes = PutRoutes { success: Self::SUCCESS, reject: Self::REJECT };
        Ok(self.put.task(self.settings.dialer(setup)?, extras, routes, setup))
    }
}
