//! What the triggers of one batch take, make and decide.

use std::collections::{BTreeMap, VecDeque};

use weir_api::prelude::*;

use crate::engine::out_of_memory;

pub const STATE_KEY: &str = "script";

pub type StateMap = BTreeMap<String, String>;

/// What a script holds in place of an item. It is of no use after its trigger.
#[derive(Clone, Copy)]
pub struct FlowFile {
    trigger: u64,
    index: usize,
}

pub enum Decision {
    Send(Item, Route),
    /// An input that the script removed while making other items.
    Consume(Item),
    Discard(Item),
    /// An unchanged input of a trigger that failed.
    Fail(Item, Error),
}

#[derive(Clone, Copy)]
pub enum Fate {
    Transferred(Route),
    Removed,
}

struct Slot {
    item: Item,
    /// An input as it was taken.
    original: Option<Item>,
    fate: Option<Fate>,
}

#[derive(Default)]
pub struct Transaction {
    pub inputs: VecDeque<Item>,
    pub state: Option<StateMap>,
    /// What this trigger has set.
    pub new_state: Option<StateMap>,
    pub routes: Vec<(String, Route)>,
    pub contents: Contents,
    pub memory_limit: usize,
    pub gives_nil_for_absent: bool,
    trigger: u64,
    slots: Vec<Slot>,
    memory: usize,
}

impl Transaction {
    pub fn new(routes: Vec<(String, Route)>, memory_limit: usize, setup: &Setup<'_>) -> Result<Self> {
        let (contents, gives_nil_for_absent) = (setup.contents(), setup.dialect() == Dialect::Java);
        let state = setup.state().get(STATE_KEY)?;
        Ok(Self { state, routes, contents, memory_limit, gives_nil_for_absent, ..Self::default() })
    }

    pub fn take(&mut self) -> Option<FlowFile> {
        let item = self.inputs.pop_front()?;
        Some(self.hold(Slot { original: Some(item.clone()), item, fate: None }))
    }

    pub fn create(&mut self, item: Item) -> mlua::Result<FlowFile> {
        self.account(0, item.footprint())?;
        Ok(self.hold(Slot { item, original: None, fate: None }))
    }

    pub fn change<T>(&mut self, file: &FlowFile, change: impl FnOnce(&mut Item) -> T) -> mlua::Result<T> {
        let item = &mut self.slot(file)?.item;
        let (before, result, after) = (item.footprint(), change(item), item.footprint());
        self.account(before, after).map(|()| result)
    }

    pub fn decide(&mut self, file: &FlowFile, fate: Fate) -> mlua::Result<()> {
        self.slot(file).map(|slot| slot.fate = Some(fate))
    }

    /// Turns the trigger into decisions, or undoes it. Returns a fault that no input could be given.
    pub fn end_trigger(&mut self, outcome: Result<()>, decisions: &mut Vec<Decision>) -> Result<()> {
        let undecided = "the script must transfer or remove each flow file that it gets or creates";
        let outcome = outcome.and_then(|()| match self.slots.iter().all(|slot| slot.fate.is_some()) {
            true => Ok(()),
            false => Err(Error::invalid(undecided)),
        });
        let (new_state, count) = (self.new_state.take(), decisions.len());
        (self.trigger, self.memory) = (self.trigger + 1, 0);
        if let Err(error) = outcome {
            let inputs = self.slots.drain(..).filter_map(|slot| slot.original);
            decisions.extend(inputs.map(|input| Decision::Fail(input, error.clone())));
            return if decisions.len() > count { Ok(()) } else { Err(error) };
        }
        let has_heirs =
            new_state.is_some() || self.slots.iter().any(|it| matches!(it.fate, Some(Fate::Transferred(_))));
        self.state = new_state.or(self.state.take());
        decisions.extend(self.slots.drain(..).filter_map(|slot| match slot.fate? {
            Fate::Transferred(route) => Some(Decision::Send(slot.item, route)),
            Fate::Removed => slot.original.map(if has_heirs { Decision::Consume } else { Decision::Discard }),
        }));
        Ok(())
    }

    fn hold(&mut self, slot: Slot) -> FlowFile {
        self.slots.push(slot);
        FlowFile { trigger: self.trigger, index: self.slots.len() - 1 }
    }

    fn slot(&mut self, file: &FlowFile) -> mlua::Result<&mut Slot> {
        let slot = self.slots.get_mut(file.index).filter(|_| file.trigger == self.trigger);
        slot.ok_or_else(|| mlua::Error::runtime("this flow file belongs to an earlier trigger"))
    }

    fn account(&mut self, before: usize, after: usize) -> mlua::Result<()> {
        self.memory = (self.memory + after).saturating_sub(before);
        if self.memory > self.memory_limit { Err(out_of_memory()) } else { Ok(()) }
    }
}
