//! A throw-away certificate authority and real servers. Everything here panics on failure, as tests want.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::Tls;

/// An authority, `CN=Test CA,O=weir`, whose files last as long as it does.
pub struct TestCa {
    /// Its certificate, as a PEM file.
    pub certificate: PathBuf,
    /// A certificate for `localhost`, `127.0.0.1` and `::1`, with the subject `CN=localhost,O=weir`.
    pub server: Issued,
    /// A certificate with the subject `CN=client,O=weir`.
    pub client: Issued,
    issuer: CertifiedIssuer<'static, KeyPair>,
    directory: TempDir,
}

/// The PEM files of a certificate that is valid from 2020 to 2099.
#[derive(Clone, Debug, Default)]
pub struct Issued {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl TestCa {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let mut parameters = parameters("Test CA", &[]);
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap();
        let certificate = directory.path().join("ca.pem");
        fs::write(&certificate, issuer.pem()).unwrap();
        let mut ca = Self { certificate, server: Issued::default(), client: Issued::default(), issuer, directory };
        ca.server = ca.issue("localhost", &["localhost", "127.0.0.1", "::1"]);
        ca.client = ca.issue("client", &[]);
        ca
    }

    /// Issues a certificate with the subject `CN=<name>,O=weir` that is valid for `hosts`.
    pub fn issue(&self, name: &str, hosts: &[&str]) -> Issued {
        let key = KeyPair::generate().unwrap();
        let certificate = parameters(name, hosts).signed_by(&key, &self.issuer).unwrap();
        let issued = Issued { certificate: self.path(&format!("{name}.pem")), key: self.path(&format!("{name}.key")) };
        fs::write(&issued.certificate, certificate.pem()).unwrap();
        fs::write(&issued.key, key.serialize_pem()).unwrap();
        issued
    }

    /// Settings that trust this authority and present `identity`.
    pub fn tls(&self, identity: Option<&Issued>) -> Tls {
        let (certificate, key) = identity.map(|it| (it.certificate.as_path(), it.key.as_path())).unzip();
        Tls::from_pem_files(Some(&self.certificate), certificate, key, None).unwrap()
    }

    /// A place for one more file.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Runs `openssl` among this authority's files: `ca.pem`, and `<name>.pem` and `<name>.key` for each certificate.
    pub fn openssl(&self, arguments: &str) {
        self.run("openssl", arguments);
    }

    /// Runs Java's `keytool` in the same way.
    pub fn keytool(&self, arguments: &str) {
        self.run("keytool", &format!("{arguments} -noprompt -J-XX:TieredStopAtLevel=1"));
    }

    fn run(&self, program: &str, arguments: &str) {
        let mut command = Command::new(program);
        let output = command.args(arguments.split(' ')).current_dir(&self.directory).output().unwrap();
        let printed = [output.stdout, output.stderr].concat();
        assert!(output.status.success(), "{program} {arguments}: {}", String::from_utf8_lossy(&printed));
    }

    /// Writes a JKS store that holds this authority as a trusted certificate, and `identity` under `key_password`.
    pub fn jks(&self, identity: &Issued, password: &str, key_password: &str) -> PathBuf {
        let der = |path| pem::parse(fs::read(path).unwrap()).unwrap().into_contents();
        let certificate = |path| jks::Certificate { cert_type: "X.509".into(), content: der(path) };
        let creation_time = std::time::SystemTime::now();
        let mut store = jks::KeyStore::new();
        let certificate_chain = vec![certificate(&identity.certificate), certificate(&self.certificate)];
        let key = jks::PrivateKeyEntry { creation_time, private_key: der(&identity.key), certificate_chain };
        store.set_private_key_entry("key", key, key_password.as_bytes()).unwrap();
        let trusted = jks::TrustedCertificateEntry { creation_time, certificate: certificate(&self.certificate) };
        store.set_trusted_certificate_entry("ca", trusted).unwrap();
        let path = identity.key.with_extension("jks");
        store.store(fs::File::create(&path).unwrap(), password.as_bytes()).unwrap();
        path
    }
}

impl Default for TestCa {
    fn default() -> Self {
        Self::new()
    }
}

fn parameters(name: &str, hosts: &[&str]) -> CertificateParams {
    let mut parameters = CertificateParams::new(hosts.iter().map(|&host| host.into()).collect::<Vec<_>>()).unwrap();
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::OrganizationName, "weir");
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.not_before = rcgen::date_time_ymd(2020, 1, 1);
    parameters.not_after = rcgen::date_time_ymd(2099, 1, 1);
    parameters
}

/// A loopback port that was free a moment ago.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A real server program on loopback. It ends when this is dropped.
pub struct Daemon {
    pub port: u16,
    /// Holds its configuration, and `output.log` with what it prints.
    pub directory: TempDir,
    process: Child,
}

impl Daemon {
    /// Runs `command` with the path of a configuration file as its last argument, and waits until it listens.
    /// In `configuration`, `PORT` stands for a free port and `DIRECTORY` for a directory of its own.
    pub fn start(command: &[&str], configuration: &str) -> Self {
        let (port, directory) = (free_port(), tempfile::tempdir().unwrap());
        let (file, log) = (directory.path().join("server.conf"), directory.path().join("output.log"));
        let text = configuration.replace("PORT", &port.to_string());
        fs::write(&file, text.replace("DIRECTORY", directory.path().to_str().unwrap())).unwrap();
        let output = fs::File::create(&log).unwrap();
        let process = Command::new(command[0])
            .args(&command[1..])
            .arg(file)
            .env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()))
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn()
            .unwrap_or_else(|error| panic!("this test needs {}: {error}", command[0]));
        let mut daemon = Self { port, directory, process };
        while std::net::TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(daemon.process.try_wait().unwrap().is_none(), "{}", fs::read_to_string(&log).unwrap());
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        daemon
    }

    /// A tinyproxy that lets in the user `gateway` with the password `sesame`.
    pub fn tinyproxy() -> Self {
        Self::start(&["tinyproxy", "-d", "-c"], "Listen 127.0.0.1\nPort PORT\nTimeout 60\nBasicAuth gateway sesame\n")
    }

    /// An nginx with one server, whose block holds `directives`. They must say `listen 127.0.0.1:PORT`.
    pub fn nginx(directives: &str) -> Self {
        let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path DIRECTORY/{kind};"))
            .concat();
        let configuration = format!(
            "daemon off; master_process off; pid DIRECTORY/pid; events {{}}
             http {{ {scratch} access_log off; server {{ root DIRECTORY; {directives} }} }}"
        );
        Self::start(&["nginx", "-e", "stderr", "-c"], &configuration)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
