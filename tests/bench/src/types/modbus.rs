//! Modbus. An answer has at most 250 bytes, so there is no large case.

use serde_json::{Value, json};
use weir_rig::{Meters, free_port};

use super::Case;
use super::run::{Figure, Run};

fn poll(run: &Run, mut processor: Value) -> Option<Figure> {
    let port = (!run.is_large).then(free_port)?;
    let _meters = Meters::start("tcp", port);
    (processor["hostname"], processor["port"], processor["record_writer"]) =
        ("127.0.0.1".into(), port.into(), "json".into());
    run.receive(processor, "success", run.scaled(5_000), || ())
}

pub const CASES: &[Case] = &[
    ("ReadModbus", |run| {
        let registers = "name,address,type,scale\nvolts,40001,uint16,0.1\nangle,40002,int16,1";
        poll(
            run,
            json!({ "type": "ReadModbus", "registers": registers, "devices": "1,2,3,4,5", "poll_interval": "1 ms" }),
        )
    }),
    ("FetchModbusTcp", |run| {
        poll(
            run,
            json!({ "type": "FetchModbusTcp", "dynamic": { "all": "holding-register:0[20]" }, "schedule": "1 ms" }),
        )
    }),
];
