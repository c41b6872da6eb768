use weir_api::prelude::*;
use weir_api::{ErrorKind, Property};

use crate::manager::{Asking, Device, Manager, ManagerProperties, Operation};
use crate::message::Version;
use crate::pdu::{Binding, GET, GET_BULK, GET_NEXT, Pdu, named_objects, write_bindings};
use crate::value::{Oid, Value};

const MOST_VALUES: usize = 10_000;
const MOST_BYTES: usize = 2 * 1024 * 1024;
const BULK: i64 = 20;
const TOO_BIG: i64 = 1;
const NO_SUCH_NAME: i64 = 2;

/// Reads values from a device into attributes: on its schedule, or for each input.
///
/// Beside `OID`, each attribute `snmp$OID` of an input names an object. A walk may bring 10,000 values of 2 MiB in all.
/// Bytes that are not printable UTF-8 are written as `0a:1b`, and time ticks as `2 days, 3:04:05.06`. While a device is
/// silent or refuses the user, an input waits and a poll makes no item.
///
/// Tested against Net-SNMP's snmpd, except for 3DES, which that lacks.
#[derive(Processor)]
#[processor(name = "GetSNMP", input = optional)]
#[route(success, "The values were read.")]
#[route(failure, "The device reports an error or lacks an object, or a walk found nothing.")]
#[writes("snmp$OID$SYNTAX", "Each value. The syntax is its tag, such as 2 for an integer and 4 for a string.")]
#[writes("snmp$errorStatus", "For GET, the answer's status; also as `snmp$errorStatusText`, with `snmp$errorIndex`.")]
#[writes("snmp$type", "For GET, the kind of the answer; also as `snmp$typeString`.")]
#[writes("snmp$requestID", "For GET, the id of the request.")]
#[writes("snmp$textualOid", "For GET, the value of `Textual OID`.")]
pub struct GetSnmp {
    #[property(flatten)]
    manager: ManagerProperties,
    /// The objects to read, or the roots of the walks, in numbers and separated by commas.
    #[property(name = "OID", alias = "snmp-oid")]
    oids: Vec<Oid>,
    /// What is read.
    #[property(name = "SNMP Strategy", alias = "SNMP strategy (GET/WALK)", default = "GET")]
    strategy: Strategy,
    /// A name for the object, which is only passed on.
    #[property(name = "Textual OID", alias = "snmp-textual-oid")]
    label: Option<String>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Strategy {
    /// The objects themselves, in one request.
    #[choice(name = "GET")]
    Get,
    /// All that lies below them.
    #[choice(name = "WALK")]
    Walk,
}

impl Build for GetSnmp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let Self { manager, oids, strategy, label } = self;
        if oids.is_empty() && !setup.has_input() {
            return Err(Error::property("OID", "it is required without an input"));
        }
        let asking =
            Asking { manager: Manager::new(manager)?, operation: Reading { oids, strategy, label }, last: None };
        Ok(if setup.has_input() { Task::sink(asking) } else { Task::source(asking) })
    }
}

struct Reading {
    oids: Vec<Oid>,
    strategy: Strategy,
    label: Option<String>,
}

impl Source for Asking<Reading> {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let mut item = Item::new();
        match self.perform(&mut item).await {
            Ok(()) => intake.push(item, GetSnmp::SUCCESS),
            Err(error) if error.kind() == ErrorKind::Invalid => intake.reject(item, error),
            Err(error) => return Err(Error::unavailable(error)),
        }
        Ok(Progress::CaughtUp)
    }
}

impl Operation for Reading {
    const SUCCESS: Route = GetSnmp::SUCCESS;

    async fn perform(&self, manager: &Manager, device: &mut Device, item: &mut Item) -> Result<()> {
        let named = named_objects(item).map(|(oid, ..)| Oid::parse(oid).map_err(Error::invalid));
        let mut oids = named.chain(self.oids.iter().cloned().map(Ok)).collect::<Result<Vec<_>>>()?;
        oids.sort();
        oids.dedup();
        if oids.is_empty() {
            return Err(Error::invalid("no attribute `snmp$OID` names an object"));
        }
        if self.strategy == Strategy::Walk {
            let mut found = Vec::new();
            for root in &oids {
                walk(manager, device, root, &mut found).await?;
            }
            write_bindings(&found, item);
            return if found.is_empty() { Err(Error::invalid("the device has nothing below the OID")) } else { Ok(()) };
        }
        let answer =
            manager.ask(device, Pdu::new(GET, oids.into_iter().map(|oid| (oid, Value::NULL)).collect())).await?;
        answer.describe(item);
        self.label.iter().for_each(|label| item.set("snmp$textualOid", label));
        answer.check_status()?;
        match answer.bindings.iter().find(|(_, value)| value.is_absent()) {
            Some((oid, value)) => Err(Error::invalid(format_args!("the device reports {} for {oid}", value.text()))),
            None => Ok(()),
        }
    }
}

async fn walk(manager: &Manager, device: &mut Device, root: &Oid, found: &mut Vec<Binding>) -> Result<()> {
    let (mut last, mut is_bulk) = (root.clone(), manager.version != Version::V1);
    let size_of = |(oid, value): &Binding| oid.0.len() + value.bytes.len();
    let mut size: usize = found.iter().map(size_of).sum();
    loop {
        let (kind, index) = if is_bulk { (GET_BULK, BULK) } else { (GET_NEXT, 0) };
        let answer = manager.ask(device, Pdu { index, ..Pdu::new(kind, vec![(last.clone(), Value::NULL)]) }).await?;
        if is_bulk && (answer.status == TOO_BIG || answer.bindings.is_empty()) {
            is_bulk = false;
            continue;
        }
        if answer.status == NO_SUCH_NAME {
            return Ok(());
        }
        answer.check_status()?;
        if answer.bindings.is_empty() {
            return Err(Error::invalid("the device answered without a value"));
        }
        for binding in answer.bindings {
            if binding.1.is_absent() || !binding.0.0.starts_with(&root.0) {
                return Ok(());
            }
            if binding.0 <= last {
                return Err(Error::invalid(format_args!("the device's OIDs do not increase after {last}")));
            }
            size += size_of(&binding);
            if found.len() == MOST_VALUES || size > MOST_BYTES {
                return Err(Error::invalid("the walk brings over 10,000 values or 2 MiB; name a deeper OID"));
            }
            last.clone_from(&binding.0);
            found.push(binding);
        }
    }
}
