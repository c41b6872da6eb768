//! A type with all its references resolved and its tags decided.

use std::collections::HashMap;
use std::sync::Arc;

use weir_record::{Field, Schema, Type, Value};

use crate::ber::{CONTEXT, MAX_DEPTH, Tag};
use crate::primitive::{self, OCTET_STRING, TBCD};
use crate::syntax::{Component, Group, Grouping, Module, Preset, Syntax};
use crate::tokens::Parsed;

const MAX_NESTING: usize = 256;
const MAX_COMPONENTS: usize = 4096;

/// An index of [`Model::nodes`].
pub type Id = usize;

pub enum Node {
    Primitive(u32),
    /// Its element holds that of another type.
    Explicit(Id),
    /// Another type, perhaps under another tag.
    Same(Id),
    Group(Members),
    List(Id),
    Open,
}

pub struct Members {
    pub grouping: Grouping,
    pub is_extensible: bool,
    pub members: Vec<Member>,
    pub schema: Arc<Schema>,
}

pub struct Member {
    pub node: Id,
    pub is_optional: bool,
    /// The value if it is absent.
    pub default: Value,
}

/// The tags that a type's element may have. [`ANY`] stands for all.
#[derive(Clone, Default)]
pub struct Tags(pub Vec<Tag>);

pub const ANY: Tag = Tag::universal(u32::MAX);

impl Tags {
    #[inline]
    pub fn has(&self, tag: Tag) -> bool {
        self.0.iter().any(|&own| own == tag || own == ANY)
    }
}

/// The root is the first node.
#[derive(Default)]
pub struct Model {
    pub nodes: Vec<Node>,
    pub tags: Vec<Tags>,
    pub types: Vec<Type>,
}

/// A name as NiFi's Java has it: `call-type` is `callType`.
pub fn java_name(name: &str) -> String {
    let mut words = name.split(['-', '_']);
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |mut name, word| {
        let mut letters = word.chars();
        name.extend(letters.next().map(|it| it.to_ascii_uppercase()).into_iter().chain(letters));
        name
    })
}

impl Model {
    /// `root` is `MODULE.Type`, the name of NiFi's Java class for it, or a type that only one module has.
    pub fn new(modules: &[Module], root: &str) -> Parsed<Self> {
        let (qualifier, name) = root.trim().rsplit_once('.').unwrap_or(("", root.trim()));
        let qualifier = weir_api::normalize(qualifier);
        let named = modules.iter().filter(|it| qualifier.is_empty() || weir_api::normalize(&it.name) == qualifier);
        let mut found = named.filter_map(|module| {
            let in_java = || module.types.iter().find(|(own, _)| java_name(own) == name).map(|(_, syntax)| syntax);
            module.types.get(name).or_else(in_java).map(|syntax| (module, syntax))
        });
        let (module, syntax) = found.next().ok_or_else(|| format!("the modules have no type `{root}`"))?;
        if found.next().is_some() {
            return Err(format!("several modules have `{root}`; name one, like `{}.{name}`", module.name));
        }
        let mut compiler = Compiler { modules, model: Self::default(), known: HashMap::new() };
        compiler.node(module, syntax, 0)?;
        let mut model = compiler.model;
        model.tags = (0..model.nodes.len()).map(|id| model.first_tags(id)).collect();
        Ok(model)
    }

    /// A node without a tag of its own has those of what it stands for.
    fn first_tags(&self, id: Id) -> Tags {
        let (mut tags, mut waiting, mut seen) = (Vec::new(), vec![id], Vec::new());
        while let Some(id) = waiting.pop() {
            match &self.nodes[id] {
                _ if seen.contains(&id) => continue,
                _ if !self.tags[id].0.is_empty() => tags.extend(&self.tags[id].0),
                Node::Same(inner) => waiting.push(*inner),
                Node::Group(choice) => waiting.extend(choice.members.iter().map(|member| member.node)),
                _ => tags.push(ANY),
            }
            seen.push(id);
        }
        Tags(tags)
    }
}

struct Compiler<'a> {
    modules: &'a [Module],
    model: Model,
    known: HashMap<*const Syntax, Id>,
}

type Placed<'a, T> = (&'a Module, &'a T);

