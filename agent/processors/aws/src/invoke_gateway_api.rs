use std::io::Read;

use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_http::client::Response;
use weir_http::{Headers, Method};
use weir_processors_http::shared::{ItemBody, NEVER_HEADERS, UNKNOWN_TYPE, given, is_token, one_line, refusal_kind};
use weir_processors_http::time_limit;

use crate::access::Account;
use crate::client::{Aws, Call, Endpoint};
use crate::courier::{Courier, sink};
use crate::fault::LONGEST_REFUSAL;
use crate::wire::{escaped_path, filled, query, set_known, value_of};

const NOT_SENT: [&str; 6] = ["uuid", "filename", "path", "content-length", "transfer-encoding", "authorization"];

/// Calls a resource of Amazon API Gateway, with a signature, an API key or both.
///
/// Without credentials the request goes unsigned. Content is streamed both ways. With an input it is called for each
/// item, and without one on its schedule. A native flow retries 401, 403, 404, 408 and 429 like 5xx.
///
/// Tested against a fake; its signatures against AWS's published examples.
#[derive(Processor)]
#[processor(name = "InvokeAWSGatewayApi", input = optional)]
#[route(original, "The answer was 2xx.", name = "Original")]
#[route(response, "The body of a 2xx answer, as a new item.", name = "Response", role = done)]
#[route(failure, "No request could be made or, in an imported flow, no answer came.", name = "Failure")]
#[route(retry, "Another attempt may succeed.", name = "Retry")]
#[route(no_retry, "The API refused the item.", name = "No Retry", role = failure)]
#[writes("aws.gateway.api.status.code", "The answer's status.")]
#[writes("aws.gateway.api.status.message", "The words after the status.")]
#[writes("aws.gateway.api.response.body", "The start of an answer that is not 2xx.")]
#[writes("aws.gateway.api.endpoint", "The endpoint.")]
#[writes("aws.gateway.api.resource", "The resource.")]
#[writes("aws.gateway.api.tx.id", "An id that a request and its response share.")]
#[writes("aws.gateway.api.java.exception.message", "When no answer came, the reason.")]
#[writes("mime.type", "On a response, its content type. The other headers become attributes too.")]
pub struct InvokeAwsGatewayApi {
    /// The API's address, with its stage.
    #[property(name = "Amazon Gateway Api Endpoint", alias = "aws-gateway-api-endpoint")]
    endpoint: Endpoint,
    /// The path after that, such as `/readings`.
    #[property(name = "Amazon Gateway Api ResourceName", alias = "aws-gateway-resource")]
    resource: String,
    /// The method. Only POST, PUT, PATCH and OPTIONS send the content. A native flow must name it if there is an input.
    #[property(name = "HTTP Method", alias = "aws-gateway-http-method", default = "GET")]
    method: Expr,
    /// The API key.
    #[property(name = "Amazon Gateway Api Key", alias = "aws-gateway-api-key", expand)]
    api_key: Option<Secret>,
    /// The query, such as `site=${site:urlEncode()}&kind=a`.
    #[property(alias = "aws-gateway-query-parameters")]
    query_parameters: Option<Expr>,
    /// Attributes whose names match this are sent as headers.
    #[property(name = "Attributes to Send", alias = "aws-gateway-attributes-to-send")]
    pattern: Option<Regex>,
    /// The content's type. If this gives nothing, it is `application/octet-stream`.
    #[property(name = "Content-Type", alias = "aws-gateway-content-type", default = "${mime.type}")]
    content_type: Option<Expr>,
    /// Send the content. Otherwise the body is empty.
    #[property(alias = "aws-gateway-send-message-body", default = "true")]
    send_message_body: bool,
    /// The attribute of the original that gets the answer, instead of a new item.
    #[property(name = "Put Response Body In Attribute", alias = "aws-gateway-put-response-body-in-attribute")]
    body_attribute: Option<Expr>,
    /// The most bytes of an answer that an attribute gets.
    #[property(name = "Max Length To Put In Attribute", alias = "aws-gateway-max-attribute-length", default = "256")]
    longest_attribute: usize,
    /// Make a response of every answer, whatever its status.
    #[property(alias = "aws-gateway-always-output-response", default = "false")]
    always_output_response: bool,
    /// Write the answer's headers on the original too.
    #[property(alias = "aws-gateway-add-response-headers-request", default = "false")]
    add_response_headers_to_request: bool,
    /// Penalize the items that take `No Retry`.
    #[property(name = "Penalize on \"No Retry\"", alias = "aws-gateway-penalize-no-retry", default = "false")]
    penalizes: bool,
    /// The time for making a connection.
    #[property(alias = "aws-gateway-connection-timeout", default = "10 secs")]
    connection_timeout: Duration,
    /// How long the API may be silent.
    #[property(alias = "aws-gateway-read-timeout", default = "50 secs")]
    read_timeout: Duration,
    #[property(flatten)]
    account: Account,
    /// Headers to send.
    #[property(dynamic)]
    headers: Dynamic<Expr>,
}

