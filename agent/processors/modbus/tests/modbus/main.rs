//! The Modbus processors against pymodbus.

mod fetch;
mod read;

use weir_api::Descriptor;
use weir_processors_modbus::{FetchModbusTcp, ReadModbus};
use weir_rig::{Meters, free_port};
use weir_testkit::{Delivery, Rig};

fn rig(descriptor: &'static Descriptor) -> Rig {
    Rig::new(descriptor).knowing(weir_processors_json::COMPONENTS).set("Record Writer", "json")
}

#[test]
fn both_pass_the_delivery_suite() {
    let port = free_port();
    let _meters = Meters::start("tcp", port);
    let aimed =
        |descriptor, port| rig(descriptor).set("Hostname", "127.0.0.1").set("Port", port).set("Timeout", "200 ms");
    let read = |port| {
        aimed(ReadModbus::DESCRIPTOR, port).set("Registers", "name,address\na,40001").set("Poll Interval", "50 ms")
    };
    let fetch = |port| aimed(FetchModbusTcp::DESCRIPTOR, port).dynamic("a", "400000").set("schedule", "50 ms");
    std::thread::scope(|scope| {
        scope.spawn(|| Delivery::poller(port, read).run());
        Delivery::poller(port, fetch).run();
    });
}
