//! Security events and Cisco's messages.

use serde_json::json;

use super::Case;

pub const CASES: &[Case] = &[
    // An item is one event, so there is no large case.
    ("ParseCEF", |run| {
        if run.is_large {
            return None;
        }
        let items = run.records(["", "", ""], |rng, id| {
            format!(
                "CEF:0|Vendor|Firewall|4.2|{id}|Connection denied|5|rt=1704416523500 src=10.0.0.{} spt={} dst=10.9.8.7 \
                 dpt=443 proto=TCP act=deny cs1Label=Rule cs1=outside-in msg=Denied by the access list",
                rng.u8(..),
                rng.u16(1024..)
            )
        });
        run.pass(&items, json!({ "type": "ParseCEF" }), "success")
    }),
    ("CiscoEmblemSyslogMessageReader", |run| {
        let items = run.records(["", "\n", "\n"], |rng, id| {
            format!(
                "<166>Jun 27 2024 12:17:46 fw-1 : %ASA-session-6-302013: Built outbound TCP connection {id} for \
                 outside:10.9.8.7/443 (10.9.8.7/443) to inside:10.0.0.{}/{}",
                rng.u8(..),
                rng.u16(1024..)
            )
        });
        run.read(&items, json!("cisco"))
    }),
];
