//! Reads the one ZooKeeper node that leads into a cluster.
//!
//! A session lasts for that one read, so it needs no pings, watches or reconnection.

use bytes::{Buf, BufMut, Bytes};

use crate::messages::{MetaRegionServer, decode_stored};
use crate::socket::{Socket, frame};
use crate::{Address, Error, Options, Result};

const SESSION_MILLISECONDS: i32 = 30_000;
const GET_DATA: i32 = 4;
const CLOSE_SESSION: i32 = -11;
const NO_NODE: i32 = -101;
const NO_AUTH: i32 = -102;

/// Asks the members of the ensemble in turn, starting with `preferred`, which becomes the one that answered.
pub async fn meta_server(options: &Options, preferred: &mut usize) -> Result<Address> {
    let mut failure = Error::unavailable("no ZooKeeper server is named");
    for _ in &options.quorum {
        let member = &options.quorum[*preferred];
        match read_node(member, options).await.and_then(|data| parse_node(&data)) {
            Ok(server) => return Ok(server),
            Err(error) => {
                failure = error.context(format_args!("reading {} from ZooKeeper {member}", options.meta_node))
            }
        }
        *preferred = (*preferred + 1) % options.quorum.len();
    }
    Err(failure)
}

async fn read_node(member: &Address, options: &Options) -> Result<Bytes> {
    let mut socket = Socket::open(member, options).await?;
    let mut request = Vec::new();
    frame(&mut request, |out| {
        let (version, last_transaction, session, password, read_only) = (0, 0, 0, [0; 16], 0);
        out.put_i32(version);
        out.put_i64(last_transaction);
        out.put_i32(SESSION_MILLISECONDS);
        out.put_i64(session);
        frame(out, |out| out.put_slice(&password));
        out.put_u8(read_only);
    });
    socket.send(&request).await?;
    socket.receive().await?;

    request.clear();
    frame(&mut request, |out| {
        let (call, watch) = (1, 0);
        out.put_i32(call);
        out.put_i32(GET_DATA);
        frame(out, |out| out.put_slice(options.meta_node.as_bytes()));
        out.put_u8(watch);
    });
    frame(&mut request, |out| {
        let call = 2;
        out.put_i32(call);
        out.put_i32(CLOSE_SESSION);
    });
    socket.send(&request).await?;
    let reply = socket.receive().await?;
    // Hanging up before the goodbye is confirmed puts a warning in ZooKeeper's log. It changes nothing for us.
    let _ = socket.receive().await;
    parse_reply(reply)
}

fn parse_reply(mut reply: Bytes) -> Result<Bytes> {
    let garbled = || Error::unavailable("the answer is not ZooKeeper's");
    let code = reply.try_get_i32().and_then(|_call| reply.try_get_i64()).and_then(|_transaction| reply.try_get_i32());
    match code.map_err(|_| garbled())? {
        0 => sized(&reply).map(|(data, _)| reply.slice_ref(data)).ok_or_else(garbled),
        NO_NODE => Err(Error::unavailable("there is no such node: HBase is not running, or has another ZNode parent")),
        NO_AUTH => Err(Error::unavailable("the node may only be read after a login")),
        code => Err(Error::unavailable(format_args!("error {code}"))),
    }
}

fn parse_node(data: &[u8]) -> Result<Address> {
    // HBase puts the name of the writing process in front.
    let stored = data.strip_prefix(&[0xFF]).and_then(sized).map_or(data, |(_, rest)| rest);
    let server = decode_stored::<MetaRegionServer>(stored)?.server;
    let address = Address::parse(&format!("{}:{}", server.host_name, server.port), None);
    address.ok_or_else(|| Error::unavailable("the node names no server"))
}

/// Splits off a field that starts with its length.
fn sized(mut bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = bytes.try_get_u32().ok()?;
    bytes.split_at_checked(length as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NODE: &[u8] = b"\xFF\0\0\0\x02mePBUF\x0A\x07\x0A\x02rs\x10\x94\x7D";

    #[test]
    fn reads_a_node_with_or_without_its_writer() {
        for node in [NODE, &NODE[7..]] {
            assert_eq!(parse_node(node).unwrap().to_string(), "rs:16020");
        }
    }

    #[test]
    fn a_reply_that_is_cut_short_is_an_error() {
        let mut reply = vec![0; 16];
        frame(&mut reply, |out| out.put_slice(NODE));
        assert_eq!(parse_reply(reply.clone().into()).unwrap(), NODE);
        assert!((0..reply.len()).all(|length| parse_reply(reply[..length].to_vec().into()).is_err()));
        assert!((0..NODE.len()).all(|length| parse_node(&NODE[..length]).is_err()));
    }
}
