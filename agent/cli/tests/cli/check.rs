//! How `weir check` reports.

use serde_json::json;

use crate::{Desk, Finished, closed_pipe};

const MISSPELT: &str = "processors:
  send:
    type: InvokeHTTP
    http_url: http://localhost/
    socket_read_timeuot: 5 s
";

#[test]
fn a_person_sees_the_line_the_cause_and_a_suggestion() {
    let checked = Desk::with_flow(MISSPELT).weir(&["check", "flow.yml"]);
    let expected = "flow.yml:5: error[unknown-property]: send: InvokeHTTP has no property `socket_read_timeuot`; \
                    did you mean `socket_read_timeout`?\n     5 |     socket_read_timeuot: 5 s\n";
    assert!(checked.out.contains(expected), "{}", checked.out);
    assert_eq!(checked.code, Some(1));
}

#[test]
fn a_script_gets_json_even_for_a_missing_file() {
    let desk = Desk::with_flow("processors:\n  a: { type: TialFile }");
    let message = "weir has no type `TialFile`; did you mean `TailFile`?";
    let expected =
        json!({ "severity": "error", "kind": "unknown-type", "component": "a", "line": 2, "message": message });
    assert_eq!(desk.weir(&["check", "flow.yml", "--json"]).json(), json!([expected]));
    let missing = desk.weir(&["check", "absent.yml", "--json"]);
    assert_eq!((missing.code, &missing.json()[0]["kind"]), (Some(1), &json!("syntax")));
}

#[test]
fn an_invalid_flow_fails_even_if_nobody_reads_the_report() {
    let desk = Desk::with_flow(MISSPELT);
    assert_eq!(Finished::of(desk.command(&["check", "flow.yml"]).stdout(closed_pipe())).code, Some(1));
}

#[test]
fn no_form_of_report_shows_a_secret() {
    for faulty in [
        "request_password: hunter2, colour: red",
        "request_pasword: hunter2",
        "request_password: abc,hunter2",
        "request_password:hunter2",
        "request_password: [hunter2]",
        "request_password: \"hunter2",
        "proxy_port: { env: SECRET }",
        "proxy_port: { file: secret }",
        "proxy_port: '#{hidden}'",
        "proxy_type: { env: SECRET }",
        "ssl_context_service: { env: SECRET }",
        "request_header_attributes_pattern: '(#{hidden}'",
        "request_user_agent: '${#{hidden}:nonesuch()}'",
        "dynamic: { Authorization: 'Bearer hunter2 ${a:nonesuch()}' }",
        "dynamic: { X-Site: hunter2 }, colour: red",
        "http_url: 'htp://me:hunter2@localhost/'",
        "http_url: 'http://localhost:port/?key=hunter2'",
    ] {
        let url = if faulty.contains("http_url") { "" } else { "http_url: 'http://localhost/', " };
        let desk = Desk::with_flow(&format!(
            "parameters: {{ hidden: {{ env: SECRET }} }}\nprocessors:\n  a: {{ type: InvokeHTTP, {url}{faulty} }}"
        ));
        desk.write("secret", "hunter2\n");
        for form in [&["check", "flow.yml"][..], &["check", "flow.yml", "--json"]] {
            let Finished { code, out, log } = Finished::of(desk.command(form).env("SECRET", "hunter2"));
            assert!(code == Some(1) && !out.contains("hunter2") && !log.contains("hunter2"), "{faulty}: {out}{log}");
        }
    }
}
