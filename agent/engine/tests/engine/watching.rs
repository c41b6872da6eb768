//! The status and taps.

use std::num::NonZeroU32;

use weir_engine::status::Output;
use weir_engine::tap::{Encoding, Sample, Tap, TapOptions};
use weir_testkit::Running;

use crate::parts::start;

const FLOW: &str = "processors:
  feed: { type: Feed }
  judge: { type: Judge, from: feed }
  success: { type: Collect, from: judge.success }";

fn options(connection: &str) -> TapOptions {
    TapOptions { connection: connection.to_owned(), rate: NonZeroU32::MAX, ..TapOptions::default() }
}

fn samples(tap: &mut Tap, count: usize) -> Vec<Sample> {
    weir_engine::block_on(async {
        let mut samples = Vec::new();
        while samples.len() < count {
            samples.push(tap.next().await);
        }
        samples
    })
}

fn pass(agent: &mut Running, contents: &[&[u8]]) {
    contents.iter().for_each(|content| agent.feed(content));
    agent.settle();
}

#[test]
fn the_status_has_the_ends_counts_and_age_of_each_queue() {
    let agent = start(FLOW);
    agent.block();
    ["one", "three"].iter().for_each(|content| agent.feed(content));
    let queue = |agent: &Running| agent.status().queues.into_iter().find(|it| it.name.ends_with("> success")).unwrap();
    agent.wait_until("both have aged", |agent| queue(agent).items == 2 && queue(agent).oldest_millis > Some(20));
    let (waiting, status) = (queue(&agent), agent.status());
    assert_eq!(waiting.sources, [Output { processor: "judge".into(), route: "success".into() }]);
    assert_eq!((waiting.destination.as_deref(), waiting.items_in, waiting.items_out), (Some("success"), 2, 0));
    assert!(Some(status.uptime_millis) >= waiting.oldest_millis && status.agent_id.len() == 12);
    let judge = status.processors.iter().find(|processor| processor.id == "judge").unwrap();
    assert_eq!((judge.taken_bytes, judge.sent_bytes), (8, 8));
    agent.unblock();
    agent.wait_until("both have left", |agent| queue(agent).items_out == 2);
    assert_eq!(queue(&agent).oldest_millis, None);
}

#[test]
fn a_tap_shows_what_its_filter_wants_and_takes_nothing() {
    let mut agent = start(FLOW);
    let filter = Some("${fileSize:gt(2):and(${judged:equals('yes')})}".to_owned());
    let mut tap = agent.monitor().tap(TapOptions { filter, content_bytes: 4, ..options("judge.success") }).unwrap();
    let mut dead = agent.monitor().tap(options("dead letters")).unwrap();
    pass(&mut agent, &[b"a", "abcé".as_bytes(), b"bad", b"\xff\xfe\xfd", &[b'x'; 600_000]]);
    let seen = samples(&mut tap, 3);
    let seen: Vec<_> = seen.iter().map(|sample| (&*sample.content, sample.encoding, sample.size)).collect();
    assert_eq!(seen, [("abc", Encoding::Text, 5), ("//79", Encoding::Base64, 3), ("xxxx", Encoding::Text, 600_000)]);
    assert_eq!(samples(&mut dead, 1)[0].attributes["dead.letter.reason"], "it is bad");
    assert_eq!(agent.stop().on("success").len(), 4);
}

#[test]
fn a_tap_that_is_not_read_or_over_its_rate_counts_what_it_skips() {
    let mut agent = start(FLOW);
    let mut tap = agent.monitor().tap(TapOptions { rate: NonZeroU32::MIN, ..options("feed") }).unwrap();
    pass(&mut agent, &[&[b'x'; 2000][..]; 2000]);
    assert_eq!(agent.outputs().on("success").len(), 2000);
    let (mut seen, mut fed) = (0, 2000);
    weir_engine::block_on(async {
        while seen < fed {
            match tokio::time::timeout(std::time::Duration::from_millis(1200), tap.next()).await {
                Ok(sample) => seen += 1 + sample.skipped,
                Err(_) => {
                    agent.feed("more");
                    fed += 1;
                }
            }
        }
    });
    assert_eq!(seen, fed);
}

#[test]
fn a_tap_is_refused_with_the_reason() {
    let agent = start(FLOW);
    let refusal = |options| agent.monitor().tap(options).err().unwrap();
    let filtered = |filter: &str| TapOptions { filter: Some(filter.to_owned()), ..options("feed") };
    assert!(refusal(options("judge.alarm")).contains("it has `dead letters`, `feed.success -> judge`"));
    assert!(refusal(filtered("${a:toUper()}")).contains("toUpper"));
    assert!(refusal(filtered("a = 1")).contains("plain text"));
    let open: Vec<_> = (0..8).map(|_| agent.monitor().tap(options("feed")).unwrap()).collect();
    assert_eq!(refusal(options("feed")), "8 taps are open already");
    drop(open);
    assert!(agent.monitor().tap(options("feed")).is_ok());
}
