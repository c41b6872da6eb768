use weir_processors_gcp::*;
use weir_rig::{Process, free_port, python_program, wait_for_port};

use crate::google::anonymous;

#[test]
fn stores_lists_and_fetches() {
    let (dir, port) = (tempfile::tempdir().unwrap(), free_port());
    let mut emulator = python_program("gcp-storage-emulator");
    emulator.args([
        "start",
        "--host",
        "127.0.0.1",
        "--port",
        &port.to_string(),
        "--in-memory",
        "--default-bucket",
        "b",
    ]);
    let _emulator = Process::spawn(emulator.current_dir(&dir), &dir.path().join("log"));
    wait_for_port(port);

    let rig = |descriptor| anonymous(descriptor, port).set("Bucket", "b");
    let objects =
        [("a b/é.txt", b"small".to_vec()), ("large", (0..9 << 20).map(|index| (index % 251) as u8).collect())];
    for (name, content) in &objects {
        let out = rig(PutGcsObject::DESCRIPTOR).input_with(content, &[("filename", name)]).run();
        assert_eq!(out.one("success").attribute("gcs.size"), content.len().to_string());
        let out = rig(FetchGcsObject::DESCRIPTOR).input_with("", &[("filename", name)]).run();
        assert!(out.one("success").content == *content);
    }
    let out = rig(ListGcsBucket::DESCRIPTOR).run();
    let mut names = Vec::from_iter(out.on("success").iter().map(|item| item.attribute("gcs.key")));
    names.sort_unstable();
    assert_eq!(names, objects.map(|object| object.0));
}
