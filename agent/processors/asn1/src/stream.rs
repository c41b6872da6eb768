//! Finds the element of each record, without ever holding the elements around it.

use std::io::{BufRead, BufReader};

use weir_api::{Error, Result, Seekable};
use weir_record::MAX_RECORD_SIZE;

use crate::ber::{END, Header, PRIVATE, cut_off, deeper};
use crate::decode::unexpected;
use crate::model::{Id, Model, Node, Tags, java_name};
use crate::syntax::Grouping;
use crate::tokens::Parsed;

/// Which children of an element lead to records.
struct Step {
    /// Any other tag is an error.
    allowed: Option<Tags>,
    wanted: Tags,
    /// If only one of those with the wanted tags does, how many come before it.
    after: Option<usize>,
}

/// The way from the top of the content to the records.
pub struct Way {
    steps: Vec<Step>,
    /// The type of a record.
    pub target: Id,
}

impl Way {
    /// `field` is empty, or names with dots between them. If it ends at a list, the records are its elements.
    pub fn new(model: &Model, field: &str) -> Parsed<Self> {
        let every =
            |id: Id| Step { allowed: Some(model.tags[id].clone()), wanted: model.tags[id].clone(), after: None };
        let mut way = Self { steps: vec![every(0)], target: 0 };
        let mut names = field.split('.').map(str::trim).filter(|name| !name.is_empty()).peekable();
        loop {
            let name = names.peek().copied();
            match (&model.nodes[way.target], name) {
                (Node::Same(inner), _) => way.target = *inner,
                (Node::Explicit(inner), _) | (Node::List(inner), Some(_)) if way.steps.len() < 64 => {
                    way.steps.push(every(*inner));
                    way.target = *inner;
                }
                (Node::List(inner), None) => {
                    way.steps.push(every(*inner));
                    return Ok(Self { target: *inner, ..way });
                }
                (Node::Group(group), Some(name)) => {
                    let index =
                        group.schema.position(&java_name(name)).ok_or_else(|| format!("there is no field `{name}`"))?;
                    way.target = group.members[index].node;
                    let wanted = model.tags[way.target].clone();
                    let mut after = 0;
                    for earlier in group.members[..index].iter().filter(|_| group.grouping == Grouping::Sequence) {
                        let tags = &model.tags[earlier.node];
                        if tags.0.iter().any(|&tag| wanted.has(tag)) || wanted.0.iter().any(|&tag| tags.has(tag)) {
                            if earlier.is_optional || !tags.0.iter().all(|&tag| wanted.has(tag)) {
                                return Err(format!("`{name}` cannot be told by its tag from an earlier field"));
                            }
                            after += 1;
                        }
                    }
                    match way.steps.last_mut().filter(|_| group.grouping == Grouping::Choice) {
                        // A choice has no element of its own, so the same step gets narrower.
                        Some(step) if step.after.unwrap_or(0) == 0 => step.wanted = wanted,
                        Some(_) => return Err(format!("`{name}` cannot be told by its tag from an earlier field")),
                        None => way.steps.push(Step { allowed: None, wanted, after: Some(after) }),
                    }
                    names.next();
                }
                (_, Some(name)) => return Err(format!("there is no field `{name}`")),
                (_, None) => return Ok(way),
            }
        }
    }
}

/// An element that has been entered.
struct Level {
    end: Option<u64>,
    /// How many children with the wanted tags were seen.
    seen: usize,
}

pub struct Stream {
    /// Buffered again, so that a byte of a header costs no dynamic call.
    input: BufReader<Box<dyn Seekable>>,
    position: u64,
    levels: Vec<Level>,
}

impl Stream {
    pub fn new(input: Box<dyn Seekable>) -> Self {
        Self { input: BufReader::with_capacity(1024, input), position: 0, levels: Vec::new() }
    }

    fn peek(&mut self) -> Result<Option<u8>> {
        Ok(self.input.fill_buf()?.first().copied())
    }

    fn advance(&mut self, count: usize) {
        self.input.consume(count);
        self.position += count as u64;
    }

    fn header(&mut self, out: &mut Vec<u8>) -> Result<Header> {
        Header::read(|| {
            let byte = self.peek()?.ok_or_else(cut_off)?;
            self.advance(1);
            out.push(byte);
            Ok(byte)
        })
    }

    /// Passes over the contents that follow a header, and perhaps keeps them.
    fn contents(&mut self, header: Header, keeps: bool, out: &mut Vec<u8>, depth: usize) -> Result<()> {
        let Some(length) = header.length else {
            loop {
                out.truncate(if keeps { out.len() } else { 0 });
                let child = self.header(out)?;
                self.contents(child, keeps, out, deeper(depth)?)?;
                if child.tag == END {
                    return Ok(());
                }
            }
        };
        if keeps && length.saturating_add(out.len() as u64) > MAX_RECORD_SIZE as u64 {
            return Err(Error::invalid("it is larger than 16 MiB; set Record Field to read its parts"));
        }
        let mut left = length;
        while left > 0 {
            let bytes = self.input.fill_buf()?;
            let count = left.min(bytes.len() as u64) as usize;
            if count == 0 {
                return Err(cut_off());
            }
            if keeps {
                out.extend_from_slice(&bytes[..count]);
            }
            self.advance(count);
            left -= count as u64;
        }
        Ok(())
    }

    /// Puts the element of the next record in `out`. False at the end.
    pub fn next(&mut self, way: &Way, out: &mut Vec<u8>) -> Result<bool> {
        loop {
            let step = &way.steps[self.levels.len()];
            match self.levels.last().map(|level| level.end) {
                Some(Some(end)) if self.position > end => return Err(cut_off()),
                Some(Some(end)) if self.position == end => {
                    self.levels.pop();
                    continue;
                }
                Some(_) => {}
                None => {
                    // Files of call records are padded to blocks.
                    let is_private = || step.allowed.iter().flat_map(|tags| &tags.0).any(|tag| tag.class == PRIVATE);
                    match self.peek()? {
                        None => return Ok(false),
                        Some(byte) if byte == 0 || byte == 0xff && !is_private() => {
                            self.advance(1);
                            continue;
                        }
                        Some(_) => {}
                    }
                }
            }
            out.clear();
            let header = self.header(out)?;
            if header.tag == END && self.levels.pop_if(|level| level.end.is_none()).is_some() {
                continue;
            }
            if step.allowed.as_ref().is_some_and(|allowed| !allowed.has(header.tag)) {
                return Err(unexpected(header.tag));
            }
            let mut is_wanted = step.wanted.has(header.tag);
            if let (true, Some(after), Some(level)) = (is_wanted, step.after, self.levels.last_mut()) {
                is_wanted = level.seen == after;
                level.seen += 1;
            }
            if !is_wanted || self.levels.len() + 1 == way.steps.len() {
                self.contents(header, is_wanted, out, 0)?;
                if is_wanted {
                    return Ok(true);
                }
            } else if header.is_constructed {
                self.levels
                    .push(Level { end: header.length.map(|length| self.position.saturating_add(length)), seen: 0 });
            } else {
                return Err(Error::invalid(format!("{} is not constructed", header.tag)));
            }
        }
    }
}
