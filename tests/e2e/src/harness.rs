//! The agent under test and its surroundings.

mod agent;
mod items;
mod nginx;
mod small_disk;
mod status;
mod subscriber;
mod wiretap;

use std::env;
use std::time::Duration;

use fastrand::Rng;

pub use agent::{Agent, binary, native_binary};
pub use items::{Arrivals, append, item, lines};
pub use nginx::Nginx;
pub use small_disk::SmallDisk;
pub use subscriber::Subscriber;
pub use wiretap::Wiretap;

/// The promised second within which a change is checkpointed, with room for a busy machine.
pub const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);

/// Seeded by `WEIR_SEED`, to try other moments for the crashes.
pub fn rng() -> Rng {
    Rng::with_seed(env::var("WEIR_SEED").map_or(1, |seed| seed.parse().expect("WEIR_SEED is a number")))
}

/// The processor `input`, which follows `app.log` in the agent's directory.
pub const TAIL: &str = "input: { type: TailFile, file_to_tail: \"#{dir}/app.log\" }";

/// The processor `input`, which takes what `Agent::post` sends.
pub const LISTEN: &str = "input: { type: ListenHTTP, listening_port: \"#{port}\", base_path: items }";

/// The processor `input`, which subscribes to `plant/#`.
pub fn consume(port: u16, more: &str) -> String {
    format!(r#"input: {{ type: ConsumeMQTT, broker_uri: "tcp://127.0.0.1:{port}", topic_filter: "plant/#", {more} }}"#)
}

/// The processor `send`, which publishes each item of `input` to `plant/out`.
pub fn publish(port: u16, more: &str) -> String {
    format!(
        r#"send: {{ type: PublishMQTT, from: input, broker_uri: "tcp://127.0.0.1:{port}", topic: plant/out, {more} }}"#
    )
}

/// A processor that posts each item of `from`.
pub fn post(name: &str, from: &str, server: &Nginx, more: &str) -> String {
    format!(
        r#"{name}: {{ type: InvokeHTTP, from: [{from}], http_method: POST, http_url: "{}", {more} }}"#,
        server.url()
    )
}

/// The processors `merge` and `send`, which post the items of `from` as lines, up to 200 at a time.
pub fn post_lines(from: &str, server: &Nginx) -> String {
    let bins = "minimum_number_of_entries: 200, maximum_number_of_entries: 200, max_bin_age: 200 ms";
    let lines = r#"delimiter_strategy: Text, demarcator: "\n", drop: [original]"#;
    format!(
        "merge: {{ type: MergeContent, from: {from}, {bins}, {lines} }}\n{}",
        post("send", "merge.merged", server, "")
    )
}
