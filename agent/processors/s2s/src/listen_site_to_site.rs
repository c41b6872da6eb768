use std::fmt::Display;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use md5::{Digest, Md5};
use weir_api::prelude::*;
use weir_net::rustls::ServerConfig;
use weir_net::{ClientAuth, PeerNames, Tls, name_matches};
use weir_s2s::BatchLimits;
use weir_s2s::server::{Destination, Offer, Origin, Port, Site, serve};

use crate::outlet::Outlet;
use crate::remote::{check_timeout, require};
use crate::stage::{Stage, arrival, until_safe};

const TLS: &str = "SSL Context Service";

/// Collects items from NiFi, MiNiFi and `PutSiteToSite`, and serves items to them, as a site with ports.
///
/// ```yaml
/// plant: { type: ListenSiteToSite, listening_port: 8080, input_ports: "readings, alarms" }
/// ```
///
/// Clients use the URL `http://HOST:8080/nifi`, or `https` with TLS. A transaction enters the flow only once its
/// sender has confirmed the checksum, and is answered only once it is safe. While the flow is full, clients are told
/// so and keep their data.
///
/// With `Output Port`, the processor's own input waits for clients such as `GetSiteToSite`. Each item goes to one
/// client, and leaves the queue once that has confirmed it. What an HTTP client abandons is offered again within 45
/// seconds. An item with too many attributes is dead-lettered.
///
/// Content of any size is streamed. An item may have 25,000 attributes, of 16 MiB in all, and gets a new `uuid`. Each
/// transport takes 256 connections, and 16 transactions move each way at a time.
///
/// Tested with the site-to-site client of NiFi 1.28.1, over both transports, with and without TLS and compression.
#[derive(Processor)]
#[processor(input = optional, serial)]
#[route(success, "An item from a client.")]
#[route(sent, "With Output Port: an input that a client has taken.", role = done)]
#[writes("s2s.host", "The client's address.")]
#[writes("s2s.address", "The client's address and port.")]
#[writes("s2s.port.id", "The id of the input port.")]
#[writes("s2s.port.name", "The name of the input port.")]
#[writes("s2s.user.dn", "The subject of the client's certificate, or `none`.")]
pub struct ListenSiteToSite {
    /// The port of the site's URL, which also serves the HTTP transport.
    #[property(expand)]
    listening_port: u16,
    /// The port for the RAW transport. Unset, only HTTP is offered.
    #[property(name = "RAW Port", expand)]
    raw_port: Option<u16>,
    /// The address to listen on. `0.0.0.0` is every IPv4 interface, and `::` every interface.
    #[property(default = "127.0.0.1", expand)]
    address: String,
    /// The names of the input ports. A name that is a UUID is also the port's id, which suits clients that are already
    /// set up with one. Other ids follow from the name alone, and are logged at the start.
    #[property(default = "input")]
    input_ports: Vec<String>,
    /// The name of the output port, if there is to be one. Its id is found in the same way.
    #[property]
    output_port: Option<String>,
    /// Turns on TLS, with this service's certificate. Each client then needs a certificate from its authorities.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// The whole subject of a client's certificate must match, written as `CN=a,O=b`, `CN=a, O=b` or `/O=b/CN=a`.
    #[property(name = "Authorized Subject DN Pattern")]
    subject: Option<Regex>,
    /// How long a client may be silent in a transaction.
    #[property(default = "30 secs")]
    timeout: Duration,
}

