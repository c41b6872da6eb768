use std::fs;

use tempfile::TempDir;

use crate::{Process, Signal, command, find_program, free_port, wait_for_port, wait_until};

/// A real broker with an unlimited queue. Its sessions outlive `stop` and `start`.
pub struct Mosquitto {
    pub port: u16,
    process: Option<Process>,
    dir: TempDir,
}

impl Mosquitto {
    /// Starts a broker that sends each client at most `in_flight` unacknowledged messages.
    pub fn new(in_flight: u16) -> Self {
        Self::with(in_flight, "")
    }

    /// The same, with more lines at the end of its configuration.
    pub fn with(in_flight: u16, settings: &str) -> Self {
        let (dir, port) = (TempDir::new().expect("a temporary directory"), free_port());
        // `user` only keeps a broker started by root from losing access to its directory.
        let config = format!(
            "listener {port} 127.0.0.1\nallow_anonymous true\nuser root\n\
             max_inflight_messages {in_flight}\nmax_queued_messages 0\n\
             persistence true\npersistence_location {}/\n\
             log_dest stderr\nlog_type error\nlog_type warning\nlog_type subscribe\n{settings}\n",
            dir.path().display()
        );
        fs::write(dir.path().join("mosquitto.conf"), config).expect("the configuration is written");
        let mut broker = Self { port, process: None, dir };
        broker.start();
        broker
    }

    pub fn start(&mut self) {
        let mut command = command(find_program("mosquitto").expect("Mosquitto is installed"));
        command.arg("-c").arg(self.dir.path().join("mosquitto.conf"));
        self.process = Some(Process::spawn(&mut command, &self.dir.path().join("log")));
        wait_for_port(self.port);
    }

    pub fn stop(&mut self) {
        self.process.take().expect("the broker runs").end(Signal::SIGTERM);
    }

    /// What is published after this returns is kept for the subscriber.
    #[track_caller]
    pub fn wait_for_subscriber(&self, filter: &str) {
        wait_until(&format!("a client subscribes to {filter}"), || self.process().log().contains(filter));
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("the broker runs")
    }
}
