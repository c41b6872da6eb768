//! Apache's own `config.yml` files, which are kept outside the repository. They are checked, never run.

use crate::{Desk, repository};

#[test]
fn upstream_s_flows_are_read_and_its_invalid_ones_refused() {
    let corpus = repository().join("../shared/corpus/flows");
    if !corpus.exists() {
        assert!(std::env::var_os("CI").is_none(), "{} is missing", corpus.display());
        return eprintln!("skipped: {} is missing", corpus.display());
    }
    let (desk, mut count) = (Desk::new(), 0);
    for (dialect, folder) in ["cpp", "java"].into_iter().flat_map(|it| [(it, ""), (it, "invalid")]) {
        let files = corpus.join(format!("minifi-{dialect}/{folder}")).read_dir().unwrap().map(|it| it.unwrap().path());
        for file in files.filter(|file| file.extension().is_some_and(|it| it == "yml")) {
            let findings = desk.weir(&["check", file.to_str().unwrap(), "--json", "--dialect", dialect]).json();
            let errors = findings.as_array().unwrap().iter().filter(|finding| finding["severity"] == "error");
            let kinds: Vec<_> = errors.map(|error| error["kind"].as_str().unwrap()).collect();
            // Many are fixtures for a parser, which lack required values or name files that do not exist.
            let has = |wanted: [&str; 2]| kinds.iter().any(|kind| wanted.contains(kind));
            let is_right =
                if folder.is_empty() { !has(["syntax", "dialect"]) } else { has(["syntax", "invalid-value"]) };
            assert!(is_right, "{}: {findings:#}", file.display());
            count += 1;
        }
    }
    assert!(count > 50);
}
