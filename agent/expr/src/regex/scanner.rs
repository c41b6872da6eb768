//! A short cut for the patterns that cut a line into fields: literals, runs of a set, options and alternatives.
//!
//! An automaton does work for every byte, where this crosses a whole field with one `memchr` or table loop. It tries
//! choices in Java's order on a budget that is linear in the text, and past that leaves the answer to an engine.

use std::ops::Range;

use regex_automata::util::look::LookMatcher;
use regex_automata::util::primitives::NonMaxUsize;
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::Slot;
use super::sets::LINE_TERMINATORS;
use super::syntax::{Anchor, Greed, Node};

/// The program has no loops, so this also bounds the depth of recursion.
const MAX_STEPS: usize = 256;
/// Further than this, an engine's search for where a match starts is the quicker one.
const MAX_UNANCHORED_BYTES: usize = 4096;
const WORK_PER_BYTE: usize = 16;

#[derive(Debug)]
pub(super) struct Scanner {
    steps: Vec<Step>,
}

#[derive(Debug)]
enum Step {
    Literal(Vec<u8>),
    Run(Box<Run>),
    Save(usize),
    Assert(Anchor),
    /// Tries the next step, then `otherwise`. `slots` belong to the groups that either path may skip.
    Fork {
        otherwise: usize,
        slots: Range<usize>,
    },
    Jump(usize),
}

#[derive(Debug)]
struct Run {
    set: Set,
    min: u32,
    optional: Option<u32>,
    greed: Greed,
    /// The byte that must follow, if the pattern fixes it.
    follower: Option<u8>,
}

#[derive(Debug)]
struct Set {
    /// True for the bytes beyond ASCII only if every such character is a member.
    bytes: [bool; 256],
    /// The members beyond ASCII, if they are some but not all.
    wide: Vec<ClassUnicodeRange>,
    /// The bytes that end a run.
    stops: Vec<u8>,
}

impl Set {
    fn new(members: &ClassUnicode) -> Self {
        let mut wide = ClassUnicode::new([ClassUnicodeRange::new('\u{80}', char::MAX)]);
        let everything = wide.clone();
        wide.intersect(members);
        let all_wide = wide == everything;
        let bytes: [bool; 256] = std::array::from_fn(|byte| match byte as u8 {
            ascii @ ..0x80 => holds(members.ranges(), ascii.into()),
            _ => all_wide,
        });
        let stops = (0..=u8::MAX).filter(|&byte| !bytes[usize::from(byte)]).take(3).collect();
        Self { bytes, wide: if all_wide { Vec::new() } else { wide.ranges().to_vec() }, stops }
    }

    /// The position after the character at `at`, if that is a member.
    #[inline]
    fn step(&self, text: &str, at: usize) -> Option<usize> {
        let byte = *text.as_bytes().get(at)?;
        let listed = self.bytes[usize::from(byte)];
        if byte.is_ascii() {
            return listed.then_some(at + 1);
        }
        let next = text[at..].chars().next()?;
        (listed || holds(&self.wide, next)).then_some(at + next.len_utf8())
    }

    #[inline]
    fn run_end(&self, text: &str, mut at: usize) -> usize {
        loop {
            let rest = &text.as_bytes()[at..];
            let stop = match self.stops[..] {
                [] => None,
                [only] => memchr::memchr(only, rest),
                [first, second] => memchr::memchr2(first, second, rest),
                _ => rest.iter().position(|&byte| !self.bytes[usize::from(byte)]),
            };
            at += stop.unwrap_or(rest.len());
            match if self.wide.is_empty() { None } else { self.step(text, at) } {
                Some(further) => at = further,
                None => return at,
            }
        }
    }
}

fn holds(ranges: &[ClassUnicodeRange], wanted: char) -> bool {
    ranges.get(ranges.partition_point(|range| range.end() < wanted)).is_some_and(|range| range.start() <= wanted)
}

#[derive(Default)]
struct Compiler {
    steps: Vec<Step>,
    /// A literal at or after this step may be extended: no jump lands behind it.
    joinable_from: usize,
    /// The slot after those of the groups seen so far.
    next_slot: usize,
}