impl<'a> Compiler<'a> {
    fn look_up(&self, mut module: &'a Module, source: Option<&'a String>, name: &str) -> Parsed<Placed<'a, Syntax>> {
        let mut source = source.unwrap_or(&module.name);
        for _ in 0..MAX_DEPTH {
            let found = self.modules.iter().find(|it| it.name == *source);
            module =
                found.ok_or_else(|| format!("`{name}` comes from the module `{source}`, which is not in the files"))?;
            match (module.types.get(name), module.imports.get(name)) {
                (Some(syntax), _) => return Ok((module, syntax)),
                (None, Some(next)) => source = next,
                (None, None) => break,
            }
        }
        Err(format!("the module `{}` has no type `{name}`", module.name))
    }

    /// What a type is behind its references, and perhaps its tags.
    fn behind(&self, mut placed: Placed<'a, Syntax>, passes_tags: bool) -> Parsed<Placed<'a, Syntax>> {
        for _ in 0..MAX_DEPTH {
            placed = match placed.1 {
                Syntax::Reference { module, name } => self.look_up(placed.0, module.as_ref(), name)?,
                Syntax::Tagged { inner, .. } if passes_tags => (placed.0, inner),
                _ => return Ok(placed),
            };
        }
        Err(format!("a type of `{}` is defined as itself", placed.0.name))
    }

    fn add(&mut self, node: Node, tag: Option<Tag>, kind: Type) -> Id {
        self.model.nodes.push(node);
        self.model.tags.push(Tags(tag.into_iter().collect()));
        self.model.types.push(kind);
        self.model.nodes.len() - 1
    }

    /// A choice and an open type have no tag that could be replaced.
    fn tagging(&self, placed: Placed<'a, Syntax>, inner: Id, is_implicit: bool) -> Parsed<Node> {
        Ok(match self.behind(placed, false)?.1 {
            Syntax::Open | Syntax::Group(Group { grouping: Grouping::Choice, .. }) => Node::Explicit(inner),
            _ if is_implicit => Node::Same(inner),
            _ => Node::Explicit(inner),
        })
    }

    fn node(&mut self, module: &'a Module, syntax: &'a Syntax, depth: usize) -> Parsed<Id> {
        if let Some(&id) = self.known.get(&std::ptr::from_ref(syntax)) {
            return Ok(id);
        }
        if depth > MAX_NESTING {
            return Err(format!("types are nested more than {MAX_NESTING} deep"));
        }
        // Where a type contains itself, it finds this, and its schema says `Any` there.
        let id = self.add(Node::Open, None, Type::Any);
        self.known.insert(syntax, id);
        let (node, tag, kind) = match syntax {
            Syntax::Open => (Node::Open, None, Type::String),
            &Syntax::Primitive(number, _) => {
                (Node::Primitive(number), Some(Tag::universal(number)), primitive::record_type(number))
            }
            Syntax::Reference { module: source, name } => {
                self.behind((module, syntax), true)?;
                match self.look_up(module, source.as_ref(), name)? {
                    (_, Syntax::Primitive(OCTET_STRING, _)) if java_name(name) == "TBCDSTRING" => {
                        (Node::Primitive(TBCD), Some(Tag::universal(OCTET_STRING)), Type::String)
                    }
                    (module, target) => {
                        let inner = self.node(module, target, depth + 1)?;
                        (Node::Same(inner), None, self.model.types[inner].clone())
                    }
                }
            }
            Syntax::Tagged { tag, is_implicit, inner: target } => {
                let inner = self.node(module, target, depth + 1)?;
                (self.tagging((module, target), inner, *is_implicit)?, Some(*tag), self.model.types[inner].clone())
            }
            Syntax::List(tag, element) => {
                let inner = self.node(module, element, depth + 1)?;
                (Node::List(inner), Some(*tag), Type::Array(self.model.types[inner].clone().into()))
            }
            Syntax::Group(group) => {
                let members = self.members(module, group, depth)?;
                let number = [Grouping::Sequence, Grouping::Set].iter().position(|it| *it == group.grouping);
                let kind = Type::Record(Arc::clone(&members.schema));
                (Node::Group(members), number.map(|number| Tag::universal(16 + number as u32)), kind)
            }
        };
        (self.model.nodes[id], self.model.tags[id], self.model.types[id]) =
            (node, Tags(tag.into_iter().collect()), kind);
        Ok(id)
    }

    /// The components, with those that COMPONENTS OF brings in.
    fn expand(
        &self,
        (module, group): Placed<'a, Group>,
        depth: usize,
        all: &mut Vec<Placed<'a, Component>>,
    ) -> Parsed<()> {
        for component in group.components.iter().filter(|it| depth == 0 || !it.is_addition) {
            if depth > 8 || all.len() >= MAX_COMPONENTS {
                return Err(format!("a type of `{}` has too many components, or includes itself", module.name));
            } else if component.name.is_some() {
                all.push((module, component));
            } else if let (module, Syntax::Group(included)) = self.behind((module, &component.syntax), true)? {
                self.expand((module, included), depth + 1, all)?;
            } else {
                return Err("COMPONENTS OF names no SEQUENCE or SET".into());
            }
        }
        Ok(())
    }

    fn members(&mut self, module: &'a Module, group: &'a Group, depth: usize) -> Parsed<Members> {
        let (mut all, mut members, mut fields) = (Vec::new(), Vec::new(), Vec::new());
        self.expand((module, group), 0, &mut all)?;
        // Additions are numbered after all of the root, so that they do not change its tags.
        let mut numbers = [0, all.iter().filter(|(_, component)| !component.is_addition).count() as u32];
        for (module, component) in all {
            let (placed, mut node) = ((module, &component.syntax), self.node(module, &component.syntax, depth + 1)?);
            let kind = self.model.types[node].clone();
            if group.has_automatic_tags {
                let number = &mut numbers[usize::from(component.is_addition)];
                node = self.add(
                    self.tagging(placed, node, true)?,
                    Some(Tag { class: CONTEXT, number: *number }),
                    kind.clone(),
                );
                *number += 1;
            }
            let default = match (&component.default, self.behind(placed, true)?.1) {
                (Some(Preset::Value(value)), Syntax::Primitive(..)) => value.clone(),
                (Some(Preset::Named(name)), Syntax::Primitive(_, names)) => {
                    names.iter().find(|(own, _)| own == name).map_or(Value::Missing, |(_, number)| Value::Int(*number))
                }
                _ => Value::Missing,
            };
            members.push(Member {
                node,
                is_optional: component.is_optional || group.grouping == Grouping::Choice,
                default,
            });
            fields.push(Field::new(java_name(component.name.as_deref().unwrap_or_default()), kind));
        }
        let schema = Arc::new(Schema::new(fields).map_err(|error| error.to_string())?);
        Ok(Members { grouping: group.grouping, is_extensible: group.is_extensible, members, schema })
    }
}
