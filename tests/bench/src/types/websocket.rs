//! The family `websocket`.

use serde_json::{Value, json};
use weir_rig::{PythonServer, free_port, python_program, wait_for_port};

use super::Case;

fn client(server: &PythonServer, path: &str) -> Value {
    let uri = format!("ws://127.0.0.1:{}{path}", server.port);
    json!({ "type": "JettyWebSocketClient", "websocket_uri": uri, "max_binary_message_size": "1 GB" })
}

fn connect(client: Value, dropped: &[&str]) -> Value {
    json!({ "type": "ConnectWebSocket", "websocket_client_controller_service": client, "websocket_client_id": "a", "drop": dropped })
}

pub const CASES: &[Case] = &[
    ("ConnectWebSocket", |run| {
        let (server, count) = (PythonServer::websockets(&[]), if run.is_large { 1 } else { run.scaled(200_000) });
        let client = client(&server, &format!("/flood?{count},{}", run.item_size()));
        run.receive(connect(client, &["text message"]), "binary message", count, || ())
    }),
    ("ListenWebSocket", |run| {
        let (port, count) = (free_port(), if run.is_large { 1 } else { run.scaled(200_000) });
        let listen = json!({
            "type": "ListenWebSocket", "server_url_path": "/", "drop": ["text message"],
            "websocket_server_controller_service": { "type": "JettyWebSocketServer", "port": port, "max_binary_message_size": "1 GB" },
        });
        run.receive(listen, "binary message", count, || {
            wait_for_port(port);
            let script = format!(
                "from websockets.sync.client import connect\nwith connect('ws://127.0.0.1:{port}/', proxy=None) as server:\n \
                 for _ in range({count}): server.send(b'x' * {})",
                run.item_size()
            );
            assert!(python_program("python").args(["-c", &script]).status().expect("Python starts").success());
        })
    }),
    ("PutWebSocket", |run| {
        let server = PythonServer::websockets(&[]);
        let link = connect("client".into(), &["text message", "binary message"]);
        let put = json!({ "type": "PutWebSocket", "websocket_controller_service_id": "client", "websocket_endpoint_id": "a" });
        let beside = json!({ "services": { "client": client(&server, "/") }, "processors": { "link": link } });
        run.beside(beside).pass(&run.text(), put, "success")
    }),
];
