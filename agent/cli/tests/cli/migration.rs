//! Moving from MiNiFi: `weir convert`, `--minifi-home` and the report of `weir check`.

use std::fs;

use weir_testkit::corpus;

use crate::Desk;

/// Moves the files of `in` to `out`, named by a variable and a parameter.
const FLOW: &str = r##"{
  "encodingVersion": {"majorVersion": 2},
  "parameterContexts": [{"name": "site", "parameters": [{"name": "to", "value": "out"}]}],
  "rootGroup": {
    "parameterContextName": "site", "variables": {"site": "north"},
    "controllerServices": [{"name": "spare", "type": "org.example.Unheard"}],
    "processors": [
      {"identifier": "1", "name": "get", "type": "org.apache.nifi.GetFile", "properties": {"Input Directory": "in"}},
      {"identifier": "2", "name": "put", "type": "org.apache.nifi.PutFile", "scheduledState": "ENABLED",
       "autoTerminatedRelationships": ["success", "failure"],
       "properties": {"Directory": "#{to}/${site}", "Colour": "red"}}],
    "connections": [
      {"identifier": "3", "source": {"id": "1"}, "destination": {"id": "2"}, "selectedRelationships": ["success"]}]}}"##;

fn with_installation(flow: &str) -> Desk {
    let desk = Desk::new();
    ["minifi/conf", "minifi/in"].iter().for_each(|folder| fs::create_dir_all(desk.path(folder)).unwrap());
    desk.write("minifi/conf/bootstrap.conf", "nifi.minifi.flow.config=./conf/flow.json.gz");
    desk.write("minifi/conf/flow.json.raw", flow);
    desk.write("minifi/in/a", "reading");
    desk
}

#[test]
fn an_installation_runs_with_its_relative_paths() {
    let desk = with_installation(FLOW);
    desk.weir(&["run", "--minifi-home", "minifi", "--data-dir", "data", "--until-idle"]).succeeds();
    assert_eq!(fs::read_to_string(desk.path("minifi/out/north/a")).unwrap(), "reading");
    assert!(desk.path("data").exists());
}

#[test]
fn what_waits_before_a_disabled_processor_is_delivered_by_the_converted_flow() {
    let desk = with_installation(&FLOW.replace("ENABLED", "DISABLED"));
    let run = ["run", "--minifi-home", "minifi", "--data-dir", "data"];
    let agent = weir_rig::Process::spawn(&mut desk.command(&run), &desk.path("log"));
    weir_rig::wait_until("the file is taken", || !desk.path("minifi/in/a").exists());
    assert!(agent.end(weir_rig::Signal::SIGTERM).success() && !desk.path("minifi/out").exists());

    let native = desk.weir(&["convert", "--minifi-home", "minifi"]).succeeds().out;
    desk.write("flow.yml", &native.replace("disabled: true", "disabled: false"));
    desk.weir(&[&run[..], &["flow.yml", "--until-idle"]].concat()).succeeds();
    assert_eq!(fs::read_to_string(desk.path("minifi/out/north/a")).unwrap(), "reading");
}

#[test]
fn the_report_says_what_runs_what_differs_and_what_is_dropped() {
    let report = with_installation(FLOW).weir(&["check", "--minifi-home", "minifi"]).succeeds().out;
    let table = "In weir:
  get    GetFile  runs
  put    PutFile  runs, differs (line 11), drops data (line 10)
  spare  Unheard  not in use
";
    assert!(report.contains(table), "{report}");
    let lacking = with_installation(&FLOW.replace("GetFile", "GetOdd")).weir(&["check", "--minifi-home", "minifi"]);
    assert!(lacking.code == Some(1) && lacking.out.contains("GetOdd   cannot run (line 8)"), "{}", lacking.out);
}

#[test]
fn a_processor_cannot_run_without_its_service() {
    let desk = Desk::with_flow(
        "imported: true\ndialect: java\nservices: { tls: { type: Unheard } }
processors: { web: { type: ListenHTTP, listening_port: 1, ssl_context_service: tls, drop: success } }",
    );
    let report = desk.weir(&["check", "flow.yml"]).out;
    assert!(report.contains("ListenHTTP  cannot run without tls"), "{report}");
}

#[test]
fn a_conversion_keeps_secrets_where_they_are() {
    let desk = Desk::with_flow(
        "processors: { a: { type: InvokeHTTP, Remote URL: 'http://localhost/', request_password: { file: secret } } }",
    );
    desk.write("secret", "hunter2");
    let native = desk.weir(&["convert", "flow.yml"]).succeeds().out;
    assert!(native.contains("http_url: ") && native.contains("/secret") && !native.contains("hunter2"), "{native}");
    fs::remove_file(desk.path("secret")).unwrap();
    assert_eq!(desk.weir(&["convert", "flow.yml"]).succeeds().out, native);
}

#[test]
fn a_malformed_flow_is_not_converted() {
    let converted = Desk::with_flow(&FLOW.replace(r#"{"id": "2"}"#, r#"{"id": "9"}"#)).weir(&["convert", "flow.yml"]);
    converted.fails_with("flow.yml:13: error[wiring]: nothing has the id `9`");
    assert_eq!(converted.out, "");
}

#[test]
fn values_that_nifi_encrypted_are_read_with_its_key() {
    let Some(flow) = corpus("flows/nifi/with-connection.json.gz") else { return };
    let (desk, flow) = (Desk::new(), flow.to_str().unwrap());
    desk.write("key", "nifi-system-tests\n");
    let complains = |more: &[&str]| desk.weir(&[&["check", flow], more].concat()).out.contains("`File Size`");
    assert!(complains(&[]) && !complains(&["--secrets-key", "key"]));
}
