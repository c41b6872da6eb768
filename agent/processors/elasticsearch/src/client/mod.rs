//! The service that says where a cluster is. Each task makes its own [`Connection`] from it.

mod authorization;
mod connection;
mod nodes;

use weir_api::prelude::*;
use weir_http::Headers;
use weir_http::client::Settings;
use weir_net::{Proxy, Tls};
use weir_record::json::Suppress;

use self::authorization::{Authorization, AuthorizationProperties};
pub(crate) use self::connection::explain;
pub use self::connection::{Call, Connection, Reply};
use self::nodes::{Node, Sniffing};

/// Connects to a cluster of Elasticsearch 5 or later, or of OpenSearch.
///
/// Requests go to one host for as long as it answers. When it does not, or answers 502, 503 or 504, the others are
/// tried in turn. An answer may have up to 64 MiB.
///
/// Tested against OpenSearch 2.19; the authorization schemes, and the node lists of other versions, against a fake.
#[derive(Service)]
#[service(name = "ElasticSearchClientServiceImpl")]
#[inert("Retry timeout", "each host is tried once for a request", alias = "el-cs-retry-timeout")]
#[inert("Send Meta Header", "the header only describes Elastic's own clients", alias = "el-cs-send-meta-header")]
pub struct ElasticSearchClientServiceImpl {
    /// The URLs of the nodes, separated by commas, such as `https://search-1:9200, https://search-2:9200`.
    #[property(name = "HTTP Hosts", alias = "el-cs-http-hosts", expand)]
    hosts: Vec<Node>,
    /// What comes before the path of each request, where a proxy in front of the cluster needs it.
    #[property(alias = "el-cs-path-prefix")]
    path_prefix: Option<String>,
    /// Our certificate, and the authorities that the nodes are checked against in place of the system's.
    #[property(name = "SSL Context Service", alias = "el-cs-ssl-context-service")]
    tls: Option<Service<Tls>>,
    /// The proxy between us and the nodes.
    #[property]
    proxy_configuration_service: Option<Service<Option<Proxy>>>,
    #[property(flatten)]
    authorization: AuthorizationProperties,
    /// The time for making a connection. A bare number is in milliseconds.
    #[property(alias = "el-cs-connect-timeout", default = "5000", native_default = "15 secs", unit = "ms")]
    connect_timeout: Duration,
    /// How long a node may be silent. A bare number is in milliseconds.
    #[property(alias = "el-cs-socket-timeout", default = "60000", unit = "ms")]
    read_timeout: Duration,
    /// The character set of the answers.
    #[property(alias = "Charset", alias = "el-cs-charset", default = "UTF-8")]
    character_set: Charset,
    /// Which fields are left out of documents. `always-suppress` also leaves out empty texts, lists and objects.
    #[property(
        name = "Suppress Null and Empty Values",
        alias = "Suppress Null/Empty Values",
        alias = "el-cs-suppress-nulls",
        default = "always-suppress",
        native_default = "suppress-missing"
    )]
    suppress: Suppress,
    /// Compress requests and answers with gzip.
    #[property(alias = "el-cs-enable-compression", default = "false")]
    enable_compression: bool,
    /// Treat an answer with a `Warning` header as a failure, although the cluster has acted on the request.
    #[property(alias = "el-cs-strict-deprecation", default = "false")]
    strict_deprecation: bool,
    #[property(flatten)]
    sniffing: Sniffing,
    /// Headers for every request.
    #[property(dynamic)]
    headers: Dynamic<Expr>,
}

/// What the service provides.
pub struct Cluster {
    hosts: Vec<Node>,
    /// Empty, or with a slash before it and none after.
    path_prefix: String,
    settings: Settings,
    headers: Headers,
    authorization: Authorization,
    charset: Charset,
    compresses: bool,
    is_strict: bool,
    sniffing: Sniffing,
    pub suppress: Suppress,
}

impl Provide for ElasticSearchClientServiceImpl {
    type Service = Cluster;

    fn provide(self, setup: &mut Setup<'_>) -> Result<Cluster> {
        if self.hosts.is_empty() {
            return Err(Error::property("HTTP Hosts", "a value is required"));
        }
        for (property, timeout) in [("Connect Timeout", self.connect_timeout), ("Read Timeout", self.read_timeout)] {
            if timeout.is_zero() {
                return Err(Error::property(property, "without a time-out a silent node would stop the flow for ever"));
            }
        }
        let prefix = self.path_prefix.as_deref().unwrap_or_default().trim().trim_matches('/');
        if prefix.contains(['?', '#']) {
            return Err(Error::property("Path Prefix", "a path cannot hold `?` or `#`"));
        }
        let mut headers = Headers::default();
        headers.add("User-Agent", concat!("weir/", env!("CARGO_PKG_VERSION")));
        if !self.enable_compression {
            headers.add("Accept-Encoding", "identity");
        }
        for (name, value) in &self.headers {
            let value = value.text(&NoAttributes).or_blame(name)?;
            if !value.trim().is_empty() {
                headers.set(name.clone(), value);
            }
        }
        Ok(Cluster {
            authorization: self.authorization.build(&mut headers, setup)?,
            hosts: self.hosts,
            path_prefix: if prefix.is_empty() { String::new() } else { format!("/{prefix}") },
            settings: Settings {
                connect_timeout: self.connect_timeout,
                read_timeout: self.read_timeout,
                write_timeout: self.read_timeout,
                tls: self.tls.as_deref().cloned().unwrap_or_default(),
                proxy: self.proxy_configuration_service.as_deref().cloned().flatten(),
                ..Settings::default()
            },
            headers,
            charset: self.character_set,
            compresses: self.enable_compression,
            is_strict: self.strict_deprecation,
            sniffing: self.sniffing,
            suppress: self.suppress,
        })
    }
}
