use std::time::Instant;

use serde_json::{Value, json};
use weir_api::prelude::*;
use weir_cloud::{escape, optional, required, sink_of_each};
use weir_http::Headers;
use weir_processors_http::shared::UNKNOWN_TYPE;

use crate::api::{Access, Api, resource, text_at};
use crate::upload::{Upload, checksum};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const JOB_ATTRIBUTES: [(&str, &str); 6] = [
    ("bq.job.id", "/jobReference/jobId"),
    ("bq.job.link", "/selfLink"),
    ("bq.job.stat.creation_time", "/statistics/creationTime"),
    ("bq.job.stat.start_time", "/statistics/startTime"),
    ("bq.job.stat.end_time", "/statistics/endTime"),
    ("bq.records.count", "/statistics/load/outputRows"),
];

/// Loads each item into a table of Google BigQuery, as one load job.
///
/// The job is named after the item, so one that is sent again after an outage or a restart is not loaded twice. Content
/// streams and resumes as in PutGCSObject. A table takes 1,500 jobs a day, so merge small items first; an exhausted
/// quota, refused credentials and a missing dataset hold the queue. Tested against a fake written from the REST
/// reference.
#[derive(Processor)]
#[processor(serial)]
#[route(success, "The job has ended well.", role = done)]
#[route(failure, "The job failed because of the item.")]
#[writes("bq.job.id", "The job's id.")]
#[writes("bq.job.link", "Its URL.")]
#[writes("bq.job.stat.creation_time", "In milliseconds since 1970, as are `start_time` and `end_time` beside it.")]
#[writes("bq.records.count", "How many rows were loaded.")]
#[writes("bq.error.message", "On `failure`, the cause, with the service's reason and location.")]
#[writes("bq.error.reason", "On `failure`, `invalid` or `duplicate` if the service said so.")]
pub struct PutBigQueryBatch {
    /// The dataset. It must exist, and the login must be able to read its metadata, as the role Data Editor can.
    #[property(alias = "bq.dataset", default = "${bq.dataset}")]
    dataset: Expr,
    /// The table.
    #[property(alias = "bq.table.name", default = "${bq.table.name}")]
    table_name: Expr,
    /// The table's fields, as a JSON array.
    #[property(alias = "bq.table.schema")]
    table_schema: Option<Expr>,
    /// The content's format.
    #[property(alias = "bq.load.type")]
    load_file_type: Expr<Format>,
    /// Whether a missing table is created.
    #[property(alias = "bq.load.create_disposition", default = "CREATE_IF_NEEDED")]
    create_disposition: Creation,
    /// What becomes of the rows that the table has.
    #[property(alias = "bq.load.write_disposition", default = "WRITE_EMPTY", native_default = "WRITE_APPEND")]
    write_disposition: Writing,
    /// Drop values for which the table has no column.
    #[property(alias = "bq.load.ignore_unknown", default = "false")]
    ignore_unknown_values: Expr<bool>,
    /// How many bad rows a job may drop.
    #[property(alias = "bq.load.max_badrecords", default = "0")]
    max_bad_records: u32,
    /// After waiting this long for a job, report it and wait again.
    #[property(alias = "bq.readtimeout", default = "5 minutes")]
    read_timeout: Expr<Duration>,
    /// Take missing last columns as null.
    #[property(name = "CSV Input - Allow Jagged Rows", alias = "bq.csv.allow.jagged.rows", default = "false")]
    allows_jagged_rows: bool,
    /// Allow line breaks within quotes.
    #[property(
        name = "CSV Input - Allow Quoted New Lines",
        alias = "bq.csv.allow.quoted.new.lines",
        default = "false"
    )]
    allows_quoted_newlines: bool,
    /// `UTF-8` or `ISO-8859-1`.
    #[property(name = "CSV Input - Character Set", alias = "bq.csv.charset", default = "UTF-8")]
    encoding: String,
    /// What separates values.
    #[property(name = "CSV Input - Field Delimiter", alias = "bq.csv.delimiter", default = ",")]
    delimiter: Expr,
    /// What quotes them.
    #[property(name = "CSV Input - Quote", alias = "bq.csv.quote", default = "\"")]
    quote: Expr,
    /// How many rows at the top are not data.
    #[property(name = "CSV Input - Skip Leading Rows", alias = "bq.csv.skip.leading.rows", default = "0")]
    skipped_rows: Expr<u32>,
    /// Load Avro's logical types as such.
    #[property(name = "Avro Input - Use Logical Types", alias = "bq.avro.use.logical.types", default = "false")]
    uses_logical_types: bool,
    #[property(flatten)]
    access: Access,
}

