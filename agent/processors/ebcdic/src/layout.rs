//! Turns the entries of a copybook into a tree of items with their sizes, and a schema.

use std::iter::Peekable;
use std::sync::Arc;

use weir_record::{Field, Schema, Type};

use crate::copybook::{Entry, Parsed, Sign, Usage};
use crate::picture::Picture;

/// Of a record in bytes, and of the count of its values.
const LIMIT: usize = 1 << 20;

pub struct Item {
    pub shape: Shape,
    /// Its place in the group's record. A filler has none.
    pub place: Option<usize>,
    pub occurs: Option<Occurs>,
    /// Whether it starts where the one before it does.
    pub redefines: bool,
    /// Whether it shares its bytes with another.
    pub is_overlaid: bool,
    /// The bytes before it that SYNCHRONIZED leaves unused.
    pub slack: usize,
    /// The most that it takes, with all its occurrences.
    pub size: usize,
}

pub enum Shape {
    /// With its number among all fields.
    Field(Picture, usize),
    Group(Group),
}

#[derive(Clone, Copy)]
pub struct Occurs {
    pub least: usize,
    pub most: usize,
    /// The number of the field that holds the count.
    pub counter: Option<usize>,
}

pub struct Group {
    pub items: Vec<Item>,
    pub schema: Arc<Schema>,
    /// The most that it takes.
    pub size: usize,
}

pub struct Layout {
    pub root: Group,
    pub fields: usize,
}

impl Layout {
    pub fn new(entries: Vec<Entry>) -> Parsed<Self> {
        let mut builder =
            Builder { entries: entries.into_iter().peekable(), path: Vec::new(), fields: Vec::new(), values: 0 };
        let mut root = builder.group(Around { repeats: 1, ..Around::default() })?;
        // The only record needs no name around its fields.
        if let [Item { shape: Shape::Group(_), occurs: None, .. }] = root.items[..]
            && let Some(Item { shape: Shape::Group(only), .. }) = root.items.pop()
        {
            root = only;
        }
        if root.size == 0 {
            return Err("it describes no fields".into());
        }
        Ok(Self { root, fields: builder.fields.len() })
    }
}

/// What an entry has from the groups that it is in.
#[derive(Clone, Copy, Default)]
struct Around {
    level: usize,
    usage: Usage,
    sign: Sign,
    offset: usize,
    repeats: usize,
}

struct Builder {
    entries: Peekable<std::vec::IntoIter<Entry>>,
    path: Vec<String>,
    /// The names of the groups and of each field so far, if it could be a count.
    fields: Vec<Vec<String>>,
    values: usize,
}

impl Builder {
    fn group(&mut self, around: Around) -> Parsed<Group> {
        let (mut items, mut fields, mut start, mut end) = (Vec::<Item>::new(), Vec::new(), 0, 0);
        // The names of the items that share the current bytes.
        let mut sharing: Vec<String> = Vec::new();
        while let Some(entry) = self.entries.next_if(|entry| entry.level > around.level) {
            let name = entry.name.clone().unwrap_or_else(|| format!("FILLER-{}", items.len() + 1));
            let blame = |cause: &str| format!("line {}: `{name}`: {cause}", entry.line);
            if entry.redefines.as_ref().is_some_and(|target| !sharing.iter().any(|it| it.eq_ignore_ascii_case(target)))
            {
                return Err(blame("it does not follow what it redefines"));
            }
            // The records of one file share its bytes.
            let redefines = entry.redefines.is_some() || entry.level == 1 && !items.is_empty();
            match items.last_mut().filter(|_| redefines) {
                Some(former) => former.is_overlaid = true,
                None => (start, sharing) = (end, Vec::new()),
            }
            self.path.push(name.to_ascii_uppercase());
            let (item, kind) = self.item(&entry, Around { offset: around.offset + start, ..around }, &blame)?;
            self.path.pop();
            end = end.max(start + item.slack + item.size);
            if end > LIMIT || self.values > LIMIT {
                return Err(blame("a record may have 1 MiB and a million values"));
            }
            let is_kept =
                entry.name.is_some() || matches!(&item.shape, Shape::Group(it) if !it.schema.fields().is_empty());
            items.push(Item { place: is_kept.then_some(fields.len()), redefines, is_overlaid: redefines, ..item });
            fields.extend(is_kept.then(|| Field::new(name.replace('-', "_").replace(':', ""), kind)));
            sharing.push(name);
        }
        Ok(Group { items, schema: Arc::new(Schema::new(fields).map_err(|error| error.to_string())?), size: end })
    }

    fn counter(&self, names: &[String]) -> Option<usize> {
        self.fields.iter().rposition(|path| {
            let mut outwards = path.iter().rev();
            outwards.next().is_some_and(|own| own.eq_ignore_ascii_case(&names[0]))
                && names[1..].iter().all(|name| outwards.any(|group| group.eq_ignore_ascii_case(name)))
        })
    }

    fn item(&mut self, entry: &Entry, around: Around, blame: &dyn Fn(&str) -> String) -> Parsed<(Item, Type)> {
        let unknown = || blame("it depends on no whole number that comes before it");
        let counter =
            (!entry.depends_on.is_empty()).then(|| self.counter(&entry.depends_on).ok_or_else(unknown)).transpose()?;
        let occurs = entry.occurs.map(|(least, most)| Occurs { least, most, counter });
        let most = occurs.map_or(1, |occurs| occurs.most);
        if most == 0 {
            return Err(blame("it occurs no times"));
        }
        let (usage, sign) = (entry.usage.unwrap_or(around.usage), entry.sign.unwrap_or(around.sign));
        let repeats = around.repeats.saturating_mul(most);
        self.values = self.values.saturating_add(repeats);
        let mut slack = 0;
        let (shape, size, kind) = if self.entries.peek().is_some_and(|next| next.level > entry.level) {
            if entry.picture.is_some() || entry.is_aligned {
                return Err(blame("a group can have neither PICTURE nor SYNCHRONIZED"));
            }
            let group = self.group(Around { level: entry.level, usage, sign, offset: around.offset, repeats })?;
            let (size, kind) = (group.size, Type::Record(Arc::clone(&group.schema)));
            (Shape::Group(group), size, kind)
        } else {
            let picture = Picture::new(entry.picture.as_deref(), usage, sign).map_err(|cause| blame(&cause))?;
            if entry.is_aligned && matches!(usage, Usage::Binary | Usage::Float(_)) {
                if around.repeats > 1 {
                    return Err(blame("SYNCHRONIZED is not known inside a table; write the slack bytes as FILLER"));
                }
                let boundary = if usage == Usage::Binary { picture.size.min(4) } else { picture.size };
                slack = around.offset.next_multiple_of(boundary) - around.offset;
            }
            self.fields.push(if picture.is_whole_number() { self.path.clone() } else { Vec::new() });
            (Shape::Field(picture, self.fields.len() - 1), picture.size, picture.record_type())
        };
        let size = size.saturating_mul(most).min(LIMIT + 1);
        let item = Item { shape, place: None, occurs, redefines: false, is_overlaid: false, slack, size };
        Ok((item, if occurs.is_some() { Type::Array(kind.into()) } else { kind }))
    }
}
