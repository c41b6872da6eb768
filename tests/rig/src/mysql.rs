use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::{Process, command, free_port, printed, wait_until};

const ORACLE: &str = "/opt/weir-tests/mysql/bin/mysqld";

/// A real MariaDB or MySQL with the empty database `plant`, and the user `edge` whose password is `sesame`.
pub struct MySql {
    pub port: u16,
    _process: Process,
    dir: TempDir,
}

impl MySql {
    /// With `tls`, the files of a certificate and its key, it also offers encryption.
    pub fn mariadb(tls: Option<(&Path, &Path)>) -> Self {
        let dir = TempDir::new().expect("a temporary directory");
        printed(options(&mut command("mariadb-install-db"), &dir).arg("--auth-root-authentication-method=normal"));
        let mut server = command("mariadbd");
        options(&mut server, &dir);
        if let Some((certificate, key)) = tls {
            server.args([format!("--ssl-cert={}", certificate.display()), format!("--ssl-key={}", key.display())]);
        }
        Self::start(&mut server, dir)
    }

    /// MySQL itself, which makes its own certificate and keys.
    pub fn oracle() -> Self {
        let dir = TempDir::new().expect("a temporary directory");
        printed(options(&mut command(ORACLE), &dir).arg("--initialize-insecure"));
        Self::start(options(&mut command(ORACLE), &dir).args(["--mysqlx=OFF", "--performance-schema=OFF"]), dir)
    }

    fn start(server: &mut Command, dir: TempDir) -> Self {
        let port = free_port();
        server.args(["--bind-address=127.0.0.1", "--socket=socket", &format!("--port={port}")]);
        let this = Self { port, _process: Process::spawn(server, &dir.path().join("log")), dir };
        wait_until("MySQL is ready", || this.client("SELECT 1").output().is_ok_and(|it| it.status.success()));
        printed(&mut this.client(
            "CREATE DATABASE plant CHARACTER SET utf8mb4; CREATE USER edge@localhost IDENTIFIED BY 'sesame'; \
             GRANT ALL ON plant.* TO edge@localhost",
        ));
        this
    }

    /// What `mariadb` prints for some SQL: a line for each row, with tabs between its values.
    pub fn ask(&self, sql: &str) -> String {
        printed(self.client(sql).arg("plant"))
    }

    fn client(&self, sql: &str) -> Command {
        let mut client = command("mariadb");
        client.args(["--no-defaults", "--default-character-set=utf8mb4", "-NBr", "-uroot", "-e", sql, "-S"]);
        client.arg(self.dir.path().join("data/socket"));
        client
    }
}

fn options<'a>(server: &'a mut Command, dir: &TempDir) -> &'a mut Command {
    server.args(["--no-defaults", &format!("--datadir={}/data", dir.path().display())]);
    server.args([&format!("--user={}", printed(command("id").arg("-un"))), "--innodb-flush-log-at-trx-commit=0"])
}
