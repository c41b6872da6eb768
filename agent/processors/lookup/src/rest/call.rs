//! One exchange, and what its answer means. Everything here blocks.

use parking_lot::Mutex;
use weir_api::Subject;
use weir_api::prelude::*;
use weir_http::client::{self, Client, Response, Settings};
use weir_processors_http::AccessTokens;
use weir_record::{Entries, MAX_RECORD_SIZE, Reader, Record, Value};

use super::{Handling, RestLookupService};

pub struct Caller {
    service: RestLookupService,
    settings: Settings,
    /// At most one for each task that uses the service.
    idle: Mutex<Vec<(Client, Reader)>>,
}

impl Entries for Caller {
    fn find(&self, coordinates: &Record, item: &dyn Subject) -> Result<Option<Value>> {
        let idle = self.idle.lock().pop();
        let (mut client, mut reader) =
            idle.unwrap_or_else(|| (Client::new(self.settings.clone()), self.service.record_reader.reader()));
        let body = self.send(&mut client, coordinates, item).and_then(|response| self.body(response));
        let found =
            body.and_then(|body| self.read(body, &mut reader, item).map_err(|error| error.context("the answer")));
        self.idle.lock().push((client, reader));
        found
    }
}

impl Caller {
    pub fn new(settings: Settings, service: RestLookupService) -> Self {
        Self { service, settings, idle: Mutex::default() }
    }

    fn send(&self, client: &mut Client, coordinates: &Record, item: &dyn Subject) -> Result<Response> {
        let tokens = self.service.tokens.as_deref();
        let token = tokens.map(AccessTokens::token).transpose()?;
        let response = self.service.request.with_request(coordinates, item, |mut request| {
            if let Some(token) = &token {
                request.headers.set("Authorization", format!("Bearer {token}"));
            }
            let host = request.url.host().to_owned();
            client.send(request).map_err(|error| match error {
                client::Error::Invalid(cause) => Error::invalid(cause),
                client::Error::Io(cause) => Error::unavailable(cause).context(format_args!("no answer from {host}")),
            })
        })?;
        if let (401, Some(tokens), Some(token)) = (response.status, tokens, token) {
            tokens.forget(&token);
        }
        Ok(response)
    }

    /// Empty for no match.
    fn body(&self, mut response: Response) -> Result<Vec<u8>> {
        // The path and the query stay out of the message, since they may hold a key.
        let fault = |it: &Response| format!("{} answered {} {:.80}", it.url.host(), it.status, it.reason);
        let is_outage = matches!(response.status, 300..=399 | 401 | 403 | 407 | 408 | 429 | 500..)
            || response.tls_fault().is_some();
        let outcome = match (response.status, self.service.response_handling_strategy) {
            _ if is_outage => {
                Err(response.retry_after().into_iter().fold(Error::unavailable(fault(&response)), Error::retry_after))
            }
            (200..300, _) | (_, Handling::Returned) => {
                let body = response.read_up_to(MAX_RECORD_SIZE as u64 + 1).or_unavailable("the answer broke off")?;
                let is_whole = body.len() <= MAX_RECORD_SIZE;
                return is_whole.then_some(body).ok_or_else(|| Error::invalid("the answer is larger than 16 MiB"));
            }
            (404 | 410, Handling::Interpreted) => Ok(Vec::new()),
            _ => Err(Error::invalid(fault(&response))),
        };
        response.discard();
        outcome
    }

    fn read(&self, body: Vec<u8>, reader: &mut Reader, item: &dyn Subject) -> Result<Option<Value>> {
        if body.is_empty() {
            return Ok(None);
        }
        let mut records = reader.open_content(&body.into(), item, false)?;
        let Some(record) = records.next()? else { return Ok(None) };
        let Some(path) = &self.service.record_path else { return Ok(Some(std::mem::take(record).into())) };
        let mut found = None;
        path.each(record, |selected| {
            if found.is_none() && !selected.is_null() {
                found = Some(match selected.value().into_owned() {
                    Value::Record(record) => record,
                    Value::Map(entries) => Record::from_pairs(entries)?,
                    other => Record::from_pairs([(selected.name(), other)])?,
                });
            }
            Ok(())
        })?;
        Ok(found.map(Value::Record))
    }
}
