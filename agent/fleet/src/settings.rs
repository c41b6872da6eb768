//! Which server an agent calls, and how.

use std::path::{Path, PathBuf};
use std::time::Duration;

use weir_flow::{Dialect, Home};
use weir_net::{Credentials, Identity, Proxy, ProxyKind, Tls, Trust};

pub struct Settings {
    pub data_dir: PathBuf,
    /// Absent for an enrolled device, whose data directory names its server.
    pub plain: Option<Plain>,
    pub proxy: Option<Proxy>,
}

/// A server that speaks only MiNiFi's protocol.
#[derive(Clone)]
pub struct Plain {
    /// `Java` or `Cpp`. It shapes what is sent; both are understood.
    pub dialect: Dialect,
    pub heartbeat_url: String,
    pub acknowledge_url: String,
    /// What relative URLs start from; by default the origin of the heartbeat's.
    pub base_url: Option<String>,
    /// The same for the location of a flow.
    pub flow_base_url: Option<String>,
    pub class: Option<String>,
    /// By default, the id of the data directory.
    pub identifier: Option<String>,
    pub period: Duration,
    /// Whether every heartbeat has the manifest, or only the first.
    pub full_heartbeat: bool,
    pub gzip: bool,
    /// For fetching a flow.
    pub headers: Vec<(String, String)>,
    pub tls: Tls,
    /// The files of `tls` that a flow must not read.
    pub keys: Vec<PathBuf>,
    /// Where single assets go, and where synced ones do. By default, into the data directory.
    pub asset_directories: Option<(PathBuf, PathBuf)>,
}

impl Plain {
    pub fn new(dialect: Dialect, heartbeat_url: &str, acknowledge_url: &str) -> Self {
        Self {
            dialect,
            heartbeat_url: heartbeat_url.to_owned(),
            acknowledge_url: acknowledge_url.to_owned(),
            base_url: None,
            flow_base_url: None,
            class: None,
            identifier: None,
            period: Duration::from_secs(if dialect == Dialect::Java { 1 } else { 3 }),
            full_heartbeat: false,
            gzip: false,
            headers: Vec::new(),
            tls: Tls::default(),
            keys: Vec::new(),
            asset_directories: None,
        }
    }

    /// Takes the device's certificate and key, and the server's authority, from PEM files.
    pub fn with_pem(
        self,
        [authority, certificate, key]: [Option<&Path>; 3],
        password: Option<&str>,
    ) -> Result<Self, String> {
        let tls = Tls::from_pem_files(authority, certificate, key, password).map_err(|error| error.to_string())?;
        Ok(Self { tls, keys: key.or(certificate).map(Path::to_owned).into_iter().collect(), ..self })
    }

