//! Writing a flow in weir's own YAML.

use weir_flow::{Flow, Meaning, Origin};

use crate::valid;

fn printed(flow: &Flow) -> String {
    let dialect = if let Origin::Known(dialect) = flow.origin { Some(dialect) } else { None };
    weir_flow::print(flow, dialect, &|_, _| Meaning::Unknown)
}

#[test]
fn every_native_setting_is_written_as_it_was_read() {
    let text = r###"name: all
dialect: cpp
agent:
  quota: 1536 KB
  dead_letter_quota: 1 B
  threads: 2
  stop_timeout: 90 sec
parameters:
  a: { env: CARGO_PKG_NAME }
  b: { secret: "${x}" }
variables:
  v: 1
process_groups:
  inner: { parameters: { a: 2 } }
services:
  s:
    type: S
    id: 1
processors:
  a:
    type: T
    id: 2
    process_group: inner
    disabled: true
    schedule: { cron: "0 * * * * *", rules: quartz }
    dead_end: z
    x: "#{a}"
  b:
    type: U
    from:
      - a
      - output: [a.x, b.y]
        id: 3
        priority: high
        expiration: 2 days
        max_count: 4
        max_size: 5 GB
        prioritizers: [newest_first, priority_attribute]
        drop_empty: true
    schedule: 1500 ms
    tasks: 6
    penalty: 7 min
    yield: 8 ns
    retry: { relationships: f, count: 9, backoff: yield, max_backoff: 1 hours }
    drop: [f, g]
    script: |
      one

        two
    dynamic: { type: "##{a}" }
"###;
    assert_eq!(printed(&valid(text)), text);
}

#[test]
fn any_text_survives_as_a_name_or_a_value() {
    let pieces = [
        "a", "B", "0", " ", "\n", "\r", "\t", ":", "#", "-", ".", "'", "\"", "\\", "{", "]", ",", "|", "~", "null",
        "é", "\u{85}", "\u{a0}", "\u{2028}", "\0", "😀",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut text =
        || serde_json::Value::from(String::from_iter((0..random.usize(0..7)).map(|_| random.choice(pieces).unwrap())));
    for _ in 0..1000 {
        let [first, second, key, value] = [text(), text(), text(), text()];
        let (flow, findings) = crate::read(&format!(
            r#"{{"flowContents": {{"variables": {{{key}: {value}}}, "processors": [
                {{"identifier": "1", "name": {first}, "type": "T", "properties": {{{key}: {value}}}}},
                {{"identifier": "2", "name": {second}, "type": "T"}}],
              "connections": [{{"source": {{"id": "1"}}, "destination": {{"id": "2"}}, "selectedRelationships": ["a"]}}]}}}}"#
        ));
        // Now and then the value refers to a parameter.
        let Some(flow) = flow.filter(|_| findings.is_empty()) else { continue };
        let native = printed(&flow);
        let again = valid(&native);
        assert_eq!(crate::properties(&again), crate::properties(&flow), "{native}");
        assert_eq!(again.groups[0].variables, flow.groups[0].variables, "{native}");
        assert_eq!((again.connections[0].from[0].processor, printed(&again)), (0, native));
    }
}

#[test]
fn namesakes_keep_their_own_services_and_parameters() {
    let group = |n: u8| {
        format!(
            "{{ name: g, Parameter Context Name: c{n}, Controller Services: [{{ id: s{n}, name: tls, class: S }}],
    Processors: [{{ id: p{n}, name: p, class: T, Properties: {{ A: tls, B: '#{{x}}' }} }}] }}"
        )
    };
    let context = |n: u8| format!("{{ name: c{n}, Parameters: [{{ name: x, value: {n} }}] }}");
    let (contexts, groups) = ([1, 2].map(context).join(", "), [1, 2].map(group).join(", "));
    let flow =
        valid(&printed(&valid(&format!("Connections:\nParameter Contexts: [{contexts}]\nProcess Groups: [{groups}]"))));
    for (index, processor) in flow.processors.iter().enumerate() {
        let (it, number) = (&processor.component, (index + 1).to_string());
        assert_eq!(flow.find_service(it.group, &it.properties[0].value.text), Some(index));
        assert_eq!((&it.id, &it.properties[1].value.text), (&format!("p{number}"), &number));
    }
}
