//! `weir top`.

mod screen;
mod trend;
mod view;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::time::MissedTickBehavior;
use weir_engine::status::Status;

use self::screen::Screen;
use self::trend::Trend;
use crate::admin::{Request, client};
use crate::failure::Outcome;

#[derive(clap::Args)]
pub struct Top {
    /// The agent's data directory
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// Seconds between updates
    #[arg(long, value_name = "SECONDS", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=3600))]
    interval: u64,
    /// Measure for one interval, print everything and exit; the default when the output is not a terminal
    #[arg(long)]
    once: bool,
}

impl Top {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        client::require_directory(&self.data_dir)?;
        if !self.once && io::stdout().is_terminal() {
            return Ok(weir_engine::block_on(self.watch())?);
        }
        let mut trend = Trend::new(client::ask(&self.data_dir, &Request::Status)?);
        std::thread::sleep(Duration::from_secs(self.interval));
        trend.push(client::ask(&self.data_dir, &Request::Status)?);
        Ok(view::draw(&trend, None, None).iter().try_for_each(|line| writeln!(out, "{line}"))?)
    }

    async fn watch(&self) -> io::Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut resize = signal(SignalKind::window_change())?;
        let (mut screen, mut quit) = Screen::open()?;
        let (sender, mut answers) = tokio::sync::mpsc::channel(1);
        tokio::task::spawn_local(poll(self.data_dir.clone(), Duration::from_secs(self.interval), sender));
        let (mut trend, mut problem): (Option<Trend>, _) = (None, None);
        loop {
            tokio::select! {
                Some(answer) = answers.recv() => match (answer, &mut trend) {
                    (Ok(status), Some(trend)) => problem = { trend.push(status); None },
                    (Ok(status), None) => (trend, problem) = (Some(Trend::new(status)), None),
                    (Err(error), _) => problem = Some(format!("waiting: {error}")),
                },
                _ = resize.recv() => screen.forget(),
                Some(()) = quit.recv() => return Ok(()),
                _ = terminate.recv() => return Ok(()),
                _ = interrupt.recv() => return Ok(()),
            }
            let lines = match &trend {
                Some(trend) => view::draw(trend, problem.as_deref(), Some(screen::size())),
                None => problem.iter().map(|problem| view::fit(problem, screen::size().0)).collect(),
            };
            screen.show(lines)?;
        }
    }
}

async fn poll(data_dir: PathBuf, interval: Duration, answers: tokio::sync::mpsc::Sender<Result<Status, String>>) {
    let mut ticks = tokio::time::interval(interval);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    // Asked only when there is room, so that a slow line shows fewer pictures rather than old ones.
    while let Ok(room) = answers.reserve().await {
        ticks.tick().await;
        let data_dir = data_dir.clone();
        room.send(weir_api::blocking(move || client::ask(&data_dir, &Request::Status)).await);
    }
}
