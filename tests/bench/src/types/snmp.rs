//! The family `snmp`.

use std::net::UdpSocket;
use std::time::Duration;

use serde_json::{Value, json};
use weir_rig::{Snmpd, free_port, wait_until};

use super::Case;

/// Version 2c, for the community `public`, with one string.
const INFORM: &[u8] = b"\x30\x29\x02\x01\x01\x04\x06public\xA6\x1C\x02\x01\x01\x02\x01\x00\x02\x01\x00\
    \x30\x11\x30\x0F\x06\x08\x2B\x06\x01\x02\x01\x01\x05\x00\x04\x03hot";

fn asking(kind: &str, agent: &Snmpd) -> Value {
    json!({ "type": kind, "snmp_agent_hostname": "127.0.0.1", "snmp_agent_port": agent.port, "snmp_community": "private" })
}

pub const CASES: &[Case] = &[
    ("GetSNMP", |run| {
        let agent = Snmpd::start("");
        run.pass(&run.text().with(json!({ "snmp$1.3.6.1.2.1.1.5.0": "x" })), asking("GetSNMP", &agent), "success")
    }),
    ("SetSNMP", |run| {
        let agent = Snmpd::start("");
        run.pass(&run.text().with(json!({ "snmp$1.3.6.1.2.1.1.5.0": "pump" })), asking("SetSNMP", &agent), "success")
    }),
    ("ListenTrapSNMP", |run| {
        let (port, count) = (free_port(), (!run.is_large).then(|| run.scaled(10_000))?);
        run.receive(json!({ "type": "ListenTrapSNMP", "snmp_manager_port": port }), "success", count, || {
            let socket = UdpSocket::bind("127.0.0.1:0").expect("a loopback port is free");
            socket.set_read_timeout(Some(Duration::from_secs(1))).expect("the time-out is set");
            let inform = || socket.send_to(INFORM, ("127.0.0.1", port)).and_then(|_| socket.recv(&mut [0; 64])).is_ok();
            (0..count).for_each(|_| wait_until("the inform is acknowledged", inform));
        })
    }),
];
