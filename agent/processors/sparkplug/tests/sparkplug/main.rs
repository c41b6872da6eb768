//! PublishSparkplug against Mosquitto, with a host application made of Eclipse Tahu.

mod example;
mod node;

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use weir_rig::{Conversation, Java, Mosquitto};

/// A broker, and a host that listens to the group `plant`.
struct Site {
    broker: Mosquitto,
    /// How many messages were looked at.
    seen: usize,
}

impl Site {
    fn new() -> Self {
        let site = Self { broker: Mosquitto::new(20), seen: 0 };
        site.ask("messages", "");
        site
    }

    fn uri(&self) -> String {
        format!("tcp://127.0.0.1:{}", self.broker.port)
    }

    /// Every answer is all the messages so far.
    fn ask(&self, command: &str, argument: &str) -> String {
        static HOST: LazyLock<Mutex<Conversation>> = LazyLock::new(|| {
            let java = Java::compile("Host", include_str!("Host.java"), &["org.eclipse.tahu:tahu-core:1.0.14"]);
            let log = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("sparkplug-host.log");
            Mutex::new(Conversation::start(&mut java.command(&["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]), &log))
        });
        HOST.lock().unwrap_or_else(PoisonError::into_inner).ask(&format!("{command} {} {argument}", self.broker.port))
    }

    fn set_state(&self, is_online: bool, time: u32) {
        self.ask("state", &format!(r#"{{"online":{is_online},"timestamp":{time}}}"#));
    }

    /// The new messages, once they are enough.
    #[track_caller]
    fn wait(&mut self, are_enough: impl Fn(&[String]) -> bool) -> Vec<String> {
        let start = Instant::now();
        loop {
            let new: Vec<String> =
                self.ask("messages", "").split_terminator('|').skip(self.seen).map(str::to_owned).collect();
            if are_enough(&new) {
                return new;
            }
            assert!(start.elapsed() < Duration::from_secs(60), "the host has only {new:#?}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    #[track_caller]
    fn expect(&mut self, expected: &[&str]) {
        assert_eq!(self.wait(|new| new.len() >= expected.len())[..expected.len()], *expected);
        self.seen += expected.len();
    }
}
