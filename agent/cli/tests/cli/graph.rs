//! `weir graph`.

use crate::{Desk, Finished, repository};

const AWKWARD: &str = r#"
processors:
  'a"] -> b [x="\N &amp; <b>`#1`</b>': { type: SomeLaterType, password: { file: absent } }
  end: { type: PutFile, from: 'a"] -> b [x="\N &amp; <b>`#1`</b>.x|"y' }
"#;

#[test]
fn a_flow_is_drawn_without_its_secrets() {
    let flow = repository().join("config/examples/mqtt-to-http.yml");
    let expected = r#"flowchart LR
    n0["sensors<br>ConsumeMQTT"]
    n1["sort<br>RouteOnAttribute"]
    n2["bundle<br>MergeContent"]
    n3["uplink<br>InvokeHTTP"]
    n0 --> n1
    n1 -->|"unmatched"| n2
    n1 -->|"alarm, high priority"| n3
    n2 -->|"merged"| n3
"#;
    assert_eq!(Desk::new().weir(&["graph", flow.to_str().unwrap()]).succeeds().out, expected);
}

#[test]
fn names_stay_text_in_mermaid() {
    let drawn = Desk::with_flow(AWKWARD).weir(&["graph", "flow.yml"]).succeeds().out;
    let node = "n0[\"a#34;#93; #45;#62; b #91;x#61;#34;#92;N #38;amp#59; #60;b#62;#96;#35;1#96;#60;#47;b#62;<br>";
    assert!(drawn.contains(node) && drawn.ends_with("n0 -->|\"x#124;#34;y\"| n1\n"), "{drawn}");
}

#[test]
fn graphviz_shows_names_as_they_are() {
    let desk = Desk::with_flow(AWKWARD);
    desk.write("flow.dot", &desk.weir(&["graph", "flow.yml", "--format", "dot"]).succeeds().out);
    let laid_out = Finished::of(weir_rig::command("dot").arg("-Tjson").arg(desk.path("flow.dot"))).succeeds().json();
    let texts = |list: &str| {
        let steps = laid_out[list].as_array().unwrap().iter().flat_map(|it| it["_ldraw_"].as_array().unwrap());
        Vec::from_iter(steps.filter_map(|step| step["text"].as_str()))
    };
    assert_eq!(texts("objects"), [r#"a"] -> b [x="\N &amp; <b>`#1`</b>"#, "SomeLaterType", "end", "PutFile"]);
    assert_eq!(texts("edges"), ["x|\"y"]);
}

#[test]
fn a_broken_flow_is_not_drawn() {
    let desk = Desk::with_flow("processors:\n  a: { type: PutFile, from: b }");
    desk.weir(&["graph", "flow.yml"]).fails_with("flow.yml:2: error[wiring]: a: there is no processor `b`");
}

#[test]
fn an_imported_flow_is_drawn_even_if_it_cannot_run() {
    let flow = std::fs::read_to_string(repository().join("config/examples/minifi-config.yml")).unwrap();
    let drawn =
        Desk::with_flow(&flow.replace("/var/spool/weir/out", "enc{00}")).weir(&["graph", "flow.yml"]).succeeds();
    assert!(drawn.out.contains("Store<br>PutFile") && drawn.out.ends_with("n1 -->|\"failure\"| n1\n"), "{}", drawn.out);
    assert!(drawn.log.contains("is encrypted"), "{}", drawn.log);
}
