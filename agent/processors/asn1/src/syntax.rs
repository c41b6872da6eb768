//! What modules say, as far as it bears on decoding. Constraints and values do not.

use std::collections::HashMap;

use weir_record::Value;

use crate::ber::Tag;

#[derive(Default)]
pub struct Module {
    pub name: String,
    pub types: HashMap<String, Syntax>,
    /// The module that each imported name comes from.
    pub imports: HashMap<String, String>,
}

pub enum Syntax {
    /// The number of its universal tag, and its named numbers.
    Primitive(u32, Vec<(String, i64)>),
    Reference {
        module: Option<String>,
        name: String,
    },
    Tagged {
        tag: Tag,
        is_implicit: bool,
        inner: Box<Syntax>,
    },
    Group(Group),
    /// SEQUENCE OF or SET OF.
    List(Tag, Box<Syntax>),
    /// A value of any type.
    Open,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    Sequence,
    Set,
    Choice,
}

pub struct Group {
    pub grouping: Grouping,
    pub components: Vec<Component>,
    pub is_extensible: bool,
    pub has_automatic_tags: bool,
}

pub struct Component {
    /// `None` for COMPONENTS OF.
    pub name: Option<String>,
    pub syntax: Syntax,
    pub is_optional: bool,
    /// Whether it stands after the extension marker.
    pub is_addition: bool,
    pub default: Option<Preset>,
}

pub enum Preset {
    Value(Value),
    Named(String),
}
