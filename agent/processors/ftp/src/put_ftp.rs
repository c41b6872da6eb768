use weir_api::prelude::*;
use weir_remote::{Put, PutExtras, PutRoutes};

use crate::settings::Settings;

/// Writes each item as a file on an FTP or FTPS server, named by its `filename`.
///
/// The file gets its name only once the server has confirmed its whole size. An outage, a refused login and an error
/// reply are retried. No attribute can leave the directory or add a command. Tested against vsftpd.
#[derive(Processor)]
#[processor(name = "PutFTP")]
#[route(success, "The server has the file.", role = done)]
#[route(failure, "The item names no valid file, or its name is taken.")]
#[route(reject, "The item is empty, or its name is taken.", role = failure)]
pub struct PutFtp {
    #[property(flatten)]
    settings: Settings,
    #[property(flatten)]
    put: Put,
    /// Commands to send before (`pre.cmd.1`, `pre.cmd.2`, ...) and after (`post.cmd.1`, ...) each file.
    #[property(dynamic)]
    commands: Dynamic<Expr>,
}

impl Build for PutFtp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let mut commands = Vec::new();
        for (name, command) in self.commands {
            let place = name.split_once(".cmd.").filter(|(side, _)| matches!(*side, "pre" | "post"));
            let place = place.and_then(|(side, number)| Some((side == "post", number.parse::<u32>().ok()?)));
            let place = place.ok_or("expected a name such as `pre.cmd.1` or `post.cmd.1`").or_blame(&name)?;
            commands.insert(commands.partition_point(|(other, _)| *other < place), (place, command));
        }
        let mut extras = PutExtras::default();
        for ((is_after, _), command) in commands {
            if is_after { &mut extras.commands_after } else { &mut extras.commands_before }.push(command);
        }
        let routes = PutRoutes { success: Self::SUCCESS, reject: Self::REJECT };
        Ok(self.put.task(self.settings.dialer()?, extras, routes, setup))
    }
}
