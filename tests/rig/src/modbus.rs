use std::fs;

use tempfile::TempDir;

use crate::{Process, python_program};

/// Five meters of pymodbus on one bus. `modbus.py` has their registers.
pub struct Meters {
    process: Process,
    dir: TempDir,
}

impl Meters {
    /// `protocol` is `tcp` or `rtu-over-tcp` with a port, or `rtu` with a device.
    pub fn start(protocol: &str, place: impl ToString) -> Self {
        let dir = TempDir::new().expect("a temporary directory");
        let mut python = python_program("python");
        python.args(["-c", include_str!("modbus.py"), protocol, &place.to_string()]).arg(dir.path());
        let mut process = Process::spawn(&mut python, &dir.path().join("log"));
        process.wait_for_line("ready");
        Self { process, dir }
    }

    pub fn set_dead(&self, unit: u8, is_dead: bool) {
        let file = self.dir.path().join(format!("dead-{unit}"));
        if is_dead { fs::write(file, "") } else { fs::remove_file(file) }.expect("the directory is writable");
    }

    /// The unit, function, address and count of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.process.log().lines().filter_map(|line| Some(line.strip_prefix("read ")?.to_owned())).collect()
    }
}
