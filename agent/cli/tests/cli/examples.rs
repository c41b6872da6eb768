//! The flows in `config/examples` and in the manual.

use std::fs;

use crate::{Desk, Finished, repository};

#[track_caller]
fn assert_clean(flow: &str) {
    let desk = Desk::with_flow(flow);
    let table = repository().join("config/examples/countries.mmdb");
    let checked =
        Finished::of(desk.command(&["check", "flow.yml"]).env("UPLINK_PASSWORD", "x").env("COUNTRY_TABLE", table));
    assert!(checked.out.ends_with("is valid: 0 errors, 0 warnings\n"), "{flow}\n{}", checked.out);
}

#[test]
fn every_example_is_valid() {
    let files = repository().join("config/examples").read_dir().unwrap().map(|file| file.unwrap().path());
    let is_flow = |name: &str| name.ends_with(".yml") && !name.ends_with(".test.yml");
    for flow in files.filter(|file| file.to_str().is_some_and(is_flow)) {
        assert_clean(&fs::read_to_string(flow).unwrap());
    }
}

#[test]
fn every_flow_in_the_manual_is_valid() {
    let manual = fs::read_to_string(repository().join("docs/flows.md")).unwrap();
    let flows: Vec<_> = manual.split("```").filter_map(|block| block.strip_prefix("yaml\n")).collect();
    assert!(!flows.is_empty());
    flows.into_iter().for_each(assert_clean);
}

#[test]
fn the_quickstart_delivers_every_line_once() {
    let (desk, flow) = (Desk::new(), repository().join("config/examples/quickstart.yml"));
    let run = || desk.weir(&["run", flow.to_str().unwrap(), "--data-dir", "weir-demo/data", "--until-idle"]).succeeds();
    let (first, second) = (run().log, run().log);
    let sorted_lines = |text: String| {
        let mut lines: Vec<_> = text.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect();
        lines.sort();
        lines
    };
    let files = desk.path("weir-demo/out").read_dir().unwrap();
    let delivered = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert_eq!(sorted_lines(delivered), sorted_lines(fs::read_to_string("/etc/os-release").unwrap()));
    assert!(["show: queued", "report: delivered", "0 queued, 0 dead"].iter().all(|it| first.contains(it)), "{first}");
    assert!(!second.contains("show: queued"), "{second}");
}
