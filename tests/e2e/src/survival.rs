//! The main job under the worst treatment: steady load, 200 kills, and an outage in the middle of them.

use std::fs;
use std::thread::{self, sleep};
use std::time::Duration;

use weir_rig::{Mosquitto, PATIENCE, Poster, Publisher, wait_until};

use crate::harness::{Agent, LISTEN, Nginx, Subscriber, append, consume, item, lines, post, post_lines, publish, rng};

const KILLS: u32 = 200;
const OUTAGE_BEGINS: u32 = 60;
const OUTAGE_ENDS: u32 = 130;
/// With a pause of 20 ms after each, up to 500 items a second.
const BURST: u64 = 10;

enum Link {
    Down,
    Up,
}

fn switch(server: &mut Nginx, link: Link) {
    match link {
        Link::Down => server.stop(),
        Link::Up => server.start(),
    }
}

/// Calls `feed` with the first number of each burst while the agent is killed again and again.
/// Returns how many items were fed, with the agent running.
fn kill_under_load(agent: &mut Agent, mut set_link: impl FnMut(Link) + Send, mut feed: impl FnMut(u64)) -> u64 {
    thread::scope(|scope| {
        let killer = scope.spawn(move || {
            let (mut rng, mut accepted) = (rng(), 0);
            agent.kill();
            for kill in 0..KILLS {
                match kill {
                    OUTAGE_BEGINS => set_link(Link::Down),
                    OUTAGE_ENDS => set_link(Link::Up),
                    _ => {}
                }
                // Some lives end during recovery, most around the first checkpoint, and some see several.
                let (past_recovery, longest) = match rng.u8(..10) {
                    0..2 => (false, 40),
                    2..9 => (true, 350),
                    _ => (true, 2200),
                };
                if past_recovery {
                    agent.start();
                } else {
                    agent.spawn();
                }
                sleep(Duration::from_millis(rng.u64(..longest)));
                agent.kill();
                // What the kill left on disk must add up too, and include all that earlier lives stored.
                let ledger = agent.status().ledger;
                assert!(ledger.accepted >= accepted, "{accepted} were accepted before: {ledger:?}");
                accepted = ledger.accepted;
            }
            agent.start();
        });
        let mut fed = 0;
        while !killer.is_finished() {
            feed(fed);
            fed += BURST;
            sleep(Duration::from_millis(20));
        }
        fed
    })
}

#[test]
fn mqtt_to_http_survives_an_outage_and_200_kills() {
    let (broker, mut server) = (Mosquitto::new(1000), Nginx::up());
    let mut agent = Agent::running(&[&consume(broker.port, ""), &post_lines("input", &server)]);
    broker.wait_for_subscriber("plant/#");

    let mut publisher = Publisher::connect(broker.port, 100);
    let set_link = |link| switch(&mut server, link);
    let acknowledged = kill_under_load(&mut agent, set_link, |first| {
        (first..first + BURST).for_each(|number| publisher.publish("plant/7", item(number).as_bytes()));
        publisher.flush();
    });

    server.arrivals.wait_for(0..acknowledged);
    let ledger = agent.finish();
    // A message that was delivered is acknowledged without a checkpoint, so a crash can take it off both sides of the
    // ledger. Whatever the ledger does count has arrived.
    server.stop();
    let arrived = server.arrivals.numbers().len() as u64;
    assert!((1..=arrived).contains(&ledger.accepted), "{arrived} arrived: {ledger:?}");
    assert_eq!((ledger.consumed, ledger.delivered), (ledger.accepted, ledger.created), "{ledger:?}");
}

#[test]
fn file_to_mqtt_survives_rotation_an_outage_and_200_kills() {
    const LINES_PER_FILE: u64 = 2000;
    let mut broker = Mosquitto::new(1000);
    let mut subscriber = Subscriber::new(&broker);
    // The pattern finds a file that came and went between two checkpoints.
    let tail = r##"input: { type: TailFile, file_to_tail: "#{dir}/app.log", rolling_filename_pattern: "app.log.*" }"##;
    let mut agent = Agent::running(&[tail, &publish(broker.port, "")]);

    let log = agent.path("app.log");
    let set_link = |link| match link {
        Link::Down => broker.stop(),
        Link::Up => broker.start(),
    };
    let written = kill_under_load(&mut agent, set_link, |first| {
        if first > 0 && first % LINES_PER_FILE == 0 {
            fs::rename(&log, log.with_added_extension((first / LINES_PER_FILE).to_string())).unwrap();
        }
        append(&log, &lines(first..first + BURST, 100));
    });

    subscriber.arrivals.wait_for(0..written);
    let ledger = agent.finish();
    // The position in the file and the ledger share each checkpoint, so no crash counts a line twice.
    assert_eq!((ledger.accepted, ledger.delivered), (written, written), "{ledger:?}");
}

#[test]
fn large_requests_on_two_threads_and_a_small_quota_survive_an_outage_and_200_kills() {
    let (mut steady, mut unsteady) = (Nginx::up(), Nginx::up());
    let mut agent = Agent::new();
    agent.settings = "agent: { quota: 4 MB, threads: 2 }".into();
    agent.set_flow(&[LISTEN, &post("copy", "input", &steady, "tasks: 2"), &post_lines("input", &unsteady)]);
    agent.start();

    let poster = Poster::new(agent.port, "items", PATIENCE);
    let set_link = |link| switch(&mut unsteady, link);
    let acknowledged = kill_under_load(&mut agent, set_link, |first| {
        // The wide ones get a file of their own in the store.
        let body = lines(first..first + BURST, if first % (25 * BURST) == 0 { 150_000 } else { 2000 });
        wait_until("the request is acknowledged", || poster.post(body.as_bytes()).is_ok());
    });

    steady.arrivals.wait_for(0..acknowledged);
    unsteady.arrivals.wait_for(0..acknowledged);
    agent.finish();
    assert!(agent.files_of_kind("blob").is_empty(), "{:?}", agent.data_files());
}
