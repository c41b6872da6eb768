use std::future::pending;

use tokio::time::sleep;
use weir_api::prelude::*;
use weir_net::Stream;
use weir_processors_http::shared::{NEVER_HEADERS, is_token, one_line};
use weir_websocket::WebSocket;

use crate::endpoint::{Endpoint, Live, Routes};
use crate::jetty_web_socket_client::{Client, Target};
use crate::session::converse;

const TARGET: &str = "target.1";

/// Keeps a WebSocket to a server open, and makes an item of each message.
///
/// It connects again whenever the session ends. WebSocket has no acknowledgements, so a crash can lose the last second
/// of messages. While the flow is full, the server is held back. `PutWebSocket` sends to the server.
///
/// With an input, it waits for an item, which gives the URI its attributes; each attribute `header.NAME` is sent as a
/// header. A further item replaces the connection. Unlike in NiFi, the latest that worked outlasts a restart, and the
/// id of the session is the client's, so that queued items still find it.
///
/// Tested against Python's websockets.
#[derive(Processor)]
#[processor(input = optional, serial)]
#[route(text_message, "A text message.", name = "text message")]
#[route(binary_message, "A binary message.", name = "binary message")]
#[route(connected, "An empty item for each session that begins.", role = done)]
#[route(disconnected, "An empty item for each session that ends.", role = done)]
#[route(success, "An input with which a connection was made.", role = done)]
#[route(failure, "An input with which none could be made.")]
#[writes("websocket.controller.service.id", "The id of the client service.")]
#[writes("websocket.endpoint.id", "The client's id.")]
#[writes("websocket.session.id", "The client's id too.")]
#[writes("websocket.local.address", "Our address and port.")]
#[writes("websocket.remote.address", "The server's address and port.")]
#[writes("websocket.message.type", "`TEXT` or `BINARY`.")]
pub struct ConnectWebSocket {
    /// Where and how to connect.
    #[property(name = "WebSocket Client Controller Service")]
    client: Service<Client>,
    /// The name by which `PutWebSocket` finds this connection.
    #[property(name = "WebSocket Client Id")]
    id: String,
    contents: Contents,
    state: State,
    has_input: bool,
}

impl Build for ConnectWebSocket {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if !setup.has_input() {
            setup.remove_route(Self::SUCCESS);
            setup.remove_route(Self::FAILURE);
        }
        Ok(Task::listener(Self {
            contents: setup.contents(),
            state: setup.state(),
            has_input: setup.has_input(),
            ..self
        }))
    }
}

impl Listener for ConnectWebSocket {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let endpoint = Endpoint {
            service: self.client.name.clone(),
            id: self.id.clone(),
            is_client: true,
            limits: self.client.limits,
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
        let endpoint = endpoint.register()?;
        let mut target = if self.has_input { self.state.get(TARGET)? } else { Some(self.target_of(&Item::new())?) };
        let (stopping, mut socket) = (intake.stopping(), None);
        if target.is_none() {
            intake.ready();
        }
        while !stopping.is_cancelled() {
            let replaced = stopping.child_token();
            let keep = async {
                let Some(target) = &target else { return };
                while let Some(opened) = match socket.take() {
                    Some(socket) => Some(Ok(socket)),
                    None => replaced.run_until_cancelled(self.client.open(target)).await,
                } {
                    let session = async {
                        let socket = opened?;
                        intake.ready();
                        Result::<()>::Ok(converse(&endpoint, self.id.clone(), socket, &replaced).await?)
                    };
                    session.await.unwrap_or_else(|error| intake.report(error));
                    replaced.run_until_cancelled(sleep(self.client.pause)).await;
                }
            };
            let replace = async {
                let next = stopping.run_until_cancelled(self.next_connection(&intake)).await;
                replaced.cancel();
                next
            };
            (target, socket) = tokio::join!(keep, replace).1.unzip();
        }
        Ok(())
    }
}

impl ConnectWebSocket {
    fn target_of(&self, item: &Item) -> Result<Target> {
        let mut headers = Vec::new();
        for (attribute, value) in item.stored_attributes().iter() {
            let Some(name) = attribute.strip_prefix("header.") else { continue };
            if !is_token(name) || NEVER_HEADERS.iter().any(|ours| ours.eq_ignore_ascii_case(name)) {
                return Err(Error::invalid(format_args!("the attribute {attribute:?} cannot give a header")));
            }
            headers.push((name.to_owned(), one_line(value)));
        }
        Ok((self.client.uri.text(item)?.into_owned(), headers))
    }

    /// Waits for an input with which a connection can be made.
    async fn next_connection(&self, intake: &Intake) -> (Target, WebSocket<Stream>) {
        if !self.has_input {
            return pending().await;
        }
        loop {
            let mut session = intake.inputs().await;
            let Some(item) = session.take(1).pop() else { continue };
            let opened = async {
                let target = self.target_of(&item)?;
                self.client.open(&target).await.map(|socket| (target, socket))
            };
            match opened.await {
                Ok(connection) => {
                    self.state.set(TARGET, &connection.0);
                    session.send(item, Self::SUCCESS);
                    session.commit();
                    return connection;
                }
                Err(error) => session.fail(item, Error::invalid(error)),
            }
            session.commit();
            tokio::task::yield_now().await;
        }
    }
}
