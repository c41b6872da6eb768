//! Where a database is and how to get in, from the parameters of a JDBC URL or an ODBC connection string.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use weir_api::policy::{self, Access};
use weir_api::{Dialect, Setup, normalize};
use weir_net::{Identity, Trust};

use super::Flavor;
use super::security::{Mode, Security};

/// Errors never repeat a value, which may be a secret. They have no backquotes, whose content the engine would hide.
type Result<T> = std::result::Result<T, String>;

/// An unknown parameter with one of these in its name would change who is trusted, or what is stored.
const WEIGHTY: [&str; 10] =
    ["ssl", "tls", "trust", "gss", "kerberos", "socket", "auth", "channelbinding", "sessionvariables", "cipher"];
const SILENCE: Duration = Duration::from_secs(600);

pub enum Target {
    Postgres(Server),
    MySql(Server),
    Sqlite(SqliteFile),
}

pub struct Server {
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: String,
    pub password: String,
    pub security: Security,
    pub connect_timeout: Duration,
    pub socket_timeout: Duration,
    /// PostgreSQL's settings for the session.
    pub settings: Vec<(&'static str, String)>,
    /// MySQL's key for passwords, in PEM.
    pub public_key: Option<Vec<u8>>,
    pub may_ask_for_key: bool,
}

pub struct SqliteFile {
    pub path: PathBuf,
    pub is_read_only: bool,
    pub busy_timeout: Duration,
    pub pragmas: Vec<(&'static str, String)>,
}

/// Names match without regard to case and punctuation. Of two with one name, the later counts.
#[derive(Default)]
pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub fn add(&mut self, name: &str, value: &str) {
        self.0.push((name.to_owned(), value.to_owned()));
    }

