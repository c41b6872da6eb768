use percent_encoding::percent_decode_str;
use weir_api::Property;
use weir_api::prelude::*;

use crate::database::{Limits, Parameters, Pool};

const URL: &str = "Database Connection URL";

/// Connections to PostgreSQL, MySQL, MariaDB or SQLite, from a JDBC URL. No driver is needed, and other databases are
/// refused.
///
/// The URL is `jdbc:postgresql://HOST:PORT/DATABASE`, `jdbc:mysql://...`, `jdbc:mariadb://...` or `jdbc:sqlite:FILE`,
/// with one host, and parameters after a `?`. These are read:
///
/// - `user`, `password`, `connectTimeout` (30 s) and `socketTimeout` (10 min of silence), the last two in seconds for
///   PostgreSQL and otherwise in milliseconds.
/// - `sslmode`: `disable`, `prefer`, `require`, `verify-ca` or `verify-full`, also as MySQL and MariaDB spell them, and
///   the older `ssl`, `useSSL`, `requireSSL`, `verifyServerCertificate` and `trustServerCertificate`. If none is given,
///   a native flow has `verify-full` for a server on another machine, and otherwise it is `prefer`.
/// - Authorities: `sslrootcert`, `serverSslCert`, `trustCertificateKeyStoreUrl` or `trustStore`; else the system's.
/// - A client's certificate: `sslcert` and `sslkey`, `clientCertificateKeyStoreUrl` or `keyStore`, with their
///   passwords.
/// - PostgreSQL: `currentSchema`, `ApplicationName`, `options`. It logs in with SCRAM, MD5, a password or a
///   certificate.
/// - MySQL: `serverRSAPublicKeyFile`, `allowPublicKeyRetrieval`. It logs in with `caching_sha2_password` or
///   `mysql_native_password`.
/// - SQLite: `mode=ro`, `busy_timeout`, `foreign_keys`, `journal_mode`, `synchronous`. `ATTACH` and `VACUUM` are
///   refused.
///
/// Any other parameter is refused if it bears on security, and otherwise draws a warning. A time without a zone is in
/// the device's. A row may have 16 MiB.
///
/// Tested against PostgreSQL 15, MariaDB 10.11 and SQLite, and logging in to MySQL 9.6.
#[derive(Service)]
#[service(name = "DBCPConnectionPool")]
#[inert("Database Driver Class Name", "the URL selects a built-in driver")]
#[inert("Database Driver Locations", "the drivers are built in", alias = "Database Driver Jar Url")]
#[inert("Minimum Idle Connections", "connections are opened when needed", alias = "dbcp-min-idle-conns")]
#[inert("Maximum Idle Connections", "all are kept", alias = "Max Idle Connections", alias = "dbcp-max-idle-conns")]
#[inert(
    "Time Between Eviction Runs",
    "a connection is checked when it is used",
    alias = "dbcp-time-between-eviction-runs"
)]
#[inert("Minimum Evictable Idle Time", "idle connections are kept", alias = "dbcp-min-evictable-idle-time")]
#[inert("Soft Minimum Evictable Idle Time", "idle connections are kept", alias = "dbcp-soft-min-evictable-idle-time")]
#[refused("Password Source", "only a password can be given", unless = "PASSWORD")]
#[refused("Database Password Provider", "only a password can be given")]
#[refused("Kerberos User Service", "Kerberos is not spoken")]
#[refused("Kerberos Credentials Service", "Kerberos is not spoken")]
#[refused("Kerberos Principal", "Kerberos is not spoken")]
#[refused("Kerberos Password", "Kerberos is not spoken")]
pub struct DbcpConnectionPool {
    /// The JDBC URL.
    #[property(name = "Database Connection URL", expand)]
    url: Secret,
    /// The user, unless the URL names one.
    #[property(expand)]
    database_user: Option<String>,
    /// The user's password.
    #[property(expand)]
    password: Option<Secret>,
    /// How long to wait while all connections are in use. `-1` waits for ever.
    #[property(default = "500 millis", native_default = "-1", expand)]
    max_wait_time: Bound,
    /// The most connections at once. Zero or less sets no limit.
    #[property(default = "8", expand)]
    max_total_connections: i32,
    /// Runs before each use of a kept connection. Without it, one is tried only after five idle seconds.
    #[property(expand)]
    validation_query: Option<String>,
    /// An older connection is replaced at its next use. Zero or `-1` sets no limit.
    #[property(alias = "Max Connection Lifetime", alias = "dbcp-max-conn-lifetime", default = "-1", expand)]
    maximum_connection_lifetime: Bound,
    /// More parameters, as in the URL. A name may start with `SENSITIVE.`.
    #[property(dynamic)]
    parameters: Dynamic<Secret>,
}

struct Bound(Duration);

impl Property for Bound {
    const INFO: weir_api::ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        if text.trim().starts_with("-1") { Ok(Duration::MAX) } else { Duration::parse(text) }.map(Self)
    }
}

/// Adds what the URL says, and returns its scheme.
fn read_url<'a>(url: &'a str, parameters: &mut Parameters) -> Option<&'a str> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy();
    let (scheme, rest) = url.trim().strip_prefix("jdbc:")?.split_once(':')?;
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, "true"));
        parameters.add(name, &percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy());
    }
    match (scheme, place.strip_prefix("//")) {
        ("sqlite", _) => parameters.add("database", &place.strip_prefix("file:").map_or(place.into(), decode)),
        (_, Some(place)) => {
            let (authority, database) = place.split_once('/').unwrap_or((place, ""));
            let (host, port) =
                authority.rsplit_once(':').filter(|it| !it.1.contains([']', '@'])).unwrap_or((authority, ""));
            parameters.add("host", host);
            parameters.add("port", port);
            parameters.add("database", &decode(database));
        }
        ("mysql" | "mariadb", None) => return None,
        (_, None) => parameters.add("database", &decode(place)),
    }
    Some(scheme)
}

impl Provide for DbcpConnectionPool {
    type Service = Pool;

    fn provide(self, setup: &mut Setup<'_>) -> Result<Pool> {
        let mut parameters = Parameters::default();
        parameters.add("user", self.database_user.as_deref().unwrap_or_default());
        parameters.add("password", self.password.as_ref().map_or("", Secret::expose));
        for (name, value) in &self.parameters {
            let value = weir_expr::Expression::parse(value.expose(), setup.scope())
                .and_then(|parsed| parsed.evaluate(&NoAttributes).map(|text| text.into_owned()));
            let value = value.map_err(|_| Error::property(name, "its expression is not valid"))?;
            parameters.add(name.trim_start_matches("SENSITIVE."), &value);
        }
        let scheme = read_url(self.url.expose(), &mut parameters);
        let scheme = scheme.ok_or("it is not of the form jdbc:DATABASE://HOST:PORT/NAME").or_blame(URL)?;
        let limits = Limits {
            connections: self.max_total_connections.try_into().ok().filter(|&most| most > 0).unwrap_or(usize::MAX),
            wait: self.max_wait_time.0,
            lifetime: Some(self.maximum_connection_lifetime.0).filter(|it| !it.is_zero()).unwrap_or(Duration::MAX),
            validation: self.validation_query.filter(|sql| !sql.trim().is_empty()),
        };
        Ok(Pool::new(parameters.target(scheme, URL, setup).or_blame(URL)?, limits))
    }
}
