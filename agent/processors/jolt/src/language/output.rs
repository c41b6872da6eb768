//! The document that a shift builds.

use std::collections::HashMap;

use weir_api::Result;
use weir_expr::json::Json;

use super::path::{Path, Place, Trail};
use super::tree::{self, Budget, Members, Text};

/// Up to this many members, comparing names is quicker than hashing them.
const FEW_MEMBERS: usize = 32;

pub struct Output<'a, 'b> {
    pub document: Json<'a>,
    budget: &'b Budget,
    places: Vec<Place<'a>>,
    /// The positions that lead to the container being entered.
    address: Vec<usize>,
    /// The positions of the members of wide objects, by their address.
    wide: HashMap<Vec<usize>, HashMap<Text<'a>, usize>>,
}

impl<'a, 'b> Output<'a, 'b> {
    pub fn new(budget: &'b Budget) -> Self {
        Self { document: Json::Null, budget, places: Vec::new(), address: Vec::new(), wide: HashMap::new() }
    }

    /// Values that meet in one place become a list. A path that leads through a value of another kind writes nothing.
    pub fn write(&mut self, path: &'a Path, value: &Json<'a>, trail: &impl Trail<'a>) -> Result<()> {
        self.places.clear();
        self.address.clear();
        for segment in &path.0 {
            let Some(place) = segment.evaluate(trail)? else { return Ok(()) };
            self.places.push(place);
        }
        self.budget.admit(value, path.0.len())?;
        let mut slot = &mut self.document;
        for place in self.places.drain(..) {
            if matches!(slot, Json::Null) {
                *slot = if let Place::Member(_) = place { Json::Object(Vec::new()) } else { Json::Array(Vec::new()) };
            }
            let position;
            (position, slot) = match (place, slot) {
                (Place::Member(name), Json::Object(members)) => {
                    let known = match members.len() {
                        0..=FEW_MEMBERS => tree::position(members, &name),
                        _ => look_up(self.wide.entry(self.address.clone()).or_default(), members, &name),
                    };
                    let position = known.unwrap_or(members.len());
                    if known.is_none() {
                        self.budget.spend(name.len() + size_of::<Json<'_>>())?;
                        members.push((name, Json::Null));
                    }
                    (position, &mut members[position].1)
                }
                (place @ (Place::Element(_) | Place::End), Json::Array(elements)) => {
                    let index = if let Place::Element(index) = place { index } else { elements.len() };
                    self.budget.reach(elements, index)?;
                    (index, &mut elements[index])
                }
                _ => return Ok(()),
            };
            self.address.push(position);
        }
        match slot {
            Json::Null => *slot = value.clone(),
            Json::Array(elements) => elements.push(value.clone()),
            first => {
                if !first.is_scalar() {
                    // Everything inside it gets another address.
                    self.wide.clear();
                }
                *first = Json::Array(vec![std::mem::replace(first, Json::Null), value.clone()]);
            }
        }
        Ok(())
    }
}

/// Members are only ever appended, so the index catches up from its own length.
fn look_up<'a>(index: &mut HashMap<Text<'a>, usize>, members: &Members<'a>, name: &str) -> Option<usize> {
    index.extend(members.iter().enumerate().skip(index.len()).map(|(position, (name, _))| (name.clone(), position)));
    index.get(name).copied()
}
