//! The family's processors, compared with Saxon and xmllint.

mod paths;
mod schemas;

use std::sync::{LazyLock, Mutex};

use weir_rig::{Conversation, Java};

const PLANT: &str = concat!(
    r#"<plant xmlns:m="urn:meta" site="Köln"><m:note>a &amp; <![CDATA[<b>]]></m:note>"#,
    r#"<r id="3" line="B" at="2024-02-29T10:00:00Z">994.440</r><r id="10" line="A" at="2024-03-01T00:00:00Z">2</r>"#,
    r#"<r id="2" line="B" at="2024-03-01T12:00:00Z">-0.5</r></plant>"#
);

/// What Saxon makes of [`PLANT`] with a path.
fn saxon(program: &str) -> String {
    static SAXON: LazyLock<Mutex<Conversation>> = LazyLock::new(|| {
        let java = Java::compile("Saxon", include_str!("Saxon.java"), &["net.sf.saxon:Saxon-HE:12.5"]);
        let log = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("saxon.log");
        Conversation::start(&mut java.command(&["-XX:TieredStopAtLevel=1"]), &log).into()
    });
    SAXON.lock().unwrap().ask(&format!("{PLANT}\t{}", program.replace('\n', " ")))
}

/// Writes a file, and returns its path.
fn save(dir: &tempfile::TempDir, name: &str, content: &str) -> String {
    let path = dir.path().join(name);
    std::fs::write(&path, content).unwrap();
    path.to_str().unwrap().to_owned()
}
