//! The declarations of the client services.

use std::num::NonZeroU16;
use std::path::PathBuf;

use weir_api::prelude::*;
use weir_hbase::Options;

use crate::configuration::{self, Configuration};
use crate::site_file;

const FILES: &str = "Hadoop Configuration Files";

/// Says how to reach an HBase cluster: through ZooKeeper, and then by native RPC to each region server.
///
/// The device must be able to resolve and reach the names under which the region servers announce themselves. There
/// is no Kerberos and no TLS. The user is the variable `HADOOP_USER_NAME`, or else the account that runs the agent.
///
/// The configuration files come first, the properties override them, and dynamic properties override both. These
/// keys have an effect, and times are in milliseconds:
///
/// | Key | Default | Meaning |
/// |---|---|---|
/// | `hbase.zookeeper.quorum`, `hbase.client.zookeeper.quorum` | `localhost`, with a file | The second wins |
/// | `hbase.zookeeper.property.clientPort`, `hbase.client.zookeeper.property.clientPort` | 2181 | The second wins |
/// | `zookeeper.znode.parent` | `/hbase` | |
/// | `zookeeper.znode.metaserver` | `meta-region-server` | |
/// | `hbase.client.retries.number` | 1 | As a dynamic property only |
/// | `hbase.client.pause` | 100 | The first wait between attempts |
/// | `hbase.ipc.client.socket.timeout.connect` | 10000 | |
/// | `hbase.rpc.timeout`, `hbase.rpc.write.timeout` | 60000 | How long any server may be silent. The second wins |
/// | `hbase.client.operation.timeout` | 1200000 | For a batch, with its retries |
/// | `hbase.client.keyvalue.maxsize` | 10485760 | The bytes of a cell, at most 64 MiB |
///
/// Tested against HBase 2.6.1 with ZooKeeper 3.8.
#[derive(Service)]
#[service(name = "HBase_2_ClientService")]
pub struct HBase2ClientService {
    #[property(flatten)]
    settings: Settings,
}

/// The same as `HBase_2_ClientService`. Either works with HBase 1 and 2.
///
/// Tested once against HBase 1.1.2, with moves, splits and labels but without an outage.
#[derive(Service)]
#[service(name = "HBase_1_1_2_ClientService")]
pub struct HBase1ClientService {
    #[property(flatten)]
    settings: Settings,
}

impl Provide for HBase2ClientService {
    type Service = Options;

    fn provide(self, setup: &mut Setup<'_>) -> Result<Options> {
        self.settings.options(setup)
    }
}

impl Provide for HBase1ClientService {
    type Service = Options;

    fn provide(self, setup: &mut Setup<'_>) -> Result<Options> {
        self.settings.options(setup)
    }
}

#[derive(Properties)]
#[refused("Kerberos Credentials Service", "Kerberos is not supported")]
#[refused("Kerberos User Service", "Kerberos is not supported")]
#[refused("Kerberos Principal", "Kerberos is not supported")]
#[refused("Kerberos Keytab", "Kerberos is not supported")]
#[refused("Kerberos Password", "Kerberos is not supported")]
#[refused("Phoenix Client JAR Location", "Java code cannot be loaded, and a put needs none")]
struct Settings {
    /// Files such as `hbase-site.xml`, separated by commas. A directory stands for the `hbase-site.xml` in it.
    #[property(expand)]
    hadoop_configuration_files: Vec<PathBuf>,
    /// The ZooKeeper servers, as `host` or `host:port`, separated by commas. Required without a configuration file.
    #[property(name = "ZooKeeper Quorum", expand)]
    quorum: Option<String>,
    /// The port of those that name none. Unless a file says otherwise, it is 2181.
    #[property(name = "ZooKeeper Client Port", expand)]
    port: Option<NonZeroU16>,
    /// The cluster's node in ZooKeeper. Unless a file says otherwise, it is `/hbase`.
    #[property(name = "ZooKeeper ZNode Parent", expand)]
    parent: Option<String>,
    /// How often a request is repeated before its server counts as unavailable. A region that is moving or splitting
    /// gets at least 8 retries, which take 18 seconds.
    #[property(name = "HBase Client Retries", default = "1", expand)]
    retries: u32,
    /// Keys of HBase's configuration, and their values.
    #[property(dynamic)]
    overrides: Dynamic<String>,
}

impl Settings {
    fn options(self, setup: &mut Setup<'_>) -> Result<Options> {
        let mut configuration = Configuration::default();
        for path in &self.hadoop_configuration_files {
            for entry in site_file::read(path).or_blame(FILES)? {
                configuration.load(entry, FILES);
            }
        }
        for (key, value, property) in [
            (configuration::QUORUM, self.quorum, "ZooKeeper Quorum"),
            (configuration::PORT, self.port.map(|port| port.to_string()), "ZooKeeper Client Port"),
            (configuration::PARENT, self.parent, "ZooKeeper ZNode Parent"),
            (configuration::RETRIES, Some(self.retries.to_string()), "HBase Client Retries"),
        ] {
            configuration.set(key, &value.unwrap_or_default(), property);
        }
        for (key, value) in &self.overrides {
            configuration.set(key, value, key);
        }
        let options = configuration.options(!self.hadoop_configuration_files.is_empty())?;
        for (key, _) in self.overrides.iter().filter(|(key, _)| !configuration.was_read(key)) {
            if key.contains("kerberos") || key.contains("keytab") {
                return Err(Error::property(key, "Kerberos is not supported"));
            }
            setup.warn(key, "this key has no effect here");
        }
        Ok(options)
    }
}
