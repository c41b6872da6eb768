use std::time::Duration;

use parking_lot::Mutex;
use weir_testkit::Running;

use crate::support::TableFile;
use crate::tables::csv;

const LONG_AGO: Duration = Duration::from_secs(600);

struct Warnings(Mutex<String>);

static WARNINGS: Warnings = Warnings(Mutex::new(String::new()));

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().push_str(&record.args().to_string());
    }

    fn flush(&self) {}
}

fn ask(running: &Running) -> String {
    let count = running.outputs().on("matched").len();
    running.feed_with("", &[("key", "1")]);
    running.wait_for("matched", count + 1).on("matched")[count].attribute("value").to_owned()
}

#[test]
fn takes_a_changed_file_and_keeps_the_table_when_it_is_broken() {
    log::set_logger(&WARNINGS).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    let file = TableFile::new("id,name\n1,old\n");
    let running = csv(&file).start();
    assert_eq!(ask(&running), "old");
    file.rewrite("id,name\n1,new\n", LONG_AGO);
    running.wait_until("the new table is used", |running| ask(running) == "new");

    let is_refused = |cause: &str| {
        let warning = format!("keeping the earlier version of {}: {cause}", file.path);
        running.wait_until(cause, |running| {
            assert_eq!(ask(running), "new");
            WARNINGS.0.lock().contains(&warning)
        });
    };
    file.rewrite("id,name\n1,half\n2,\"wri", LONG_AGO);
    is_refused("row 2");
    file.rewrite("", LONG_AGO);
    is_refused("the file is empty");
    std::fs::remove_file(&file.path).unwrap();
    is_refused("the file is gone");

    // A date in the future says nothing, so the file is taken once it has been seen to rest.
    std::fs::write(&file.path, "id,name\n1,last\n").unwrap();
    std::fs::File::open(&file.path).unwrap().set_modified(std::time::SystemTime::now() + LONG_AGO).unwrap();
    running.wait_until("the last table is used", |running| ask(running) == "last");
}

#[test]
fn a_file_that_stops_in_a_line_is_given_time() {
    let file = TableFile::new("id,name\n1,old\n");
    let running = csv(&file).start();
    file.rewrite("id,name\n1,ne", Duration::from_secs(3));
    // Longer than the time between two looks at the file.
    std::thread::sleep(Duration::from_millis(300));
    assert_eq!(ask(&running), "old");
    file.rewrite("id,name\n1,new", LONG_AGO);
    running.wait_until("the new table is used", |running| ask(running) == "new");
}
