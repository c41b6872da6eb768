//! What the processors that change each record in place have in common.

use std::borrow::Cow;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::path::{Location, RecordPath};
use weir_record::{Reader, Record, RecordIo, Writer};

/// An item's attributes, and `record.index`.
pub struct Numbered<'a>(&'a Item, u64);

impl Subject for Numbered<'_> {
    fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        if name == "record.index" { Some(self.1.to_string().into()) } else { self.0.attribute(name) }
    }

    fn for_each_attribute(&self, visit: &mut dyn FnMut(&str, &str)) {
        self.0.for_each_attribute(visit);
    }
}

/// The fields to change, which the name of a dynamic property gives.
pub struct Target {
    path: RecordPath,
    fixed: Option<Location>,
}

impl Target {
    pub fn new(name: &str) -> Result<Self> {
        let path = RecordPath::new(name).or_blame(name)?;
        Ok(Self { fixed: path.fixed_location(), path })
    }

    pub fn locate(&self, record: &Record) -> Result<Cow<'_, [Location]>> {
        match &self.fixed {
            Some(location) => Ok(std::slice::from_ref(location).into()),
            None => self.path.locate(record).map(Cow::Owned),
        }
    }
}

pub fn require_paths<T>(paths: &Dynamic<T>) -> Result<()> {
    if paths.is_empty() {
        Err(Error::fatal("at least one dynamic property with a RecordPath is required"))
    } else {
        Ok(())
    }
}

/// The paths that the values of dynamic properties give for one item.
pub fn paths_for(paths: &Dynamic<Expr<RecordPath>>, item: &Item) -> Result<Vec<RecordPath>> {
    paths.iter().map(|(name, path)| path.get(item).map(Cow::into_owned).map_err(|error| error.context(name))).collect()
}

/// Applies each rule to each record, in order.
pub fn task<R: Send + 'static>(
    io: &RecordIo,
    setup: &Setup<'_>,
    success: Route,
    rules: Dynamic<R>,
    apply: fn(&R, &mut Record, &Numbered<'_>) -> Result<()>,
) -> Result<Task> {
    require_paths(&rules)?;
    let (reader, writer) = io.build(setup);
    Ok(Task::transform(Editor { reader, writer, success, rules, apply }))
}

struct Editor<R> {
    reader: Reader,
    writer: Writer,
    success: Route,
    rules: Dynamic<R>,
    apply: fn(&R, &mut Record, &Numbered<'_>) -> Result<()>,
}

impl<R: Send + 'static> Transform for Editor<R> {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        self.reader.rewrite(&self.writer, item, |record, input, set| {
            let subject = Numbered(input, set.count() + 1);
            for (name, rule) in &self.rules {
                (self.apply)(rule, record, &subject).map_err(|error| error.context(name))?;
            }
            set.write(record)
        })?;
        Ok(self.success)
    }

    fn is_slow(&self) -> bool {
        self.reader.is_slow()
    }
}
