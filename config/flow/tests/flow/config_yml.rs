//! MiNiFi's `config.yml`.

use weir_flow::{Dialect, Origin};

use crate::{properties, refused, valid};

const HEAD: &str = "MiNiFi Config Version: 3\n";
const JAVA_STYLE: &str = "class: org.apache.nifi.T, scheduling strategy: TIMER_DRIVEN, scheduling period: 1 sec";

#[test]
fn the_keys_tell_which_agent_a_file_is_for() {
    for (processor, rest, origin) in [
        (JAVA_STYLE, "", Origin::Unknown),
        (JAVA_STYLE, "Content Repository: { always sync: false }", Origin::LikelyJava),
        ("class: T", "Content Repository: { always sync: false }", Origin::Known(Dialect::Cpp)),
    ] {
        assert_eq!(valid(&format!("{HEAD}Processors: [{{ id: a, {processor} }}]\n{rest}")).origin, origin);
    }
}

#[test]
fn funnels_and_ports_become_one_queue_before_the_processor() {
    let flow = valid(&format!(
        "{HEAD}Processors: [{{ id: a, class: T }}, {{ id: b, class: T }}]
Funnels: [{{ id: funnel }}]
Connections:
  - {{ id: c1, source id: a, source relationship names: [x], destination id: funnel }}
  - {{ id: c2, source id: b, source relationship name: y, destination id: funnel }}
  - {{ id: c3, source id: funnel, destination id: port }}
Process Groups:
  - Input Ports: [{{ id: port }}]
    Processors: [{{ id: c, class: T }}]
    Connections: [{{ id: c4, source id: port, destination id: c, max work queue size: 5 }}]"
    ));
    let [queue] = &flow.connections[..] else { panic!("{flow:?}") };
    assert_eq!((queue.id.as_deref(), queue.to, queue.max_count), (Some("c4"), Some(2), Some(5)));
    let feeders: Vec<_> = queue.from.iter().map(|it| (it.processor, it.relationship.as_deref())).collect();
    assert_eq!(feeders, [(0, Some("x")), (1, Some("y"))]);
}

#[test]
fn a_context_s_own_parameters_come_before_inherited_ones() {
    let flow = valid(&format!(
        "{HEAD}Parameter Contexts:
  - {{ name: base, Inherited Parameter Contexts: [site], Parameters: [{{ name: p, value: 1 }}, {{ name: q, value: 2 }}] }}
  - {{ name: site, Inherited Parameter Contexts: [base], Parameters: [{{ name: p, value: 3 }}] }}
Parameter Context Name: site
Processors: [{{ class: T, Properties: {{ X: '#{{p}}#{{q}}', Unset: ~, Listed: [{{ value: v }}] }} }}]"
    ));
    assert_eq!(properties(&flow), [("X", "32"), ("Listed", "v")]);
}

#[test]
fn faults_are_named() {
    for (line, cause) in [
        ("Connections: [{ source name: Tial, source relationship name: x, destination name: Tail }]", "mean `Tail`?"),
        ("Connections: [{ source name: Tail, destination name: Tail }]", "carries nothing"),
        ("Funnels: [{ id: a }]", "used twice"),
        ("Parameter Context Name: none", "no parameter context `none`"),
    ] {
        refused(&format!("{HEAD}Processors: [{{ id: a, name: Tail, class: T }}]\n{line}"), 3, cause);
    }
}

#[test]
fn a_cycle_of_funnels_is_refused() {
    let links = "{ source id: f, destination id: a }, { source id: f, destination id: f }";
    let text = format!("{HEAD}Processors: [{{ id: a, class: T }}]\nFunnels: [{{ id: f }}]\nConnections: [{links}]");
    refused(&text, 4, "cycle");
}

#[test]
fn the_connected_ports_of_a_remote_group_become_processors() {
    let text = format!(
        "{HEAD}Security Properties: {{ truststore: trust.jks }}
Remote Process Groups:
  - {{ name: NiFi, url: 'https://nifi/nifi', yield period: 3 sec, proxy host: not-for-raw, proxy port: '',
      Input Ports: [{{ id: unused }}, {{ id: in, name: Up, batch size: {{ count: 5 }} }}],
      Output Ports: [{{ id: out, use compression: false }}, {{ id: idle }}] }}
Connections: [{{ id: c, source id: out, source relationship names: [''], destination id: in }}]"
    );
    let flow = valid(&text);
    let types: Vec<_> = flow.processors.iter().map(|it| it.component.type_name.as_str()).collect();
    assert_eq!(types, ["PutSiteToSite", "GetSiteToSite"]);
    let expected = [
        ("URL", "https://nifi/nifi"),
        ("Peer Penalty", "3 sec"),
        ("Batch Count", "5"),
        ("Port", "in"),
        ("Fallback Port Name", "Up"),
        ("Use Compression", "true"),
        ("SSL Context Service", "SSL-Context-Service"),
    ];
    assert_eq!(properties(&flow), expected);
    assert_eq!((flow.connections[0].from[0].processor, flow.connections[0].to), (1, Some(0)));
}