type Api = InvokeAwsGatewayApi;

impl Build for Api {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let is_native = setup.dialect() == Dialect::Native;
        if is_native && setup.has_input() && !setup.is_set("HTTP Method") {
            return Err(Error::property("HTTP Method", "name it: the default, GET, would not send the content"));
        }
        if is_native && !setup.has_input() && self.body_attribute.is_none() {
            setup.remove_route(Self::ORIGINAL);
        }
        let timeouts = [
            time_limit(self.connection_timeout, "Connection Timeout")?,
            time_limit(self.read_timeout, "Read Timeout")?,
        ];
        let mut aws = self.account.open("execute-api", timeouts, true)?;
        aws.own_endpoint = Some(self.endpoint.clone());
        let (cancel, mut caller) = (aws.canceller(), Caller { api: self, aws, contents: setup.contents(), is_native });
        if !setup.has_input() {
            return Ok(Task::source(Courier::new(cancel, caller)));
        }
        Ok(sink(cancel, move |batch| {
            while let Some(mut item) = batch.next() {
                match caller.call(&mut item, &mut |response| batch.emit(response, Self::RESPONSE)) {
                    Ok(()) => batch.delivered(item, Self::ORIGINAL),
                    Err(error) => batch.failed(item, error),
                }
            }
        }))
    }
}

impl Source for Courier<Caller> {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let (items, outcome) = self.run(Caller::poll).await;
        items.into_iter().for_each(|(item, route)| intake.push(item, route));
        outcome.map(|()| Progress::CaughtUp).map_err(Error::unavailable)
    }
}

struct Caller {
    api: Api,
    aws: Aws,
    contents: Contents,
    is_native: bool,
}

impl Caller {
    fn poll(&mut self) -> (Vec<(Item, Route)>, Result<()>) {
        let (mut original, mut items) = (Item::new(), Vec::new());
        // NiFi never makes up a body.
        let has_body = |method: &str| ["POST", "PUT", "PATCH"].iter().any(|it| it.eq_ignore_ascii_case(method));
        if !self.is_native && self.api.method.text(&original).is_ok_and(|method| has_body(&method)) {
            return (items, Ok(()));
        }
        let outcome = self.call(&mut original, &mut |response| items.push((response, Api::RESPONSE)));
        if outcome.is_ok() && self.api.body_attribute.is_some() {
            items.push((original, Api::ORIGINAL));
        }
        (items, outcome)
    }

    fn call(&mut self, item: &mut Item, emit: &mut dyn FnMut(Item)) -> Result<()> {
        let answer = self.request(item).and_then(|mut answer| Ok((self.record(&mut answer, item, emit)?, answer)));
        let (start, answer) = answer.map_err(|error| {
            let is_retried = self.is_native && error.kind() != ErrorKind::Invalid;
            error
                .via(if is_retried { Api::RETRY } else { Api::FAILURE })
                .noted_in("aws.gateway.api.java.exception.message")
        })?;
        if answer.is_success() {
            return Ok(());
        }
        // The API's own words are free text, so only the status says whose fault it is.
        let (fault, wait) = (self.aws.fault(&answer, &start), answer.retry_after());
        let error = Error::new(refusal_kind(answer.status, wait), &fault.error).retry_after(wait.unwrap_or_default());
        if answer.status / 100 == 5 || (self.is_native && error.kind() != ErrorKind::Invalid) {
            return Err(error.via(Api::RETRY));
        }
        Err(error.via(Api::NO_RETRY).penalize(self.api.penalizes))
    }

