//! What a reload stops, and what it leaves running.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use weir_api::prelude::*;
use weir_testkit::Running;

use crate::parts::{numbers, server, start};

/// Counts for whoever shares it.
#[derive(Service)]
struct Tally {
    /// Makes it another service.
    #[property(name = "Label", default = "")]
    _label: String,
    /// A file that it is built from.
    #[property(name = "File")]
    _file: Option<std::path::PathBuf>,
}

impl Provide for Tally {
    type Service = AtomicU32;

    fn provide(self, _: &mut Setup<'_>) -> Result<AtomicU32> {
        Ok(AtomicU32::new(0))
    }
}

/// Notes how many items it has seen since it was built, and how many its service has.
#[derive(Processor)]
#[route(success, "Everything.")]
struct Note {
    /// Makes it another processor.
    #[property(name = "Label", default = "")]
    _label: Expr,
    /// The shared count.
    #[property(name = "Tally")]
    tally: Service<AtomicU32>,
}

struct Noting(u32, Arc<AtomicU32>);

impl Build for Note {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::transform(Noting(0, self.tally.shared())))
    }
}

impl Transform for Noting {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        self.0 += 1;
        item.set("seen", format!("{} {}", self.0, self.1.fetch_add(1, Ordering::Relaxed) + 1));
        Ok(Note::SUCCESS)
    }
}

#[test]
fn a_processor_restarts_only_for_its_own_settings_services_files_and_wiring() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut text = format!(
        "parameters: {{ used: a, unused: b }}
services:
  tally: {{ type: Tally, label: first, file: {} }}
processors:
  in: {{ type: Feed }}
  note: {{ type: Note, from: in, tally: tally, label: '${{#{{used}}}} one' }}
  out: {{ type: Collect, from: note, yield: 1 ms }}",
        file.path().display()
    );
    let mut flow = Running::flow(&text, &[Note::DESCRIPTOR, Tally::DESCRIPTOR]);
    let mut fed = 0;
    let mut seen_after = |old: &str, new: &str| {
        text = text.replace(old, new);
        flow.reload(&text);
        flow.feed("item");
        fed += 1;
        flow.wait_for("out", fed).on("out")[fed - 1].attribute("seen").to_owned()
    };
    assert_eq!(seen_after("", ""), "1 1");
    assert_eq!(seen_after("1 ms", "2 ms"), "2 2");
    assert_eq!(seen_after("unused: b", "unused: c"), "3 3");
    assert_eq!(seen_after("  note:", "  moves_the_rest: { type: Collect, from: in }\n  note:"), "4 4");
    assert_eq!(seen_after(" one", " two"), "1 5");
    assert_eq!(seen_after("{ used: a", "{ used: z"), "1 6");
    assert_eq!(seen_after("from: in }", "from: note }"), "1 7");
    assert_eq!(seen_after("first", "second"), "1 1");
    assert_eq!(seen_after("", ""), "2 2");
    std::fs::write(&file, "changed").unwrap();
    assert_eq!(seen_after("", ""), "1 1");
}

#[test]
fn reloads_around_a_busy_sink_lose_and_repeat_nothing() {
    let (server, mut random) = (server("reloads"), fastrand::Rng::with_seed(3));
    server.lock().delay = Duration::from_millis(1);
    let text = |random: &mut fastrand::Rng| {
        let mut lines = [
            "in: { type: Feed }".to_owned(),
            format!("sort: {{ type: Judge, from: in, penalty: {} sec }}", random.u8(1..3)),
            "out: { type: Post, to: reloads, from: sort }".to_owned(),
        ];
        random.shuffle(&mut lines);
        format!("processors:\n  {}", lines.join("\n  "))
    };
    let mut flow = start(&text(&mut random));
    for chunk in numbers(0..400).chunks(20) {
        chunk.iter().for_each(|number| flow.feed(number));
        flow.reload(&text(&mut random));
    }
    assert!(flow.settle().ledger.adds_up());
    assert_eq!(server.lock().received, numbers(0..400));
    assert_eq!(flow.status().processors.iter().find(|it| it.name == "out").unwrap().sent, 400);
}
