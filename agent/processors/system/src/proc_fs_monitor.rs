mod report;
mod sample;

use std::path::Path;
use std::time::{Instant, SystemTime};

use nix::unistd::{SysconfVar, sysconf};
use weir_api::policy::{self, Access};
use weir_api::prelude::*;
use weir_expr::json::Json;

use self::report::{Members, Report, whole};
use self::sample::Sample;
use crate::interfaces;

const ROOT: &str = "/proc";

/// Reports the use of the device's processors, disks, networks and memory, and its processes, as JSON.
///
/// The sections are `CPU`, `Disk`, `Network`, `Process` and `Memory`; one that the kernel does not offer is left out.
/// Times are in hundredths of a second, and memory is in bytes. Unlike in MiNiFi C++, `IOs in progress` is never divided
/// by the time.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "A report for each run.")]
#[writes("mime.type", "`application/json`.")]
pub struct ProcFsMonitor {
    /// The shape of the report.
    #[property(default = "JSON")]
    output_format: Format,
    /// Its layout.
    #[property(default = "Pretty")]
    output_compactness: Layout,
    /// The most decimals that a rate has.
    #[property(name = "Round to decimal places")]
    decimals: Option<u8>,
    /// Totals or rates.
    #[property(default = "Absolute")]
    result_type: Figures,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Format {
    /// Only the sections.
    #[choice(name = "JSON")]
    Json,
    /// A log record with the sections as its `Body`, and the time, the device's name and its addresses.
    #[choice(name = "OpenTelemetry")]
    OpenTelemetry,
}

#[derive(Choice, Clone, Copy)]
enum Layout {
    /// One line.
    Compact,
    /// Indented.
    Pretty,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Figures {
    /// The kernel's totals.
    Absolute,
    /// Rates since the last run, so the first report has only `Memory`. Shares under `CPU` go from 0 to 1, in spite of
    /// their names, and the `CPU%` of a process is 100 for each core.
    Relative,
}

impl Build for ProcFsMonitor {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        policy::check(Path::new(ROOT), Access::Read).map_err(Error::fatal)?;
        Ok(Task::source(Monitor { settings: self, last: Sample::default(), taken: Instant::now() }))
    }
}

struct Monitor {
    settings: ProcFsMonitor,
    last: Sample,
    taken: Instant,
}

fn log_record(body: Members) -> Result<Members> {
    let mut by_interface = Members::new();
    for (name, address) in interfaces::addresses()? {
        let address = Json::String(address.to_string().into());
        match by_interface.iter_mut().find(|(other, _)| *other == name) {
            Some((_, Json::Array(addresses))) => addresses.push(address),
            _ => by_interface.push((name.into(), Json::Array(vec![address]))),
        }
    }
    let name = Json::String(weir_expr::read_host_name().into());
    let resource = vec![("host.hostname".into(), name), ("host.ip".into(), Json::Object(by_interface))];
    Ok(vec![
        ("Name".into(), Json::String("PerformanceData".into())),
        ("Timestamp".into(), whole(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs())),
        ("Resource".into(), Json::Object(resource)),
        ("Body".into(), Json::Object(body)),
    ])
}

impl Source for Monitor {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let (now, taken) = blocking(|| (Sample::take(Path::new(ROOT)), Instant::now())).await;
        if now.memory.is_empty() && now.processors.is_empty() {
            return Err(Error::unavailable("cannot read /proc/stat or /proc/meminfo"));
        }
        let ProcFsMonitor { output_format, output_compactness, decimals, result_type } = self.settings;
        let before = (result_type == Figures::Relative).then_some((&self.last, (taken - self.taken).as_secs_f64()));
        let page_size = sysconf(SysconfVar::PAGE_SIZE).ok().flatten().map_or(4096, |size| size as u64);
        let sections = Report { now: &now, before, decimals, page_size }.sections();
        let report = Json::Object(if output_format == Format::Json { sections } else { log_record(sections)? });
        let mut item = Item::new();
        item.write_content(|out| match output_compactness {
            Layout::Compact => report.write(out),
            Layout::Pretty => report.write_pretty(out),
        });
        item.set("mime.type", "application/json");
        intake.push(item, ProcFsMonitor::SUCCESS);
        (self.last, self.taken) = (now, taken);
        Ok(Progress::CaughtUp)
    }
}
