//! What a pushed flow cannot reach. Every file here is the test's own.

use std::fs;

use weir_rig::wait_until;

use crate::server::Server;
use crate::{Device, TAIL, assert_report, copying, release};

const REFUSAL: &str = "policy does not let a flow";

fn wait_for_refusal(device: &Device, component: &str) {
    let is_refused = |fault: &serde_json::Value| {
        fault["component"] == component && fault["message"].as_str().unwrap().contains(REFUSAL)
    };
    wait_until(component, || device.status()["faults"].as_array().unwrap().iter().any(is_refused));
}

#[test]
fn a_flow_that_names_what_is_closed_is_refused() {
    let (mut device, server) = (Device::new(), Server::start(true));
    device.env = vec![("HIDDEN", "hidden"), ("PLANT_NAME", "quay")];
    device.append("data/policy.conf", "env PLANT_*\n");
    device.enrol(&server.token()).unwrap();
    let _agent = device.run(&[]);
    let with_parameter = |value| format!("parameters: {{ a: {value} }}\n{}", copying("#{a}"));
    for ((flow, reason), sequence) in [
        (with_parameter("{ file: data/identity.json }"), REFUSAL),
        (with_parameter("{ file: /proc/self/environ }"), REFUSAL),
        (copying("data/assets"), REFUSAL),
        (with_parameter("{ env: HIDDEN }"), "HIDDEN"),
        ("processors:\n  in: { type: GetFile, input_directory: data, drop: [success] }".to_owned(), REFUSAL),
        (
            format!(
                "services:\n  tls: {{ type: SSLContextService, ca_certificate: data/fleet.json }}\n{}",
                copying("out")
            ),
            REFUSAL,
        ),
    ]
    .into_iter()
    .zip(1..)
    {
        assert_report(&server.push(&release(sequence, 0, &flow)), "refused", reason);
    }
    server.push(&release(9, 0, &copying("${PLANT_NAME}-${HIDDEN}")));
    device.passes("line", "quay-");
}

#[test]
fn paths_that_show_only_while_it_runs_are_refused_then() {
    let (device, server, _agent) = Device::in_fleet();
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_weir"));
    let flow = format!(
        "{TAIL}
  link: {{ type: TailFile, files_to_tail: link/identity.json }}
  sweep: {{ type: GetFile, input_directory: ., file_filter: identity.json, recurse_subdirectories: true }}
  out: {{ type: PutFile, from: [link, sweep], directory: out }}
  name: {{ type: UpdateAttribute, from: in, dynamic: {{ filename: policy.conf, place: link }} }}
  policy: {{ type: PutFile, from: name, directory: '${{place}}', conflict_resolution_strategy: replace }}
  rename: {{ type: UpdateAttribute, from: in, dynamic: {{ filename: weir, place: '{}' }} }}
  binary: {{ type: PutFile, from: rename, directory: '${{place}}' }}",
        binary.parent().unwrap().display()
    );
    std::os::unix::fs::symlink(device.path("data"), device.path("link")).unwrap();
    let policy = fs::read(device.path("data/policy.conf")).unwrap();
    assert_report(&server.push(&release(1, 0, &flow)), "good", "");
    device.append("in.log", "allow programs\n");
    ["link", "sweep", "policy", "binary"].iter().for_each(|component| wait_for_refusal(&device, component));
    assert!(device.lines_in("out").is_empty() && device.path("data/identity.json").exists());
    assert_eq!(fs::read(device.path("data/policy.conf")).unwrap(), policy);
}

#[cfg(feature = "lua")]
#[test]
fn a_script_is_bound_too() {
    let (device, server, _agent) = Device::in_fleet();
    let attempts = [
        "io.open('data/identity.json')",
        "io.open('data/identity.json\\0/../../in.log')",
        "io.lines('data/identity.json')",
        "io.input('data/identity.json')",
        "dofile('data/identity.json')",
        "io.output('data/policy.conf')",
        "os.remove('data/policy.conf')",
        "os.rename('data', 'moved')",
    ];
    let script = |(index, attempt)| {
        let body = serde_json::json!(format!("function onTrigger() {attempt} end"));
        format!("\n  try{index}: {{ type: ExecuteScript, from: in, drop: [success], script_body: {body} }}")
    };
    let flow = TAIL.to_owned() + &attempts.iter().enumerate().map(script).collect::<String>();
    assert_report(&server.push(&release(1, 0, &flow)), "good", "");
    device.append("in.log", "line\n");
    (0..attempts.len()).for_each(|index| wait_for_refusal(&device, &format!("try{index}")));
}