impl Build for ListenSiteToSite {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        require(self.raw_port != Some(self.listening_port), "RAW Port", "it must differ from the listening port")?;
        require(!self.input_ports.is_empty(), "Input Ports", "a value is required")?;
        require(self.subject.is_none() || self.tls.is_some(), TLS, "clients have certificates only with TLS")?;
        require(self.output_port.is_some() == setup.has_input(), "Output Port", "it and an input need each other")?;
        if self.output_port.is_none() {
            setup.remove_route(Self::SENT);
        }
        check_timeout(self.timeout)?;
        let address: IpAddr = self.address.trim().parse().or_blame("Address")?;
        if self.tls.is_none() && !address.is_loopback() {
            setup.warn(TLS, "without TLS, anybody who reaches the port can send and take data");
        }
        let port = |name: &String, is_output| {
            let derived = |_| if is_output { id_for(&format!("output/{name}")) } else { id_for(name) };
            Port {
                id: uuid::Uuid::try_parse(name).map_or_else(derived, |id| id.to_string()),
                name: name.clone(),
                is_output,
            }
        };
        let mut ports: Vec<_> = self.input_ports.iter().map(|name| port(name, false)).collect();
        let output = self.output_port.as_ref().map(|name| port(name, true));
        require(
            output.iter().all(|it| ports.iter().all(|input| input.id != it.id)),
            "Output Port",
            "an input port has this id",
        )?;
        ports.extend(output);
        Ok(Task::listener(Server {
            id: id_for(&format!("{}/{}", setup.agent_id(), setup.id())),
            name: setup.name().to_owned(),
            address,
            ports,
            tls: self.tls.as_ref().map(|tls| tls.server_config(ClientAuth::Required)).transpose().or_blame(TLS)?,
            contents: setup.contents(),
            settings: self,
        }))
    }
}

fn id_for(name: &str) -> String {
    uuid::Builder::from_md5_bytes(Md5::digest(name).into()).into_uuid().to_string()
}

struct Server {
    settings: ListenSiteToSite,
    id: String,
    name: String,
    address: IpAddr,
    ports: Vec<Port>,
    tls: Option<Arc<ServerConfig>>,
    contents: Contents,
}

impl Listener for Server {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let Self { settings, id, name, ports, tls, .. } = &*self;
        let bind = |port| weir_net::Listener::bind(SocketAddr::new(self.address, port), tls.clone());
        let raw = settings.raw_port.map(bind).transpose()?;
        let http = bind(settings.listening_port)?;
        for port in ports {
            log::info!(target: name, "listening on {} for the port {:?}, id {}", http.address(), port.name, port.id);
        }
        intake.ready();
        let site = Site { id, name, ports, is_secure: tls.is_some(), timeout: settings.timeout };
        let entrance = Entrance { server: self, intake: &intake, outlet: Outlet::new(&intake, ListenSiteToSite::SENT) };
        serve(site, http, raw, &entrance, &intake.stopping()).await;
        Ok(())
    }
}

struct Entrance<'a> {
    server: &'a Server,
    intake: &'a Intake,
    outlet: Outlet<'a>,
}

impl Destination for Entrance<'_> {
    type Inbox = Stage;

    fn admits(&self, names: Option<&PeerNames>) -> bool {
        let Some(pattern) = &self.server.settings.subject else { return true };
        names.is_some_and(|names| name_matches(&names.subject, |subject| pattern.matches(subject).unwrap_or(false)))
    }

    fn is_full(&self) -> bool {
        self.intake.is_held()
    }

    fn inbox(&self) -> Stage {
        Stage::new(&self.server.contents)
    }

    async fn keep(&self, stage: Stage, origin: Origin<'_>) -> io::Result<()> {
        let mut attributes = arrival(&origin.peer.ip().to_string(), origin.peer, &origin.port.id);
        attributes.set("s2s.port.name", &origin.port.name);
        attributes.set("s2s.user.dn", origin.names.map_or("none", |names| &names.subject));
        until_safe(stage.commit(self.intake.clone(), ListenSiteToSite::SUCCESS, attributes).await?).await
    }

    async fn offer(&self, limits: BatchLimits) -> Option<Box<dyn Offer + '_>> {
        self.outlet.offer(limits.count).await
    }

    fn report(&self, fault: &dyn Display) {
        self.intake.report(fault);
    }
}
