//! The sections of `config.yml` that configure the agent itself.

use super::{Reader, fields, finish};
use crate::fields::{Fields, count, one_of};
use crate::values::read_variable_files;
use crate::yaml::Node;
use crate::{Kind, Place, Source, parse_duration};

/// Sections that tune parts of the Java agent for which weir has its own store.
pub const JAVA_SECTIONS: &[&str] = &[
    "FlowFile Repository",
    "Content Repository",
    "Provenance Repository",
    "Component Status Repository",
    "NiFi Properties Overrides",
];

/// The key to its encrypted values that a `config.yml` itself holds.
pub fn stated_key(root: &Node) -> Option<Source> {
    let key = root.get("Security Properties")?.get("Sensitive Props")?.text_of("key")?;
    Some(Source::Secret(key.to_owned()))
}

impl Reader<'_, '_> {
    pub fn settings(&mut self, top: &mut Fields) {
        let (flow, findings) = (&mut *self.flow, &mut *self.findings);
        top.value("MiNiFi Config Version", |text| one_of(text, &[("1", ()), ("2", ()), ("3", ())]), findings);
        if let Some(mut controller) = top.section("Flow Controller", findings) {
            flow.name = controller.text("name", findings).map(|name| name.value.to_owned());
            controller.skip(&["id"]);
            finish(controller, findings);
        }
        if let Some(mut core) = top.section("Core Properties", findings) {
            flow.agent.stop_timeout = core.value("flow controller graceful shutdown period", parse_duration, findings);
            if let Some(files) = core.text("variable registry properties", findings) {
                flow.variable_files = files.value.split(',').map(|file| file.trim().to_owned()).collect();
                read_variable_files(flow, self.values.context, files.line, findings);
            }
        }
        let of_installation =
            self.values.context.home.and_then(|it| it.get("nifi.flowcontroller.graceful.shutdown.period"));
        flow.agent.stop_timeout =
            flow.agent.stop_timeout.or(of_installation.and_then(|text| parse_duration(text).ok()));
        self.note_tuning(top);
    }

    fn note_tuning(&mut self, top: &mut Fields) {
        let sections: Vec<_> = JAVA_SECTIONS.iter().filter_map(|section| top.take(section)).collect();
        for section in &sections {
            // The Java agent refuses such a file, so it is damaged.
            let mut fields = fields(&section.value, &format!("`{}`", section.key), None, self.findings);
            if let Some(mut swap) = fields.section("Swap", self.findings) {
                swap.value("threshold", count::<u64>, self.findings);
            }
        }
        if let Some(first) = sections.first() {
            let names = sections.iter().map(|section| section.key.as_str()).collect::<Vec<_>>().join("`, `");
            let message = format!("weir keeps its own store in the data directory, so these have no effect: `{names}`");
            self.findings.note(Kind::Ignored, Place::line(first.line), message);
        }
    }
}
