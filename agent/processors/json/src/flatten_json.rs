//! FlattenJson.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write;

use weir_api::WHOLE_CONTENT_LIMIT;
use weir_api::prelude::*;
use weir_expr::json::{Json, MAX_DEPTH};
use weir_record::append_encoded;

type Members<'a> = Vec<(Cow<'a, str>, Json<'a>)>;

/// Turns nested JSON into one object with names such as `site.sensors[0].id`, or back.
///
/// A name that has the separator or a square bracket in it is written as `["a.b"]`. Numbers keep their spelling. Unlike
/// NiFi, this escapes only what JSON must, and fails an item in which two values would get one name. The content may
/// have 64 MB and 256 levels, and what is added to it, as names or as gaps in arrays, another 64 MB.
#[derive(Processor)]
#[processor(shape = Transform)]
#[route(success, "The JSON was rewritten.")]
#[route(failure, "The content is not JSON, or its names are ambiguous.")]
pub struct FlattenJson {
    /// The character between the names of two levels.
    #[property(alias = "flatten-json-separator", default = ".")]
    separator: Expr<Separator>,
    /// What becomes of arrays.
    #[property(name = "Flatten Mode", default = "keep arrays")]
    mode: Mode,
    /// Whether names are joined as they are, even with the separator or a bracket in them.
    #[property(default = "false")]
    ignore_reserved_characters: bool,
    /// The direction.
    #[property(alias = "flatten-json-return-type", default = "flatten")]
    return_type: Direction,
    /// The encoding of the input and the output.
    #[property(alias = "flatten-json-character-set", default = "UTF-8")]
    character_set: Charset,
    /// Whether to write a line for each member.
    #[property(name = "Pretty Print JSON", alias = "flatten-json-pretty-print-json", default = "false")]
    is_pretty: bool,
}

#[derive(Clone, Copy)]
struct Separator(char);

impl weir_api::Property for Separator {
    const INFO: weir_api::ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let mark = text.parse().ok().filter(|mark| !matches!(mark, '"' | '[' | ']'));
        mark.map(Self).ok_or_else(|| "it must be one character, other than a quote or a square bracket".to_owned())
    }
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Mode {
    /// Elements get names such as `a[0]`.
    #[choice(name = "normal")]
    Normal,
    /// Arrays stay, and each object in them is flattened by itself.
    #[choice(name = "keep arrays")]
    KeepArrays,
    /// Elements get names such as `a.0`, as in MongoDB. No name may have the separator in it.
    #[choice(name = "dot notation")]
    Dots,
    /// As `normal`, but arrays without objects or arrays in them stay.
    #[choice(name = "keep primitive arrays")]
    KeepPrimitiveArrays,
}

#[derive(Choice, Clone, Copy)]
enum Direction {
    /// From nested to flat.
    #[choice(name = "flatten")]
    Flatten,
    /// From flat to nested.
    #[choice(name = "unflatten")]
    Unflatten,
}

impl Transform for FlattenJson {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let input = item.snapshot();
        let bytes = input.read()?;
        let text = match self.character_set.is_utf8() && !bytes.starts_with(b"\xff\xfe") {
            true => str::from_utf8(&bytes).or_invalid("the content is not UTF-8")?.into(),
            false => self.character_set.decode_file(&bytes),
        };
        let mut shaper = Shaper { settings: self, separator: self.separator.get(&input)?.0, added: 0 };
        let mut document = Json::parse(&text)?;
        match self.return_type {
            Direction::Flatten => shaper.flatten(&mut document)?,
            Direction::Unflatten => shaper.unflatten(&mut document, 0)?,
        }
        let write = if self.is_pretty { Json::write_pretty } else { Json::write };
        item.write_content(|out| {
            write(&document, out);
            if self.character_set.is_utf8() {
                return Ok(());
            }
            append_encoded(&String::from_utf8_lossy(&std::mem::take(out)), self.character_set, out)
        })?;
        Ok(Self::SUCCESS)
    }
}

struct Shaper<'s> {
    settings: &'s FlattenJson,
    separator: char,
    added: u64,
}

enum Step<'k> {
    Name(&'k str),
    Index(usize),
}

