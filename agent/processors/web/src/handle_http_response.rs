use weir_api::prelude::*;
use weir_http::{Headers, StatusCode};
use weir_processors_http::shared::{is_token, one_line};

use crate::standard_http_context_map::{Answer, CONTEXT_ID, Contexts, Handover};

/// The server alone says where an answer ends and what becomes of the connection.
const FRAMING: [&str; 3] = ["content-length", "transfer-encoding", "connection"];

/// Answers the request that `HandleHttpRequest` made an item of, with the item's content as the body.
///
/// An answer below 400 leaves only once the request's data is safe. Content of any size is streamed. Control characters
/// in a header's value become spaces, and `Content-Length`, `Transfer-Encoding` and `Connection` cannot be set.
///
/// Unlike in NiFi, two kinds of item take `success` without sending anything, because their client may already have
/// been told that they were accepted: one whose request came before the latest restart, and a further part of a
/// multipart request. A client that goes away while the body is being sent does not make the item fail.
///
/// Tested with curl as the client.
#[derive(Processor)]
#[route(success, "The answer is on its way.", role = done)]
#[route(failure, "The item names no waiting request, or gives no valid status.")]
pub struct HandleHttpResponse {
    /// The status, from 200 to 599.
    #[property(name = "HTTP Status Code")]
    status: Expr<u16>,
    /// The service that `HandleHttpRequest` names too.
    #[property(name = "HTTP Context Map")]
    contexts: Service<Contexts>,
    /// Attributes whose whole name matches are sent as headers.
    #[property(name = "Attributes for HTTP Response", alias = "Attributes to add to the HTTP Response (Regex)")]
    header_pattern: Option<Regex>,
    /// Each is sent as a header, unless its value is empty.
    #[property(dynamic)]
    headers: Dynamic<Expr>,
}

impl Build for HandleHttpResponse {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        self.status.constant().map(|code| final_status(*code)).transpose().or_blame("HTTP Status Code")?;
        crate::client::check_header_names(&self.headers)?;
        Ok(Task::transform(self))
    }
}

fn final_status(code: u16) -> Result<StatusCode> {
    let status = StatusCode::from_u16(code).ok().filter(|_| (200..600).contains(&code));
    status.ok_or_else(|| Error::invalid(format_args!("the status {code} is not from 200 to 599")))
}

impl HandleHttpResponse {
    fn headers_for(&self, item: &Item) -> Result<Headers> {
        let mut headers = Headers::default();
        if let Some(pattern) = &self.header_pattern {
            for (name, value) in item.attributes() {
                if is_token(name) && pattern.matches(name)? {
                    headers.set(name.to_owned(), one_line(&value));
                }
            }
        }
        for (name, value) in &self.headers {
            let value = one_line(&value.text(item)?);
            if !value.is_empty() {
                headers.set(name.clone(), value);
            }
        }
        FRAMING.into_iter().for_each(|name| headers.remove(name));
        Ok(headers)
    }
}

impl Transform for HandleHttpResponse {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let id = item.get(CONTEXT_ID).and_then(|id| id.parse().ok());
        let id = id.ok_or_else(|| Error::invalid("the attribute `http.context.identifier` names no request"))?;
        let status = final_status(*self.status.get(item)?)?;
        match self.contexts.answer(id, Answer { status, headers: self.headers_for(item)?, body: item.content() }) {
            Handover::TooLate if item.get("http.multipart.fragments.total.number").is_none() => {
                Err(Error::invalid("the request no longer waits: it has expired or was answered before"))
            }
            _ => Ok(Self::SUCCESS),
        }
    }
}
