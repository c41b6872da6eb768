//! Finding, reading, writing and adding nodes.

use crate::codec::{Decoder, Encoder, NodeId};
use crate::error::{Result, Status, error};
use crate::session::Client;
use crate::value::{DataValue, MOST_ELEMENTS, Scalar, Variant};

const ADD_NODES: u16 = 488;
const BROWSE: u16 = 527;
const BROWSE_NEXT: u16 = 533;
const TRANSLATE: u16 = 554;
const READ: u16 = 631;
const WRITE: u16 = 673;

const OBJECTS_FOLDER: u16 = 85;
const DATA_VARIABLE_TYPE: u16 = 63;
const VARIABLE_ATTRIBUTES: u16 = 357;

const NODE_CLASS: u32 = 2;
const BROWSE_NAME: u32 = 3;
const VALUE: u32 = 13;

const OBJECT: u32 = 1;
const VARIABLE: u32 = 2;
const PAGE: u32 = 1000;

/// The discriminants are the ids of the reference types.
#[derive(Clone, Copy)]
pub enum Reference {
    /// Any of the others.
    Hierarchical = 33,
    Organizes = 35,
    HasSubtype = 45,
    HasProperty = 46,
    HasComponent = 47,
}

/// An object or a variable.
pub struct Child {
    pub id: NodeId,
    pub name: String,
    pub is_variable: bool,
}

impl Client {
    /// The nodes at the end of a path from the folder Objects.
    pub async fn translate(&mut self, namespace: u16, path: &[(Reference, String)]) -> Result<Vec<NodeId>> {
        let mut request = self.channel.request(TRANSLATE);
        request.u32(1).standard(OBJECTS_FOLDER).u32(path.len() as u32);
        for (reference, name) in path {
            request.standard(*reference as u16).u8(0).u8(1).qualified(namespace, name);
        }
        let answer = self.call(&request).await?;
        let (mut answer, mut nodes) = (Decoder(&answer), Vec::new());
        answer.expect_count(1)?;
        answer.status()?.check("the path leads to no node")?;
        for _ in 0..answer.count()? {
            nodes.extend(answer.node()?);
            answer.u32()?;
        }
        if nodes.is_empty() { Err(error("the path leads to no node")) } else { Ok(nodes) }
    }

    /// The objects and variables directly below a node, up to a little over `most`. One that may not be browsed has none.
    pub async fn children(&mut self, node: &NodeId, most: usize) -> Result<Vec<Child>> {
        const FORWARD: u32 = 0;
        const CLASS_AND_NAME: u32 = 4 | 8;
        let (mut request, mut children) = (self.channel.request(BROWSE), Vec::new());
        // No view: a null id, a time and a version.
        request.raw(&[0; 14]).u32(PAGE).u32(1).node(node).u32(FORWARD).standard(Reference::Hierarchical as u16).u8(1);
        request.u32(OBJECT | VARIABLE).u32(CLASS_AND_NAME);
        for _ in 0..=most {
            let answer = self.call(&request).await?;
            let mut answer = Decoder(&answer);
            answer.expect_count(1)?;
            let status = answer.status()?;
            if !status.is_unknown_node() && !status.is_access_denied() {
                status.check("cannot browse")?;
            }
            let continuation = answer.bytes()?;
            for _ in 0..answer.count()? {
                answer.node()?;
                answer.u8()?;
                let (id, name) = (answer.node()?, answer.qualified()?);
                answer.localized()?;
                let is_variable = answer.u32()? == VARIABLE;
                answer.node()?;
                children.extend(id.map(|id| Child { id, name, is_variable }));
            }
            if continuation.is_empty() || children.len() > most {
                break;
            }
            request = self.channel.request(BROWSE_NEXT);
            request.u8(0).u32(1).bytes(continuation);
        }
        Ok(children)
    }

    pub async fn describe(&mut self, id: NodeId) -> Result<Child> {
        let answers = self.read_attributes(&[(&id, NODE_CLASS), (&id, BROWSE_NAME)]).await?;
        answers[0].status.check(&format!("cannot read the node {id}"))?;
        let is_variable = matches!(answers[0].value.elements[..], [Scalar::Signed(2)]);
        let name = if let [Scalar::Text(name)] = &answers[1].value.elements[..] { name.clone() } else { String::new() };
        Ok(Child { id, name, is_variable })
    }

    /// One value for each node.
    pub async fn read(&mut self, nodes: &[&NodeId]) -> Result<Vec<DataValue>> {
        self.read_attributes(&nodes.iter().map(|node| (*node, VALUE)).collect::<Vec<_>>()).await
    }

    async fn read_attributes(&mut self, wanted: &[(&NodeId, u32)]) -> Result<Vec<DataValue>> {
        const BOTH_TIMES: u32 = 2;
        let mut request = self.channel.request(READ);
        request.raw(&0f64.to_le_bytes()).u32(BOTH_TIMES).u32(wanted.len() as u32);
        for (node, attribute) in wanted {
            request.node(node).u32(*attribute).null().qualified(0, "");
        }
        let answer = self.call(&request).await?;
        let (mut answer, mut room) = (Decoder(&answer), MOST_ELEMENTS);
        answer.expect_count(wanted.len())?;
        wanted.iter().map(|_| answer.data_value(0, &mut room)).collect()
    }

    pub async fn write(&mut self, node: &NodeId, value: &Variant) -> Result<Status> {
        let mut request = self.channel.request(WRITE);
        value.encode(request.u32(1).node(node).u32(VALUE).null().u8(1));
        self.only_status(&request).await
    }

    /// Adds a variable that can be read and written.
    pub async fn add(
        &mut self,
        parent: &NodeId,
        reference: Reference,
        node: &NodeId,
        name: &str,
        value: &Variant,
    ) -> Result<Status> {
        /// The access levels, the data type, the display name, the rank and the value.
        const SPECIFIED: u32 = 1 | 1 << 4 | 1 << 6 | 1 << 16 | 1 << 19 | 1 << 21;
        const SCALAR: u32 = u32::MAX;
        const READ_AND_WRITE: u8 = 3;
        let (mut request, mut attributes) = (self.channel.request(ADD_NODES), Encoder::default());
        value.encode(attributes.u32(SPECIFIED).localized(name).u8(0).u32(0).u32(0));
        attributes
            .standard(value.kind.into())
            .u32(SCALAR)
            .null()
            .raw(&[READ_AND_WRITE; 2])
            .raw(&0f64.to_le_bytes())
            .u8(0);
        request.u32(1).node(parent).standard(reference as u16).node(node).qualified(node.namespace, name).u32(VARIABLE);
        self.only_status(request.object(VARIABLE_ATTRIBUTES, &attributes).standard(DATA_VARIABLE_TYPE)).await
    }

    async fn only_status(&mut self, request: &Encoder) -> Result<Status> {
        let answer = self.call(request).await?;
        let mut answer = Decoder(&answer);
        answer.expect_count(1)?;
        answer.status()
    }
}
