//! RedisConnectionPoolService, and the little of Redis's protocol that a cache needs.

use weir_api::prelude::*;
use weir_net::Tls;

use crate::wire::Wire;

const CONNECTION_STRING: &str = "Connection String";

/// Says how to reach Redis. Each processor that uses it has one connection. Tested against Redis 7.
#[allow(clippy::duplicated_attributes, reason = "several properties have the same default")]
#[derive(Service)]
#[inert("Cluster Max Redirects", "clusters are not supported", unless = "5")]
#[inert("Pool - Max Total", "there is no pool", unless = "8")]
#[inert("Pool - Max Idle", "there is no pool", unless = "8")]
#[inert("Pool - Min Idle", "there is no pool", unless = "0")]
#[inert("Pool - Block When Exhausted", "there is no pool", unless = "true")]
#[inert("Pool - Max Wait Time", "there is no pool", unless = "10 seconds")]
#[inert("Pool - Min Evictable Idle Time", "there is no pool", unless = "60 seconds")]
#[inert("Pool - Time Between Eviction Runs", "there is no pool", unless = "30 seconds")]
#[inert("Pool - Num Tests Per Eviction Run", "there is no pool", unless = "-1")]
#[inert("Pool - Test On Create", "there is no pool", unless = "false")]
#[inert("Pool - Test On Borrow", "there is no pool", unless = "false")]
#[inert("Pool - Test On Return", "there is no pool", unless = "false")]
#[inert("Pool - Test While Idle", "there is no pool", unless = "true")]
pub struct RedisConnectionPoolService {
    /// How the server is found. As in NiFi, a cache cannot be in a cluster.
    #[property(default = "Standalone")]
    redis_mode: Mode,
    /// `host:port` of the server, or of each sentinel with commas between them.
    #[property(expand)]
    connection_string: Vec<String>,
    /// The number of the database.
    #[property(default = "0", expand)]
    database_index: u32,
    /// How long to wait for a connection or an answer.
    #[property(default = "10 seconds")]
    communication_timeout: Duration,
    /// The name under which the sentinels know the master.
    #[property(expand)]
    sentinel_master: Option<String>,
    /// The user, if not the default one.
    #[property(expand)]
    username: Option<String>,
    /// The server's password.
    #[property(expand)]
    password: Option<Secret>,
    /// The user at the sentinels.
    #[property(expand)]
    sentinel_username: Option<String>,
    /// The sentinels' password.
    #[property(expand)]
    sentinel_password: Option<Secret>,
    /// Makes all connections use TLS.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum Mode {
    /// At its address.
    Standalone,
    /// By asking sentinels, again after each failure.
    Sentinel,
}

/// What the service provides.
pub struct Redis {
    settings: RedisConnectionPoolService,
    addresses: Vec<(String, u16)>,
}

impl Provide for RedisConnectionPoolService {
    type Service = Redis;

    fn provide(mut self, _setup: &mut Setup<'_>) -> Result<Redis> {
        // The text is not repeated, since it may be a URL with a password.
        let malformed = || Error::property(CONNECTION_STRING, "write `host:port`, such as `localhost:6379`");
        let parse = |address: &String| {
            let (host, port) = address.trim().rsplit_once(':').filter(|(host, _)| !host.contains(['/', '@']))?;
            Some((host.to_owned(), port.parse().ok()?))
        };
        let addresses: Vec<_> =
            self.connection_string.iter().map(parse).collect::<Option<_>>().ok_or_else(malformed)?;
        self.sentinel_master.take_if(|name| name.is_empty() || self.redis_mode == Mode::Standalone);
        match (self.redis_mode, addresses.len()) {
            (_, 0) | (Mode::Standalone, 2..) => Err(malformed()),
            (Mode::Sentinel, _) if self.sentinel_master.is_none() => {
                Err(Error::property("Sentinel Master", "the mode `Sentinel` needs it"))
            }
            _ => Ok(Redis { settings: self, addresses }),
        }
    }
}

