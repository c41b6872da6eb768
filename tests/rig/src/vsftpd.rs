use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::{Process, command, find_program, free_port, wait_for_port};

/// A real FTP server. The user `ftp`, with any password, may do anything below `root`, which is where it starts.
pub struct Vsftpd {
    pub port: u16,
    pub root: PathBuf,
    _process: Process,
    _dir: TempDir,
}

impl Vsftpd {
    /// Starts a server with more lines at the end of its configuration.
    pub fn with(settings: &str) -> Self {
        let (dir, port) = (TempDir::new().expect("a temporary directory"), free_port());
        let (root, file) = (dir.path().join("root"), dir.path().join("vsftpd.conf"));
        fs::create_dir(&root).expect("the root is made");
        let config = format!(
            "listen=YES\nlisten_address=127.0.0.1\nlisten_port={port}\nrun_as_launching_user=YES\nseccomp_sandbox=NO\n\
             isolate=NO\nisolate_network=NO\nanonymous_enable=YES\nanon_root={}\nanon_world_readable_only=NO\n\
             write_enable=YES\nanon_upload_enable=YES\nanon_mkdir_write_enable=YES\nanon_other_write_enable=YES\n\
             anon_umask=022\nascii_upload_enable=YES\nascii_download_enable=YES\n{settings}\n",
            root.display()
        );
        fs::write(&file, config).expect("the configuration is written");
        let mut command = command(find_program("vsftpd").expect("vsftpd is installed"));
        let process = Process::spawn(command.arg(file), &dir.path().join("log"));
        wait_for_port(port);
        Self { port, root, _process: process, _dir: dir }
    }
}
