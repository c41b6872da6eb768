//! `weir catalog`, and what all commands share.

use serde_json::json;

use crate::{Desk, Finished, closed_pipe};

#[test]
fn a_type_is_found_by_any_spelling() {
    let found = Desk::new().weir(&["catalog", "org.apache.nifi.processors.standard.putfile", "--json"]).json();
    let [entry] = &found.as_array().unwrap()[..] else { panic!("{found}") };
    let facts = ["name", "kind", "feature", "available"].map(|key| &entry[key]);
    assert_eq!(json!(facts), json!(["PutFile", "processor", "files", true]));
    assert_eq!(entry["properties"][0]["name"], "Directory");
    assert_eq!(entry["relationships"][1]["name"], "failure");
    assert!(Desk::new().weir(&["catalog", "PutFile"]).out.contains("`create_missing_directories`"));
}

#[test]
fn the_list_has_every_type_whether_built_or_not() {
    let catalog = weir::families::catalog();
    let listed = Desk::new().weir(&["catalog"]).succeeds().out;
    assert_eq!(listed.lines().count(), catalog.components.len() + catalog.left_out.len());
}

#[test]
fn a_misspelt_type_gets_a_suggestion() {
    Desk::new().weir(&["catalog", "TialFile"]).fails_with("did you mean `TailFile`?");
}

#[test]
fn the_version_is_printed() {
    assert_eq!(Desk::new().weir(&["--version"]).out, format!("weir {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_closed_output_ends_quietly_and_a_full_one_is_an_error() {
    let desk = Desk::new();
    for arguments in [&["catalog"][..], &["catalog", "--json"], &["eval", "x"], &["--help"]] {
        assert_eq!(Finished::of(desk.command(arguments).stdout(closed_pipe())).succeeds().log, "");
    }
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    Finished::of(desk.command(&["catalog"]).stdout(full)).fails_with("cannot write the output");
}
