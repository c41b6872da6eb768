use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::{Process, command, find_program, free_port, wait_for_port};

/// A real SFTP server, which lets the current user in with a key, and starts in `root`.
pub struct OpenSsh {
    pub port: u16,
    pub root: PathBuf,
    pub user: String,
    /// An Ed25519 key that may log in, without a passphrase.
    pub key: PathBuf,
    _process: Process,
    dir: TempDir,
}

impl OpenSsh {
    /// Starts a server with more lines at the end of its configuration.
    pub fn with(settings: &str) -> Self {
        let (dir, port) = (TempDir::new().expect("a temporary directory"), free_port());
        let (root, home) = (dir.path().join("root"), dir.path().display());
        fs::create_dir(&root).expect("the root is made");
        // Run by root, the server wants this directory, which only its service makes. Run by others, it does not.
        let _ = fs::create_dir_all("/run/sshd");
        generate(&dir, "host-ecdsa", &["-t", "ecdsa", "-N", ""]);
        generate(&dir, "host", &["-N", ""]);
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nHostKey {home}/host-ecdsa\nPidFile none\n\
             AuthorizedKeysFile {home}/authorized\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n\
             KbdInteractiveAuthentication no\nDisableForwarding yes\nMaxStartups 100\nSubsystem sftp internal-sftp\n\
             ForceCommand internal-sftp -d {home}/root\n{settings}\n"
        );
        fs::write(dir.path().join("config"), config).expect("the configuration is written");
        let mut server = command(find_program("sshd").expect("OpenSSH is installed"));
        let process =
            Process::spawn(server.args(["-D", "-e", "-f"]).arg(dir.path().join("config")), &dir.path().join("log"));
        wait_for_port(port);
        let user = command("id").arg("-un").output().expect("`id` runs").stdout;
        let user = String::from_utf8_lossy(&user).trim().to_owned();
        let mut server = Self { port, root, user, key: PathBuf::new(), _process: process, dir };
        server.key = server.authorize("user", &["-N", ""]);
        server
    }

    /// Makes a key with these arguments of `ssh-keygen`, which from now on is the only one that may log in.
    pub fn authorize(&self, name: &str, arguments: &[&str]) -> PathBuf {
        let key = generate(&self.dir, name, arguments);
        fs::copy(key.with_extension("pub"), self.dir.path().join("authorized")).expect("the key is authorized");
        key
    }

    /// A `known_hosts` file that gives `port` the key `host`, `host-ecdsa`, or one that was authorized.
    pub fn known_hosts(&self, port: u16, key: &str) -> PathBuf {
        let public = fs::read_to_string(self.dir.path().join(key).with_extension("pub")).expect("the key exists");
        let path = self.dir.path().join(format!("known-{port}-{key}"));
        fs::write(&path, format!("[127.0.0.1]:{port} {public}")).expect("the file is written");
        path
    }
}

fn generate(dir: &TempDir, name: &str, arguments: &[&str]) -> PathBuf {
    let path = dir.path().join(name);
    let status = command("ssh-keygen").args(["-q", "-t", "ed25519"]).args(arguments).arg("-f").arg(&path).status();
    assert!(status.expect("ssh-keygen is installed").success());
    path
}
