//! RFC 5424 messages from servers and network equipment.

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Event, address, pick, popular};

const USERS: &[&str] = &["root", "deploy", "admin", "backup", "müller", "оператор"];
const NOTES: &[&str] = &["pressure above limit", "door \"B2\" open", "Überhitzung am Lager", "温度が上限を超えました"];

pub fn record(rng: &mut Rng, time: Timestamp, number: usize) -> Event {
    let Event { line, delivered } = event(rng, time, number);
    let delivered = delivered.map(|fields| {
        let field = |name: &str| Some(&fields[format!("syslog.{name}")]).filter(|value| *value != "-");
        let priority: u8 = field("priority").and_then(Value::as_str).and_then(|text| text.parse().ok()).unwrap_or(0);
        let meta = json!({ "meta": { "sequenceId": (number + 1).to_string(), "language": "en" } });
        json!({
            "priority": priority.to_string(), "severity": (priority % 8).to_string(),
            "facility": (priority / 8).to_string(), "version": "1", "timestamp": time.as_millisecond(),
            "hostname": field("hostname"), "body": field("msg"), "appName": field("app_name"),
            "procid": field("proc_id"), "messageid": field("msg_id"),
            "structuredData": field("structured_data").map(|_| meta),
        })
    });
    Event { line, delivered }
}

pub fn event(rng: &mut Rng, time: Timestamp, number: usize) -> Event {
    let priority = rng.u8(..192).to_string();
    let time = format!("{time:.6}");
    let host = format!("{}-{:02}.example.net", pick(rng, &["gw", "switch", "plc", "db"]), popular(rng, 40));
    let (peer, port) = (address(rng, 2_000), rng.u16(1024..));
    let (app, id, message) = match rng.u8(..5) {
        0 => ("sshd", "AUTH", format!("Accepted publickey for {} from {peer} port {port} ssh2", pick(rng, USERS))),
        1 => (
            "firewall",
            "DROP",
            format!(
                "IN=eth0 OUT= SRC={peer} DST=10.0.7.1 LEN={} TTL={} PROTO=TCP SPT={port} DPT=443",
                rng.u16(40..1500),
                rng.u8(32..)
            ),
        ),
        2 => ("systemd", "-", format!("Started session-{number}.scope - Session of User {}.", pick(rng, USERS))),
        3 => ("scada", "ALARM", format!("line {}: {} ({:.2})", rng.u8(1..9), pick(rng, NOTES), rng.f32() * 100.0)),
        _ => (
            "dhcpd",
            "-",
            format!("DHCPACK on 10.0.{}.{} to {:012x} via eth1", rng.u8(..8), rng.u8(2..), rng.u64(..1 << 48)),
        ),
    };
    let process = if app == "firewall" { "-".to_owned() } else { (300 + popular(rng, 30_000)).to_string() };
    let data =
        if rng.u8(..3) == 0 { format!(r#"[meta sequenceId="{}" language="en"]"#, number + 1) } else { "-".into() };
    Event {
        line: format!("<{priority}>1 {time} {host} {app} {process} {id} {data} {message}"),
        delivered: Some(json!({
            "syslog.priority": priority, "syslog.timestamp": time, "syslog.hostname": host, "syslog.app_name": app,
            "syslog.proc_id": process, "syslog.msg_id": id, "syslog.structured_data": data, "syslog.msg": message,
        })),
    }
}
