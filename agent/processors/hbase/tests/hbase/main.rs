//! PutHBaseCell against a real HBase, and against peers that are none.

mod cells;
mod cluster;
mod faults;
mod labels;
mod peers;
mod regions;
mod settings;

use weir_processors_hbase::{HBase2ClientService, PutHBaseCell};
use weir_testkit::Rig;

const SERVICE: &str = "HBase Client Service";

/// Puts each item into `f:q` of the row that its attribute `row` names.
fn putting(table: &str) -> Rig {
    let column = [("Column Family", "f"), ("Column Qualifier", "q")];
    Rig::new(PutHBaseCell::DESCRIPTOR).set("Table Name", table).set("Row Identifier", "${row}").set_all(&column)
}

/// Gives the processor a service with these properties and dynamic properties.
fn served(rig: Rig, properties: &[(&str, &str)], dynamic: &[(&str, &str)]) -> Rig {
    rig.service(SERVICE, HBase2ClientService::DESCRIPTOR, properties).service_dynamic(SERVICE, dynamic)
}
