use weir_api::prelude::*;

use crate::endpoint::{Endpoint, Live, Routes};
use crate::jetty_web_socket_server::Server;

/// Takes WebSocket connections at one path, and makes an item of each message.
///
/// WebSocket has no acknowledgements, so a crash can lose the last second of messages. While the flow is full, clients
/// are held back. Text is passed on unchecked. `PutWebSocket` sends to the clients.
///
/// Tested with Python's websockets as the client.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(text_message, "A text message.", name = "text message")]
#[route(binary_message, "A binary message.", name = "binary message")]
#[route(connected, "An empty item for each session that begins.", role = done)]
#[route(disconnected, "An empty item for each session that ends.", role = done)]
#[writes("websocket.controller.service.id", "The id of the server.")]
#[writes("websocket.endpoint.id", "The path.")]
#[writes("websocket.session.id", "The id of the connection.")]
#[writes("websocket.local.address", "Our address and port.")]
#[writes("websocket.remote.address", "The client's address and port.")]
#[writes("websocket.message.type", "`TEXT` or `BINARY`.")]
pub struct ListenWebSocket {
    /// The server.
    #[property(name = "WebSocket Server Controller Service")]
    server: Service<Server>,
    /// The path, such as `/readings`.
    #[property(name = "Server URL Path")]
    path: String,
    contents: Contents,
}

impl Build for ListenWebSocket {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if !self.path.starts_with('/') {
            return Err(Error::property("Server URL Path", "it must start with `/`"));
        }
        Ok(Task::listener(Self { contents: setup.contents(), ..self }))
    }
}

impl Listener for ListenWebSocket {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let endpoint = Endpoint {
            service: self.server.name.clone(),
            id: self.path.clone(),
            is_client: false,
            limits: self.server.limits,
            routes: Routes {
                connected: Self::CONNECTED,
                disconnected: Self::DISCONNECTED,
                text: Self::TEXT_MESSAGE,
                binary: Self::BINARY_MESSAGE,
            },
            contents: self.contents.clone(),
            intake: intake.clone().into(),
            live: Live::default(),
        };
        endpoint.register()?.run(self.server.serve(&intake)).await
    }
}
