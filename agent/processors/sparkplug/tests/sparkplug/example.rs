//! The example flow, from the meters to the host.

use weir_rig::{Cable, Meters};
use weir_testkit::Running;

use crate::Site;

#[test]
fn the_metering_example_reports_each_meter_once_and_then_only_changes() {
    let (mut site, cable) = (Site::new(), Cable::new());
    let meters = Meters::start("rtu", cable.far().display());
    site.set_state(true, 1);
    let flow = include_str!("../../../../../config/examples/metering.yml")
        .replace("/dev/ttyUSB0", cable.near().to_str().unwrap())
        .replace("ssl://broker.example.com", &site.uri())
        .replace("poll_interval: 5 sec", "poll_interval: 50 ms")
        .replace("window: 1 min", "window: 200 ms");
    let families = [
        weir_processors_json::COMPONENTS,
        weir_processors_metering::COMPONENTS,
        weir_processors_modbus::COMPONENTS,
        weir_processors_sparkplug::COMPONENTS,
    ];
    let agent = Running::flow(&flow, &families.concat());
    let has = |messages: &[String], kind: &str, text: &str| {
        messages.iter().any(|message| message.starts_with(kind) && message.contains(text))
    };
    let messages = site.wait(|new| {
        has(new, "DDATA/gateway-7/main", "voltage/mean=230.1") && has(new, "DDATA/gateway-7/pump", "energy/last=70.0")
    });
    assert!(has(&messages, "DBIRTH/gateway-7/pump", "frequency/max:Double=49.98,engUnit=Hz"), "{messages:#?}");

    let polled = meters.requests().len();
    agent.wait_until("more windows have passed", |_| meters.requests().len() > polled + 60);
    meters.set_dead(2, true);
    let messages = site.wait(|new| has(new, "DDEATH/gateway-7/pump", ""));
    assert_eq!(messages.concat().matches("voltage/mean=230.1").count(), 1, "{messages:#?}");
}
