use weir_api::Property;
use weir_api::prelude::*;

use crate::ber::OCTETS;
use crate::manager::{Asking, Device, Manager, ManagerProperties, Operation};
use crate::pdu::{Binding, Pdu, SET, named_objects};
use crate::value::{Oid, Value};

/// Writes an item's attributes `snmp$OID` and `snmp$OID$SYNTAX` to a device, in one request.
///
/// The syntax is 2 (integer), 4 (string, the default), 5 (null), 6 (OID), 64 (IP address), 65 (counter), 66 (gauge), 67
/// (time ticks), 68 (opaque, as `0a:1b`) or 70 (64-bit counter). While the device is silent or refuses the user, the
/// item waits; a request whose answer was lost is sent again.
///
/// Unlike in NiFi, the item goes on with its content and attributes, and a value that does not fit its syntax fails the
/// item rather than being left out.
///
/// Tested against Net-SNMP's snmpd, except for 3DES, which that lacks.
#[derive(Processor)]
#[processor(name = "SetSNMP")]
#[route(success, "The device took the values.", role = done)]
#[route(failure, "The item has no valid values, or the device refused them.")]
#[writes("snmp$OID$SYNTAX", "Each value, as the device repeats it.")]
#[writes("snmp$errorStatus", "The answer's status; also as `snmp$errorStatusText`, with `snmp$errorIndex`.")]
#[writes("snmp$type", "The kind of the answer; also as `snmp$typeString`.")]
#[writes("snmp$requestID", "The id of the request.")]
pub struct SetSnmp {
    #[property(flatten)]
    manager: ManagerProperties,
}

impl Build for SetSnmp {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::sink(Asking { manager: Manager::new(self.manager)?, operation: Writing, last: None }))
    }
}

struct Writing;

impl Operation for Writing {
    const SUCCESS: Route = SetSnmp::SUCCESS;

    async fn perform(&self, manager: &Manager, device: &mut Device, item: &mut Item) -> Result<()> {
        let mut bindings = named_objects(item).map(binding).collect::<Result<Vec<_>>>()?;
        // An earlier answer repeats a value under a name with its syntax.
        let mut seen = std::collections::BTreeSet::new();
        bindings.retain(|(oid, value)| seen.insert((oid.clone(), value.tag, value.bytes.clone())));
        if bindings.is_empty() {
            return Err(Error::invalid("no attribute `snmp$OID` gives a value"));
        }
        let answer = manager.ask(device, Pdu::new(SET, bindings)).await?;
        answer.describe(item);
        answer.check_status()
    }
}

fn binding((oid, syntax, text): (&str, Option<&str>, &str)) -> Result<Binding> {
    let value = syntax.map_or(Ok(OCTETS), str::parse).ok().and_then(|tag| Value::parse(tag, text));
    let unfit =
        || Error::invalid(format_args!("the value for {oid} does not fit the syntax {}", syntax.unwrap_or_default()));
    Ok((Oid::parse(oid).map_err(Error::invalid)?, value.ok_or_else(unfit)?))
}
