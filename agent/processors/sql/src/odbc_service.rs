use weir_api::policy;
use weir_api::prelude::*;

use crate::database::{Limits, Parameters, Pool};

const STRING: &str = "Connection String";
/// A part of a driver's name, and the JDBC scheme of its database.
const DRIVERS: [(&str, &str); 7] = [
    ("postgres", "postgresql"),
    ("psql", "postgresql"),
    ("maria", "mariadb"),
    ("maodbc", "mariadb"),
    ("mysql", "mysql"),
    ("myodbc", "mysql"),
    ("sqlite", "sqlite"),
];

/// Connections to PostgreSQL, MySQL, MariaDB or SQLite, from an ODBC connection string as MiNiFi C++ takes it. No
/// driver is loaded: its name only tells the database, and other databases are refused.
///
/// For example `Driver={PostgreSQL ANSI};Server=db;Port=5432;Database=plant;Uid=edge;Pwd=secret`, or
/// `Driver=SQLite3;Database=/var/lib/plant.db`. A `DSN` is looked up in the file that `ODBCINI` names or
/// `~/.odbc.ini`, and then in `/etc/odbc.ini`. `SSLMode`, `SSLCA`, `SSLCert` and `SSLKey` set up TLS. All else is as
/// for DBCPConnectionPool, whose parameters it also takes.
///
/// Tested against PostgreSQL 15, MariaDB 10.11 and SQLite.
#[derive(Service)]
#[service(name = "ODBCService")]
pub struct OdbcService {
    /// Pairs of `name=value` between semicolons. A value may stand in braces, in which `}}` is a brace.
    #[property]
    connection_string: Secret,
}

fn read_pairs(mut text: &str) -> Option<Parameters> {
    let mut parameters = Parameters::default();
    loop {
        text = text.trim_start_matches([';', ' ', '\t', '\r', '\n']);
        if text.is_empty() {
            return Some(parameters);
        }
        let (name, rest) = text.split_once('=').filter(|(name, _)| !name.contains(';'))?;
        let mut value = String::new();
        if let Some(braced) = rest.trim_start().strip_prefix('{') {
            text = braced;
            loop {
                let (piece, rest) = text.split_once('}')?;
                value.push_str(piece);
                text = rest.strip_prefix('}').unwrap_or(rest);
                if text.len() == rest.len() {
                    break;
                }
                value.push('}');
            }
        } else {
            let (plain, rest) = rest.split_once(';').unwrap_or((rest, ""));
            (value, text) = (plain.trim().to_owned(), rest);
        }
        parameters.add(name.trim(), &value);
    }
}

fn data_source(name: &str) -> Option<Parameters> {
    let own = policy::variable("ODBCINI").or_else(|| Some(policy::variable("HOME")? + "/.odbc.ini"));
    own.into_iter().chain(["/etc/odbc.ini".into()]).find_map(|file| {
        let text = policy::read_to_string(file).ok()?;
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        lines.find(|line| line.eq_ignore_ascii_case(&format!("[{name}]")))?;
        let lines = lines.take_while(|line| !line.starts_with('[')).filter(|line| !line.starts_with(['#', ';']));
        let mut parameters = Parameters::default();
        lines
            .filter_map(|line| line.split_once('='))
            .for_each(|(name, value)| parameters.add(name.trim(), value.trim()));
        Some(parameters)
    })
}

impl Provide for OdbcService {
    type Service = Pool;

    fn provide(self, setup: &mut Setup<'_>) -> Result<Pool> {
        let pairs = read_pairs(self.connection_string.expose());
        let mut given = pairs.ok_or("it is not of the form name=value;name=value").or_blame(STRING)?;
        let mut parameters = match given.take(&["dsn"]) {
            Some(name) => {
                data_source(&name).ok_or(format!("no odbc.ini has the data source {name}")).or_blame(STRING)?
            }
            None => Parameters::default(),
        };
        parameters.append(given);
        parameters.take(&["description"]);
        let driver = parameters.take(&["driver"]).ok_or("it names neither a Driver nor a DSN").or_blame(STRING)?;
        let scheme = DRIVERS.iter().find(|(part, _)| driver.to_lowercase().contains(part)).map_or(&*driver, |it| it.1);
        Ok(Pool::new(parameters.target(scheme, STRING, setup).or_blame(STRING)?, Limits::default()))
    }
}
