use std::path::{Path, PathBuf};

use weir_rig::{damaged, evtx_chunk, evtx_file, evtx_records, filtered, python_program};
use weir_testkit::Rig;

use crate::ParseEvtx;

fn rig(granularity: &str) -> Rig {
    Rig::new(ParseEvtx::DESCRIPTOR).set("Granularity", granularity)
}

/// The folder of NiFi's sample logs, which neither a registry nor the corpus has.
fn real_logs() -> Option<PathBuf> {
    let folder = std::env::var_os("WEIR_EVTX_LOGS");
    if folder.is_none() {
        eprintln!("real logs are skipped: WEIR_EVTX_LOGS is not set");
    }
    folder.map(PathBuf::from)
}

fn log() -> Vec<u8> {
    evtx_file(&evtx_chunk(&evtx_records("a<é", 3)), 2)
}

#[test]
fn makes_an_item_of_each_record_chunk_or_file() {
    for (granularity, items, name) in
        [("Record", 6, "x-chunk1-record1.xml"), ("Chunk", 2, "x-chunk1.xml"), ("File", 1, "x.xml")]
    {
        let out = rig(granularity).input_with(log(), &[("filename", "x.evtx")]).run();
        let xml = format!("<?xml version=\"1.0\" ?><Events>{}</Events>", "<Event>a&lt;é</Event>".repeat(6 / items));
        assert_eq!(out.texts("success"), vec![xml; items]);
        assert_eq!(out.on("success")[0].attribute("filename"), name);
        assert!(out.one("original").content == log());
    }
}

#[test]
fn a_bad_chunk_is_set_aside_and_a_cut_file_fails() {
    let mut changed = log();
    changed[4096 + 600] ^= 1;
    let out = rig("Chunk").input(&changed).input(&log()[..4096 + 65_536]).input("text").run();
    assert_eq!((out.on("success").len(), out.on("failure").len()), (1, 2));
    assert!(out.one("bad chunk").content == changed[4096..][..65_536]);
    assert_eq!(out.one("bad chunk").attribute("evtx.error"), "its checksum is wrong");
    assert_eq!(rig("Chunk").unwired("bad chunk").input(changed).run().dead_letters().len(), 1);
}

/// The checksums are made right again, so that the damage reaches the binary XML.
fn survives_damage(records: &[u8]) {
    let logs = damaged(records, 150).map(|records| evtx_file(&evtx_chunk(&records), 1));
    let out = logs.fold(rig("Chunk").dropped("original"), Rig::input).run();
    assert_eq!(out.on("success").len() + out.on("bad chunk").len(), 150);
    out.texts("success").iter().for_each(|xml| assert!(xml.ends_with("</Events>")));
}

#[test]
fn damaged_records_are_read_or_set_aside() {
    survives_damage(&evtx_records("abc", 2));
    let Some(folder) = real_logs() else { return };
    let chunk = std::fs::read(folder.join("1344_events.evtx")).unwrap().split_off(4096 + 512);
    survives_damage(&chunk[..crate::file::unsigned(&chunk[4..8]) as usize]);
}

#[test]
fn a_template_that_contains_itself_is_refused() {
    let mut records = evtx_records("abc", 1);
    let (instance, body) = (24 + 4, 550 - 512 + 24 + 4);
    records.copy_within(instance..instance + 10, body);
    records[body + 10..][..4].fill(0);
    let out = rig("Chunk").input(evtx_file(&evtx_chunk(&records), 1)).run();
    assert!(out.one("bad chunk").attribute("evtx.error").contains("nesting"));
}

/// Each name and value, without what the two spell differently: braces, leading zeros, microseconds and line ends.
fn essence(xml: &str) -> Vec<String> {
    let plain = |text: &str| {
        let text: String =
            text.to_lowercase().chars().filter(|it| !it.is_whitespace() && !"{}0".contains(*it)).collect();
        let is_time = text.starts_with('2') && text.matches(':').count() >= 2 && text.len() < 34;
        if is_time { text.split(['.', '+']).next().unwrap().into() } else { text }
    };
    let document = roxmltree::Document::parse(xml).unwrap();
    let describe = |node: roxmltree::Node<'_, '_>| {
        let attributes: Vec<_> = node.attributes().map(|it| (it.name(), plain(it.value()))).collect();
        let is_array = node.first_element_child().is_some_and(|child| child.has_tag_name("string"));
        let text = plain(node.text().unwrap_or_default());
        let text = if is_array || text.starts_with("<string>") { "array" } else { &text };
        format!("{} {attributes:?} {text}", node.tag_name().name())
    };
    document.descendants().filter(|node| node.is_element() && !node.has_tag_name("string")).map(describe).collect()
}

fn agrees_with_python_evtx(file: &Path, events: usize) {
    let out = rig("Chunk").input(std::fs::read(file).unwrap()).run();
    let texts = out.texts("success");
    assert_eq!((texts.concat().matches("</Event>").count(), out.on("bad chunk").len()), (events, 0));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peer.py");
    let peer = filtered(python_program("python").arg(script).arg(file), b"");
    let (ours, theirs) = (essence(&texts[0]), essence(&String::from_utf8(peer).unwrap()));
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    assert_eq!(ours.len(), theirs.len());
}

#[test]
fn reads_logs_as_python_evtx_does() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log()).unwrap();
    agrees_with_python_evtx(file.path(), 6);
    let Some(folder) = real_logs() else { return };
    agrees_with_python_evtx(&folder.join("1344_events.evtx"), 1344);
    agrees_with_python_evtx(&folder.join("3778_events_not_exported.evtx"), 3778);
}