#[derive(Choice, Clone, Copy)]
enum Format {
    /// Separated values.
    #[choice(name = "CSV")]
    Csv,
    /// A JSON object on each line.
    #[choice(name = "NEWLINE_DELIMITED_JSON")]
    Json,
    /// An Avro container.
    #[choice(name = "AVRO")]
    Avro,
    /// A Parquet file.
    #[choice(name = "PARQUET")]
    Parquet,
    /// An ORC file.
    #[choice(name = "ORC")]
    Orc,
}

#[derive(Choice, Clone, Copy)]
enum Creation {
    /// It is.
    #[choice(name = "CREATE_IF_NEEDED")]
    IfNeeded,
    /// Items wait until it exists.
    #[choice(name = "CREATE_NEVER")]
    Never,
}

#[derive(Choice, Clone, Copy)]
enum Writing {
    /// If there are any, the job fails.
    #[choice(name = "WRITE_EMPTY")]
    Empty,
    /// They stay.
    #[choice(name = "WRITE_APPEND")]
    Append,
    /// They are deleted.
    #[choice(name = "WRITE_TRUNCATE")]
    Truncate,
}

struct Loader {
    settings: PutBigQueryBatch,
    api: Api,
    state: State,
    project: String,
    path: String,
    /// The name of the latest item's jobs, and how many of them are known to have failed.
    failed: (String, u32),
}

impl Build for PutBigQueryBatch {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (api, project) = (self.access.open("bigquery")?, self.access.project()?.to_owned());
        let (cancel, path) = (api.canceller(), format!("/bigquery/v2/projects/{}", escape(&project)));
        let mut loader =
            Loader { settings: self, api, state: setup.state(), project, path, failed: Default::default() };
        Ok(sink_of_each(cancel, Self::SUCCESS, move |item| {
            loader.load(item).map_err(|error| error.noted_in("bq.error.message"))
        }))
    }
}

impl PutBigQueryBatch {
    fn configuration(&self, project: &str, dataset: &str, item: &Item) -> Result<Value> {
        let (table, format) = (required(&self.table_name, item, "table")?, *self.load_file_type.get(item)?);
        let mut load = match format {
            Format::Csv => json!({
                "allowJaggedRows": self.allows_jagged_rows,
                "allowQuotedNewlines": self.allows_quoted_newlines,
                "encoding": self.encoding,
                "fieldDelimiter": self.delimiter.text(item)?,
                "quote": self.quote.text(item)?,
                "skipLeadingRows": *self.skipped_rows.get(item)?,
            }),
            Format::Avro => json!({ "useAvroLogicalTypes": self.uses_logical_types }),
            _ => json!({}),
        };
        load["destinationTable"] = json!({ "projectId": project, "datasetId": dataset, "tableId": table });
        load["sourceFormat"] = format.to_string().into();
        load["createDisposition"] = self.create_disposition.to_string().into();
        load["writeDisposition"] = self.write_disposition.to_string().into();
        load["ignoreUnknownValues"] = (*self.ignore_unknown_values.get(item)?).into();
        load["maxBadRecords"] = self.max_bad_records.into();
        if let Some(schema) = optional(&self.table_schema, item)? {
            let fields: Vec<Value> = serde_json::from_str(&schema).or_invalid("the schema is not a JSON array")?;
            load["schema"] = json!({ "fields": fields });
        }
        Ok(json!({ "load": load }))
    }
}

