//! FetchOPCProcessor.

use std::collections::HashSet;
use std::time::Instant;

use ring::digest::{SHA256, digest};
use weir_api::prelude::*;
use weir_opcua::{Client, DataValue, NodeId, Options};

use crate::item::{Variable, content};
use crate::server::{Address, IdType, Server, connect, refresh};

const MOST_NODES: usize = 50_000;
const LONGEST_PATH: usize = 4096;
/// Few enough for small controllers.
const NODES_PER_READ: usize = 50;

/// Reads a node of an OPC UA server and the variables below it, each into an item.
///
/// The content is the value as text: `True` or `False`, a number with all its digits (MiNiFi writes six decimals), or a time
/// as in `Sourcetimestamp`. A byte string is as it is, and an array is JSON (MiNiFi takes its first element). A variable whose
/// status is not good gives no item and shows as a fault. Only hierarchical references are followed, and each node is read
/// once. The limits are 50,000 nodes, and 8 MB or 250,000 elements in the values of 50 of them.
///
/// Tested against asyncua 2.2.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "The value of a variable.")]
#[route(failure, "An empty item for a value that has no plain form, such as a structure.")]
#[writes("NodeID", "The node's id, without its namespace. A byte string is in hex.")]
#[writes("NodeID type", "`numeric`, `string`, `guid` or `bytestring`.")]
#[writes("Browsename", "The node's browse name.")]
#[writes("Full path", "The names that lead to it, after the Node ID if that is a path.")]
#[writes("Sourcetimestamp", "The time of the value in UTC, as `dd-MM-yyyy HH:mm:ss.SSS`.")]
#[writes("Typename", "The value's built-in type, such as `Int32`.")]
#[writes("Datasize", "The size of that type in bytes, or of the content if the type has none.")]
pub struct FetchOPCProcessor {
    #[property(flatten)]
    server: Server,
    /// How Node ID is meant.
    #[property(name = "Node ID type")]
    id_type: IdType,
    /// The node to start from.
    #[property(name = "Node ID")]
    id: String,
    /// The namespace of that id, or of each name in the path.
    #[property(name = "Namespace index", default = "0")]
    namespace: u16,
    /// How many levels are read, of which the node itself is the first. `0` reads all.
    #[property(name = "Max depth", default = "0")]
    depth: u64,
    /// Which values are left out. What was sent last is stored together with the items.
    #[property(name = "Lazy mode", default = "Off")]
    lazy: Lazy,
    /// How long the list of variables is kept before the server is browsed again. Not in MiNiFi, which does so each time.
    #[property(default = "1 min", cpp_default = "0 sec")]
    browse_interval: Duration,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Lazy {
    /// Those whose time is the same as last time.
    #[choice(name = "On", alias = "true")]
    On,
    /// Those whose value is.
    #[choice(name = "New Value")]
    NewValue,
    /// None.
    #[choice(name = "Off", alias = "false")]
    Off,
}

impl Build for FetchOPCProcessor {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::source(Fetcher {
            root: self.server.address("Node ID", self.id_type, self.namespace, &self.id)?,
            options: self.server.options(setup)?,
            settings: self,
            state: setup.state(),
            client: None,
            variables: Vec::new(),
            browsed: None,
            next: 0,
        }))
    }
}

struct Fetcher {
    settings: FetchOPCProcessor,
    options: Options,
    root: Address,
    state: State,
    client: Option<Box<Client>>,
    variables: Vec<Variable>,
    browsed: Option<Instant>,
    /// The first variable that this poll has not read.
    next: usize,
}

fn stored_as(node: &NodeId) -> String {
    format!("sent.1/{node}")
}

impl Source for Fetcher {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let mut client = match self.client.take() {
            Some(client) => client,
            None => connect(&self.options).await?,
        };
        refresh(&mut client, &self.options).await?;
        let progress = self.read(&mut client, intake).await;
        if progress.is_ok() {
            self.client = Some(client);
        } else {
            // A server that has restarted may have other nodes.
            (self.browsed, self.next) = (None, 0);
            client.close().await;
        }
        progress
    }
}

