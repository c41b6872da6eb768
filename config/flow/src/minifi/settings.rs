//! The sections of `config.yml` that configure the agent itself.

use super::{finish, is_clear_text, unsupported};
use crate::fields::{Fields, count, one_of};
use crate::{Component, Findings, Flow, Kind, Place, Property, Severity, Value, parse_duration};

/// Sections that tune parts of the Java agent for which weir has its own store.
pub const JAVA_SECTIONS: &[&str] = &[
    "FlowFile Repository",
    "Content Repository",
    "Provenance Repository",
    "Component Status Repository",
    "NiFi Properties Overrides",
];

/// The id by which flows refer to the service made of `Security Properties`.
pub const IMPLICIT_SSL_SERVICE: &str = "SSL-Context-Service";

pub fn read(top: &mut Fields, flow: &mut Flow, findings: &mut Findings) {
    top.value("MiNiFi Config Version", |text| one_of(text, &[("1", ()), ("2", ()), ("3", ())]), findings);
    if let Some(mut controller) = top.section("Flow Controller", findings) {
        flow.name = controller.text("name", findings).map(|name| name.value.to_owned());
        controller.skip(&["id", "version"]);
        finish(controller, findings);
    }
    if let Some(mut core) = top.section("Core Properties", findings) {
        flow.agent.stop_timeout = core.value("flow controller graceful shutdown period", parse_duration, findings);
        if let Some(entry) = core.take("variable registry properties") {
            let instead = "set the variables in the environment";
            unsupported(Place::line(entry.line), "`variable registry properties`", instead, findings);
        }
    }
    note_tuning(top, findings);
    for section in ["Reporting Tasks", "Provenance Reporting"] {
        if let Some(entry) = top.take(section) {
            unsupported(Place::line(entry.line), &format!("`{section}`"), "remove the section", findings);
        }
    }
    if let Some(security) = top.section("Security Properties", findings) {
        flow.services.extend(ssl_service(security, findings));
    }
}

fn note_tuning(top: &mut Fields, findings: &mut Findings) {
    let sections: Vec<_> = JAVA_SECTIONS.iter().filter_map(|section| top.take(section)).collect();
    for section in &sections {
        // The Java agent refuses such a file, so it is damaged.
        let mut fields = Fields::of(&section.value, &format!("`{}`", section.key), None, findings);
        if let Some(mut swap) = fields.section("Swap", findings) {
            swap.value("threshold", count::<u64>, findings);
        }
    }
    if let Some(first) = sections.first() {
        let names = sections.iter().map(|section| section.key.as_str()).collect::<Vec<_>>().join("`, `");
        let message = format!("weir keeps its own store in the data directory, so these have no effect: `{names}`");
        findings.add(Severity::Note, Kind::Ignored, Place::line(first.line), message);
    }
}

fn ssl_service(mut security: Fields, findings: &mut Findings) -> Option<Component> {
    let mut service = Component {
        id: IMPLICIT_SSL_SERVICE.to_owned(),
        name: "Security Properties".to_owned(),
        line: security.line,
        type_name: "StandardSSLContextService".to_owned(),
        type_line: security.line,
        implicit: true,
        ..Component::default()
    };
    for (key, name) in [
        ("keystore", "Keystore Filename"),
        ("keystore type", "Keystore Type"),
        ("keystore password", "Keystore Password"),
        ("key password", "Key Password"),
        ("truststore", "Truststore Filename"),
        ("truststore type", "Truststore Type"),
        ("truststore password", "Truststore Password"),
        ("ssl protocol", "TLS Protocol"),
    ] {
        let Some(text) = security.text(key, findings) else { continue };
        service.incomplete |= !is_clear_text(key, text.value, Place::line(text.line), findings);
        let value = Value::plain(text.value);
        service.properties.push(Property { name: name.to_owned(), line: text.line, value, dynamic: false });
    }
    security.skip(&["Sensitive Props"]);
    finish(security, findings);
    (!service.properties.is_empty()).then_some(service)
}
