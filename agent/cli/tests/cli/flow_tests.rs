//! `weir test`.

use std::fs;
use std::net::TcpListener;

use serde_json::json;

use crate::{Desk, Finished, repository};

const FLOW: &str = r##"
parameters: { site: plant-7, token: { env: TOKEN } }
processors:
  tail: { type: TailFile, files_to_tail: in.log }
  tag: { type: UpdateAttribute, from: tail, dynamic: { site: "#{site}", key: "#{token}" }, schedule: 1 hour }
  pick: { type: EvaluateJsonPath, from: tag, destination: flowfile-attribute, dynamic: { n: $.n } }
  put: { type: PutFile, from: pick.matched, directory: out }
"##;

fn desk(flow: &str, tests: &str) -> Desk {
    let desk = Desk::with_flow(flow);
    desk.write("flow.test.yml", tests);
    desk
}

fn test(flow: &str, tests: &str) -> Finished {
    desk(flow, tests).weir(&["test", "flow.yml"])
}

fn case(body: &str) -> String {
    format!("tests:\n  it: {{ {body} }}")
}

#[track_caller]
fn assert_fails(run: &Finished, message: &str) {
    assert!(run.code == Some(1) && run.out.contains(message), "no `{message}` in:\n{}{}", run.out, run.log);
}

#[test]
fn the_tests_of_the_examples_pass() {
    let files = repository().join("config/examples").read_dir().unwrap().map(|file| file.unwrap().path());
    let flows: Vec<_> =
        files.filter_map(|it| Some(format!("{}.yml", it.to_str()?.strip_suffix(".test.yml")?))).collect();
    assert!(flows.len() >= 2);
    for flow in flows {
        assert!(Desk::new().weir(&["test", &flow]).succeeds().out.ends_with(" passed, 0 failed\n"));
    }
}

#[test]
fn a_case_passes_and_leaves_nothing_behind() {
    let desk = desk(
        FLOW,
        r#"
parameters: { site: lab }
tests:
  all checks:
    given:
      tail: [{ file: large.json }, { text: '{"n": 2.0}', count: 2, attributes: { a: b } }, oops]
    expect:
      put:
        - { file: large.json, attributes: { site: lab, key: absent-secret, a: null } }
        - { json: '{ "n": 2 }', matches: '2\.0', count: 2, attributes: { uuid: { matches: '-' } } }
      put.failure: nothing
      dead_letters: oops
  at an input, in any order:
    any_order: true
    given: { put: [ab, a] }
    expect: { put: [{ matches: a }, ab], tag: [] }
  a watched failure is no dead letter:
    given: { pick: oops }
    expect: { pick.failure: oops }
"#,
    );
    desk.write("large.json", &json!({ "n": 1, "pad": "x".repeat(1 << 20) }).to_string());
    fs::create_dir(desk.path("tmp")).unwrap();
    let run = Finished::of(desk.command(&["test", "flow.yml"]).env("TMPDIR", desk.path("tmp"))).succeeds();
    assert!(run.out.ends_with("3 passed, 0 failed\n"), "{}", run.out);
    assert!(!desk.path("out").exists() && desk.path("tmp").read_dir().unwrap().next().is_none());
}

