//! Turns the keys of HBase's configuration into the options of a client.

use std::collections::{HashMap, HashSet};
use std::env;
use std::str::FromStr;

use nix::unistd::{Uid, User};
use weir_api::WHOLE_CONTENT_LIMIT;
use weir_api::prelude::*;
use weir_hbase::{Address, Options};

use crate::site_file::Entry;

pub const QUORUM: &str = "hbase.zookeeper.quorum";
pub const PORT: &str = "hbase.zookeeper.property.clientPort";
pub const PARENT: &str = "zookeeper.znode.parent";
pub const RETRIES: &str = "hbase.client.retries.number";

/// Hadoop's own limit, which also ends a loop of references.
const MOST_SUBSTITUTIONS: usize = 20;
/// Keys that must not be ignored, the one value that asks for nothing, and what any other asks for.
const UNSUPPORTED: [(&str, &str, &str); 5] = [
    ("hbase.security.authentication", "simple", "Kerberos"),
    ("hadoop.security.authentication", "simple", "Kerberos"),
    ("hbase.client.netty.tls.enabled", "false", "TLS"),
    ("hbase.zookeeper.property.client.secure", "false", "TLS"),
    ("zookeeper.client.secure", "false", "TLS"),
];

#[derive(Default)]
pub struct Configuration {
    values: HashMap<String, Value>,
    finals: HashSet<String>,
    read: HashSet<String>,
}

#[derive(Clone)]
struct Value {
    text: String,
    /// The property that is blamed for a bad value.
    property: String,
}

impl Configuration {
    pub fn load(&mut self, entry: Entry, property: &str) {
        if !self.finals.contains(&entry.key) {
            self.set(&entry.key, &entry.value, property);
            self.finals.extend(entry.is_final.then_some(entry.key));
        }
    }

    /// An empty text changes nothing.
    pub fn set(&mut self, key: &str, text: &str, property: &str) {
        if !text.trim().is_empty() {
            self.values.insert(key.to_owned(), Value { text: text.trim().to_owned(), property: property.to_owned() });
        }
    }

    /// Whether [`options`](Self::options) had a use for the key.
    pub fn was_read(&self, key: &str) -> bool {
        self.read.contains(key)
    }

    pub fn options(&mut self, has_files: bool) -> Result<Options> {
        for (key, harmless, feature) in UNSUPPORTED {
            let check = |text: &str| text.eq_ignore_ascii_case(harmless).then_some(());
            self.get(&[key], &format!("`{harmless}`: {feature} is not supported"), check)?;
        }
        let largest_cell: i64 = self.number(&["hbase.client.keyvalue.maxsize"])?.unwrap_or(10 * 1024 * 1024);
        // Zero or less turns HBase's own check off.
        let largest_cell = u64::try_from(largest_cell).ok().filter(|&size| size > 0).unwrap_or(u64::MAX);
        Ok(Options {
            quorum: self.quorum(has_files)?,
            meta_node: self.meta_node()?,
            user: user(),
            retries: self.number(&[RETRIES])?.unwrap_or_default(),
            pause: Duration::from_millis(self.number(&["hbase.client.pause"])?.unwrap_or(100)),
            connect_timeout: self.timeout(&["hbase.ipc.client.socket.timeout.connect"], 10_000)?,
            rpc_timeout: self.timeout(&["hbase.rpc.write.timeout", "hbase.rpc.timeout"], 60_000)?,
            operation_timeout: self.timeout(&["hbase.client.operation.timeout"], 1_200_000)?,
            largest_cell: largest_cell.min(WHOLE_CONTENT_LIMIT),
        })
    }

    fn quorum(&mut self, has_files: bool) -> Result<Vec<Address>> {
        let port = self.number(&["hbase.client.zookeeper.property.clientPort", PORT])?.unwrap_or(2181);
        let parse = |text: &str| {
            let members = text.split(',').map(str::trim).filter(|member| !member.is_empty());
            let quorum: Option<Vec<_>> = members.map(|member| Address::parse(member, Some(port))).collect();
            quorum.filter(|quorum| !quorum.is_empty())
        };
        let wanted = "a list of `host` or `host:port`, separated by commas";
        if let Some(quorum) = self.get(&["hbase.client.zookeeper.quorum", QUORUM], wanted, parse)? {
            return Ok(quorum);
        }
        let wanted = "ZooKeeper's: a cluster is only found through ZooKeeper, so give its quorum";
        self.get(&["hbase.client.registry.impl"], wanted, |class| class.contains(".ZK").then_some(()))?;
        let local = parse("localhost").filter(|_| has_files);
        local.ok_or("a value is required, unless Hadoop Configuration Files are given").or_blame("ZooKeeper Quorum")
    }

