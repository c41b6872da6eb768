//! WebSocket clients and servers.

mod connect_web_socket;
mod endpoint;
mod jetty_web_socket_client;
mod jetty_web_socket_server;
mod listen_web_socket;
mod put_web_socket;
mod session;
mod users;

pub use connect_web_socket::ConnectWebSocket;
pub use jetty_web_socket_client::JettyWebSocketClient;
pub use jetty_web_socket_server::JettyWebSocketServer;
pub use listen_web_socket::ListenWebSocket;
pub use put_web_socket::PutWebSocket;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    ConnectWebSocket::DESCRIPTOR,
    JettyWebSocketClient::DESCRIPTOR,
    JettyWebSocketServer::DESCRIPTOR,
    ListenWebSocket::DESCRIPTOR,
    PutWebSocket::DESCRIPTOR,
];
