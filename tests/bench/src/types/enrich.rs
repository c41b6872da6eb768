//! The family `enrich`.

use serde_json::json;
use weir_rig::{Dnsmasq, whois_server};

use super::Case;

pub const CASES: &[Case] = &[
    ("QueryDNS", |run| {
        let server = Dnsmasq::start(&["--txt-record=a.test,known"]);
        let query = json!({
            "type": "QueryDNS", "dns_servers": format!("127.0.0.1:{}", server.port), "lookup_value": "a.test", "drop": ["not found"],
        });
        run.pass(&run.text(), query, "found")
    }),
    ("QueryWhois", |run| {
        let query = json!({
            "type": "QueryWhois", "whois_server": "127.0.0.1", "whois_server_port": whois_server(|_| "known".to_owned()),
            "lookup_value": "192.0.2.1", "drop": ["not found"],
        });
        run.pass(&run.text(), query, "found")
    }),
];
