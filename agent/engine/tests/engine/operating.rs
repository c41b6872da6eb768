//! An operator's work on the queues of a running and of a stopped agent, with power cuts at every step.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use weir_engine::queues::{Client, Summary, Tally, inspect_export};
use weir_engine::status::Ledger;
use weir_engine::{DEAD_LETTERS, stored_items, stored_queues, stored_status};
use weir_store::{ArchiveReader, ArchiveWriter, Disk, Key, SimDisk};
use weir_testkit::Running;

use crate::parts::{numbers, server, start};

const FLOW: &str = "processors:
  in: { type: Feed }
  judge: { type: Judge, from: in }
  out: { type: Collect, yield: 1 ms, from: judge.success }";
const BACKLOG: &str = "judge.success -> out";

fn connect(flow: &Running) -> Client {
    let (monitor, (ours, theirs)) = (flow.monitor(), UnixStream::pair().unwrap());
    std::thread::spawn(move || monitor.serve_queues(&theirs));
    Client::new(ours).unwrap()
}

fn offline(disk: &SimDisk) -> io::Result<Client> {
    stored_queues(Arc::new(disk.clone())).map_err(io::Error::other)
}

fn queue(client: &mut Client, id: &str) -> io::Result<Summary> {
    Ok(client.overview()?.queues.into_iter().find(|queue| queue.id == id).expect("the queue is listed"))
}

fn export(client: &mut Client, stick: &SimDisk) -> io::Result<Tally> {
    let (queues, archive) =
        (client.overview()?.queues, ArchiveWriter::create(Arc::new(stick.clone()), "out", 1 << 30)?);
    Ok(client.export(&queues, archive, &mut |_| {})?.0)
}

fn import(client: &mut Client, stick: &SimDisk, again: bool) -> io::Result<Tally> {
    client.import(ArchiveReader::open(Arc::new(stick.clone()), "out")?, None, again, &mut |_| {})
}

/// Enough for several batches, with a large content among them.
fn contents() -> Vec<String> {
    (0..60).map(|number| format!("{number:>50}").repeat(if number == 30 { 12_000 } else { 1000 })).collect()
}

fn with_backlog(flow: &str, contents: &[String]) -> Running {
    let flow = start(flow);
    flow.block();
    contents.iter().for_each(|content| flow.feed(content));
    flow.wait_until("all is judged", |flow| flow.status().processors[1].taken == contents.len() as u64);
    flow
}

/// The disk of a stopped agent.
fn stopped(contents: &[String]) -> SimDisk {
    let flow = with_backlog(FLOW, contents);
    let disk = flow.disk().clone();
    flow.stop();
    disk
}

fn copy(disk: &SimDisk, seed: u64) -> SimDisk {
    let copy = SimDisk::new(seed);
    for name in disk.list().unwrap().iter().filter(|name| *name != "reserve") {
        let file = disk.open(name).unwrap();
        let mut bytes = vec![0; file.size().unwrap() as usize];
        file.read_at(0, &mut bytes).unwrap();
        copy.create(name).unwrap();
        copy.damage(name, |file| *file = bytes).unwrap();
    }
    copy.sync_directory().unwrap();
    copy
}

fn texts(disk: Arc<dyn Disk>, queue: &str) -> Vec<String> {
    let mut texts = Vec::new();
    stored_items(disk, queue, |item| texts.push(String::from_utf8(item.read().unwrap().into()).unwrap())).unwrap();
    texts
}

fn ledger(disk: &SimDisk) -> Ledger {
    let status = stored_status(Arc::new(disk.clone())).unwrap();
    assert!(status.ledger.adds_up() && status.faults.is_empty(), "{status:?}");
    status.ledger
}

/// Cuts the power ever later, until `attempt` succeeds. It must have failed before.
fn cut_ever_later(mut attempt: impl FnMut(u64) -> bool) {
    let failures = (0..).step_by(3).take_while(|&operations| !attempt(operations)).count();
    assert!(failures > 3, "{failures}");
}

