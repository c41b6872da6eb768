//! A short cut for the patterns that cut a line into fields: literals, runs of a set, options and alternatives.
//!
//! An automaton does work for every byte, where this crosses a whole field with one `memchr` or table loop. It tries
//! choices in Java's order on a budget that is linear in the text, and past that leaves the answer to an engine.

use std::ops::Range;

use regex_automata::util::look::LookMatcher;
use regex_automata::util::primitives::NonMaxUsize;
use regex_syntax::hir::ClassUnicode;

use super::Slot;
use super::members::Members;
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
    first_byte: Option<u8>,
}

#[derive(Debug)]
enum Step {
    Literal(Vec<u8>),
    Run(Box<Run>),
    /// A short cut through the steps that follow, which stay in place for the jumps that land among them.
    Fields(Vec<Field>),
    Save(usize),
    Assert(Anchor),
    /// Tries the next step, then `otherwise`. `slots` belong to the groups that either path may skip.
    Fork {
        otherwise: usize,
        slots: Range<usize>,
    },
    Jump(usize),
}

/// A run of any length that is never given back, perhaps as a group, and the literal after it.
#[derive(Debug)]
struct Field {
    set: Members,
    min: usize,
    /// The first of the group's two slots.
    slot: Option<usize>,
    separator: Vec<u8>,
    /// How many steps it stands for.
    steps: usize,
}

impl Field {
    fn at_start_of(steps: &[Step]) -> Option<Self> {
        let (run, slot, count) = match steps {
            [Step::Save(open), Step::Run(run), Step::Save(close), ..] if open % 2 == 0 && *close == open + 1 => {
                (run, Some(*open), 3)
            }
            [Step::Run(run), ..] => (run, None, 1),
            _ => return None,
        };
        let (separator, steps) = match steps.get(count) {
            Some(Step::Literal(bytes)) => (bytes.clone(), count + 1),
            _ => (Vec::new(), count),
        };
        let is_simple = run.greed == Greed::Possessive && run.optional.is_none() && run.min <= 1;
        is_simple.then(|| Self { set: run.set.clone(), min: run.min as usize, slot, separator, steps })
    }
}

#[derive(Debug)]
struct Run {
    set: Members,
    min: u32,
    optional: Option<u32>,
    greed: Greed,
    /// The byte that must follow, if the pattern fixes it.
    follower: Option<u8>,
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
        let run = Run { set: Members::new(set), min, optional: max.map(|max| max - min), greed, follower: None };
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

/// The first step that looks at the text.
fn first_test(steps: &[Step]) -> Option<&Step> {
    steps.iter().find(|step| !matches!(step, Step::Save(_)))
}

/// The byte that a match of `steps` must start with.
fn first_byte(steps: &[Step]) -> Option<u8> {
    match first_test(steps)? {
        Step::Literal(bytes) => bytes.first().copied(),
        _ => None,
    }
}

/// Whether `rest` could match after a shorter run where it fails after the longest.
fn is_worth_shortening(run: &Run, rest: &[Step]) -> bool {
    match first_test(rest) {
        None => false,
        Some(Step::Literal(bytes)) => run.set.may_start_with(bytes[0]),
        Some(Step::Run(next)) if next.min > 0 => {
            (0..=u8::MAX).any(|byte| run.set.may_start_with(byte) && next.set.may_start_with(byte))
        }
        Some(_) => true,
    }
}

fn join_fields(steps: &mut [Step]) {
    let mut start = 0;
    while start < steps.len() {
        let (mut fields, mut end) = (Vec::new(), start);
        while let Some(field) = Field::at_start_of(&steps[end..]) {
            end += field.steps;
            fields.push(field);
        }
        if !fields.is_empty() {
            steps[start] = Step::Fields(fields);
        }
        start = end.max(start + 1);
    }
}

impl Scanner {
    /// Gives `None` for a pattern of another kind.
    pub fn new(root: &Node) -> Option<Self> {
        let mut compiler = Compiler { next_slot: 2, ..Compiler::default() };
        compiler.node(root)?;
        let mut steps = compiler.steps;
        for index in 1..=steps.len() {
            if let ([.., Step::Run(run)], rest) = steps.split_at_mut(index) {
                run.follower = first_byte(rest);
                // A lazy run that ends the pattern stays short; any other can only end where the longest does.
                let may_stay_short = run.greed == Greed::Lazy && first_test(rest).is_none();
                if run.optional == Some(0) || !(may_stay_short || is_worth_shortening(run, rest)) {
                    run.greed = Greed::Possessive;
                }
            }
        }
        let first_byte = first_byte(&steps);
        join_fields(&mut steps);
        Some(Self { steps, first_byte })
    }

