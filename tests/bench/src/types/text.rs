//! The family `text`.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::{Case, Run};

fn file(run: &Run, text: &str) -> PathBuf {
    let path = run.new_dir().join("words");
    fs::write(&path, text).expect("the file is written");
    path
}

pub const CASES: &[Case] = &[
    ("AttributesToCSV", |run| run.pass(&run.text(), json!({ "type": "AttributesToCSV" }), "success")),
    ("ConvertCharacterSet", |run| {
        let convert = json!({ "type": "ConvertCharacterSet", "input_character_set": "UTF-8", "output_character_set": "UTF-16LE" });
        run.pass(&run.text(), convert, "success")
    }),
    ("DefragmentText", |run| {
        let join = json!({
            "type": "DefragmentText", "pattern": "\\n", "pattern_location": "End of Message", "max_buffer_age": "1 sec",
        });
        run.pass(&run.text(), join, "success")
    }),
    ("ReplaceText", |run| {
        let replace = json!({ "type": "ReplaceText", "search_value": r"HTTP/(\d)\.\d", "replacement_value": "v$1" });
        run.pass(&run.text(), replace, "success")
    }),
    // It works on the whole text, of 1 MB at most by default.
    ("ReplaceTextWithMapping", |run| {
        let map = json!({ "type": "ReplaceTextWithMapping", "mapping_file": file(run, "200 fine\n404 missing\n") });
        run.pass(&(!run.is_large).then(|| run.text())?, map, "success")
    }),
    ("RouteOnContent", |run| {
        let route = json!({
            "type": "RouteOnContent", "match_requirement": "contains", "dynamic": { "hit": r#"" \d{3} "# },
            "drop": ["unmatched"],
        });
        run.pass(&run.text(), route, "hit")
    }),
    ("RouteText", |run| {
        let route = json!({
            "type": "RouteText", "matching_strategy": "Contains", "dynamic": { "fine": " 200 " }, "drop": ["unmatched"],
        });
        run.pass(&run.text(), route, "fine")
    }),
    ("ScanAttribute", |run| {
        let scan = json!({ "type": "ScanAttribute", "dictionary_file": file(run, "plant-7\n"), "drop": ["unmatched"] });
        run.pass(&run.text().with(json!({ "site": "plant-7" })), scan, "matched")
    }),
    ("ScanContent", |run| {
        let terms = file(run, "overheated\nleak\nPressure low\nE4711\n");
        run.pass(
            &run.text(),
            json!({ "type": "ScanContent", "dictionary_file": terms, "drop": ["matched"] }),
            "unmatched",
        )
    }),
    ("SplitText", |run| run.pass(&run.text(), json!({ "type": "SplitText", "line_split_count": 1 }), "splits")),
];
