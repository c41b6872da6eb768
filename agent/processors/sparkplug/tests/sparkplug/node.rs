use weir_processors_sparkplug::PublishSparkplug;
use weir_testkit::{Delivery, Rig};

use crate::Site;

fn rig(uri: &str) -> Rig {
    let settings = [("Broker URI", uri), ("Group ID", "plant"), ("Edge Node ID", "gw"), ("Record Reader", "json")];
    Rig::new(PublishSparkplug::DESCRIPTOR)
        .knowing(weir_processors_json::COMPONENTS)
        .set_all(&settings)
        .set("Historical After", "1 hour")
}

fn birth(number: u8) -> String {
    format!("NBIRTH/gw #0 bdSeq:Int64={number} Node Control/Rebirth:Boolean=false")
}

fn volts(time: u32, value: &str) -> String {
    format!(r#"{{"device":"m","name":"v","time":{time},"value":{value}}}"#)
}

#[test]
fn a_node_is_born_is_born_again_and_dies() {
    let mut site = Site::new();
    let mut agent = rig(&site.uri()).start();
    agent.feed(r#"{"device":"m","name":"v","time":1,"value":1.5,"unit":"V"} {"name":"up","time":2,"value":-7}"#);
    let node = |number| format!("{} up:Int64=-7@2", birth(number));
    site.expect(&[&node(0), "DBIRTH/gw/m #1 v:Double=1.5@1,engUnit=V", "DDATA/gw/m #2 v=1.5@1", "NDATA/gw #3 up=-7@2"]);
    agent.feed(volts(3, "2"));
    site.expect(&["DDATA/gw/m #4 v=2.0@3"]);
    site.ask("rebirth", "gw");
    site.expect(&["NCMD/gw Node Control/Rebirth:Boolean=true", &node(0), "DBIRTH/gw/m #1 v:Double=2.0@3,engUnit=V"]);
    agent.feed(volts(4, r#""off""#));
    site.expect(&[&node(0), "DBIRTH/gw/m #1 v:String=off@4,engUnit=V", "DDATA/gw/m #2 v=off@4"]);
    agent.settle();
    agent.restart();
    agent.feed(volts(5, r#""on""#));
    site.expect(&[
        "NDEATH/gw bdSeq:Int64=0",
        &node(1),
        "DBIRTH/gw/m #1 v:String=on@5,engUnit=V",
        "DDATA/gw/m #2 v=on@5",
    ]);
    agent.settle();
    drop(agent);
    site.expect(&["NDEATH/gw bdSeq:Int64=1"]);
}

#[test]
fn a_device_dies_while_it_has_no_good_reading() {
    let mut site = Site::new();
    let agent = rig(&site.uri()).input(volts(1, "true")).start();
    site.expect(&[&birth(0), "DBIRTH/gw/m #1 v:Boolean=true@1", "DDATA/gw/m #2 v=true@1"]);
    agent.feed(volts(2, r#"null,"quality":"no-answer""#));
    site.expect(&["DDATA/gw/m #3 v=null@2,Quality=0", "DDEATH/gw/m #4"]);
    agent.feed(volts(3, r#"null,"quality":"no-answer""#));
    agent.feed(volts(4, "false"));
    site.expect(&["DBIRTH/gw/m #5 v:Boolean=false@4", "DDATA/gw/m #6 v=false@4,Quality=192"]);
}

#[test]
fn data_waits_for_the_primary_host_and_is_then_historical() {
    let mut site = Site::new();
    site.set_state(false, 5);
    let agent = rig(&site.uri())
        .set("Primary Host ID", "scada")
        .set("Historical After", "1 ms")
        .input(volts(1, "1") + &volts(2, "2"))
        .start();
    agent.wait_for_fault("the primary host is not online");
    assert_eq!(site.ask("messages", ""), "");
    site.set_state(true, 10);
    let messages = site.wait(|new| new.iter().any(|message| message.ends_with("v=2@2,Quality=192")));
    assert!(messages[messages.len() - 2].ends_with("v=1@1,historical v=2@2,historical"), "{messages:#?}");
    site.seen = messages.len();

    site.set_state(false, 9);
    agent.feed(volts(3, "3"));
    assert!(site.wait(|new| !new.is_empty())[0].contains("v=3@3"), "the death of an earlier host is ignored");
    agent.wait_for("success", 2);
    site.set_state(false, 10);
    site.wait(|new| new.iter().any(|message| message == "NDEATH/gw bdSeq:Int64=0"));
    agent.feed(volts(4, "4"));
    site.set_state(true, 11);
    assert!(site.wait(|new| new.iter().any(|message| message.contains("v=4@4"))).contains(&birth(1)));
}

#[test]
fn a_large_item_arrives_whole_and_sequence_numbers_wrap() {
    let mut site = Site::new();
    let record = |index| format!(r#"{{"device":"d{}","name":"n","time":1000,"value":{index}}}"#, index / 40 % 2);
    let out = rig(&site.uri()).input((0..12_000).map(record).collect::<String>()).run();
    assert_eq!(out.routes(), ["success"]);
    let messages = site.wait(|new| new.last().is_some_and(|last| last.starts_with("NDEATH")));
    for (index, message) in messages[..messages.len() - 1].iter().enumerate() {
        assert!(message.contains(&format!(" #{} ", index % 256)), "{message}");
    }
    let values = messages.iter().flat_map(|message| message.split(' ')).filter_map(|word| word.strip_prefix("n="));
    assert!(values.map(|value| value.parse::<u32>().unwrap()).eq(0..12_000));
}

#[test]
fn nothing_of_a_bad_item_is_sent() {
    let mut site = Site::new();
    let bad = volts(1, "1") + r#"{"device":"a/#","name":"v","time":1,"value":1}"#;
    let out = rig(&site.uri()).input(&bad).input("{").run();
    assert_eq!(out.texts("failure"), [&bad, "{"]);
    assert!(out.on("failure")[0].attribute("record.error.message").contains("is not an id"));
    assert!(!site.wait(|new| new.iter().any(|message| message.starts_with("NDEATH"))).concat().contains("gw/m"));
    assert!(rig("tcp://a").set("Group ID", "a+").problems().contains("is not an id"));
}

#[test]
fn passes_the_delivery_suite() {
    let site = Site::new();
    let rig =
        |port| rig(&format!("tcp://127.0.0.1:{port}")).set("Connection Timeout", "1 sec").set("Keep Alive", "1 sec");
    let data = || site.ask("messages", "").split('|').filter(|message| message.starts_with("DDATA")).collect();
    Delivery::sink(site.broker.port, rig, data).message(|marker| volts(1, &format!("\"{marker}\""))).run();
}
