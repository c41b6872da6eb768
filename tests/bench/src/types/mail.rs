//! The family `mail`.

use serde_json::json;
use weir_rig::{PythonServer, free_port, python_program, wait_for_port};

use super::Case;

pub const CASES: &[Case] = &[
    ("ListenSMTP", |run| {
        let (port, count) = (free_port(), if run.is_large { 1 } else { run.scaled(5_000) });
        let listen = json!({ "type": "ListenSMTP", "listening_port": port, "smtp_maximum_message_size": "1 GB" });
        run.receive(listen, "success", count, || {
            wait_for_port(port);
            let script = format!(
                "import smtplib\nclient = smtplib.SMTP('127.0.0.1', {port}, 'bench')\n\
                 for _ in range({count}): client.sendmail('a@x', 'b@x', (b'x' * 98 + b'\\r\\n') * {})",
                run.item_size() / 100
            );
            assert!(python_program("python").args(["-c", &script]).status().expect("Python starts").success());
        })
    }),
    ("PutEmail", |run| {
        let server = PythonServer::aiosmtpd(&[]);
        let put = json!({
            "type": "PutEmail", "smtp_hostname": "127.0.0.1", "smtp_port": server.port,
            "From": "a@example.com", "to": "b@example.com",
        });
        run.pass(&run.text(), put, "success")
    }),
];
