//! The server's side of the RAW transport.

use std::io;

use futures_util::stream::{FuturesUnordered, StreamExt};
use weir_net::{Incoming, Listener, PeerNames};

use super::{Destination, MOST_CONNECTIONS, Origin, Port, Server, host_and_port};
use crate::wire::{self, Code, Wire};
use crate::{BatchLimits, invalid};

const MOST_PROPERTIES: usize = 64;

pub async fn serve(server: &Server<'_, impl Destination>, listener: Listener) {
    let attend = async |incoming: Incoming| {
        let peer = incoming.peer;
        match converse(server, incoming).await {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => server.report_failure(peer, &error),
            Err(error) => log::debug!("the connection from {peer} ended: {error}"),
            Ok(()) => {}
        }
    };
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            incoming = listener.accept(), if connections.len() < MOST_CONNECTIONS => connections.push(attend(incoming)),
            Some(()) = connections.next() => {}
            () = server.stopping.cancelled() => break,
        }
    }
    drop(listener);
    while connections.next().await.is_some() {}
}

async fn converse(server: &Server<'_, impl Destination>, incoming: Incoming) -> io::Result<()> {
    let peer = incoming.peer;
    let stream = server.unless_stopping(incoming.establish()).await?;
    let (names, local) = (stream.peer_names(), stream.socket().local_addr()?);
    let mut wire = Wire::new(stream, server.site.timeout);
    let Greeting { url, port, limits } = server.unless_stopping(handshake(server, &mut wire, names.as_ref())).await?;
    loop {
        let request = server.unless_stopping(next_request(server, &mut wire)).await?;
        match (request.as_str(), port) {
            (wire::SHUTDOWN, _) => return Ok(()),
            (wire::NEGOTIATE_CODEC, _) => server.unless_stopping(wire.agree(&wire::CODEC)).await?,
            (wire::LIST_PEERS, _) => {
                let own = (&*local.ip().to_string(), local.port());
                let (host, port) = url.strip_prefix("nifi://").and_then(host_and_port).unwrap_or(own);
                wire.put_int(1).put_text(host).put_int(port.into()).put(&[server.site.is_secure.into()]).put_int(0);
            }
            // There is no reply to this request. The client will hear why in its next handshake.
            (wire::SEND, Some(_)) if server.destination.is_full() => return Ok(()),
            (wire::SEND | wire::RECEIVE, Some(port)) if port.is_output == (request == wire::RECEIVE) => {
                let outcome = match port.is_output {
                    false => take(server, wire, Origin { port, peer, names: names.as_ref() }).await,
                    true => give(server, wire, limits).await,
                };
                let Ok(used) = outcome.inspect_err(|error| server.report_failure(peer, error)) else { return Ok(()) };
                wire = used;
            }
            (other, _) => return Err(invalid(format_args!("the request {other:.64?} is not served"))),
        }
    }
}

async fn next_request(server: &Server<'_, impl Destination>, wire: &mut Wire) -> io::Result<String> {
    wire.flush().await?;
    // Clients reuse a connection for as long as their own time-out, so it must outlast that.
    match tokio::time::timeout(server.site.timeout * 2, wire.hears()).await {
        Ok(true) => wire.text().await,
        _ => Ok(wire::SHUTDOWN.into()),
    }
}

async fn take(server: &Server<'_, impl Destination>, wire: Wire, origin: Origin<'_>) -> io::Result<Wire> {
    let read = async {
        let _turn = server.turn_to_read().await?;
        wire.receive(server.destination.inbox()).await
    };
    let (mut wire, inbox) = server.unless_stopping(read).await?;
    wire.put_code(server.commit(inbox, origin).await?, "").flush().await?;
    Ok(wire)
}

async fn give(server: &Server<'_, impl Destination>, mut wire: Wire, limits: BatchLimits) -> io::Result<Wire> {
    let Some(offer) = server.destination.offer(limits).await else {
        wire.put_code(Code::NO_MORE_DATA, "");
        return Ok(wire);
    };
    wire.put_code(Code::MORE_DATA, "");
    let (wire, delivery) = server.unless_stopping(wire.send(offer.packets(), limits)).await?;
    offer.delivered(delivery.count);
    Ok(wire)
}

struct Greeting<'a> {
    /// The URL under which the client knows us.
    url: String,
    /// Absent if it only wants the list of peers.
    port: Option<&'a Port>,
    limits: BatchLimits,
}

async fn handshake<'a>(
    server: &'a Server<'_, impl Destination>,
    wire: &mut Wire,
    names: Option<&PeerNames>,
) -> io::Result<Greeting<'a>> {
    if wire.array().await? != wire::MAGIC {
        return Err(invalid("the client does not speak RAW site-to-site, or only one side uses TLS"));
    }
    wire.agree(&wire::PROTOCOL).await?;
    let (_connection_id, url) = (wire.text().await?, wire.text().await?);
    let (mut port_id, mut limits) = (None, [None, None, None]);
    for _ in 0..wire.count(MOST_PROPERTIES, "the number of properties").await? {
        let (name, value) = (wire.text().await?, wire.text().await?);
        match name.as_str() {
            "GZIP" => wire.compressed = value.eq_ignore_ascii_case("true"),
            "PORT_IDENTIFIER" => port_id = Some(value),
            // A client also asks for a time-out, which is ours to set.
            other => {
                if let Some(index) = BatchLimits::NAMES.iter().position(|&(name, _)| name == other) {
                    limits[index] = Some(value);
                }
            }
        }
    }
    let port = server.authorize(names).and_then(|()| port_id.map(|id| server.open_port(&id)).transpose());
    wire.put_code(port.err().unwrap_or(Code::PROPERTIES_OK), "the certificate is not allowed").flush().await?;
    let limits = BatchLimits::asked_for(limits.each_ref().map(Option::as_deref));
    Ok(Greeting { url, port: port.map_err(|code| code.refusal(""))?, limits })
}