    /// Whether there is a match at or after `from`, or `None` if an engine must say.
    #[inline]
    pub fn search(&self, text: &str, from: usize, slots: &mut [Slot]) -> Option<bool> {
        let anchored = matches!(self.steps.first(), Some(Step::Assert(Anchor::Start)));
        let length = text.len() - from;
        if !anchored && length > MAX_UNANCHORED_BYTES {
            return None;
        }
        let budget = length.saturating_add(MAX_STEPS).saturating_mul(WORK_PER_BYTE);
        let mut attempt = Attempt { steps: &self.steps, text, slots, budget };
        let mut start = from;
        while start <= if anchored { from } else { text.len() } {
            if let Some(byte) = self.first_byte {
                let Some(distance) = memchr::memchr(byte, &text.as_bytes()[start..]) else { break };
                start += distance;
            }
            if attempt.resume(0, start, self.first_byte)? {
                attempt.save(0, start);
                return Some(true);
            }
            start += 1;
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
                Step::Literal(bytes) if stands_at(bytes, text, at) => at += bytes.len(),
                Step::Literal(_) => return Some(false),
                Step::Fields(fields) => {
                    let (end, all_match) = self.cross(fields, at);
                    self.spend(end - at + fields.len())?;
                    if !all_match {
                        return Some(false);
                    }
                    (at, next) = (end, next - 1 + fields.iter().map(|field| field.steps).sum::<usize>());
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

    /// Says how far it read, and whether all the fields are there.
    fn cross(&mut self, fields: &[Field], mut at: usize) -> (usize, bool) {
        let (text, slots) = (self.text, &mut *self.slots);
        for field in fields {
            let end = field.set.run_end(text, at);
            if end - at < field.min || !stands_at(&field.separator, text, end) {
                return (end, false);
            }
            if let Some([open, close, ..]) = field.slot.and_then(|slot| slots.get_mut(slot..)) {
                (*open, *close) = (NonMaxUsize::new(at), NonMaxUsize::new(end));
            }
            at = end + field.separator.len();
        }
        (at, true)
    }

    fn shorten(&mut self, run: &Run, next: usize, shortest: usize, longest: usize) -> Option<bool> {
        let (bytes, mut limit) = (self.text.as_bytes(), longest + 1);
        while limit > shortest {
            limit = match run.follower {
                None => limit - 1,
                Some(byte) => match memchr::memrchr(byte, &bytes[shortest..limit.min(bytes.len())]) {
                    Some(distance) => shortest + distance,
                    None => break,
                },
            };
            if self.resume(next, limit, run.follower)? {
                return Some(true);
            }
        }
        Some(false)
    }

    fn lengthen(&mut self, run: &Run, next: usize, shortest: usize) -> Option<bool> {
        if let (Some(byte), None) = (run.follower, run.optional) {
            return self.lengthen_to(byte, &run.set, next, shortest);
        }
        let tries = run.optional.map_or(usize::MAX, |most| (most as usize).saturating_add(1));
        for end in ends(run, self.text, shortest).take(tries) {
            self.spend(1)?;
            if self.resume(next, end, run.follower)? {
                return Some(true);
            }
        }
        Some(false)
    }

    /// Lengthens a run straight to each place where its follower stands.
    fn lengthen_to(&mut self, follower: u8, set: &Members, next: usize, shortest: usize) -> Option<bool> {
        let (text, mut reached) = (self.text, shortest);
        for end in memchr::memchr_iter(follower, &text.as_bytes()[shortest..]).map(|distance| shortest + distance) {
            self.spend(end - reached + 1)?;
            if set.run_end(&text[..end], reached) < end {
                return Some(false);
            }
            if self.matches(next, end)? {
                return Some(true);
            }
            reached = end;
        }
        self.spend(text.len() - reached)?;
        Some(false)
    }
}

/// Most literals are a byte or two, for which a call to `memcmp` costs more than the loop.
#[inline]
fn stands_at(literal: &[u8], text: &str, at: usize) -> bool {
    let found = text.as_bytes().get(at..at + literal.len());
    found.is_some_and(|found| found.iter().zip(literal).all(|(found, wanted)| found == wanted))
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
