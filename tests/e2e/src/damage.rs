//! What a power cut can leave on a real disk: half a checkpoint, or zeros in place of data.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::{Agent, LISTEN, Nginx, TAIL, append, item, lines, post};

fn newest_journal(agent: &Agent) -> PathBuf {
    agent.files_of_kind("log").pop().expect("the store has a journal")
}

/// A journal is allocated ahead, so zeros follow what was written.
fn written_length(journal: &Path) -> usize {
    fs::read(journal).unwrap().iter().rposition(|&byte| byte != 0).unwrap() + 1
}

fn zero(file: &Path) {
    fs::write(file, vec![0; fs::read(file).unwrap().len()]).unwrap();
}

/// `tear` gets the journal and the middle of its last checkpoint, which stands for one that was never synced.
fn survives_torn_checkpoints(tear: fn(&mut Vec<u8>, usize)) {
    let mut server = Nginx::down();
    let mut agent = Agent::running(&[LISTEN, &post("send", "input", &server, "")]);
    for first in (0..15).step_by(5) {
        (first..first + 5).for_each(|number| agent.post(item(number)));
        let journal = newest_journal(&agent);
        let synced = written_length(&journal);
        agent.post(lines(1000..1100, 100));
        agent.kill();

        let mut bytes = fs::read(&journal).unwrap();
        tear(&mut bytes, synced.midpoint(written_length(&journal)));
        fs::write(&journal, bytes).unwrap();
        agent.start();
        assert_eq!(agent.status().ledger.queued, first + 5);
    }
    server.start();
    assert_eq!(agent.finish().delivered, 15);
    server.arrivals.assert_exactly(15);
}

#[test]
fn a_journal_that_ends_in_half_a_block_keeps_every_synced_item() {
    survives_torn_checkpoints(Vec::truncate);
}

#[test]
fn a_journal_of_full_length_that_ends_in_zeros_keeps_every_synced_item() {
    survives_torn_checkpoints(|bytes, middle| bytes[middle..].fill(0));
}

const STORED: u64 = 600;

/// Stops an agent with a backlog of several segments, zeroes one file, and drains the rest.
/// Returns how many items the ledger counts as lost, which must be those that did not arrive.
fn loss_after_zeroing(choose: fn(&Agent) -> PathBuf) -> u64 {
    let mut server = Nginx::down();
    let mut agent = Agent::new();
    agent.settings = "agent: { quota: 8 MB }".into();
    agent.set_flow(&[TAIL, &post("send", "input", &server, "")]);
    append(&agent.path("app.log"), &lines(0..STORED, 5000));
    agent.start();
    agent.wait_for_accepted(STORED);
    agent.stop();

    zero(&choose(&agent));
    server.start();
    agent.start();
    append(&agent.path("app.log"), &lines(STORED..STORED + 1, 100));
    server.arrivals.wait_for(STORED..STORED + 1);
    let status = agent.wait_until("the queue is empty", |status| status.ledger.queued == 0);
    assert!(status.has_fault("damaged"), "{status:?}");
    agent.stop();
    server.stop();
    assert_eq!(server.arrivals.numbers().len() as u64 + status.ledger.dropped(), STORED + 1, "{status:?}");
    assert_eq!(agent.status().ledger, status.ledger);
    status.ledger.dropped()
}

#[test]
fn a_segment_of_zeros_loses_only_its_own_items_which_are_counted_and_named() {
    let largest = |agent: &Agent| {
        let segments = agent.files_of_kind("log").into_iter().chain(agent.files_of_kind("pack"));
        segments.max_by_key(|file| written_length(file)).unwrap()
    };
    let lost = loss_after_zeroing(largest);
    assert!((1..STORED).contains(&lost), "{lost} items were lost");
}

#[test]
fn an_index_of_zeros_loses_nothing() {
    assert_eq!(loss_after_zeroing(|agent| agent.files_of_kind("index").remove(0)), 0);
}

#[test]
fn large_content_that_is_damaged_is_never_sent_and_blocks_nothing() {
    let damages: [fn(&Path); 2] = [zero, |file| {
        let mut bytes = fs::read(file).unwrap();
        bytes[1_000_000..].fill(0);
        fs::write(file, bytes).unwrap();
    }];
    for damage in damages {
        for is_merged in [false, true] {
            let mut server = Nginx::down();
            let mut agent = Agent::running(&[LISTEN, &post("send", "input", &server, "")]);
            agent.post(lines(1000..11_000, 500));
            agent.post(item(0));
            agent.stop();
            damage(&agent.files_of_kind("blob")[0]);

            if is_merged {
                // Under the sink's name, the merge inherits its queue.
                let merge = "send: { type: MergeContent, from: input, minimum_number_of_entries: 2, max_bin_age: 200 ms, drop: [original] }";
                agent.set_flow(&[LISTEN, merge, &post("forward", "send.merged", &server, "")]);
            }
            server.start();
            agent.start();
            let status = agent.wait_until("the queues are empty", |status| status.ledger.queued == 0);
            assert_eq!(status.ledger.dropped() + status.ledger.dead_lettered, 1, "{status:?}");
            assert!(status.has_fault("damaged"), "{status:?}");
            server.arrivals.assert_exactly(1);
        }
    }
}

#[test]
fn a_store_of_nothing_but_zeros_is_named_and_the_agent_carries_on() {
    let mut server = Nginx::down();
    let mut agent = Agent::running(&[LISTEN, &post("send", "input", &server, "")]);
    agent.post(item(1000));
    agent.kill();
    agent.data_files().iter().filter(|file| file.is_file()).for_each(|file| zero(file));

    agent.start();
    let status = agent.status();
    assert!(status.has_fault("damaged"), "{status:?}");
    agent.post(item(0));
    agent.crash_and_restart();
    server.start();
    agent.finish();
    server.arrivals.assert_exactly(1);
}
