//! Records in sources and sinks, which have no thread for slow work and must keep what they cannot read.

use parking_lot::Mutex;
use weir_api::LARGE_CONTENT;
use weir_api::prelude::*;

use crate::{Field, Reader, ReaderService, Record, Writer, WriterService};

/// The two properties of a processor that can also do without records.
#[derive(Properties)]
pub struct OptionalRecordIo {
    /// Reads the content as records. In a native flow a short name such as `json` or `csv` gives that format's defaults.
    #[property]
    record_reader: Option<Service<ReaderService>>,
    /// Writes those records. Give both or neither.
    #[property]
    record_writer: Option<Service<WriterService>>,
}

impl OptionalRecordIo {
    pub fn build(&self, setup: &Setup<'_>) -> Result<Option<Recoder>> {
        match (&self.record_reader, &self.record_writer) {
            (None, None) => Ok(None),
            (Some(reader), Some(writer)) => Ok(Some(Recoder::new(reader, writer, setup))),
            (Some(_), None) => Err(Error::property("Record Writer", "a Record Reader needs one")),
            (None, Some(_)) => Err(Error::property("Record Reader", "a Record Writer needs one")),
        }
    }
}

/// Lends a reader and a writer to any number of callers.
pub struct Recoder {
    reader: Service<ReaderService>,
    writer: Service<WriterService>,
    contents: Contents,
    spare: Mutex<Option<Box<(Reader, Writer)>>>,
}

impl Recoder {
    pub(crate) fn new(reader: &Service<ReaderService>, writer: &Service<WriterService>, setup: &Setup<'_>) -> Self {
        Self { reader: reader.clone(), writer: writer.clone(), contents: setup.contents(), spare: Mutex::default() }
    }

    /// Runs `work` on this thread.
    pub fn now<T>(&self, work: impl FnOnce(&mut Reader, &Writer) -> T) -> T {
        let mut pair = self.lend();
        let result = work(&mut pair.0, &pair.1);
        *self.spare.lock() = Some(pair);
        result
    }

    /// Runs `work`, which reads `size` bytes, beside the actors if it may take long.
    pub async fn run<T: Send + 'static>(
        &self,
        size: u64,
        work: impl FnOnce(&mut Reader, &Writer) -> T + Send + 'static,
    ) -> T {
        let mut pair = self.lend();
        let is_slow = size > LARGE_CONTENT as u64 || pair.0.is_slow();
        let work = move || (work(&mut pair.0, &pair.1), pair);
        let (result, pair) = if is_slow { blocking(work).await } else { work() };
        *self.spare.lock() = Some(pair);
        result
    }

    fn lend(&self) -> Box<(Reader, Writer)> {
        let spare = self.spare.lock().take();
        spare.unwrap_or_else(|| {
            Box::new((self.reader.reader_feeding(&self.writer), self.writer.writer(self.contents.clone())))
        })
    }
}

/// How messages are joined into one set of records.
#[derive(Clone, Copy)]
pub struct Joining {
    /// Whether a message without a record is at fault.
    pub needs_records: bool,
    /// The fields that `complete` sets. A writer with a schema of its own writes them too.
    pub added_fields: fn() -> Vec<Field>,
    pub complete: fn(&mut Record, &Item) -> Result<()>,
}

pub struct Joined {
    /// Absent if there was no record.
    records: Option<Item>,
    /// In order, and each with an *invalid* error.
    rejected: Vec<(Item, Error)>,
}

impl Joined {
    pub fn hand_over(self, success: Route, failure: Route, intake: &mut Intake) {
        self.records.into_iter().for_each(|records| intake.push(records, success));
        self.rejected.into_iter().for_each(|(message, error)| intake.reject(message, error.via(failure)));
    }
}

impl Joining {
    pub const PLAIN: Self = Self { needs_records: false, added_fields: Vec::new, complete: |_, _| Ok(()) };

    /// The records of each message are taken all or not at all. The result has the attributes of `head`.
    pub fn join(self, reader: &mut Reader, writer: &Writer, messages: Vec<Item>, mut head: Item) -> Joined {
        let mut faults = vec![None; messages.len()];
        let outcome = loop {
            let attempt = writer.attempt(|| self.write(reader, writer, &messages, &mut faults, &mut head));
            if let Some(outcome) = attempt.transpose() {
                break outcome;
            }
        };
        let mut rejected = Vec::new();
        for (message, fault) in messages.into_iter().zip(faults) {
            match fault.or_else(|| outcome.clone().err()) {
                Some(error) => rejected.push((message, Error::invalid(error))),
                None => message.recycle(),
            }
        }
        Joined { records: outcome.is_ok_and(|count| count > 0).then_some(head), rejected }
    }

    /// Returns the number of records, or `None` if a message that is now among the `faults` has spoilt the set.
    fn write(
        self,
        reader: &mut Reader,
        writer: &Writer,
        messages: &[Item],
        faults: &mut [Option<Error>],
        head: &mut Item,
    ) -> Result<Option<u64>> {
        let (mut open, mut is_spoilt) = (None, false);
        for (message, fault) in messages.iter().zip(faults).filter(|(_, fault)| fault.is_none()) {
            let mut has_written = false;
            let outcome = reader.open(message).and_then(|mut records| {
                records.each(|record| {
                    (self.complete)(record, message)?;
                    has_written = true;
                    let set = match &mut open {
                        Some(set) => set,
                        none => {
                            none.insert(writer.begin(message, record.schema())?.with_fields((self.added_fields)())?)
                        }
                    };
                    set.write(record)
                })
            });
            let is_empty = self.needs_records && !has_written;
            *fault = outcome.err().or_else(|| is_empty.then(|| Error::invalid("the message holds no record")));
            if fault.is_some() && has_written {
                (open, is_spoilt) = (None, true);
            }
        }
        match open {
            _ if is_spoilt => Ok(None),
            Some(set) => {
                let count = set.count();
                set.finish(head).map(|()| Some(count))
            }
            None => Ok(Some(0)),
        }
    }
}
