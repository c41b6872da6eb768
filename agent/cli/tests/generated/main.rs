//! The files that are made from the declarations. The test fails if one is stale; `tests/regenerate` rewrites them.

mod manual;
mod schema;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use weir::families::{self, FAMILIES};
use weir::reference;
use weir_engine::check::is_service;
use weir_flow::normalize;

const PAGES: &str = "docs/reference";
/// These hold nothing but generated files.
const DIRECTORIES: [&str; 3] = [PAGES, manual::PAGES, manual::COMPLETIONS];

#[test]
fn generated_files_are_current() {
    let left_out: Vec<_> = FAMILIES.iter().filter(|it| it.components.is_none()).map(|it| it.feature).collect();
    assert!(left_out.is_empty(), "no preset has {left_out:?}");
    let (root, files) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."), files());
    let pages = DIRECTORIES.iter().flat_map(|directory| {
        let pages = fs::read_dir(root.join(directory)).into_iter().flatten();
        pages.map(move |page| format!("{directory}/{}", page.unwrap().file_name().display()))
    });
    let mut stale: Vec<_> = pages.filter(|page| !files.contains_key(page)).collect();
    let differs = |path: &&String| fs::read_to_string(root.join(path)).ok().as_ref() != files.get(*path);
    stale.extend(files.keys().filter(differs).cloned());
    if std::env::var_os("WEIR_REGENERATE").is_none() {
        return assert!(stale.is_empty(), "run tests/regenerate; these are stale: {stale:#?}");
    }
    DIRECTORIES.iter().for_each(|directory| fs::create_dir_all(root.join(directory)).unwrap());
    for path in stale {
        match files.get(&path) {
            Some(text) => fs::write(root.join(path), text).unwrap(),
            None => fs::remove_file(root.join(path)).unwrap(),
        }
    }
}

#[test]
fn no_two_types_share_a_name() {
    let mut owners = BTreeMap::new();
    for (descriptor, feature) in families::built_in() {
        for name in descriptor.aliases.iter().chain([&descriptor.name]) {
            let owner = *owners.entry(normalize(name)).or_insert((descriptor.name, feature));
            assert_eq!(owner, (descriptor.name, feature), "both answer to {name}");
        }
    }
}

fn files() -> BTreeMap<String, String> {
    let catalog = families::catalog();
    let pages = families::built_in().into_iter();
    let pages = pages.map(|(it, feature)| (format!("{PAGES}/{}.md", it.name), reference::page(it, feature, &catalog)));
    let others = [
        (format!("{PAGES}/README.md"), index()),
        ("agent/cli/src/types.tsv".to_owned(), types()),
        ("config/flow.schema.json".to_owned(), schema::text(&catalog)),
    ];
    pages.chain(others).chain(manual::files()).collect()
}

fn index() -> String {
    let mut index = "# Processors and services\n\n\
        Each heading is a Cargo feature. `weir catalog TYPE` prints the same pages, and [Flows](../flows.md) says how \
        to use them.\n`tests/regenerate` writes this directory from the declarations in the source.\n"
        .to_owned();
    for family in FAMILIES {
        index += &format!("\n## {}\n\n| Type | Kind | Purpose |\n|---|---|---|\n", family.feature);
        for (descriptor, _) in families::built_in().into_iter().filter(|(_, feature)| *feature == family.feature) {
            let (kind, summary) = (reference::kind(is_service(descriptor)), reference::summary(descriptor));
            index += &format!("| [{0}]({0}.md) | {kind} | {1} |\n", descriptor.name, summary.replace('|', "\\|"));
        }
    }
    index
}

fn types() -> String {
    let rows = families::built_in().into_iter().map(|(descriptor, feature)| {
        let fixed = [feature, reference::kind(is_service(descriptor)), descriptor.name];
        [&fixed, descriptor.aliases].concat().join("\t") + "\n"
    });
    "# Written by tests/regenerate: feature, kind, name, aliases.\n".to_owned() + &rows.collect::<String>()
}
