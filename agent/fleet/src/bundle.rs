//! The debug bundle. It has the flow in outline only, since any text in it could be a password.

use std::fmt::Write;
use std::io;

use flate2::Compression;
use flate2::write::GzEncoder;
use weir_api::ValueKind;
use weir_c2::Operation;
use weir_engine::plan::Plan;
use weir_http::client::{Form, FormFile};

use crate::operations::Answer;
use crate::session::Session;

/// Each processor, with the properties that the flow gives it.
pub fn outline(plan: &Plan) -> String {
    let mut text = String::new();
    for blueprint in plan.nodes.iter().map(|node| &node.blueprint) {
        _ = writeln!(text, "{} ({})", blueprint.name, blueprint.descriptor.name);
        for (info, given) in
            blueprint.descriptor.properties().filter_map(|info| Some((info, blueprint.values.get(info.name)?)))
        {
            let is_free_text =
                info.value.expression || info.expand || matches!(info.value.kind, ValueKind::Text | ValueKind::Regex);
            let is_hidden = is_free_text || info.value.secret || plan.secrets.contains(&given.text);
            _ = writeln!(text, "  {}: {}", info.name, if is_hidden { "(set)" } else { &given.text });
        }
        blueprint.dynamic.iter().for_each(|(name, _)| _ = writeln!(text, "  {name}: (set)"));
    }
    text
}

impl Session {
    pub fn transfer_bundle(&mut self, operation: &Operation) -> Result<Answer, String> {
        let url = self.url_in(operation, "relativeTarget", &["target"]).ok_or("the operation has no `target`")?;
        if self.plain().is_none() && !url.starts_with(&self.url("")) {
            return Err("an enrolled device sends its bundle only to its own server".to_owned());
        }
        let archive = self.bundle().map_err(|error| format!("cannot make the bundle: {error}"))?;
        let file = FormFile {
            name: "file",
            filename: Some("debug.tar.gz"),
            content_type: "application/gzip",
            content: &archive,
        };
        let form = Form::new(&[], Some(file));
        self.link.send(&url, &[("Content-Type", &form.content_type())], Some(&form), false)?.discard();
        Ok(Answer::done())
    }

    fn bundle(&mut self) -> io::Result<Vec<u8>> {
        let health = serde_json::to_vec_pretty(&self.health())?;
        let heartbeat = serde_json::to_vec_pretty(&self.full_heartbeat(false))?;
        let flows = self.flows.lock();
        let mut files = vec![
            ("flow.txt", flows.redact(&flows.running.outline).into_bytes()),
            ("health.json", health),
            ("heartbeat.json", heartbeat),
            ("release.json", serde_json::to_vec_pretty(&flows.record.report)?),
        ];
        let system =
            [("process.txt", "/proc/self/status"), ("memory.txt", "/proc/meminfo"), ("kernel.txt", "/proc/version")];
        files.extend(system.into_iter().filter_map(|(name, path)| Some((name, std::fs::read(path).ok()?))));
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
        for (name, content) in files {
            let mut header = tar::Header::new_ustar();
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(crate::report::now() / 1000);
            archive.append_data(&mut header, name, &*content)?;
        }
        archive.into_inner()?.finish()
    }
}
