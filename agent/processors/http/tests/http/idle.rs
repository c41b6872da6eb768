use std::time::Duration;
use std::{fs, thread};

use crate::support::*;

/// Unnamed threads inherit it, which tells this test's agents from those of the others.
const THREAD_NAME: &str = "idle-agents";

/// How often each of those threads, except the caller, has gone to sleep.
fn sleeps() -> Vec<String> {
    let own = fs::canonicalize("/proc/thread-self").unwrap();
    let others = fs::read_dir(own.parent().unwrap()).unwrap().map(|it| it.unwrap().path()).filter(|it| *it != own);
    let statuses =
        others.filter_map(|it| fs::read_to_string(it.join("status")).ok()).filter(|it| it.contains(THREAD_NAME));
    statuses.map(|status| status.lines().find(|line| line.starts_with("voluntary")).unwrap().to_owned()).collect()
}

#[test]
fn nothing_wakes_while_a_kept_connection_is_idle() {
    let test = || {
        let listener = Listening::start(|rig| rig.set("Idle Timeout", "1 hour"));
        let sender = uplink(&listener.url()).input("a").start();
        sender.wait_for("Original", 1);
        sender.wait_until("both agents sleep through three seconds", |_| {
            let before = sleeps();
            thread::sleep(Duration::from_secs(3));
            before.len() >= 2 && before == sleeps()
        });
    };
    thread::Builder::new().name(THREAD_NAME.into()).spawn(test).unwrap().join().unwrap();
}
