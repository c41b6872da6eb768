use weir_api::prelude::*;
use weir_store::SimDisk;

use super::*;

/// Brings nothing.
#[derive(Processor)]
#[processor(shape = Source)]
#[route(success, "Nothing.", role = done)]
struct Still {}

impl Source for Still {
    async fn fetch(&mut self, _: &mut Intake) -> Result<Progress> {
        Ok(Progress::CaughtUp)
    }
}

/// The flows on `disk`, without an agent, and the name of the one processor that would start.
fn open(disk: &SimDisk) -> (Arc<Mutex<Flows>>, String) {
    let catalog = Catalog { components: vec![Still::DESCRIPTOR], left_out: Vec::new() };
    let loader = Loader { catalog, home: None, local: Box::new(|| None) };
    let settings = Settings { data_dir: "unused".into(), plain: None, proxy: None };
    let (flows, plan) = Flows::open(Arc::new(disk.clone()), &settings, loader, Pilot::new().0).unwrap();
    (Arc::new(Mutex::new(flows)), plan.nodes.iter().map(|node| &*node.blueprint.name).collect())
}

fn push(flows: &Arc<Mutex<Flows>>, sequence: u64, name: &str, probation: u32) -> bool {
    let flow = format!("processors:\n  {name}: {{ type: Still }}");
    flows.lock().accept(Release { sequence, flow, probation: Some(probation), ..Release::default() }, flows).is_ok()
}

/// As after a reboot, which gives the kernel another id.
fn power_cycle(disk: &SimDisk) {
    disk.power_cycle();
    let mut record: Record = stored::load(disk, RECORD).ok().flatten().expect("the record is whole");
    record.trial.iter_mut().filter_map(|trial| trial.boot.as_mut()).for_each(|boot| boot.insert(0, 'x'));
    stored::save(disk, RECORD, &record).unwrap();
}

#[test]
fn a_power_cut_at_any_step_of_a_push_leaves_the_old_or_the_new_flow() {
    let mut outcomes = BTreeSet::new();
    for (seed, steps) in (0..20).flat_map(|seed| (0..20).map(move |steps| (seed, steps))) {
        let disk = SimDisk::new(seed);
        let (flows, _) = open(&disk);
        assert!(push(&flows, 1, "old", 0));
        disk.cut_power_after(steps);
        let was_accepted = push(&flows, 2, "new", if seed % 2 == 0 { 0 } else { 60 });
        power_cycle(&disk);
        let (flows, name) = open(&disk);
        let seen = flows.lock().record.seen.release;
        assert!((&*name, seen) == ("new", 2) || ((&*name, seen) == ("old", 1) && !was_accepted), "{seed} {steps}");
        outcomes.insert(name);
    }
    assert_eq!(outcomes.len(), 2);
}

#[test]
fn probation_outlasts_clean_stops_and_two_power_cuts_but_not_a_third() {
    let disk = SimDisk::new(1);
    let (mut flows, _) = open(&disk);
    assert!(push(&flows, 1, "old", 0) && push(&flows, 2, "new", 60));
    for (is_cut, expected) in [(false, "new"), (true, "new"), (false, "new"), (true, "new"), (true, "old")] {
        if is_cut {
            power_cycle(&disk)
        } else {
            flows.lock().close()
        }
        let name;
        (flows, name) = open(&disk);
        assert_eq!(name, expected);
    }
    assert_eq!(flows.lock().record.report.as_ref().unwrap().state, ReleaseState::Reverted);
}

#[test]
fn a_full_disk_defers_a_flow_and_a_newer_format_is_left_alone() {
    let disk = SimDisk::new(1);
    let (flows, _) = open(&disk);
    disk.fill();
    assert!(!push(&flows, 1, "new", 0));
    assert_eq!(flows.lock().record.seen.release, 0);
    disk.unfill();
    assert!(push(&flows, 1, "new", 0));
    disk.damage(RECORD, |bytes| *bytes = br#"{"format":2,"content":[]}"#.to_vec()).unwrap();
    assert!(
        matches!(stored::load::<Record>(&disk, RECORD), Err(Unreadable::Other(cause)) if cause.contains("format 2"))
    );
}
