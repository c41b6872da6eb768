use tempfile::NamedTempFile;
use weir_rig::{Mosquitto, Process, command};

use super::Arrivals;

/// `mosquitto_sub` with a persistent session, which reconnects by itself.
pub struct Subscriber {
    _process: Process,
    output: NamedTempFile,
    pub arrivals: Arrivals,
}

impl Subscriber {
    pub fn new(broker: &Mosquitto) -> Self {
        let output = NamedTempFile::new().unwrap();
        let arguments = format!("-h 127.0.0.1 -p {} -t plant/out -q 1 -c -i witness --quiet", broker.port);
        let process = Process::spawn(command("mosquitto_sub").args(arguments.split(' ')), output.path());
        broker.wait_for_subscriber("plant/out");
        Self { _process: process, arrivals: Arrivals::new(output.path(), str::to_owned), output }
    }

    /// The messages so far, one a line.
    pub fn text(&self) -> String {
        std::fs::read_to_string(&self.output).unwrap()
    }
}