    fn meta_node(&mut self) -> Result<String> {
        let absolute = |path: &str| path.starts_with('/').then(|| path.trim_end_matches('/').to_owned());
        let parent = self.get(&[PARENT], "a path that starts with `/`", absolute)?;
        let node = self.get(&["zookeeper.znode.metaserver"], "a name", |name| Some(name.to_owned()))?;
        Ok(format!("{}/{}", parent.as_deref().unwrap_or("/hbase"), node.as_deref().unwrap_or("meta-region-server")))
    }

    /// Zero, which is "never" to HBase, would let a dead link stop the flow for good.
    fn timeout(&mut self, keys: &[&str], default: u64) -> Result<Duration> {
        let milliseconds =
            self.get(keys, "a number of milliseconds above 0", |text| text.parse().ok().filter(|&n| n > 0));
        Ok(Duration::from_millis(milliseconds?.unwrap_or(default)))
    }

    fn number<T: FromStr>(&mut self, keys: &[&str]) -> Result<Option<T>> {
        self.get(keys, "a whole number in the range of this key", |text| text.parse().ok())
    }

    /// The value of the first of `keys` that has one.
    fn get<T>(&mut self, keys: &[&str], wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        self.read.extend(keys.iter().map(|&key| key.to_owned()));
        let Some((key, value)) = keys.iter().find_map(|&key| Some((key, self.values.get(key)?.clone()))) else {
            return Ok(None);
        };
        let text = self.expand(value.text).map_err(|cause| format!("{key}: {cause}")).or_blame(&value.property)?;
        parse(&text).map(Some).ok_or_else(|| format!("{key} is `{text}`, not {wanted}")).or_blame(&value.property)
    }

    /// Replaces `${key}`, `${env.NAME}` and `${env.NAME:-default}`.
    fn expand(&mut self, mut text: String) -> Result<String, String> {
        for _ in 0..=MOST_SUBSTITUTIONS {
            let Some((before, rest)) = text.rsplit_once("${") else { return Ok(text) };
            let Some((name, after)) = rest.split_once('}') else { return Ok(text) };
            self.read.insert(name.to_owned());
            let value = match name.strip_prefix("env.") {
                Some(variable) => {
                    let (variable, default) = variable.split_once(":-").map_or((variable, None), |(v, d)| (v, Some(d)));
                    weir_api::policy::variable(variable)
                        .filter(|value| !value.is_empty())
                        .or(default.map(str::to_owned))
                }
                None => self.values.get(name).map(|value| value.text.clone()),
            };
            text = format!("{before}{}{after}", value.ok_or_else(|| format!("`{name}` has no value"))?);
        }
        Err(format!("it has more than {MOST_SUBSTITUTIONS} references, or refers to itself"))
    }
}

fn user() -> String {
    let id = Uid::effective();
    let account = || User::from_uid(id).ok().flatten().map_or(id.to_string(), |user| user.name);
    env::var("HADOOP_USER_NAME").unwrap_or_else(|_| account())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loaded(entries: &[(&str, &str, bool)]) -> Configuration {
        let mut configuration = Configuration::default();
        for &(key, value, is_final) in entries {
            configuration.load(Entry { key: key.to_owned(), value: value.to_owned(), is_final }, "file");
        }
        configuration
    }

    fn quorum(configuration: &mut Configuration) -> Vec<String> {
        configuration.options(true).unwrap().quorum.iter().map(Address::to_string).collect()
    }

    #[test]
    fn a_final_value_yields_to_a_property_but_not_to_a_file() {
        let mut configuration = loaded(&[(QUORUM, "a", false), (QUORUM, "b,\n c:7", true), (QUORUM, "d", false)]);
        assert_eq!(quorum(&mut configuration), ["b:2181", "c:7"]);
        configuration.set(QUORUM, "e", "property");
        assert_eq!(quorum(&mut configuration), ["e:2181"]);
    }

    #[test]
    fn values_refer_to_other_keys_and_to_the_environment() {
        let value = "${host}:${env.WEIR_NO_SUCH_VARIABLE:-7},${env.CARGO_PKG_NAME}";
        let mut configuration = loaded(&[(QUORUM, value, false), ("host", "zk.${site}", false), ("site", "a", false)]);
        assert_eq!(quorum(&mut configuration), ["zk.a:7", "weir-processors-hbase:2181"]);
        assert!(configuration.was_read("site"));
    }

    #[test]
    fn a_file_without_settings_has_the_defaults_of_hbase() {
        let options = loaded(&[]).options(true).unwrap();
        assert_eq!(options.quorum[0].to_string(), "localhost:2181");
        assert_eq!(options.meta_node, "/hbase/meta-region-server");
        assert_eq!((options.rpc_timeout.as_secs(), options.largest_cell), (60, 10 << 20));
    }
}
