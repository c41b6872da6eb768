//! Random writes, rotations, outages, restarts and power cuts. `WEIR_SEEDS` asks for more runs.

use std::collections::HashSet;
use std::time::Duration;

use fastrand::Rng;

use crate::scratch::{Scratch, faults, line, settled};

/// A program that writes numbered lines to `a.log`, and the tool that rotates it.
struct Program {
    scratch: Scratch,
    random: Rng,
    copies: bool,
    /// The age at which a rotated file is gzipped.
    packs_at: usize,
    written: usize,
    rotations: usize,
    story: Vec<String>,
}

impl Program {
    fn act(&mut self) {
        if self.random.u8(..3) == 0 { self.rotate() } else { self.write() }
    }

    fn write(&mut self) {
        let numbers = self.written..self.written + self.random.choice([1, 2, 40, 300]).unwrap();
        self.story.push(format!("write {numbers:?}"));
        self.written = numbers.end;
        let text: String = numbers.map(|number| line(number) + "\n").collect();
        let (first, second) = text.split_at(self.random.usize(..text.len()));
        self.scratch.append("a.log", first);
        self.dawdle();
        self.scratch.append("a.log", second);
    }

    fn rotate(&mut self) {
        self.story.push("rotate".into());
        for age in (1..=self.rotations).rev() {
            let packed = if age >= self.packs_at { ".gz" } else { "" };
            self.scratch.rename(&format!("a.log.{age}{packed}"), &format!("a.log.{}{packed}", age + 1));
        }
        self.rotations += 1;
        self.dawdle();
        if self.copies {
            self.scratch.copy_and_truncate("a.log", "a.log.1");
        } else {
            self.scratch.rename("a.log", "a.log.1");
            self.dawdle();
            self.scratch.append("a.log", "");
        }
        self.dawdle();
        if self.rotations >= self.packs_at {
            self.scratch.gzip(&format!("a.log.{}", self.packs_at));
        }
    }

    /// Gives the agent a chance to see a step half done.
    fn dawdle(&mut self) {
        std::thread::sleep(Duration::from_millis(self.random.choice([0, 0, 0, 1, 12]).unwrap()));
    }
}

fn run(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let (copies, packs_at, crashes) = (random.bool(), random.choice([1, 2, usize::MAX]).unwrap(), random.bool());
    let (scratch, story) = (Scratch::new(), vec![format!("seed {seed}, copies: {copies}, packs at {packs_at}")]);
    let mut program = Program { scratch, random: random.fork(), copies, packs_at, written: 0, rotations: 0, story };
    program.write();
    let mut running = settled(&program.scratch.tail().set("Preallocated Buffer Size", "4 KB"));
    for _ in 0..24 {
        let (event, steps) = (random.u8(..12), random.usize(..5));
        program.story.push(format!("event {event}"));
        let mut meanwhile = || (0..steps).for_each(|_| program.act());
        match event {
            0 => running.hold(),
            1 => running.release(),
            2 => running.restart_after(meanwhile),
            3 | 4 if crashes => running.crash_and(meanwhile),
            _ => meanwhile(),
        }
        assert_eq!(faults(&running), [""; 0], "{:?}", program.story);
    }
    program.write();
    running.release();
    let last = line(program.written - 1).into_bytes();
    running.wait_until(&format!("the last line comes, after {:?}", program.story), |running| {
        std::thread::sleep(Duration::from_millis(20));
        running.outputs().on("success").iter().any(|output| output.content == last)
    });
    running.restart();
    running.settle();

    let (mut found, mut known) = (running.stop().texts("success"), HashSet::new());
    found.retain(|text| !crashes || known.insert(text.clone()));
    let wrong = found.iter().enumerate().find(|(number, text)| **text != line(*number));
    assert_eq!((wrong, found.len()), (None, program.written), "{:?}", program.story);
}

#[test]
fn every_line_comes_in_order_and_only_a_power_cut_repeats_any() {
    const THREADS: u64 = 8;
    let seeds = std::env::var("WEIR_SEEDS").map_or(16, |seeds| seeds.parse().unwrap());
    std::thread::scope(|scope| {
        for first in 0..THREADS {
            scope.spawn(move || (first..seeds).step_by(THREADS as usize).for_each(run));
        }
    });
}
