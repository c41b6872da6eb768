//! Apache's own flows, run with their addresses and paths changed to loopback and temporary directories, both as they
//! are and converted.

use std::fs;

use weir_rig::{Mosquitto, free_port, wait_for_port, wait_until};
use weir_testkit::corpus;

use crate::harness::{Agent, Subscriber};

/// Each path that the flows name, and what takes its place in the agent's directory.
const PATHS: [(&str, &str); 6] = [
    ("/tmp/input", "in"),
    ("/tmp/getfile_dir", "in"),
    ("/tmp/out_dir", "out"),
    ("/tmp/test_file.log", "in/a"),
    ("./logs/minifi-app.log", "in/a"),
    ("test.log", "in/a"),
];

/// Starts each flow in each form with `content` in the file `in/a`, and stops it once `watch` returns.
fn run(flows: &[&str], addresses: &[(&str, String)], content: &str, mut watch: impl FnMut(&mut Agent)) {
    for (flow, converts) in flows.iter().flat_map(|flow| [(flow, false), (flow, true)]) {
        let Some(file) = corpus(&format!("flows/{flow}")) else { return };
        println!("{flow}, converted: {converts}");
        let mut agent = Agent::new();
        let paths = PATHS.map(|(path, name)| (path, agent.path(name).display().to_string()));
        let changes = paths.iter().chain(addresses);
        let text = changes.fold(fs::read_to_string(file).unwrap(), |text, (old, new)| text.replace(old, new));
        fs::write(agent.path("flow.yml"), text).unwrap();
        agent.arguments = vec!["--dialect", if flow.starts_with("minifi-cpp") { "cpp" } else { "java" }];
        if converts {
            agent.convert();
        }
        fs::create_dir(agent.path("in")).unwrap();
        fs::write(agent.path("in/a"), content).unwrap();
        agent.start();
        watch(&mut agent);
        agent.stop();
        assert_eq!(agent.status().ledger.dead_lettered, 0);
    }
}

fn wait_for_log(agent: &Agent, text: &str) {
    wait_until(&format!("the log says {text}"), || agent.process().log().contains(text));
}

#[test]
fn files_are_copied() {
    let content = "x".repeat(1 << 20);
    run(&["minifi-cpp/getfile_putfile_config.yml", "minifi-cpp/getfile_putfile_config.json"], &[], &content, |agent| {
        wait_until("the copy is whole", || fs::read_to_string(agent.path("out/a")).is_ok_and(|copy| copy == content));
    });
}

#[test]
fn a_tailed_file_has_the_item_boundaries_of_each_agent() {
    let cpp = ["minifi-cpp/tailfile_config.yml", "minifi-cpp/tailfile_config.json", "minifi-cpp/TestTailFileCron.yml"];
    let java = ["minifi-java/MiNiFiTailLogAttribute.yml", "minifi-java/MiNiFiTailLogAttribute.json"];
    for (flows, items, attribute) in [(&cpp[..], 3, "absolute.path"), (&java, 1, "tailfile.original.path")] {
        run(flows, &[], "1\n2\n3\n", |agent| {
            wait_for_log(agent, attribute);
            assert_eq!(agent.status().ledger.accepted, items);
        });
    }
}

#[test]
fn attributes_are_set_and_routed_across_groups() {
    run(&["minifi-cpp/TestProcessGroup.yml"], &[], "", |agent| wait_for_log(agent, "test_attribute"));
}

#[test]
fn a_downloaded_definition_runs_with_its_service() {
    run(&["nifi/Generate_and_Update.json"], &[], "", |agent| {
        agent.wait_until("items reach the end", |status| status.ledger.dropped() + status.ledger.delivered > 0);
    });
}

#[test]
fn files_are_published_to_a_broker() {
    let broker = Mosquitto::new(100);
    let subscriber = Subscriber::new(&broker);
    let addresses = [("127.0.0.1:1883", format!("127.0.0.1:{}", broker.port)), ("testtopic", "plant/out".to_owned())];
    let mut sent = 0;
    run(&["minifi-cpp/mqtt_config.yml", "minifi-cpp/mqtt_config.json"], &addresses, "reading", |_| {
        sent += 1;
        wait_until("the message arrives", || subscriber.text() == "reading\n".repeat(sent));
    });
}

#[test]
fn remote_process_groups_deliver_to_a_site() {
    let ports = "4222cd3a-746e-3497-abd0-b7695faa750c, ac0e798c-0158-1000-0588-cda9b944e011";
    let listen = format!("listening_port: '#{{port}}', raw_port: {}, input_ports: '{ports}'", free_port());
    let site = Agent::running(&[
        &format!("site: {{ type: ListenSiteToSite, {listen} }}"),
        "keep: { type: PutFile, from: site, directory: '#{dir}/out', conflict_resolution_strategy: replace }",
    ]);
    wait_for_port(site.port);
    let addresses =
        ["127.0.0.1:8080", "nifi:8080", "localhost:8080"].map(|it| (it, format!("127.0.0.1:{}", site.port)));
    let flows = [
        "minifi-cpp/site_to_site_config.yml",
        "minifi-cpp/site_to_site_config.json",
        "minifi-cpp/site_to_site_config.nifi.schema.json",
        "minifi-java/SimpleTailFileToRPG-v1.yml",
        "minifi-java/SimpleTailFileToRPG-v2.yml",
    ];
    run(&flows, &addresses, "reading\n", |_| {
        let mut kept = None;
        wait_until("the site has the item", || {
            let mut files = fs::read_dir(site.path("out")).into_iter().flatten().map(|entry| entry.unwrap());
            kept = files.find(|file| !file.file_name().to_string_lossy().starts_with('.')).map(|file| file.path());
            kept.is_some()
        });
        assert_eq!(fs::read_to_string(kept.as_ref().unwrap()).unwrap(), "reading\n");
        fs::remove_file(kept.unwrap()).unwrap();
    });
}
