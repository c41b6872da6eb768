use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::{Process, Signal, command, find_program, free_port, printed, wait_until};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

/// A real server with one empty database, which outlives `stop` and `start`.
pub struct PostgreSql {
    pub port: u16,
    process: Option<Process>,
    is_root: bool,
    dir: TempDir,
}

impl PostgreSql {
    /// With `tls`, a certificate and its key in PEM, it takes only encrypted connections.
    pub fn new(tls: Option<(&str, &str)>) -> Self {
        let dir = TempDir::new().expect("a temporary directory");
        let is_root = dir.path().metadata().expect("the directory is there").uid() == 0;
        let mut server = Self { port: free_port(), process: None, is_root, dir };
        server.hand_over(server.dir.path().to_owned());
        let made = server.program("initdb").args(["-D", "data", "-U", "weir", "-E", "UTF8", "--no-sync"]).output();
        let made = made.expect("initdb runs");
        assert!(made.status.success(), "initdb failed: {}", String::from_utf8_lossy(&made.stderr));
        let (port, ssl) = (server.port, tls.is_some());
        let settings =
            format!("port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nssl = {ssl}\n");
        let access = format!("{} all all 127.0.0.1/32 trust\n", if ssl { "hostssl" } else { "host" });
        let keys = tls.into_iter().flat_map(|(certificate, key)| [("server.crt", certificate), ("server.key", key)]);
        for (name, text) in keys.chain([("postgresql.auto.conf", &*settings), ("pg_hba.conf", &*access)]) {
            let file = server.dir.path().join("data").join(name);
            fs::write(&file, text).expect("the configuration is written");
            fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).expect("the file is ours");
            server.hand_over(file);
        }
        server.start();
        server
    }

    pub fn url(&self) -> String {
        format!("postgres://weir@127.0.0.1:{}/postgres", self.port)
    }

    pub fn start(&mut self) {
        self.process =
            Some(Process::spawn(self.program("postgres").args(["-D", "data"]), &self.dir.path().join("log")));
        let mut probe = self.program("pg_isready");
        probe.args(["-q", "-h", "127.0.0.1", "-U", "weir", "-d", "postgres", "-p", &self.port.to_string()]);
        wait_until("PostgreSQL is ready", || probe.status().is_ok_and(|status| status.success()));
    }

    /// Ends it without a checkpoint, as a crash would.
    pub fn stop(&mut self) {
        if let Some(process) = self.process.take() {
            process.end(Signal::SIGQUIT);
        }
    }

    /// What `psql` prints for some SQL: a line for each row, with tabs between its values.
    pub fn ask(&self, sql: &str) -> String {
        let options = ["-XAtq", "-F", "\t", "-P", "null=NULL", "-c", sql];
        printed(self.program("psql").arg(self.url()).args(options))
    }

    /// Restarts it so that every user but `weir` must give a password.
    pub fn demand_passwords(&mut self) {
        let file = self.dir.path().join("data/pg_hba.conf");
        let open = fs::read_to_string(&file).expect("the configuration is there");
        let access = open.replace("all all", "all weir") + &open.replace("trust", "md5");
        fs::write(file, access).expect("the configuration is written");
        self.stop();
        self.start();
    }

    /// Everything in the database, as SQL.
    pub fn dump(&self) -> Vec<u8> {
        self.program("pg_dump").arg(self.url()).output().expect("pg_dump runs").stdout
    }

    fn hand_over(&self, path: PathBuf) {
        chown(path, self.is_root.then_some(NOBODY), None).expect("the owner is changed");
    }

    /// Debian keeps these out of `PATH`.
    fn program(&self, name: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let debian = versions.map(|it| it.path().join("bin")).filter(|bin| bin.join("initdb").is_file()).max();
        let mut command =
            command(debian.map(|bin| bin.join(name)).or(find_program(name)).expect("PostgreSQL is installed"));
        command.current_dir(self.dir.path());
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

/// Killing it would leave its shared memory behind.
impl Drop for PostgreSql {
    fn drop(&mut self) {
        self.stop();
    }
}
