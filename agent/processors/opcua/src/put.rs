//! PutOPCProcessor.

use weir_api::Property;
use weir_api::prelude::*;
use weir_opcua::{Client, NodeId, Options, Scalar, Variant};

use crate::server::{Address, IdType, ReferenceType, Server, connect, refresh};

const LARGEST_VALUE: u64 = 1 << 20;

/// Writes the content of each item to a variable of an OPC UA server, and adds the variable if it is missing.
///
/// The content is the value as text, up to 1 MB. Unlike in MiNiFi, a number must be all of it and fit its type, and the parent
/// is looked for only when a variable is added. A value may be written twice if the connection breaks.
///
/// Tested against asyncua 2.2.
#[derive(Processor)]
#[route(success, "The server has the value.", role = done)]
#[route(failure, "The content or the target is not valid, or the server refuses the value or the node for good.")]
pub struct PutOPCProcessor {
    #[property(flatten)]
    server: Server,
    /// How Parent node ID is meant.
    #[property(name = "Parent node ID type")]
    parent_type: IdType,
    /// The node below which variables are added.
    #[property(name = "Parent node ID")]
    parent: String,
    /// The namespace of that id, or of each name in the path.
    #[property(name = "Parent node namespace index", default = "0")]
    parent_namespace: u16,
    /// The type that is written, which must be the variable's.
    #[property(name = "Value type")]
    value_type: ValueType,
    /// How Target node ID is meant: `Int` or `String`.
    #[property(name = "Target node ID type")]
    target_type: Expr<IdType>,
    /// The variable to write.
    #[property(name = "Target node ID")]
    target: Expr,
    /// The name of a variable that is added. Without one, none is.
    #[property(name = "Target node browse name")]
    browse_name: Option<Expr>,
    /// The variable's namespace.
    #[property(name = "Target node namespace index", default = "0")]
    target_namespace: Expr<u16>,
    /// How the parent refers to a variable that is added.
    #[property(name = "Create node reference type", default = "HasComponent")]
    reference: ReferenceType,
}

#[derive(Choice, Clone, Copy)]
enum ValueType {
    #[choice(name = "Int64")]
    Int64,
    #[choice(name = "UInt64")]
    UInt64,
    #[choice(name = "Int32")]
    Int32,
    #[choice(name = "UInt32")]
    UInt32,
    /// Not in MiNiFi.
    #[choice(name = "Int16")]
    Int16,
    /// Not in MiNiFi.
    #[choice(name = "UInt16")]
    UInt16,
    #[choice(name = "Boolean")]
    Boolean,
    #[choice(name = "Float")]
    Float,
    #[choice(name = "Double")]
    Double,
    #[choice(name = "String")]
    String,
}

impl ValueType {
    fn read(self, item: &Item) -> Result<Variant> {
        if item.len() > LARGEST_VALUE {
            return Err(Error::invalid("the content is larger than 1 MB"));
        }
        let content = item.read()?;
        let text = str::from_utf8(&content).or_invalid("the content is not UTF-8")?;
        let word = text.trim();
        let signed = |bits: u32| {
            word.parse().ok().filter(|number: &i64| matches!(number >> (bits - 1), 0 | -1)).map(Scalar::Signed)
        };
        let unsigned = |most: u64| word.parse().ok().filter(|number| *number <= most).map(Scalar::Unsigned);
        let real = word.parse().ok().filter(|number: &f64| number.is_finite());
        let (name, value) = match self {
            Self::Int64 => ("Int64", signed(64)),
            Self::UInt64 => ("UInt64", unsigned(u64::MAX)),
            Self::Int32 => ("Int32", signed(32)),
            Self::UInt32 => ("UInt32", unsigned(u32::MAX.into())),
            Self::Int16 => ("Int16", signed(16)),
            Self::UInt16 => ("UInt16", unsigned(u16::MAX.into())),
            Self::Boolean => ("Boolean", <bool as Property>::parse(word).ok().map(Scalar::Bool)),
            Self::Float => {
                ("Float", real.map(|number| number as f32).filter(|number| number.is_finite()).map(Scalar::Float))
            }
            Self::Double => ("Double", real.map(Scalar::Double)),
            Self::String => ("String", Some(Scalar::Text(text.to_owned()))),
        };
        value
            .map(|value| Variant::scalar(name, value))
            .ok_or_else(|| Error::invalid(format!("the content is not a valid {name}")))
    }
}

impl Build for PutOPCProcessor {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.target_type.constant() == Some(&IdType::Path) {
            return Err(Error::property("Target node ID type", "it must be Int or String"));
        }
        let parent = self.server.address("Parent node ID", self.parent_type, self.parent_namespace, &self.parent)?;
        Ok(Task::sink(Putter { parent, options: self.server.options(setup)?, settings: self }))
    }
}

impl PutOPCProcessor {
    /// The variable, its value, and its name if it may be added.
    fn prepare(&self, item: &Item) -> Result<(NodeId, Variant, String)> {
        let node = self.target_type.get(item)?.node(*self.target_namespace.get(item)?, &self.target.text(item)?);
        let name = self.browse_name.as_ref().map(|name| name.text(item)).transpose()?.unwrap_or_default();
        Ok((node.map_err(Error::invalid)?, self.value_type.read(item)?, name.into_owned()))
    }
}

struct Putter {
    settings: PutOPCProcessor,
    options: Options,
    parent: Address,
}

impl Putter {
    /// The outer error is the session's, and the inner one the item's.
    async fn put(&self, client: &mut Client, item: &Item) -> Result<Result<()>> {
        let (node, value, name) = match self.settings.prepare(item) {
            Ok(parts) => parts,
            Err(error) => return Ok(Err(error)),
        };
        let (mut status, mut doing) = (client.write(&node, &value).await.map_err(Error::unavailable)?, "write");
        if status.is_unknown_node() && !name.is_empty() {
            let [parent] = &self.parent.resolve(client).await?[..] else {
                return Err(Error::unavailable("the parent's path leads to several nodes"));
            };
            // A missing parent is no fault of the item.
            client.describe(parent.clone()).await.map_err(Error::unavailable)?;
            let added = client.add(parent, self.settings.reference.into(), &node, &name, &value).await;
            (status, doing) = (added.map_err(Error::unavailable)?, "add");
        }
        Ok(match status {
            _ if status.is_good() => Ok(()),
            _ if status.is_final() => Err(Error::invalid(format!("cannot {doing} {node}: {status}"))),
            _ => Err(Error::refused(format!("cannot {doing} {node}: {status}"))),
        })
    }
}

impl Sink for Putter {
    type Link = Box<Client>;

    async fn connect(&mut self) -> Result<Box<Client>> {
        connect(&self.options).await
    }

    async fn deliver(&mut self, client: &mut Box<Client>, batch: &Batch) -> Result<()> {
        refresh(client, &self.options).await?;
        while let Some(item) = batch.next() {
            match self.put(client, &item).await {
                Ok(Ok(())) => batch.delivered(item, PutOPCProcessor::SUCCESS),
                Ok(Err(error)) => batch.failed(item, error),
                Err(error) => {
                    client.close().await;
                    batch.failed(item, error.clone());
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    async fn close(&mut self, mut client: Box<Client>) {
        client.close().await;
    }
}