    /// The C2 settings of an installation, if it has C2 on.
    pub fn of_home(home: &Home) -> Result<Option<Self>, String> {
        let is_java = home.dialect() == Dialect::Java;
        // MiNiFi C++ has most of the Java agent's keys, with or without a prefix.
        let get = |key: &str| home.get(&format!("nifi.c2.{key}")).or_else(|| home.get(&format!("c2.{key}")));
        let owned = |key: &str| get(key).map(str::to_owned);
        if !get("enable").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            return Ok(None);
        }
        let url = |path: &str, whole: &str| match (get("rest.path.base"), get(path), get(whole)) {
            (Some(base), Some(path), _) => Ok(join(base, path)),
            (Some(base), _, Some(path)) if path.starts_with('/') => Ok(join(base, path)),
            (_, _, url) => url.map(str::to_owned).ok_or_else(|| format!("C2 is on, but `c2.{whole}` is not set")),
        };
        let (heartbeat, acknowledge) =
            (url("rest.path.heartbeat", "rest.url")?, url("rest.path.acknowledge", "rest.url.ack")?);
        let place = |key, usual| home.path(key).unwrap_or_else(|| home.directory().join(usual));
        let stored_id = || std::fs::read_to_string(place("c2.config.directory", "conf").join("agent-identifier")).ok();
        let headers =
            get("rest.http.headers").into_iter().flat_map(|all| all.split(',')).filter_map(|it| it.split_once(':'));
        let mut plain = Self {
            base_url: owned("rest.path.base"),
            flow_base_url: owned("flow.base.url"),
            class: owned("agent.class"),
            identifier: owned("agent.identifier")
                .or_else(|| owned("agent.identifier.fallback"))
                .or_else(|| Some(stored_id()?.trim().to_owned())),
            full_heartbeat: true,
            gzip: get("request.compression")
                .or(get("rest.request.encoding"))
                .is_some_and(|it| it.eq_ignore_ascii_case("gzip")),
            headers: headers.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())).collect(),
            asset_directories: Some(match is_java {
                true => {
                    (place("c2.asset.directory", "asset"), place("c2.asset.repository.directory", "asset/repository"))
                }
                false => (place("nifi.asset.directory", "asset"), place("nifi.asset.directory", "asset")),
            }),
            ..Self::new(home.dialect(), &heartbeat, &acknowledge)
        };
        for (key, value) in CHANGEABLE.iter().filter_map(|key| Some((key, get(key)?))) {
            plain.set(&format!("c2.{key}"), value)?;
        }
        if is_java { plain.with_stores(home) } else { plain.with_cpp_tls(home) }.map(Some)
    }

    fn with_stores(self, home: &Home) -> Result<Self, String> {
        let store = |kind: &str| {
            let password = home.get(&format!("c2.security.{kind}.password")).unwrap_or_default();
            home.path(&format!("c2.security.{kind}.location")).map(|path| (path, password))
        };
        let keystore = store("keystore");
        let identity = keystore.as_ref().map(|(path, password)| Identity::from_store(path, password, None)).transpose();
        let trust = store("truststore").map(|(path, password)| Trust::from_store(&path, password)).transpose();
        let tls = identity.and_then(|identity| Ok(Tls::new(identity, trust?))).map_err(|error| error.to_string())?;
        Ok(Self { tls, keys: keystore.into_iter().map(|(path, _)| path).collect(), ..self })
    }

    fn with_cpp_tls(self, home: &Home) -> Result<Self, String> {
        if !self.heartbeat_url.starts_with("https") {
            return Ok(self);
        }
        let files =
            ["ca.certificate", "certificate", "private.key"].map(|it| home.path(&format!("nifi.security.client.{it}")));
        // The setting is the phrase, or names a file with it.
        const PHRASE: &str = "nifi.security.client.pass.phrase";
        let in_file = home.path(PHRASE).and_then(|file| std::fs::read_to_string(file).ok());
        let phrase = in_file.as_deref().map(str::trim_end).or(home.get(PHRASE));
        self.with_pem(files.each_ref().map(Option::as_deref), phrase)
    }

    /// Changes one of the settings that a server may change.
    pub(crate) fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        match key.strip_prefix("nifi.").unwrap_or(key).strip_prefix("c2.").unwrap_or_default() {
            CLASS => self.class = Some(value.to_owned()),
            FULL_HEARTBEAT => {
                self.full_heartbeat =
                    value.to_ascii_lowercase().parse().map_err(|_| format!("`{key}` must be true or false"))?;
            }
            PERIOD => {
                let period =
                    value.trim().parse().map(Duration::from_millis).or_else(|_| weir_flow::parse_duration(value));
                let period = period.ok().filter(|period| (SHORTEST_PERIOD..=LONGEST_PERIOD).contains(period));
                self.period = period.ok_or_else(|| format!("`{key}` must be a time from 10 ms to a day"))?;
            }
            _ => return Err(format!("`{key}` is not a setting that a server may change")),
        }
        Ok(())
    }

    /// The settings that a server may change, with their values, as this dialect names them.
    pub(crate) fn changeable(&self) -> [(String, String); 3] {
        let prefix = if self.dialect == Dialect::Java { "c2" } else { "nifi.c2" };
        let (period, class) = (self.period.as_millis().to_string(), self.class.clone().unwrap_or_default());
        [(CLASS, class), (FULL_HEARTBEAT, self.full_heartbeat.to_string()), (PERIOD, period)]
            .map(|(key, value)| (format!("{prefix}.{key}"), value))
    }
}

const CLASS: &str = "agent.class";
const FULL_HEARTBEAT: &str = "full.heartbeat";
const PERIOD: &str = "agent.heartbeat.period";
const CHANGEABLE: [&str; 3] = [CLASS, FULL_HEARTBEAT, PERIOD];
const SHORTEST_PERIOD: Duration = Duration::from_millis(10);
const LONGEST_PERIOD: Duration = Duration::from_secs(86_400);

pub fn parse_proxy(url: &str) -> Result<Proxy, &'static str> {
    let (kind, rest) = url.strip_prefix("socks5://").map_or((ProxyKind::Http, url), |rest| (ProxyKind::Socks, rest));
    let (login, server) = rest.trim_start_matches("http://").rsplit_once('@').unwrap_or(("", rest));
    let (user, password) = login.split_once(':').unzip();
    Proxy::from_settings(kind, server, None, Credentials::from_settings(user, password))
}

pub fn join(base: &str, path: &str) -> String {
    format!("{}/{}", base.trim_end_matches('/'), path.trim_start_matches('/'))
}

/// `https://host:port`, with any login.
pub fn origin(url: &str) -> &str {
    url.match_indices('/').nth(2).map_or(url, |(end, _)| &url[..end])
}