impl Redis {
    pub fn connect(&self) -> Result<Wire> {
        let RedisConnectionPoolService { sentinel_master, username, password, database_index, .. } = &self.settings;
        let mut outcome = Err(Error::unavailable("there is no address"));
        for address in &self.addresses {
            outcome = sentinel_master
                .as_ref()
                .map_or_else(|| Ok(address.clone()), |name| self.find_master(address, name))
                .and_then(|address| self.log_in(&address, username.as_deref(), password.as_ref()));
            if outcome.is_ok() {
                break;
            }
        }
        let mut wire = outcome?;
        if *database_index != 0 {
            call(&mut wire, &[&[b"SELECT", database_index.to_string().as_bytes()]])?;
        }
        Ok(wire)
    }

    fn find_master(&self, sentinel: &(String, u16), name: &str) -> Result<(String, u16)> {
        let RedisConnectionPoolService { sentinel_username, sentinel_password, .. } = &self.settings;
        let mut wire = self.log_in(sentinel, sentinel_username.as_deref(), sentinel_password.as_ref())?;
        let reply = call(&mut wire, &[&[b"SENTINEL", b"get-master-addr-by-name", name.as_bytes()]])?;
        let mut parts = reply.into_iter().flatten().filter_map(|part| String::from_utf8(part).ok());
        let address = parts.next().zip(parts.next().and_then(|port| port.parse().ok()));
        address.ok_or_else(|| Error::unavailable(format!("the sentinel at {} knows no master `{name}`", wire.peer)))
    }

    fn log_in(&self, (host, port): &(String, u16), user: Option<&str>, password: Option<&Secret>) -> Result<Wire> {
        let mut wire = Wire::connect(host, *port, self.settings.tls.as_deref(), self.settings.communication_timeout)?;
        if let Some(password) = password.map(Secret::expose).filter(|password| !password.is_empty()) {
            let words = ["AUTH", user.unwrap_or_default(), password].into_iter().filter(|word| !word.is_empty());
            // An error for an unknown command would repeat its arguments.
            call(&mut wire, &[&words.map(str::as_bytes).collect::<Vec<_>>()])
                .map_err(|error| Error::unavailable(error.to_string().replace(password, "<secret>")))?;
        }
        Ok(wire)
    }
}

/// Sends commands together. Returns their replies, with the elements of an array in its place, and `None` for a null.
/// After an error the connection must be given up.
pub fn call(wire: &mut Wire, commands: &[&[&[u8]]]) -> Result<Vec<Option<Vec<u8>>>> {
    let mut request = Vec::new();
    for command in commands {
        request.extend(format!("*{}\r\n", command.len()).bytes());
        for word in *command {
            [format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].iter().for_each(|part| request.extend(*part));
        }
    }
    wire.send(&request)?;
    let (mut replies, mut expected) = (Vec::new(), commands.len());
    while expected > 0 {
        expected -= 1;
        let line = wire.line()?;
        let (kind, rest) = line.split_at_checked(1).unwrap_or_default();
        match (kind, rest.parse::<i64>()) {
            ("+" | ":", _) => replies.push(Some(rest.into())),
            ("$" | "*", Ok(-1)) => replies.push(None),
            ("$", Ok(size @ 0..)) => {
                replies.push(Some(wire.bytes(size as u64)?));
                wire.line()?;
            }
            ("*", Ok(count @ 0..=2)) if replies.len() + expected < 8 => expected += count as usize,
            ("-", _) if rest.starts_with("WRONGTYPE") => return Err(Error::invalid(format!("Redis says: {rest}"))),
            ("-", _) => return Err(Error::unavailable(format!("Redis at {} says: {rest}", wire.peer))),
            _ => return Err(Error::unavailable(format!("{} does not speak Redis's protocol", wire.peer))),
        }
    }
    Ok(replies)
}
