use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::time::timeout;
use weir_api::policy;
use weir_api::prelude::*;
use weir_listening::tcp::{self, Seat};
use weir_listening::{Binding, Place};
use weir_net::rustls::ServerConfig;
use weir_net::{ClientAuth, Stream, Tls};
use weir_websocket::Upgrade;

use crate::endpoint::{Endpoint, Limits, ServiceName};
use crate::session::converse;
use crate::users::{Admission, Users, covers};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
const USERS_FILE: &str = "Users Properties File";

/// A port on which one or more `ListenWebSocket` take connections, each at its own path.
///
/// The port is open while one of them runs. No extension, such as compression, and no subprotocol is offered. Another
/// path gets 404, a missing or wrong login 401, and a user without the role 403.
///
/// Tested with Python's websockets as the client.
#[derive(Service)]
#[inert("Input Buffer Size", "buffers have a fixed size")]
#[refused("Login Service", "users come from a file", unless = "hash", unless = "HashLoginService")]
pub struct JettyWebSocketServer {
    /// The port.
    #[property(alias = "Listen Port", alias = "Listening Port", expand)]
    port: u16,
    #[property(flatten)]
    binding: Binding,
    /// Turns on `wss`, with this service's certificate and its authorities for clients.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// Whether clients are asked for a certificate.
    #[property(alias = "SSL Client Authentication", default = "no")]
    client_authentication: Asking,
    #[property(flatten)]
    limits: Limits,
    /// The most connections at a time. More clients wait.
    #[property(default = "256", only = native)]
    max_connections: NonZeroUsize,
    /// Ask for a login. Unset, a native flow does so if it names a users file.
    #[property(alias = "basic-auth", alias = "Enable Basic Authentication", java_default = "false")]
    basic_authentication_enabled: Option<bool>,
    /// The paths that need a login: one path, `/prefix/*` or `*.ending`.
    #[property(alias = "auth-path-spec", default = "/*", expand)]
    basic_authentication_path_spec: String,
    /// A user needs one of these roles. `*` is any role, and `**` admits users without one too.
    #[property(alias = "auth-roles", default = "**", expand)]
    basic_authentication_roles: Vec<String>,
    /// Lines of `user: password, role, role`. A password is plain text, or `MD5:` and its digest; Jetty's `OBF:` and
    /// `CRYPT:` are refused.
    #[property(expand)]
    users_properties_file: Option<PathBuf>,
}

#[derive(Choice, Clone, Copy)]
enum Asking {
    /// They are not asked.
    #[choice(name = "no", alias = "No Authentication")]
    No,
    /// A client may come without one, but not with a bad one.
    #[choice(name = "want", alias = "Want Authentication")]
    Want,
    /// Each client needs one.
    #[choice(name = "need", alias = "Need Authentication")]
    Need,
}

impl Provide for JettyWebSocketServer {
    type Service = Server;

    fn provide(self, setup: &mut Setup<'_>) -> Result<Server> {
        let asking = match self.client_authentication {
            Asking::No => ClientAuth::None,
            Asking::Want => ClientAuth::Want,
            Asking::Need => ClientAuth::Required,
        };
        if self.tls.is_none() && asking != ClientAuth::None && setup.dialect() == Dialect::Native {
            return Err(Error::property("Client Authentication", "clients have certificates only with TLS"));
        }
        let users = match (self.basic_authentication_enabled, &self.users_properties_file) {
            (Some(false), _) | (None, None) => None,
            (Some(true), None) => return Err(Error::property(USERS_FILE, "Basic authentication needs it")),
            (_, Some(file)) => {
                let text = policy::read_to_string(file).or_blame(USERS_FILE)?;
                Some(Users::parse(&text, &self.basic_authentication_roles).or_blame(USERS_FILE)?)
            }
        };
        Ok(Server {
            name: ServiceName::of(setup),
            limits: self.limits,
            place: self.binding.place(setup.dialect())?,
            tls: self.tls.as_ref().map(|tls| tls.server_config(asking)).transpose().or_blame("SSL Context Service")?,
            users,
            turn: Mutex::new(()),
            settings: self,
        })
    }
}

/// A port that several processors share.
pub struct Server {
    pub(crate) name: ServiceName,
    pub(crate) limits: Limits,
    settings: JettyWebSocketServer,
    place: Place,
    tls: Option<Arc<ServerConfig>>,
    users: Option<Users>,
    /// A service has no task, so the processor that holds this serves the port for all.
    turn: Mutex<()>,
}

impl Server {
    /// Returns once the processor of `intake` stops.
    pub(crate) async fn serve(&self, intake: &Intake) -> Result<()> {
        if self.turn.try_lock().is_err() {
            intake.ready();
        }
        let Some(_turn) = intake.stopping().run_until_cancelled(self.turn.lock()).await else { return Ok(()) };
        let listener = tcp::bind(SocketAddr::new(self.place.address()?, self.settings.port), self.tls.clone(), None)?;
        intake.ready();
        tcp::serve_streams(listener, self.settings.max_connections.get(), intake, &|_, stream, seat| {
            Box::pin(async move { self.attend(stream, &seat).await })
        })
        .await;
        Ok(())
    }

    async fn attend(&self, stream: Stream, seat: &Seat) -> io::Result<()> {
        let upgrade = match seat.close.run_until_cancelled(timeout(HANDSHAKE_TIMEOUT, Upgrade::read(stream))).await {
            Some(Ok(Ok(upgrade))) => upgrade,
            Some(Ok(Err(error))) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
            _ => return Ok(()),
        };
        let users =
            self.users.as_ref().filter(|_| covers(&self.settings.basic_authentication_path_spec, &upgrade.path));
        let admission = users.map_or(Admission::Granted, |users| users.admit(upgrade.authorization.as_deref()));
        let refusal = match (admission, Endpoint::find(&self.name.id, &upgrade.path)) {
            (Admission::Unknown, _) => "401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"weir\"",
            (Admission::WithoutRole, _) => "403 Forbidden",
            (Admission::Granted, None) => "404 Not Found",
            (Admission::Granted, Some(endpoint)) => {
                // A silent client may be waiting for our messages, so it does not make way.
                seat.set_silent(false);
                return converse(&endpoint, Item::new().id().to_string(), upgrade.accept().await?, &seat.close).await;
            }
        };
        upgrade.refuse(refusal).await
    }
}