    fn request(&mut self, item: &Item) -> Result<Response> {
        let api = &self.api;
        let method: Method = api.method.text(item)?.trim().to_uppercase().parse().or_invalid("HTTP Method")?;
        let parameters = value_of(&api.query_parameters, item)?.unwrap_or_default();
        let parameters = Vec::from_iter(form_urlencoded::parse(parameters.as_bytes()));
        let path = format!("/{}", escaped_path(api.resource.trim().trim_start_matches('/')));
        let (mut call, body) = (self.aws.call(method, path), ItemBody(item));
        call.query = query(parameters.iter().map(|(name, value)| (&**name, &**value)));
        call.headers = api.headers(item)?;
        if !matches!(call.method, Method::POST | Method::PUT | Method::PATCH | Method::OPTIONS) {
            return self.aws.exchange(&call);
        }
        let content_type = value_of(&api.content_type, item)?;
        call.headers.set("Content-Type", one_line(content_type.as_deref().unwrap_or(UNKNOWN_TYPE)));
        self.aws.exchange(&Call { body: Some(if api.send_message_body { &body } else { &"" }), ..call })
    }

    /// Returns the start of the body.
    fn record(&self, answer: &mut Response, item: &mut Item, emit: &mut dyn FnMut(Item)) -> Result<Vec<u8>> {
        let (api, is_success) = (&self.api, answer.is_success());
        let attribute = value_of(&api.body_attribute, item)?.map(|name| name.into_owned());
        let start = answer.read_up_to(LONGEST_REFUSAL.max(api.longest_attribute as u64));
        let mut start = start.or_unavailable("the answer was cut short")?;
        // A complaint about a signature quotes the request, with its session token.
        if answer.status == 403 && String::from_utf8_lossy(&start).contains("x-amz-security-token:") {
            start = br#"{"message":"The signature does not match."}"#.to_vec();
            answer.discard();
        }
        let attributes = [
            ("aws.gateway.api.status.code", &*answer.status.to_string()),
            ("aws.gateway.api.status.message", &answer.reason),
            ("aws.gateway.api.endpoint", &api.endpoint.url("")),
            ("aws.gateway.api.resource", &api.resource),
            ("aws.gateway.api.tx.id", &Item::new().id().to_string()),
        ];
        set_known(item, &attributes);
        if api.always_output_response || (is_success && attribute.is_none()) {
            let mut response = item.child();
            let content = self.contents.copy(start.as_slice().chain(&mut *answer));
            response.set_content(content.or_unavailable("the answer was cut short")?);
            answer.headers.joined().for_each(|(name, value)| response.set(name, value));
            set_known(&mut response, &[("mime.type", answer.headers.get("Content-Type").unwrap_or_default())]);
            emit(response);
        }
        if api.add_response_headers_to_request {
            answer.headers.joined().for_each(|(name, value)| item.set(name, value));
        }
        if attribute.is_some() || !is_success {
            let text = String::from_utf8_lossy(&start[..start.len().min(api.longest_attribute)]);
            set_known(item, &[(given(&attribute).unwrap_or("aws.gateway.api.response.body"), &text)]);
        }
        answer.discard();
        Ok(start)
    }
}

impl Api {
    fn headers(&self, item: &Item) -> Result<Headers> {
        let mut headers = Headers::default();
        let is_barred = |name: &str| NOT_SENT.iter().chain(&NEVER_HEADERS).any(|it| it.eq_ignore_ascii_case(name));
        if let Some(pattern) = &self.pattern {
            for (name, value) in item.attributes() {
                if is_token(name) && !is_barred(name) && !name.starts_with("aws.gateway.") && pattern.matches(name)? {
                    headers.set(name.to_owned(), one_line(&value));
                }
            }
        }
        filled(&self.headers, item)?.iter().for_each(|(name, value)| headers.set(name.to_string(), one_line(value)));
        if let Some(key) = self.api_key.as_ref().filter(|key| !key.expose().is_empty()) {
            headers.set("x-api-key", key.expose().trim());
        }
        Ok(headers)
    }
}