impl Fetcher {
    async fn read(&mut self, client: &mut Client, intake: &mut Intake) -> Result<Progress> {
        if self.next == 0 && self.browsed.is_none_or(|browsed| browsed.elapsed() >= self.settings.browse_interval) {
            self.variables = Box::pin(self.browse(client)).await?;
            self.browsed = Some(Instant::now());
            let known: HashSet<String> = self.variables.iter().map(|variable| stored_as(&variable.node.id)).collect();
            self.state.keys().iter().filter(|key| !known.contains(*key)).for_each(|key| self.state.remove(key));
        }
        let Some(variables) = self.variables[self.next..].chunks(NODES_PER_READ).next() else {
            intake.report("there is no variable at the node, or below it within Max depth");
            return Ok(Progress::CaughtUp);
        };
        let nodes: Vec<_> = variables.iter().map(|variable| &variable.node.id).collect();
        for (variable, data) in variables.iter().zip(client.read(&nodes).await.map_err(Error::unavailable)?) {
            self.emit(variable, &data, intake)?;
        }
        self.next = (self.next + nodes.len()) % self.variables.len();
        Ok(if self.next == 0 { Progress::CaughtUp } else { Progress::More })
    }

    async fn browse(&self, client: &mut Client) -> Result<Vec<Variable>> {
        let (mut waiting, mut seen, mut variables) = (std::collections::VecDeque::new(), HashSet::new(), Vec::new());
        let is_path = self.settings.id_type == IdType::Path;
        let base = if is_path { self.settings.id.as_str() } else { "" };
        for id in self.root.resolve(client).await? {
            seen.insert(id.clone());
            waiting.push_back((client.describe(id).await.map_err(Error::unavailable)?, base.to_owned(), 1));
        }
        while let Some((node, path, level)) = waiting.pop_front() {
            if level != self.settings.depth {
                for child in client.children(&node.id, MOST_NODES).await.map_err(Error::unavailable)? {
                    if seen.insert(child.id.clone()) {
                        let path = format!("{path}/{}", child.name);
                        if seen.len() > MOST_NODES || path.len() > LONGEST_PATH {
                            return Err(Error::unavailable(
                                "there are over 50,000 nodes, or a path of over 4 KB: set Max depth",
                            ));
                        }
                        waiting.push_back((child, path, level + 1));
                    }
                }
            }
            if node.is_variable {
                variables.push(Variable { path: if path.is_empty() { format!("/{}", node.name) } else { path }, node });
            }
        }
        Ok(variables)
    }

    fn emit(&self, variable: &Variable, data: &DataValue, intake: &mut Intake) -> Result<()> {
        if !data.status.is_good() {
            intake.report(format_args!("{} has the status {}", variable.path, data.status));
        }
        if !data.status.is_good() || data.value.kind == 0 {
            return Ok(());
        }
        let content = content(&data.value);
        let bytes = content.as_deref().unwrap_or_default();
        let mark = match (self.settings.lazy, data.time) {
            (Lazy::Off, _) => None,
            (Lazy::On, Some(time)) => Some(time.as_microsecond().to_le_bytes().to_vec()),
            _ => Some(digest(&SHA256, bytes).as_ref()[..16].to_vec()),
        };
        if let Some(mark) = mark {
            let key = stored_as(&variable.node.id);
            if self.state.get::<Vec<u8>>(&key)?.as_ref() == Some(&mark) {
                return Ok(());
            }
            self.state.set(&key, &mark);
        }
        let item = variable.item(data, bytes);
        match content {
            Some(_) => intake.push(item, FetchOPCProcessor::SUCCESS),
            None => intake.reject(
                item,
                Error::invalid(format!("a value of the type {} has no plain form", data.value.type_name())),
            ),
        }
        Ok(())
    }
}