    pub fn append(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    /// `names` are in lower case.
    pub fn take(&mut self, names: &[&str]) -> Option<String> {
        let found = self.0.extract_if(.., |(name, _)| names.contains(&&*normalize(name))).last();
        found.map(|(_, value)| value).filter(|value| !value.is_empty())
    }

    fn flag(&mut self, name: &str) -> Option<bool> {
        self.take(&[name]).map(|value| !matches!(&*value.to_lowercase(), "false" | "no" | "0" | "off"))
    }

    /// Zero, which means no limit to the drivers, gives `None`.
    fn time(&mut self, name: &str, unit: Duration) -> Result<Option<Duration>> {
        let count = self.take(&[name]).map(|count| count.parse::<u32>()).transpose();
        Ok(count.map_err(|_| format!("{name} is not a whole number"))?.filter(|&it| it > 0).map(|it| unit * it))
    }

    fn key_file(&mut self, names: &[&str]) -> Option<PathBuf> {
        self.take(names).map(|place| place.strip_prefix("file:").unwrap_or(&place).into())
    }

    fn trust(&mut self) -> Result<Option<Trust>> {
        let password = self.take(&["trustcertificatekeystorepassword", "truststorepassword"]).unwrap_or_default();
        self.take(&["trustcertificatekeystoretype", "truststoretype"]);
        let store = self.key_file(&["trustcertificatekeystoreurl", "truststore"]);
        let trust = match (self.key_file(&["sslrootcert", "serversslcert", "sslca"]), store) {
            (Some(file), _) if file == Path::new("system") => Ok(Trust::system()),
            (Some(file), _) => Trust::from_pem_file(&file),
            (None, Some(store)) => Trust::from_store(&store, &password),
            (None, None) => return Ok(None),
        };
        trust.map(Some).map_err(|error| error.to_string())
    }

    fn identity(&mut self) -> Result<Option<Identity>> {
        let password = self.take(&["sslpassword", "clientcertificatekeystorepassword", "keystorepassword"]);
        self.take(&["clientcertificatekeystoretype", "keystoretype"]);
        let key = self.key_file(&["sslkey", "clientcertificatekeystoreurl", "keystore"]);
        let identity = match (self.key_file(&["sslcert"]), key) {
            (None, None) => return Ok(None),
            (None, Some(store)) => Identity::from_store(&store, &password.unwrap_or_default(), None),
            (Some(chain), key) => {
                let mut key = read_key(key.as_ref().unwrap_or(&chain))?;
                // PostgreSQL's JDBC driver wants its key in DER, which starts with a sequence.
                if key.first() == Some(&0x30) {
                    let label = if password.is_some() { "ENCRYPTED PRIVATE KEY" } else { "PRIVATE KEY" };
                    key = pem::encode(&pem::Pem::new(label, key)).into_bytes();
                }
                Identity::from_pem(&read_key(&chain)?, &key, password.as_deref())
            }
        };
        identity.map(Some).map_err(|error| error.to_string())
    }

    /// `None` if nothing says.
    fn mode(&mut self, is_mysql_driver: bool) -> Result<Option<Mode>> {
        let (uses_tls, is_required) = (self.flag("ssl").or(self.flag("usessl")), self.flag("requiressl"));
        let checks_issuer = self.flag("verifyservercertificate").or(self.flag("sslverify"));
        let (trusts_all, skips_name) =
            (self.flag("trustservercertificate"), self.flag("disablesslhostnameverification"));
        let factory = self.take(&["sslfactory"]).unwrap_or_default();
        let trusts_all = match factory.trim_start_matches("org.postgresql.ssl.") {
            "NonValidatingFactory" => true,
            "" | "LibPQFactory" | "DefaultJavaSSLFactory" => trusts_all == Some(true),
            _ => return Err("sslfactory names a Java class, which cannot run here".into()),
        };
        let mode = match self.take(&["sslmode"]).map(|mode| normalize(&mode)).as_deref() {
            Some("disable" | "disabled") => Mode::Plain,
            Some("allow" | "prefer" | "preferred") => Mode::Preferred,
            Some("require" | "required" | "trust") => Mode::Encrypted,
            Some("verifyca") => Mode::Issued,
            Some("verifyfull" | "verifyidentity") => Mode::Verified,
            Some(_) => return Err("sslmode is none of disable, prefer, require, verify-ca and verify-full".into()),
            None if uses_tls == Some(false) => Mode::Plain,
            None if uses_tls.is_some() && !is_mysql_driver => Mode::Verified,
            None if checks_issuer == Some(true) => Mode::Issued,
            None if uses_tls.is_some() || is_required == Some(true) => Mode::Encrypted,
            None => return Ok(None),
        };
        let most = if skips_name == Some(true) { Mode::Issued } else { Mode::Verified };
        Ok(Some(mode.min(if trusts_all { Mode::Encrypted } else { most })))
    }

    fn server(&mut self, scheme: &str, mut warn: impl FnMut(String), dialect: Dialect) -> Result<Server> {
        let is_postgres = scheme == "postgresql";
        let host = self.take(&["host", "server", "servername"]).unwrap_or_else(|| "localhost".into());
        if host.contains([',', '(', '@']) {
            return Err("give one host, with no user or options in front of it".into());
        }
        let port = self.take(&["port"]).map_or(Ok(if is_postgres { 5432 } else { 3306 }), |port| port.parse());
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        let is_local = host == "localhost" || address.is_ok_and(|address| address.is_loopback());
        let versions = self.take(&["enabledtlsprotocols", "tlsversions", "enabledsslprotocolsuites"]);
        if versions.is_some_and(|versions| !versions.contains("1.2")) {
            return Err("a list of TLS versions must have 1.2, since both 1.2 and 1.3 are offered".into());
        }
        let trust = self.trust()?;
        let mode = match self.mode(scheme == "mysql")? {
            Some(Mode::Encrypted) if trust.is_some() => Mode::Issued,
            Some(mode) => mode,
            None if dialect == Dialect::Native && (trust.is_some() || !is_local) => Mode::Verified,
            None => Mode::Preferred,
        };
        if mode < Mode::Issued && !is_local {
            warn("the server's identity is not checked; sslmode=verify-full checks it".into());
        }
        let unit = Duration::from_millis(if is_postgres { 1000 } else { 1 });
        let settings =
            [("currentschema", "search_path"), ("applicationname", "application_name"), ("options", "options")];
        let settings = settings.into_iter().filter(|_| is_postgres);
        Ok(Server {
            host,
            port: port.map_err(|_| "the port is not a number up to 65535")?,
            database: self.take(&["database", "db", "dbname"]).unwrap_or_default(),
            user: self.take(&["user", "username", "uid"]).ok_or("the database user is not given")?,
            password: self.take(&["password", "pwd"]).unwrap_or_default(),
            security: Security { mode, identity: self.identity()?, trust },
            connect_timeout: self.time("connecttimeout", unit)?.unwrap_or(Duration::from_secs(30)),
            socket_timeout: self.time("sockettimeout", unit)?.unwrap_or(SILENCE),
            settings: settings.filter_map(|(name, setting)| Some((setting, self.take(&[name])?))).collect(),
            public_key: self.key_file(&["serverrsapublickeyfile", "rsakey"]).map(|it| read_key(&it)).transpose()?,
            may_ask_for_key: self.flag("allowpublickeyretrieval").or(self.flag("getserverpublickey")) == Some(true),
        })
    }

    fn sqlite(&mut self) -> Result<SqliteFile> {
        self.take(&["user", "uid", "password", "pwd"]);
        let path = self.take(&["database"]).filter(|path| !path.starts_with(':'));
        let path = PathBuf::from(path.ok_or("name a file: a database in memory would lose what is put into it")?);
        let is_read_only = self.take(&["mode", "openmode"]).is_some_and(|mode| matches!(&*mode, "ro" | "1"));
        policy::check(&path, if is_read_only { Access::Read } else { Access::Write }).map_err(|it| it.to_string())?;
        let busy_timeout = self.time("busytimeout", Duration::from_millis(1))?.unwrap_or(Duration::from_secs(3));
        let pragmas = ["foreign_keys", "journal_mode", "synchronous"].into_iter();
        let pragmas = pragmas.filter_map(|name| Some((name, self.take(&[&normalize(name)])?))).collect();
        Ok(SqliteFile { path, is_read_only, busy_timeout, pragmas })
    }

    /// `scheme` is that of a JDBC URL. Warnings name `property`.
    pub fn target(mut self, scheme: &str, property: &str, setup: &mut Setup<'_>) -> Result<Target> {
        let dialect = setup.dialect();
        let mut warn = |message: String| setup.warn(property, message);
        let target = match scheme {
            "postgresql" => Target::Postgres(self.server(scheme, &mut warn, dialect)?),
            "mysql" | "mariadb" => Target::MySql(self.server(scheme, &mut warn, dialect)?),
            "sqlite" => Target::Sqlite(self.sqlite()?),
            other => return Err(format!("{other} is not supported; PostgreSQL, MySQL, MariaDB and SQLite are")),
        };
        for (name, _) in &self.0 {
            if WEIGHTY.iter().any(|word| normalize(name).contains(word)) {
                return Err(format!("the parameter {name} cannot be honoured"));
            }
            warn(format!("the parameter {name} has no effect"));
        }
        Ok(target)
    }
}

fn read_key(path: &Path) -> Result<Vec<u8>> {
    policy::read_for(path, Access::Tls).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

impl Target {
    pub fn flavor(&self) -> Flavor {
        match self {
            Self::Postgres(_) => Flavor::Postgres,
            Self::MySql(_) => Flavor::MySql,
            Self::Sqlite(_) => Flavor::Sqlite,
        }
    }
}