#[test]
fn each_kind_of_difference_fails_and_is_shown() {
    for (expectation, message) in [
        ("nothing", "flow.test.yml:2: put: expected nothing, got 1 item\n    item 1: \"{\\\"n\\\":\\n1}\""),
        ("{ count: 2 }", "expected 2 items, got 1 item"),
        (r#""{\"n\":\n2}""#, "differs in line 2, column 1\n    expected \"2}\"\n    got      \"1}\""),
        (r#"{ json: '{"n": "1", "m": []}' }"#, "$.n: expected \"1\", got 1"),
        (r#"{ json: '{"n": 1, "m": []}' }"#, "$.m: expected [], got nothing"),
        ("{ json: '{} {}' }", "expected 2 JSON values, got 1"),
        ("{ matches: '^1' }", "does not match `^1`"),
        ("{ attributes: { n: 2 } }", "attribute `n`: expected \"2\", got \"1\""),
        ("{ attributes: { n: null } }", "attribute `n`: expected none, got \"1\""),
        ("{ attributes: { m: { matches: '.*' } } }", "attribute `m`: expected a match of `.*`, got none"),
        ("{ attributes: { key: x } }", "got \"<secret>\""),
    ] {
        let desk =
            desk(FLOW, &case(&format!(r#"given: {{ tail: "{{\"n\":\n1}}" }}, expect: {{ put: {expectation} }}"#)));
        assert_fails(&Finished::of(desk.command(&["test", "flow.yml"]).env("TOKEN", "hunter2")), message);
    }
    assert_fails(&test(FLOW, &case("given: { tail: oops }, expect: { put: nothing }")), "there are dead letters");
    assert_fails(&test(FLOW, &case("given: { put: [a, b] }, expect: { put: [b, a] }")), "item 2 differs");
    assert_fails(&test(FLOW, &case("any_order: true, given: { put: [a, a] }, expect: { put: [b, a] }")), "differs");
}

#[test]
fn a_mistake_in_the_test_file_is_an_error_with_its_line() {
    for (body, message) in [
        ("given: { tail: a }, expcet: { put: a }", "unknown key `expcet`; did you mean `expect`?"),
        ("given: { tail: a }, expect: { put: { txet: a } }", "did you mean `text`?"),
        ("given: { tail: a }, expect: { put: { text: null } }", "`text` has no value"),
        ("given: { tial: a }, expect: { put: a }", "no processor `tial`; did you mean `tail`?"),
        ("given: { tail: a }, expect: { pick.mached: a }", "did you mean `matched`?"),
        ("given: { tail: a }, replies: { put: gone }, expect: { put: a }", "`put` has no output `gone`"),
        ("given: { tail: { file: absent } }, expect: { put: a }", "cannot read absent"),
        ("given: { tail: { count: 2000000 } }, expect: { put: a }", "1000000 items"),
        ("given: { tail: a }, expect: { put: { json: '{' } }", "the expected JSON is faulty"),
        ("given: { tail: a }", "tests nothing"),
    ] {
        let run = test(FLOW, &case(body));
        assert_fails(&run, message);
        assert!(
            run.out.starts_with("flow.test.yml:2: error[") && run.out.ends_with("no case was run\n"),
            "{}",
            run.out
        );
    }
    assert_fails(&test(FLOW, ""), "there are no cases");
    assert_fails(&Desk::with_flow(FLOW).weir(&["test", "flow.yml"]), "flow.test.yml: error[syntax]");
    let faulty = FLOW.replace("$.n", "'$['");
    assert_fails(&test(&faulty, &case("given: { tail: a }, expect: { put: a }")), "flow.yml:6: error[invalid-value]");
}

#[test]
fn the_json_report_has_each_case() {
    let desk = Desk::with_flow(FLOW);
    let tests =
        "tests:\n  a: { given: { put: x }, expect: { put: x } }\n  b: { given: { put: x }, expect: { put: [] } }";
    desk.write("other.yml", tests);
    let run = desk.weir(&["test", "flow.yml", "other.yml", "--json"]);
    let failure = json!({ "line": 3, "message": "put: expected nothing, got 1 item", "details": ["item 1: \"x\""] });
    let cases = json!([
        { "name": "a", "line": 2, "passed": true, "failures": [] },
        { "name": "b", "line": 3, "passed": false, "failures": [failure] },
    ]);
    assert_eq!((run.code, run.json()), (Some(1), json!({ "passed": 1, "failed": 1, "errors": [], "cases": cases })));
}

#[test]
fn a_call_in_mid_flow_gets_its_reply_without_a_connection_or_its_keys() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let flow = format!(
        "processors:
  listen: {{ type: ListenHTTP, listening_port: {port} }}
  call:
    type: InvokeHTTP
    from: listen
    http_method: POST
    http_url: 'https://127.0.0.1:{port}/'
    request_username: me
    request_password: {{ file: absent.secret }}
    ssl_context_service: {{ type: SSLContextService, ca_certificate: absent.pem }}
  put: {{ type: PutFile, from: call.response, directory: out }}",
        port = server.local_addr().unwrap().port()
    );
    let body = "given: { listen: ask }, replies: { call: { attributes: { code: 200 }, response: { text: answer } } },
      expect: { call: ask, put: { text: answer, attributes: { code: 200 } } }";
    test(&flow, &case(body)).succeeds();
    let endless =
        format!("timeout: 300 ms\n{}", case("given: { call: a }, replies: { call: retry }, expect: { put: a }"));
    assert_fails(&test(&flow, &endless), "still busy after 300ms");
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}

#[test]
fn an_imported_flow_is_tested_by_its_names() {
    let flow = fs::read_to_string(repository().join("config/examples/minifi-config.yml")).unwrap();
    let body = "given: { Collect: a }, replies: { Store: [failure, success] },
      expect: { Store: [a, a], Store.success: a }";
    test(&flow, &case(body)).succeeds();
}

#[cfg(feature = "lookup")]
#[test]
fn a_service_that_would_connect_must_be_replaced() {
    let flow = "services:
  names: { type: RestLookupService, url: 'http://127.0.0.1:1/${key}', record_reader: json }
processors:
  tail: { type: TailFile, files_to_tail: in.log }
  name:
    { type: LookupRecord, from: tail, lookup_service: names, record_reader: json, record_writer: json,
      result_recordpath: /name, dynamic: { key: /id } }
  put: { type: PutFile, from: name, directory: out }";
    let tests = case(r#"given: { tail: '{"id": 7}' }, expect: { put: { matches: '"name":"boiler"' } }"#);
    assert_fails(&test(flow, &tests), "whose service `names` may connect");
    let with = |service: &str| test(flow, &format!("{tests}\nservices:\n  names: {service}"));
    with("{ type: SimpleKeyValueLookupService, dynamic: { 7: boiler } }").succeeds();
    assert_fails(&with("{ type: SimpleKeyValue }"), "flow.test.yml:4: error[unknown-type]");
}

#[cfg(feature = "lua")]
#[test]
fn a_script_runs_but_writes_no_file() {
    let flow = "processors:
  tail: { type: TailFile, files_to_tail: in.log }
  script:
    type: ExecuteScript
    from: tail
    drop: success
    script_engine: lua
    script_body: |
      function onTrigger(context, session)
        local item = session:get()
        io.open('written', 'w')
        session:transfer(item, REL_SUCCESS)
      end";
    let desk = desk(flow, &case("given: { tail: a }, expect: { script: a }"));
    let run = desk.weir(&["test", "flow.yml"]).succeeds();
    assert_eq!(desk.path("written").exists(), run.log.contains("cannot keep scripts from changing files"));
}
