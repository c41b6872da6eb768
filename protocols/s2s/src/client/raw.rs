//! The client's side of the RAW transport.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use super::peers::{Address, MOST_PEERS, Peer};
use super::{Keeper, Settings};
use crate::wire::{self, Code, Delivery, Wire};
use crate::{BUFFER_SIZE, Packets, random_id};

pub async fn peers(settings: &Settings, address: &Address) -> io::Result<Vec<Peer>> {
    let mut wire = open(settings, address, None).await?;
    let mut peers = Vec::new();
    for _ in 0..wire.put_text(wire::LIST_PEERS).count(MOST_PEERS, "the number of peers").await? {
        let address = Address::new(&wire.text().await?, wire.int().await?.into(), wire.array().await? != [0])?;
        peers.push(Peer::new(address, wire.int().await?.into()));
    }
    close(wire).await;
    Ok(peers)
}

pub async fn send(settings: &Settings, peer: &mut Peer, port: &str, packets: Arc<dyn Packets>) -> io::Result<Delivery> {
    let mut wire = connection(settings, peer, port).await?;
    wire.put_text(wire::SEND);
    let (wire, delivery) = wire.send(packets, settings.limits).await?;
    if delivery.is_full {
        // Only in a handshake can the peer say that it still is.
        close(wire).await;
    } else {
        peer.wire = Some((wire, Instant::now()));
    }
    Ok(delivery)
}

pub async fn receive(settings: &Settings, peer: &mut Peer, port: &str, keeper: &impl Keeper) -> io::Result<bool> {
    let mut wire = connection(settings, peer, port).await?;
    let (code, text) = wire.put_text(wire::RECEIVE).code().await?;
    match code {
        Code::NO_MORE_DATA => {}
        Code::MORE_DATA => {
            let received = wire.receive(keeper.inbox()).await?;
            keeper.keep(received.1, &peer.address, port).await?;
            wire = received.0;
            wire.put_code(Code::FINISHED, "").flush().await?;
        }
        other => return Err(other.refusal(&text)),
    }
    peer.wire = Some((wire, Instant::now()));
    Ok(code == Code::MORE_DATA)
}

pub async fn close(mut wire: Wire) {
    // Nothing depends on the goodbye.
    let _ = wire.put_text(wire::SHUTDOWN).flush().await;
}

async fn connection(settings: &Settings, peer: &mut Peer, port: &str) -> io::Result<Wire> {
    if let Some((mut wire, used)) = peer.wire.take()
        && used.elapsed() < settings.timeout
        && wire.is_quiet()
    {
        return Ok(wire);
    }
    let mut wire = open(settings, &peer.address, Some(port)).await?;
    wire.put_text(wire::NEGOTIATE_CODEC).propose(&wire::CODEC).await?;
    Ok(wire)
}

async fn open(settings: &Settings, address: &Address, port: Option<&str>) -> io::Result<Wire> {
    let Settings { tls, proxy, interface, timeout, .. } = settings;
    let tls = address.is_secure.then_some(tls);
    let stream =
        weir_net::connect_from(interface.as_deref(), &address.host, address.port, tls, proxy.as_ref(), *timeout)
            .await?;
    // Else the kernel takes megabytes at once, and on a slow link the wait for the checksum ends before they have left.
    let _ = socket2::SockRef::from(stream.socket()).set_tcp_notsent_lowat(BUFFER_SIZE as u32);
    let mut wire = Wire::new(stream, *timeout);
    wire.compressed = settings.compressed;
    wire.put(&wire::MAGIC).propose(&wire::PROTOCOL).await?;

    let mut properties: Vec<_> = settings.wishes().map(|(name, _, value)| (name, value)).collect();
    properties.extend(port.map(|id| ("PORT_IDENTIFIER", id.to_owned())));
    wire.put_text(&random_id()).put_text(&format!("nifi://{address}")).put_int(properties.len() as i32);
    for (name, value) in properties {
        wire.put_text(name).put_text(&value);
    }
    wire.expect(Code::PROPERTIES_OK).await?;
    Ok(wire)
}