impl Shaper<'_> {
    fn grow(&mut self, bytes: usize) -> Result<()> {
        self.added = self.added.saturating_add(bytes as u64);
        if self.added > WHOLE_CONTENT_LIMIT {
            return Err(Error::invalid("the result would be more than 64 MB larger than the content"));
        }
        Ok(())
    }

    fn is_leaf(&self, value: &Json<'_>) -> bool {
        match (value, self.settings.mode) {
            (Json::Array(_), Mode::KeepArrays) => true,
            (Json::Array(elements), Mode::KeepPrimitiveArrays) => elements.iter().all(Json::is_scalar),
            _ => value.children().next().is_none(),
        }
    }

    fn flatten(&mut self, value: &mut Json<'_>) -> Result<()> {
        if !self.is_leaf(value) {
            let mut flat = Vec::new();
            self.gather(std::mem::replace(value, Json::Null), &mut String::new(), true, &mut flat)?;
            let mut names: Vec<&str> = flat.iter().map(|(name, _)| &**name).collect();
            names.sort_unstable();
            if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(clash(pair[0]));
            }
            *value = Json::Object(flat);
        } else if let Json::Array(elements) = value {
            elements.iter_mut().try_for_each(|element| self.flatten(element))?;
        }
        Ok(())
    }

    fn gather<'a>(&mut self, value: Json<'a>, path: &mut String, is_top: bool, flat: &mut Members<'a>) -> Result<()> {
        let (end, has_dots) = (path.len(), self.settings.mode == Mode::Dots);
        let joint = (!is_top).then_some(self.separator);
        match value {
            Json::Object(members) if !members.is_empty() => {
                for (name, member) in members {
                    if has_dots && name.contains(self.separator) {
                        return Err(Error::invalid(format!("the name `{name:.60}` has the separator in it")));
                    } else if !self.settings.ignore_reserved_characters && name.contains([self.separator, '[', ']']) {
                        path.extend(["[\"", &name, "\"]"]);
                    } else {
                        path.extend(joint);
                        path.push_str(&name);
                    }
                    self.gather(member, path, false, flat)?;
                    path.truncate(end);
                }
            }
            Json::Array(_) if !self.is_leaf(&value) => {
                let Json::Array(elements) = value else { return Ok(()) };
                for (index, element) in elements.into_iter().enumerate() {
                    path.extend(joint.filter(|_| has_dots));
                    _ = if has_dots { write!(path, "{index}") } else { write!(path, "[{index}]") };
                    self.gather(element, path, false, flat)?;
                    path.truncate(end);
                }
            }
            mut leaf => {
                self.grow(end)?;
                self.flatten(&mut leaf)?;
                flat.push((path.clone().into(), leaf));
            }
        }
        Ok(())
    }

    fn unflatten(&mut self, value: &mut Json<'_>, depth: usize) -> Result<()> {
        let members = match value {
            Json::Array(elements) => return elements.iter_mut().try_for_each(|it| self.unflatten(it, depth + 1)),
            Json::Object(members) if !members.is_empty() => std::mem::take(members),
            _ => return Ok(()),
        };
        *value = Json::Null;
        // By the number of a parent and a name or an index: the number of the child, and its place in the parent.
        let mut known = HashMap::<(usize, String), (usize, usize)>::new();
        for (key, mut member) in members {
            let (mut node, mut number, mut is_new) = (&mut *value, 0, known.is_empty());
            let (mut rest, mut depth) = (Some(&*key), depth);
            while let Some(text) = rest {
                let step;
                (step, rest) = self.step(text);
                depth += 1;
                if depth > MAX_DEPTH {
                    return Err(Error::invalid(format!("the result is nested more than {MAX_DEPTH} deep")));
                } else if is_new {
                    *node = if matches!(step, Step::Name(_)) { Json::Object(vec![]) } else { Json::Array(vec![]) };
                }
                let (label, place) = match (&step, &*node) {
                    (Step::Name(name), Json::Object(members)) => ((*name).to_owned(), members.len()),
                    (Step::Index(index), Json::Array(_)) => (index.to_string(), *index),
                    _ => return Err(clash(&key)),
                };
                self.grow(size_of::<Json<'_>>())?;
                let fresh = known.len() + 1;
                let (child, place) = *known.entry((number, label)).or_insert((fresh, place));
                (number, is_new) = (child, child == fresh);
                node = match (node, step) {
                    (Json::Object(members), Step::Name(name)) => {
                        members.extend(is_new.then(|| (name.to_owned().into(), Json::Null)));
                        &mut members[place].1
                    }
                    (Json::Array(elements), _) => {
                        self.grow(place.saturating_sub(elements.len()).saturating_mul(size_of::<Json<'_>>()))?;
                        elements.resize(elements.len().max(place + 1), Json::Null);
                        &mut elements[place]
                    }
                    _ => return Err(clash(&key)),
                };
                // A value that came whole has members that `known` has not seen.
                if !is_new && (rest.is_none() || known.contains_key(&(number, WHOLE.to_owned()))) {
                    return Err(clash(&key));
                }
            }
            if !member.is_scalar() {
                known.insert((number, WHOLE.to_owned()), (0, 0));
            }
            self.unflatten(&mut member, depth)?;
            *node = member;
        }
        Ok(())
    }

    /// The first step of a flat name, and the rest, if there is one.
    fn step<'k>(&self, key: &'k str) -> (Step<'k>, Option<&'k str>) {
        let has_dots = self.settings.mode == Mode::Dots;
        let bracketed = |text: &'k str| match text.strip_prefix("[\"") {
            Some(inside) => inside.split_once("\"]").map(|(name, rest)| (Step::Name(name), rest)),
            None => {
                let (digits, rest) = text.strip_prefix('[').filter(|_| !has_dots)?.split_once(']')?;
                Some((Step::Index(index(digits)?), rest))
            }
        };
        let (step, rest) = bracketed(key).unwrap_or_else(|| {
            let is_end = |&(at, mark): &(usize, char)| mark == self.separator || bracketed(&key[at..]).is_some();
            let (name, rest) = key.split_at(key.char_indices().find(is_end).map_or(key.len(), |(at, _)| at));
            (index(name).filter(|_| has_dots).map_or(Step::Name(name), Step::Index), rest)
        });
        (step, (!rest.is_empty()).then(|| rest.strip_prefix(self.separator).unwrap_or(rest)))
    }
}

/// A label that no step has, since a quoted name ends at its first `"]`, and any other before a `["..."]`.
const WHOLE: &str = "[\"\"]";

fn index(digits: &str) -> Option<usize> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

fn clash(name: &str) -> Error {
    Error::invalid(format!("`{name:.60}` would name two values"))
}
