//! The family `system`. The figures are the agent's own, without those of the programs that it runs.

use std::fs::{self, File};

use serde_json::json;
use weir_rig::command;

use super::Case;

pub const CASES: &[Case] = &[
    ("AppendHostInfo", |run| run.pass(&run.text(), json!({ "type": "AppendHostInfo" }), "success")),
    ("ConsumeJournald", |run| {
        let (dir, count) = (run.new_dir(), (!run.is_large).then(|| run.scaled(50_000))?);
        let entry = |number| {
            format!(
                "__REALTIME_TIMESTAMP=17000000{number:08}\n__MONOTONIC_TIMESTAMP={number}\n_BOOT_ID={:032}\n\
                 _HOSTNAME=gate\nSYSLOG_IDENTIFIER=pump\n_PID=7\nMESSAGE={number:0160}\n\n",
                1
            )
        };
        fs::write(dir.join("export"), (1..=count).map(entry).collect::<String>()).expect("the entries are written");
        let mut writer = command("/usr/lib/systemd/systemd-journal-remote");
        writer.arg("-o").arg(dir.join("system.journal")).arg("-");
        let written = writer.stdin(File::open(dir.join("export")).expect("the entries are there")).output();
        assert!(written.expect("systemd-journal-remote is installed").status.success());
        let consume = json!({
            "type": "ConsumeJournald", "journal_directory": dir, "journal_type": "Both", "process_old_messages": true,
        });
        run.receive(consume, "success", count, || ())
    }),
    ("ExecuteProcess", |run| {
        let execute = json!({
            "type": "ExecuteProcess", "command": "cat", "working_directory": run.text().dir, "command_arguments": "0000",
            "schedule": if run.is_large { "1 hour" } else { "1 ms" },
        });
        run.receive(execute, "success", if run.is_large { 1 } else { run.scaled(2_000) }, || ())
    }),
    ("ExecuteStreamCommand", |run| {
        run.pass(&run.text(), json!({ "type": "ExecuteStreamCommand", "command_path": "cat" }), "output stream")
    }),
    ("ProcFsMonitor", |run| {
        let count = (!run.is_large).then(|| run.scaled(500))?;
        run.receive(json!({ "type": "ProcFsMonitor", "schedule": "1 ms" }), "success", count, || ())
    }),
];