impl Compiler {
    fn node(&mut self, node: &Node) -> Option<()> {
        match node {
            Node::Set(set) => match (set.literal(), self.steps[self.joinable_from..].last_mut()) {
                (Some(bytes), Some(Step::Literal(earlier))) => earlier.extend(bytes),
                (Some(bytes), _) => self.steps.push(Step::Literal(bytes)),
                (None, _) => self.run(set, 1, Some(1), Greed::Possessive),
            },
            Node::Sequence(nodes) => nodes.iter().try_for_each(|node| self.node(node))?,
            Node::Either(branches) => self.choice(&branches.iter().collect::<Vec<_>>())?,
            Node::Group(index, body) => {
                self.next_slot = self.next_slot.max(index * 2 + 2);
                self.steps.push(Step::Save(index * 2));
                self.node(body)?;
                self.steps.push(Step::Save(index * 2 + 1));
            }
            Node::Anchor(anchor) => self.steps.push(Step::Assert(*anchor)),
            Node::Repeat { body, min, max, greed } => match (&**body, *min, *max, greed) {
                (Node::Set(set), ..) => self.run(set, *min, *max, *greed),
                (_, 0, Some(1), Greed::Greedy) => self.choice(&[body, &Node::Sequence(Vec::new())])?,
                (_, 1..=8, Some(max), Greed::Greedy) if max == *min && is_plain(body) => {
                    (0..max).try_for_each(|_| self.node(body))?;
                }
                _ => return None,
            },
            Node::Special(..) | Node::BackReference { .. } | Node::PreviousMatchEnd => return None,
        }
        (self.steps.len() <= MAX_STEPS).then_some(())
    }

    fn run(&mut self, set: &ClassUnicode, min: u32, max: Option<u32>, greed: Greed) {
        let run = Run { set: Set::new(set), min, optional: max.map(|max| max - min), greed, follower: None };
        self.steps.push(Step::Run(Box::new(run)));
    }

    fn choice(&mut self, branches: &[&Node]) -> Option<()> {
        let (last, others) = branches.split_last()?;
        let (first_slot, mut placeholders) = (self.next_slot, Vec::new());
        for branch in others {
            let fork = self.steps.len();
            self.steps.push(Step::Jump(0));
            self.node(branch)?;
            placeholders.push((fork, self.steps.len()));
            self.steps.push(Step::Jump(0));
        }
        self.node(last)?;
        self.joinable_from = self.steps.len();
        for (fork, jump) in placeholders {
            self.steps[fork] = Step::Fork { otherwise: jump + 1, slots: first_slot..self.next_slot };
            self.steps[jump] = Step::Jump(self.joinable_from);
        }
        Some(())
    }
}

/// Whether the node can be written out several times: it has no group, and no copies of its own to multiply.
fn is_plain(node: &Node) -> bool {
    !node.contains(&|node| match node {
        Node::Group(..) => true,
        Node::Repeat { body, .. } => !matches!(**body, Node::Set(_)),
        _ => false,
    })
}

/// The byte that a match of `steps` must start with.
fn first_byte(steps: &[Step]) -> Option<u8> {
    match steps.iter().find(|step| !matches!(step, Step::Save(_)))? {
        Step::Literal(bytes) => bytes.first().copied(),
        _ => None,
    }
}

impl Scanner {
    /// Gives `None` for a pattern of another kind.
    pub fn new(root: &Node) -> Option<Self> {
        let mut compiler = Compiler { next_slot: 2, ..Compiler::default() };
        compiler.node(root)?;
        let mut steps = compiler.steps;
        for index in 0..steps.len() {
            let follower = first_byte(&steps[index + 1..]);
            if let Step::Run(run) = &mut steps[index] {
                run.follower = follower;
                // No shorter run can be followed by a byte from outside the set, so there is nothing to retry.
                if run.optional == Some(0)
                    || follower.is_some_and(|byte| byte.is_ascii() && !run.set.bytes[usize::from(byte)])
                {
                    run.greed = Greed::Possessive;
                }
            }
        }
        Some(Self { steps })
    }

    /// Whether there is a match at or after `from`, or `None` if an engine must say.
    pub fn search(&self, text: &str, from: usize, slots: &mut [Slot]) -> Option<bool> {
        let anchored = matches!(self.steps.first(), Some(Step::Assert(Anchor::Start)));
        let length = text.len() - from;
        if !anchored && length > MAX_UNANCHORED_BYTES {
            return None;
        }
        let budget = length.saturating_add(MAX_STEPS).saturating_mul(WORK_PER_BYTE);
        let mut attempt = Attempt { steps: &self.steps, text, slots, budget };
        let first = first_byte(&self.steps);
        for start in from..=if anchored { from } else { text.len() } {
            if attempt.resume(0, start, first)? {
                attempt.save(0, start);
                return Some(true);
            }
        }
        Some(false)
    }
}

struct Attempt<'a> {
    steps: &'a [Step],
    text: &'a str,
    slots: &'a mut [Slot],
    budget: usize,
}

