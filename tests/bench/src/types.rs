//! Times each type by itself, on items of 200 B and on one of 100 MB.
//!
//! A case is a function that describes a flow to a [`Run`]. Each family has a file of them, named below. The readers,
//! writers and record processors that NiFi has jars for are in `records` instead.

mod flow;
mod items;
mod run;

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Options;
use crate::report::MIB;
use run::{Figure, Run};

macro_rules! families {
    ($($family:ident,)*) => {
        $(mod $family;)*
        const FAMILIES: &[&[Case]] = &[$($family::CASES),*];
    };
}

families! {
    age,
    asn1,
    aws,
    azure,
    basics,
    bytes,
    caches,
    control,
    documents,
    ebcdic,
    enrich,
    evtx,
    gcp,
    hl7,
    image,
    kafka,
    logs,
    mail,
    metering,
    modbus,
    netflow,
    opcua,
    serial,
    snmp,
    sockets,
    sparkplug,
    sql,
    system,
    text,
    transfer,
    web,
    websocket,
}

/// A name that starts with the type's, and what measures it. A size that makes no sense for it gives `None`.
type Case = (&'static str, fn(&Run) -> Option<Figure>);

/// The Markdown table, and whether every case ran.
pub fn run(options: &Options) -> (String, bool) {
    let mut table = "| Per CPU-second | 200 B: items | MB | Peak MiB | 100 MB: MB | Peak MiB |\n".to_owned();
    table += "|---|--:|--:|--:|--:|--:|\n";
    let mut is_sound = true;
    for (name, case) in FAMILIES.iter().copied().flatten().filter(|(name, _)| options.wants_case(name)) {
        let [small, large] = [false, true].map(|is_large| {
            let figure = catch_unwind(AssertUnwindSafe(|| case(&Run::new(options, is_large))));
            is_sound &= figure.is_ok();
            let Ok(Some(Figure { items, bytes, cpu, peak_rss })) = figure else {
                return [if figure.is_ok() { "" } else { "FAILED" }, "", ""].map(str::to_owned);
            };
            let rate = |count: u64| count as f64 / cpu.as_secs_f64();
            [
                format!("{:.0}", rate(items)),
                format!("{:.1}", rate(bytes) / 1e6),
                format!("{:.1}", peak_rss as f64 / MIB),
            ]
        });
        let large = if large[1].is_empty() { &large[..2] } else { &large[1..] };
        let row = format!("| {name} | {} | {} |\n", small.join(" | "), large.join(" | "));
        eprint!("{row}");
        table += &row;
    }
    (table, is_sound)
}
