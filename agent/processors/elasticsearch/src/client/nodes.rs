//! The nodes of a cluster: those that the flow names, and those that they name.

use weir_api::prelude::*;
use weir_api::{Property, ValueInfo};
use weir_expr::json::Json;
use weir_http::client::Url;

/// A node's URL, without a slash at its end. It may hold a login, so it is never shown.
#[derive(Clone, PartialEq)]
pub(super) struct Node(pub String);

impl Property for Node {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        text.parse::<Url>().map_err(|error| error.to_string())?;
        if text.contains(['?', '#']) {
            return Err("the URL of a host cannot hold `?` or `#`".into());
        }
        Ok(Self(text.trim_end_matches('/').to_owned()))
    }
}

#[derive(Properties)]
pub(super) struct Sniffing {
    /// Ask the cluster for its nodes and use those, with the given hosts as a last resort. The user needs the privilege
    /// `monitor`.
    #[property(name = "Sniff Cluster Nodes", alias = "el-cs-sniff-cluster-nodes", default = "false")]
    pub is_enabled: bool,
    /// Which of those nodes are used.
    #[property(alias = "el-cs-node-selector", default = "ANY")]
    node_selector: Selector,
    /// How old the list of nodes may be when a request is made.
    #[property(name = "Sniffer Interval", alias = "el-cs-sniffer-interval", default = "5 mins")]
    pub interval: Duration,
    /// How long a node may take to send the list.
    #[property(name = "Sniffer Request Timeout", alias = "el-cs-sniffer-request-timeout", default = "1 sec")]
    pub timeout: Duration,
    /// Ask again before the next request when a node has failed.
    #[property(name = "Sniff on Failure", alias = "el-cs-sniff-failure", default = "false")]
    pub follows_failure: bool,
    /// How long a list that was asked for after a failure is kept.
    #[property(name = "Sniffer Failure Delay", alias = "el-cs-sniffer-failure-delay", default = "1 min")]
    pub failure_delay: Duration,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Selector {
    /// All.
    #[choice(name = "ANY")]
    Any,
    /// All but those that manage the cluster and neither hold nor ingest data.
    #[choice(name = "SKIP_DEDICATED_MASTERS")]
    SkipDedicatedMasters,
}

impl Sniffing {
    /// The nodes in an answer to `_nodes/http`, to be reached in the same way as `known`.
    pub fn select(&self, answer: &Json<'_>, known: &Node) -> Vec<Node> {
        let scheme = known.0.split(':').next().unwrap_or_default();
        let is_selected = |node: &&Json<'_>| self.node_selector == Selector::Any || !is_dedicated_master(node);
        let address = |node: &Json<'_>| {
            let published = node.get("http")?.get("publish_address")?.to_text();
            // A node with a name gives `name/address:port`, and its certificate has the name.
            let server = match published.split_once('/') {
                Some(("", address)) => address.to_owned(),
                Some((name, address)) => format!("{name}:{}", address.rsplit_once(':')?.1),
                None => published.into_owned(),
            };
            Node::parse(&format!("{scheme}://{server}")).ok()
        };
        answer.get("nodes").into_iter().flat_map(Json::children).filter(is_selected).filter_map(address).collect()
    }
}

fn is_dedicated_master(node: &Json<'_>) -> bool {
    let roles = || node.get("roles").into_iter().flat_map(Json::children).map(Json::to_text);
    roles().any(|role| role == "master" || role == "cluster_manager")
        && !roles().any(|role| role.starts_with("data") || role == "ingest")
}