#[test]
fn a_backlog_is_carried_from_one_running_agent_to_another() {
    let (contents, stick) = ([contents(), numbers(0..9000), vec!["bad".to_owned()]].concat(), SimDisk::new(0));
    let mut from = with_backlog(FLOW, &contents);
    let mut client = connect(&from);
    let (backlog, mut first) = (queue(&mut client, BACKLOG).unwrap(), Vec::new());
    client
        .peek(&backlog, (30, 2), 50, |it| {
            first.push((it.size, it.item));
            Ok(())
        })
        .unwrap();
    assert_eq!(Vec::from_iter(first.iter().map(|(size, item)| (*size, item.len()))), [(600_000, 50), (50_000, 50)]);

    assert_eq!(export(&mut client, &stick).unwrap().items, 9061);
    from.feed("later");
    from.wait_until("a later item is queued", |flow| flow.status().ledger.queued == 9061);
    assert_eq!(client.remove_exported().unwrap(), Tally { items: 9061, ..Tally::default() });
    from.crash();
    from.unblock();
    assert_eq!(from.settle().texts("out"), ["later"]);
    assert_eq!(from.stop().ledger.dropped["exported"], 9061);

    let mut to = start(FLOW);
    assert_eq!(import(&mut connect(&to), &stick, false).unwrap().items, 9061);
    assert_eq!(import(&mut connect(&to), &stick, false).unwrap(), Tally { skipped: 9061, ..Tally::default() });
    let out = to.settle();
    assert!(out.texts("out") == contents[..9060]);
    assert_eq!(out.on("out")[30].attribute("uuid"), first[0].1.id().to_string());
    assert_eq!(import(&mut connect(&to), &stick, true).unwrap().items, 9061);
    assert_eq!(to.stop().dead_letters()[1].attribute("dead.letter.reason"), "it is bad");
}

#[test]
fn an_export_beside_a_flow_that_drains_loses_nothing() {
    let (contents, stick) = ([numbers(0..20_000), contents()].concat(), SimDisk::new(0));
    let mut flow = with_backlog(FLOW, &contents);
    let mut client = connect(&flow);
    flow.unblock();
    assert_eq!(export(&mut client, &stick).unwrap().damaged, 0);
    client.remove_exported().unwrap();
    let elsewhere = SimDisk::new(0);
    import(&mut offline(&elsewhere).unwrap(), &stick, false).unwrap();
    let found = [flow.settle().texts("out"), texts(Arc::new(elsewhere), BACKLOG)].concat();
    assert_eq!(std::collections::BTreeSet::from_iter(found).len(), contents.len());
    flow.stop();
}

#[test]
fn dead_letters_go_back_to_where_they_failed_or_to_a_named_queue() {
    let mut flow = with_backlog(FLOW, &vec!["bad".to_owned(); 3]);
    let mut client = connect(&flow);
    let dead = queue(&mut client, DEAD_LETTERS).unwrap();
    assert_eq!(client.replay(&dead, None, 2, &mut |_| {}).unwrap().items, 2);
    flow.wait_until("they have failed again", |flow| flow.status().processors[1].taken == 5);
    let dead = queue(&mut client, DEAD_LETTERS).unwrap();
    assert_eq!(client.replay(&dead, Some(BACKLOG), u64::MAX, &mut |_| {}).unwrap().items, 3);
    flow.unblock();
    assert!(flow.settle().on("out").iter().all(|it| it.attributes.keys().all(|name| !name.starts_with("dead"))));
    let ledger = flow.stop().ledger;
    assert_eq!((ledger.accepted, ledger.delivered, ledger.dead_lettered), (3, 3, 0));
}

#[test]
fn a_purge_spares_what_came_after_the_question_and_what_a_processor_has() {
    let flow = "processors:
      in: { type: Feed }
      bundle: { type: Bundle, from: in, size: 1000 }
      out: { type: Post, to: purge, yield: 1 ms, from: bundle.success }";
    server("purge").lock().is_down = true;
    let flow = start(flow);
    numbers(0..3005).iter().for_each(|number| flow.feed(number));
    flow.wait_until("three are bundled", |flow| {
        flow.status().ledger.queued == 8 && flow.status().ledger.accepted == 3005
    });
    let mut client = connect(&flow);
    let [parts, bundles] = ["in.success -> bundle", "bundle.success -> out"].map(|id| queue(&mut client, id).unwrap());
    assert_eq!(client.purge(&parts).unwrap(), Tally { in_use: 5, ..Tally::default() });
    numbers(0..995).iter().for_each(|number| flow.feed(number));
    flow.wait_until("four are bundled", |flow| flow.status().ledger.consumed == 4000);
    client.overview().unwrap();
    assert_eq!(client.purge(&bundles).unwrap().items, 3);
    let ledger = flow.stop().ledger;
    assert_eq!((ledger.dropped["purged"], ledger.queued), (3, 1));
    assert!(client.purge(&bundles).is_err());
}