impl Attempt<'_> {
    fn save(&mut self, slot: usize, at: usize) {
        if let Some(slot) = self.slots.get_mut(slot) {
            *slot = NonMaxUsize::new(at);
        }
    }

    fn forget(&mut self, slots: &Range<usize>) {
        self.slots.iter_mut().take(slots.end).skip(slots.start).for_each(|slot| *slot = None);
    }

    fn spend(&mut self, work: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(work)?;
        Some(())
    }

    /// Tries the steps from `next` at `at`, unless one look shows that they cannot match there.
    #[inline]
    fn resume(&mut self, next: usize, at: usize, first: Option<u8>) -> Option<bool> {
        let possible = match first {
            Some(byte) => self.text.as_bytes().get(at) == Some(&byte),
            None => self.text.is_char_boundary(at),
        };
        if possible { self.matches(next, at) } else { Some(false) }
    }

    fn matches(&mut self, mut next: usize, mut at: usize) -> Option<bool> {
        let (steps, text) = (self.steps, self.text);
        while let Some(step) = steps.get(next) {
            self.spend(1)?;
            next += 1;
            match step {
                Step::Literal(bytes) => {
                    // Most are a byte or two, for which a call to `memcmp` costs more than the loop.
                    let found = text.as_bytes().get(at..at + bytes.len());
                    if !found.is_some_and(|found| found.iter().zip(bytes).all(|(found, wanted)| found == wanted)) {
                        return Some(false);
                    }
                    at += bytes.len();
                }
                Step::Save(slot) => self.save(*slot, at),
                Step::Assert(anchor) if is_at(*anchor, text, at) => {}
                Step::Assert(_) => return Some(false),
                Step::Jump(target) => next = *target,
                Step::Fork { otherwise, slots } => {
                    self.forget(slots);
                    if self.matches(next, at)? {
                        return Some(true);
                    }
                    self.forget(slots);
                    next = *otherwise;
                }
                Step::Run(run) => {
                    for _ in 0..run.min {
                        self.spend(1)?;
                        let Some(further) = run.set.step(text, at) else { return Some(false) };
                        at = further;
                    }
                    if run.greed == Greed::Lazy {
                        return self.lengthen(run, next, at);
                    }
                    let end = match run.optional {
                        None => run.set.run_end(text, at),
                        Some(most) => ends(run, text, at).take((most as usize).saturating_add(1)).last().unwrap_or(at),
                    };
                    self.spend(end - at)?;
                    if run.greed == Greed::Greedy {
                        return self.shorten(run, next, at, end);
                    }
                    at = end;
                }
            }
        }
        self.save(1, at);
        Some(true)
    }

    fn shorten(&mut self, run: &Run, next: usize, shortest: usize, longest: usize) -> Option<bool> {
        for end in (shortest..=longest).rev() {
            if self.resume(next, end, run.follower)? {
                return Some(true);
            }
        }
        Some(false)
    }

    fn lengthen(&mut self, run: &Run, next: usize, shortest: usize) -> Option<bool> {
        let tries = run.optional.map_or(usize::MAX, |most| (most as usize).saturating_add(1));
        for end in ends(run, self.text, shortest).take(tries) {
            self.spend(1)?;
            if self.resume(next, end, run.follower)? {
                return Some(true);
            }
        }
        Some(false)
    }
}

/// The places where a run may end, shortest first.
fn ends(run: &Run, text: &str, shortest: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(shortest), |&at| run.set.step(text, at))
}

fn is_at(anchor: Anchor, text: &str, at: usize) -> bool {
    let (look, bytes) = (LookMatcher::new(), text.as_bytes());
    match anchor {
        Anchor::Start => at == 0,
        Anchor::End => at == text.len(),
        Anchor::LastLineEnd { unix } => match &text[at..] {
            "" => true,
            "\n" => unix || look.is_end_crlf(bytes, at),
            rest => !unix && (rest == "\r\n" || rest.strip_prefix(LINE_TERMINATORS) == Some("")),
        },
        Anchor::LineStart { unix: true } => at < text.len() && look.is_start_lf(bytes, at),
        Anchor::LineStart { unix: false } => at < text.len() && look.is_start_crlf(bytes, at),
        Anchor::LineEnd { unix: true } => look.is_end_lf(bytes, at),
        Anchor::LineEnd { unix: false } => look.is_end_crlf(bytes, at),
        Anchor::WordBoundary { expected } => look.is_word_ascii(bytes, at) == expected,
    }
}