impl Loader {
    fn load(&mut self, item: &mut Item) -> Result<()> {
        let dataset = required(&self.settings.dataset, item, "dataset")?;
        let configuration = self.settings.configuration(&self.project, &dataset, item)?;
        let patience = *self.settings.read_timeout.get(item)?;
        let location = self.location(&dataset)?;
        let name = format!("weir_{}_{:08x}", item.id(), checksum(&configuration.to_string(), item)?);
        if self.failed.0 != name {
            self.failed = (name, 0);
        }
        // An id serves once, so each job that failed is followed by one with the next number.
        let job = loop {
            let id = format!("{}_{}", self.failed.0, self.failed.1);
            let reference = json!({ "projectId": self.project, "jobId": id, "location": location });
            match self.job(&reference)? {
                Some(job) if job["status"]["errorResult"].is_object() => self.failed.1 += 1,
                Some(job) => break job,
                None => {
                    break self.start(&json!({ "jobReference": reference, "configuration": configuration }), item)?;
                }
            }
        };
        let job = self.await_end(job, patience)?;
        if job["status"]["errorResult"].is_object() {
            return Err(failure(&job["status"]["errorResult"]));
        }
        ["bq.error.message", "bq.error.reason", "bq.error.location"].iter().for_each(|name| item.remove(name));
        for (attribute, pointer) in JOB_ATTRIBUTES {
            text_at(&job, pointer).into_iter().for_each(|value| item.set(attribute, value));
        }
        Ok(())
    }

    /// A job outside the US and the EU is found only with the location of its dataset.
    fn location(&mut self, dataset: &str) -> Result<Option<String>> {
        let target = format!("{}/datasets/{}?fields=location", self.path, escape(dataset));
        Ok(text_at(&resource(self.api.get(&target, Headers::default())?)?, "/location"))
    }

    fn job(&mut self, reference: &Value) -> Result<Option<Value>> {
        let [id, location] = ["jobId", "location"].map(|name| escape(reference[name].as_str().unwrap_or_default()));
        let mut response = self.api.get(&format!("{}/jobs/{id}?location={location}", self.path), Headers::default())?;
        if response.status == 404 {
            response.discard();
            return Ok(None);
        }
        resource(response).map(Some)
    }

    fn start(&mut self, metadata: &Value, item: &Item) -> Result<Value> {
        let target = &format!("/upload{}/jobs?", self.path);
        let upload = Upload { target, metadata, content_type: UNKNOWN_TYPE, headers: &Headers::default(), item };
        // The client sends a request again if its connection proves closed, and the first may have made the job.
        upload.run(&mut self.api, &self.state).or_else(|error| match error.kind() {
            weir_api::ErrorKind::Invalid => self.job(&metadata["jobReference"])?.ok_or(error),
            _ => Err(error),
        })
    }

    fn await_end(&mut self, mut job: Value, patience: Duration) -> Result<Value> {
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        while job["status"]["state"] != "DONE" {
            if start.elapsed() > patience {
                return Err(Error::unavailable(format!("the job {} is still running", job["jobReference"]["jobId"])));
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
            job = self.job(&job["jobReference"])?.ok_or_else(|| Error::unavailable("the job cannot be found"))?;
        }
        Ok(job)
    }
}

fn failure(result: &Value) -> Error {
    let [reason, location, message] =
        ["reason", "location", "message"].map(|name| result[name].as_str().unwrap_or_default());
    let cause = format!("the job failed ({}): {message}", format!("{reason} {location}").trim_end());
    match reason {
        "quotaExceeded" | "rateLimitExceeded" | "billingNotEnabled" => Error::unavailable(cause),
        "accessDenied" | "notFound" | "backendError" | "internalError" | "jobBackendError" | "jobInternalError" => {
            Error::refused(cause)
        }
        "invalid" => Error::invalid(cause).marking("bq.error.reason", "invalid"),
        "duplicate" => Error::invalid(cause).marking("bq.error.reason", "duplicate"),
        _ => Error::invalid(cause),
    }
}