#[test]
fn an_import_stops_short_of_the_quota_and_goes_on_later() {
    let mut random = fastrand::Rng::with_seed(0);
    let contents: Vec<String> = (0..80).map(|_| (0..50_000).map(|_| random.alphanumeric()).collect()).collect();
    let stick = SimDisk::new(0);
    export(&mut offline(&stopped(&contents)).unwrap(), &stick).unwrap();
    let mut flow = with_backlog(&format!("agent: {{ quota: 2 MB }}\n{FLOW}"), &[]);
    assert!(import(&mut connect(&flow), &stick, false).unwrap_err().to_string().contains("near its quota"));
    flow.unblock();
    flow.wait_until("the rest is in", |flow| import(&mut connect(flow), &stick, false).is_ok());
    assert!(flow.settle().texts("out") == contents);
}

#[test]
fn looking_writes_nothing_and_counts_damage() {
    let disk = stopped(&contents());
    let blob = disk.list().unwrap().into_iter().find(|name| name.ends_with(".blob")).unwrap();
    disk.damage(&blob, |file| *file.last_mut().unwrap() ^= 1).unwrap();
    disk.damage("a.index", |file| file.fill(0)).unwrap();
    let (written, files, stick) = (disk.bytes_written(), disk.list().unwrap(), SimDisk::new(0));
    let mut client = offline(&disk).unwrap();
    let (backlog, expected) =
        (queue(&mut client, BACKLOG).unwrap(), Tally { items: 59, damaged: 1, ..Tally::default() });
    assert_eq!(client.verify(&backlog, &mut |_| {}).unwrap(), expected);
    assert!(client.overview().unwrap().damage[0].contains("a.index"));
    assert_eq!(export(&mut client, &stick).unwrap(), expected);
    drop(client);
    assert_eq!((disk.bytes_written(), disk.list().unwrap()), (written, files));
    assert_eq!(import(&mut offline(&SimDisk::new(0)).unwrap(), &stick, false).unwrap().items, 59);
}

#[test]
fn whenever_the_power_fails_in_an_export_the_store_or_the_stick_has_every_item() {
    let original = stopped(&contents());
    cut_ever_later(|operations| {
        let (disk, stick) = (copy(&original, operations), SimDisk::new(operations));
        [&disk, &stick].iter().for_each(|disk| disk.cut_power_after(operations));
        let run = || {
            let mut client = offline(&disk)?;
            export(&mut client, &stick)?;
            client.remove_exported()
        };
        let is_done = run().is_ok();
        [&disk, &stick].iter().for_each(|disk| disk.power_cycle());
        let carried = ArchiveReader::open(Arc::new(stick), "out").and_then(|it| inspect_export(it, &mut |_| {}));
        match ledger(&disk).queued {
            0 => assert_eq!(carried.unwrap().queues[BACKLOG], 60),
            queued => assert!(queued == 60 && !is_done),
        }
        is_done
    });
}

#[test]
fn whenever_the_power_fails_in_an_import_the_next_one_completes_it_without_repeats() {
    let (stick, key) = (SimDisk::new(0), Key::new(&[0xF0; 32]).unwrap());
    export(&mut offline(&stopped(&contents())).unwrap(), &stick).unwrap();
    cut_ever_later(|operations| {
        let disk = SimDisk::new(operations);
        let plain: Arc<dyn Disk> = Arc::new(disk.clone());
        let store = if operations % 2 == 0 { key.clone().unlock(plain) } else { plain };
        let run = || import(&mut stored_queues(store.clone()).map_err(io::Error::other)?, &stick, false);
        disk.cut_power_after(operations);
        let is_done = run().is_ok();
        disk.power_cycle();
        let rest = run().unwrap();
        assert!(rest.items + rest.skipped == 60 && !(is_done && rest.items > 0), "{rest:?}");
        assert_eq!(stored_status(store.clone()).unwrap().ledger.accepted, 60);
        assert!(texts(store, BACKLOG) == contents());
        is_done
    });
}

#[test]
fn whenever_the_power_fails_in_a_replay_each_item_is_in_one_queue() {
    let original = stopped(&contents());
    cut_ever_later(|operations| {
        let disk = copy(&original, operations);
        disk.cut_power_after(operations);
        let run = || {
            let mut client = offline(&disk)?;
            let backlog = queue(&mut client, BACKLOG)?;
            client.replay(&backlog, Some("elsewhere"), u64::MAX, &mut |_| {})
        };
        let is_done = run().is_ok();
        disk.power_cycle();
        let [moved, left] = ["elsewhere", BACKLOG].map(|queue| texts(Arc::new(disk.clone()), queue));
        assert!(left.is_empty() || !is_done);
        assert!([moved, left].concat() == contents() && ledger(&disk).queued == 60);
        is_done
    });
}
