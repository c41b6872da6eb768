use weir_api::prelude::*;
use weir_record::path::{RecordPath, Selected};
use weir_record::{Reader, Record, RecordIo, RecordSet, Value, Writer};

use crate::editor::{paths_for, require_paths};

/// Makes a record for each element of an array.
///
/// A field that is null, empty or not an array makes none.
#[derive(Processor)]
#[route(fork, "The new records, even if there are none.")]
#[route(original, "The item that was forked.")]
#[route(failure, "A record cannot be read or written. The item is unchanged.")]
#[writes("mime.type", "The writer's media type.")]
#[writes("record.count", "The number of new records.")]
pub struct ForkRecord {
    #[property(flatten)]
    io: RecordIo,
    /// What a new record is.
    #[property(alias = "fork-mode", default = "split")]
    mode: Mode,
    /// Whether an extracted record gets the other fields of the records around it. Of two values with one name, the
    /// inner one counts unless it is null.
    #[property(default = "false")]
    include_parent_fields: bool,
    /// The value is a RecordPath of arrays, and the name is free. Each path makes its own records.
    #[property(dynamic)]
    paths: Dynamic<Expr<RecordPath>>,
}

#[derive(Choice, Clone, Copy)]
enum Mode {
    /// The whole record, with one element in the array.
    #[choice(name = "split")]
    Split,
    /// The element, if it is a record.
    #[choice(name = "extract")]
    Extract,
}

struct Forker {
    reader: Reader,
    writer: Writer,
    settings: ForkRecord,
    /// Each new record in turn.
    spare: Record,
}

impl Build for ForkRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        require_paths(&self.paths)?;
        let (reader, writer) = self.io.build(setup);
        Ok(Task::splitter(Forker { reader, writer, settings: self, spare: Record::default() }))
    }
}

impl Splitter for Forker {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let ForkRecord { mode, include_parent_fields, ref paths, .. } = self.settings;
        let (paths, mut fork) = (paths_for(paths, input)?, input.child());
        self.writer.attempt(|| {
            let mut records = self.reader.open(input)?;
            let mut set = self.writer.begin(input, &records.schema)?;
            records.each(|record| {
                paths.iter().try_for_each(|path| match mode {
                    Mode::Split => split(record, path, &mut self.spare, &mut set),
                    Mode::Extract => {
                        path.each(record, |array| extract(array, include_parent_fields, &mut self.spare, &mut set))
                    }
                })
            })?;
            set.finish(&mut fork)
        })?;
        parts.push(fork, ForkRecord::FORK)?;
        Ok(Some(ForkRecord::ORIGINAL))
    }

    fn is_slow(&self) -> bool {
        self.reader.is_slow()
    }
}

fn copy(from: &Record, to: &mut Record) {
    to.reuse(from.schema()).clone_from_slice(from.values());
}

fn split(record: &mut Record, path: &RecordPath, new: &mut Record, set: &mut RecordSet<'_>) -> Result<()> {
    for location in path.locate(record)? {
        let Some(Value::Array(elements)) = location.get_mut(record) else { continue };
        // Each element is lent to the record in turn, which spares copying the rest of it.
        let mut elements = std::mem::replace(elements, vec![Value::Null]);
        let swap = |record: &mut Record, element: &mut Value| {
            if let Some(Value::Array(lone)) = location.get_mut(record) {
                std::mem::swap(&mut lone[0], element);
            }
        };
        for element in &mut elements {
            swap(record, element);
            if set.changes_records() {
                copy(record, new);
                set.write(new)?;
            } else {
                set.write(record)?;
            }
            swap(record, element);
        }
        location.set(record, elements.into())?;
    }
    Ok(())
}

fn extract(array: Selected<'_>, has_parent_fields: bool, new: &mut Record, set: &mut RecordSet<'_>) -> Result<()> {
    let Some(Value::Array(elements)) = array.inner_value() else { return Ok(()) };
    let inherited = if has_parent_fields { parent_fields(array) } else { Vec::new() };
    for element in elements {
        let Value::Record(element) = element else { continue };
        if inherited.is_empty() {
            copy(element, new);
        } else {
            let mut filler = new.fill();
            for (name, value) in element.iter() {
                let outer = value.is_null().then(|| inherited.iter().find(|(outer, _)| *outer == name)).flatten();
                filler.field(name).clone_from(outer.map_or(value, |(_, value)| value));
            }
            for (name, value) in inherited.iter().filter(|(name, _)| element.schema().position(name).is_none()) {
                filler.field(name).clone_from(value);
            }
            filler.finish()?;
        }
        set.write(new)?;
    }
    Ok(())
}

/// From the inside out, without the fields that lead to the array.
fn parent_fields(array: Selected<'_>) -> Vec<(&str, &Value)> {
    let (mut fields, mut way) = (Vec::<(&str, &Value)>::new(), array.name());
    for parent in array.ancestors() {
        let inner = fields.len();
        for (name, value) in parent.record().into_iter().flat_map(Record::iter).filter(|(name, _)| *name != way) {
            match fields[..inner].iter_mut().find(|(known, _)| *known == name) {
                Some((_, known)) if known.is_null() => *known = value,
                Some(_) => {}
                None => fields.push((name, value)),
            }
        }
        way = parent.name();
    }
    fields
}
