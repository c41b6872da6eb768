//! Regions move, split and close under a running agent, and nothing is lost.

use std::thread;
use std::time::Duration;

use weir_api::Dialect;
use weir_testkit::Running;

use crate::cluster::{Cluster, cluster};
use crate::{putting, served};

/// Items for both ends of a table, so that each batch spans a split at `m`.
#[derive(Default)]
struct Feeder {
    fed: Vec<String>,
}

impl Feeder {
    fn feed(&mut self, agent: &Running) {
        for end in ["a", "z"] {
            let row = format!("{end}{:06}", self.fed.len());
            agent.feed_with(&row, &[("row", &row)]);
            self.fed.push(row);
        }
    }

    /// Feeds before, during and after a command.
    fn feed_through(&mut self, agent: &Running, hbase: &mut Cluster, command: &[&str]) {
        self.feed(agent);
        agent.wait_for("success", self.fed.len());
        thread::scope(|scope| {
            let command = scope.spawn(|| hbase.run(command));
            while !command.is_finished() {
                self.feed(agent);
                thread::sleep(Duration::from_millis(10));
            }
        });
        self.feed(agent);
    }

    #[track_caller]
    fn expect_all_stored(mut self, agent: Running, hbase: &mut Cluster, table: &str) {
        agent.wait_for("success", self.fed.len());
        let out = agent.stop();
        assert_eq!(out.routes(), ["success"]);
        self.fed.sort();
        let lines: Vec<_> = self.fed.iter().map(|row| format!("{row} f:q {row}")).collect();
        assert_eq!(hbase.lines(table), lines);
    }
}

#[test]
fn a_move_and_a_split_are_followed_without_a_failure() {
    let mut hbase = cluster();
    hbase.run(&["create", "moving"]);
    // In this dialect any outage would show, on `failure`. The long pause allows for a busy machine.
    let rig = served(putting("moving"), &[("ZooKeeper Quorum", &hbase.zookeeper)], &[("hbase.client.pause", "300")]);
    let (agent, mut feeder) = (rig.dialect(Dialect::Java).start(), Feeder::default());
    for command in [&["move", "moving"][..], &["move", "hbase:meta"], &["split", "moving", "m"], &["move", "moving"]] {
        feeder.feed_through(&agent, &mut hbase, command);
    }
    feeder.expect_all_stored(agent, &mut hbase, "moving");
}

#[test]
fn rows_find_their_regions_among_more_than_one_look_up_returns() {
    let mut hbase = cluster();
    let starts: Vec<_> = ('b'..='t').map(String::from).collect();
    hbase.run(&["create", "many"].into_iter().chain(starts.iter().map(String::as_str)).collect::<Vec<_>>());
    let rows: Vec<_> = ('a'..='u').flat_map(|start| [format!("{start}"), format!("{start}~")]).collect();
    let rig = rows.iter().rev().fold(hbase.rig("many"), |rig, row| rig.input_with("", &[("row", row)]));
    assert_eq!(rig.run().routes(), ["success"]);
    assert_eq!(hbase.rows("many", &[]), rows);
}

#[test]
fn an_outage_of_every_server_is_a_pause() {
    let mut hbase = cluster();
    let (agent, mut feeder) = (hbase.table("outage").start(), Feeder::default());
    feeder.feed_through(&agent, &mut hbase, &["stop-servers"]);
    agent.wait_for_fault("cannot connect to");
    hbase.run(&["start-servers"]);
    feeder.expect_all_stored(agent, &mut hbase, "outage");
}

#[test]
fn items_wait_for_a_disabled_table() {
    let mut hbase = cluster();
    hbase.run(&["create", "closed"]);
    let rig = served(putting("closed"), &[("ZooKeeper Quorum", &hbase.zookeeper)], &[("hbase.client.pause", "1")]);
    let (agent, mut feeder) = (rig.start(), Feeder::default());
    feeder.feed_through(&agent, &mut hbase, &["disable", "closed"]);
    agent.wait_for_fault("the table `closed` is disabled");
    hbase.run(&["enable", "closed"]);
    feeder.expect_all_stored(agent, &mut hbase, "closed");
}

#[test]
fn a_disabled_table_does_not_hold_back_another() {
    let mut hbase = cluster();
    for command in [["create", "shut"], ["create", "open"], ["disable", "shut"]] {
        hbase.run(&command);
    }
    let rig = served(putting("${row}"), &[("ZooKeeper Quorum", &hbase.zookeeper)], &[("hbase.client.pause", "1")]);
    let rig = rig.set_all(&[("Batch Size", "1"), ("yield", "1 ms"), ("penalty", "10 ms")]);
    let agent = rig.input_with("1", &[("row", "shut")]).input_with("2", &[("row", "open")]).start();
    assert_eq!(agent.wait_for("success", 1).texts("success"), ["2"]);
    hbase.run(&["enable", "shut"]);
    agent.wait_for("success", 2);
    assert_eq!(hbase.lines("shut"), ["shut f:q 1"]);
}
