//! The items that tell what became of the records of one request.

use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::json::{JsonStyle, Suppress};
use weir_record::{Encoder, Formats, Record, Schema, Writer, WriterService};

use super::PutElasticsearchRecord;
use super::bulk::{Entry, Rejection, Verdict};
use super::courier::Event;

#[derive(Properties)]
pub(super) struct ResultProperties {
    /// Writes the records for `successful` and `errors`. Unset, they are a JSON array.
    #[property(alias = "put-es-record-error-writer")]
    result_record_writer: Option<Service<WriterService>>,
    /// Whether deleting a document that is not there succeeds. NiFi 1.19 named this the other way round, with the same
    /// meaning.
    #[property(
        name = "Treat Not Found as Success",
        alias = "Treat Not Found as Error",
        alias = "put-es-record-not_found-is-error",
        default = "true"
    )]
    pub accepts_not_found: bool,
    /// Make one item on `errors` for each type of error, instead of one for all.
    #[property(
        name = "Group Results by Bulk Error Type",
        alias = "put-es-record-bulk-error-groups",
        default = "false"
    )]
    groups_errors: bool,
    /// Log the cluster's answer for every rejected record, not only the first of a request.
    #[property(alias = "put-es-record-log-error-responses", default = "false")]
    log_error_responses: bool,
    /// Send those answers to `error_responses`.
    #[property(alias = "put-es-output-error-responses", default = "false")]
    output_error_responses: bool,
}

pub(super) struct Results {
    properties: ResultProperties,
    writer: Writer,
    contents: Contents,
    name: String,
    wants_accepted: bool,
}

impl Results {
    pub fn new(properties: ResultProperties, setup: &mut Setup<'_>) -> Self {
        if !properties.output_error_responses {
            setup.remove_route(PutElasticsearchRecord::ERROR_RESPONSES);
        }
        let service = properties.result_record_writer.as_deref().cloned();
        Self {
            writer: service.unwrap_or_else(|| WriterService::inheriting(JsonArray::default)).writer(setup.contents()),
            properties,
            contents: setup.contents(),
            name: setup.name().to_owned(),
            wants_accepted: setup.is_wired(PutElasticsearchRecord::SUCCESSFUL),
        }
    }

    /// Whether anyone sees more of the cluster's answers than their status and error.
    pub fn shows_answers(&self) -> bool {
        self.properties.log_error_responses || self.properties.output_error_responses
    }

    /// The items to make for these entries of `parent`, and their records.
    pub fn make(&self, parent: &Item, entries: &[Entry], records: &[Record]) -> Result<Vec<Event>> {
        let (mut events, mut accepted) = (Vec::new(), Vec::new());
        let mut groups: Vec<(u64, &Rejection, Vec<&Record>)> = Vec::new();
        let mut answers = Vec::new();
        for (entry, record) in entries.iter().zip(records) {
            match &entry.verdict {
                Verdict::Accepted if self.wants_accepted => accepted.push(record),
                Verdict::Rejected(rejection) => {
                    answers.push(rejection.answer.as_str());
                    let fits = |first: &Rejection| !self.properties.groups_errors || first.kind == rejection.kind;
                    match groups.iter_mut().find(|(_, first, _)| fits(first)) {
                        Some((_, _, group)) => group.push(record),
                        None => groups.push((entry.number, rejection, vec![record])),
                    }
                }
                _ => {}
            }
        }
        if !accepted.is_empty() {
            events.push(Event::Made(self.item(parent, &accepted)?, PutElasticsearchRecord::SUCCESSFUL));
        }
        for (number, first, group) in groups {
            let mut item = self.item(parent, &group)?;
            item.set("elasticsearch.put.error.count", group.len().to_string());
            item.set("elasticsearch.bulk.error", &first.answer);
            let others = if group.len() > 1 { format!(", as were {} more", group.len() - 1) } else { String::new() };
            let error = Error::invalid(format!("record {number} was rejected{others}: {}", first.reason));
            events.push(Event::Failed(item, error.via(PutElasticsearchRecord::ERRORS)));
        }
        if !answers.is_empty() && self.shows_answers() {
            let list = format!("[{}]", answers.join(","));
            if self.properties.log_error_responses {
                log::error!(target: &self.name, "the cluster rejected records: {list}");
            }
            if self.properties.output_error_responses {
                let mut item = parent.child();
                item.set_content(self.contents.copy(list.as_bytes())?);
                item.set("elasticsearch.put.error.count", answers.len().to_string());
                events.push(Event::Made(item, PutElasticsearchRecord::ERROR_RESPONSES));
            }
        }
        Ok(events)
    }

    fn item(&self, parent: &Item, records: &[&Record]) -> Result<Item> {
        let mut item = parent.child();
        let written = self.writer.attempt(|| {
            let mut set = self.writer.begin(parent, records[0].schema())?;
            records.iter().try_for_each(|&record| set.write(&mut record.clone()))?;
            set.finish(&mut item)
        });
        written.map(|()| item).map_err(|error| error.context("cannot write the results"))
    }
}

#[derive(Default)]
struct JsonArray {
    has_records: bool,
}

impl Encoder for JsonArray {
    const NEEDS_SCHEMA: bool = false;

    fn mime_type(&self) -> &str {
        "application/json"
    }

    fn begin(&mut self, _: &Arc<Schema>, _: &dyn Subject, out: &mut Vec<u8>) -> Result<()> {
        self.has_records = false;
        out.push(b'[');
        Ok(())
    }

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        out.extend(std::mem::replace(&mut self.has_records, true).then_some(b','));
        JsonStyle { formats: &Formats::default(), suppress: Suppress::Missing }.write_record(record, out);
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        out.push(b']');
        Ok(())
    }
}
