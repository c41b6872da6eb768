//! The example that indexes a web log.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fs, io, thread};

use serde_json::Value;
use weir_rig::{OpenSearch, free_port};

use crate::harness::{Agent, append};

const VISITORS: [(&str, &str); 5] = [
    ("192.0.2.7", "web-de"),
    ("198.51.100.8", "web-jp"),
    ("203.0.113.9", "web-br"),
    ("2001:db8::1", "web-ke"),
    ("10.0.0.1", "web-unknown"),
];

/// The connections of a link to the server, or `None` while the link is down.
type Link = Arc<Mutex<Option<Vec<TcpStream>>>>;

fn open_link(port: u16, server: u16) -> Link {
    let (link, listener) =
        (Link::new(Some(Vec::new()).into()), TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap());
    let state = link.clone();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Some(connections) = &mut *state.lock().unwrap() else { continue };
            let server = TcpStream::connect((Ipv4Addr::LOCALHOST, server)).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            }
            connections.push(client);
        }
    });
    link
}

fn line(number: usize) -> String {
    let address = VISITORS[number % VISITORS.len()].0;
    format!(r#"{address} - - [05/Jan/2026:10:00:00 +0100] "GET /{number} HTTP/1.1" 200 512 "-" "curl/8""#)
}

#[test]
fn the_web_log_example_indexes_every_line_once_through_an_outage() {
    let (server, port, mut agent) = (OpenSearch::shared(), free_port(), Agent::new());
    let (link, log) = (open_link(port, server.port), agent.path("access.log"));
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config/examples");
    fs::copy(examples.join("web-log-to-search.yml"), agent.path("flow.yml")).unwrap();
    agent.env = vec![
        ("WEB_LOG", log.display().to_string()),
        ("COUNTRY_TABLE", examples.join("countries.mmdb").display().to_string()),
        ("SEARCH_URL", format!("http://127.0.0.1:{port}")),
    ];
    let write = |numbers: Range<usize>| append(&log, &numbers.map(|number| line(number) + "\n").collect::<String>());
    let wait_for_documents = |agent: &mut Agent, count: usize| {
        let is_complete = || server.search("web-*").matches("\"_index\"").count() >= count;
        agent.wait_until("the lines are indexed", |status| status.ledger.queued == 0 && is_complete());
    };

    write(0..500);
    agent.start();
    wait_for_documents(&mut agent, 500);

    let connections = link.lock().unwrap().take();
    connections.into_iter().flatten().for_each(|connection| drop(connection.shutdown(Shutdown::Both)));
    write(500..1000);
    agent.wait_until("the outage shows", |status| status.has_fault("no answer from"));
    agent.stop();
    append(&log, "not a request\n");
    write(1000..1500);
    agent.start();
    *link.lock().unwrap() = Some(Vec::new());
    wait_for_documents(&mut agent, 1501);
    agent.finish();

    let found: Value = serde_json::from_str(&server.search("web-*")).unwrap();
    let hits = found["hits"]["hits"].as_array().unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let indexes: BTreeMap<_, _> =
        hits.iter().map(|hit| (text(&hit["_source"]["_raw"]), text(&hit["_index"]))).collect();
    let requests = (0..1500).map(|number| (line(number), VISITORS[number % VISITORS.len()].1.to_owned()));
    assert!(indexes == requests.chain([("not a request".into(), "web-unknown".into())]).collect());
    assert_eq!(hits.len(), 1501);
    let german = &hits.iter().find(|hit| hit["_index"] == "web-de").unwrap()["_source"];
    assert_eq!([&german["verb"], &german["client"]["geo"]["country"]["name"]], ["GET", "Germany"]);
    let at_nine = r#"{"query": {"term": {"@timestamp": "2026-01-05T09:00:00Z"}}}"#;
    assert!(server.request("POST", "/web-*/_count", at_nine).starts_with(r#"{"count":1500,"#));
}
