pub(crate) mod call;
mod connection;
pub(crate) mod request;
mod response;

use std::sync::Arc;

use parking_lot::Mutex;
use weir_api::prelude::*;
use weir_http::client::Cancel;

use self::call::Caller;
use self::connection::ConnectionProperties;
use self::request::RequestProperties;
use self::response::ResponseProperties;

/// Sends each item to an HTTP server. Without an input, it makes a request on its schedule.
///
/// Requests go out in order over a kept-alive HTTP/1.1 connection, and content of any size is streamed. Each item is
/// one request, so put `MergeContent` in front of it for many small ones. An item is delivered once the answer is 2xx.
///
/// | Outcome | Native flow | Imported flow |
/// |---|---|---|
/// | No connection, a time-out, a TLS fault | `Retry` | `Failure` |
/// | 5xx | `Retry` | `Retry` |
/// | 3xx, 401, 403, 404, 407, 408, 429 | `Retry` | `No Retry` |
/// | 400 from nginx for a missing or bad client certificate, or for plain HTTP | `Retry` | `No Retry` |
/// | Other 4xx | `No Retry` | `No Retry` |
/// | No valid request can be made from the item | `Failure` | `Failure` |
///
/// Left unconnected, `Retry` retries in place without limit and honours `Retry-After`, while `No Retry` and `Failure`
/// lead to the dead-letter queue. An item that the server keeps refusing or leaving unanswered, while it takes others,
/// is set aside and retried alone.
///
/// Unlike NiFi, it does not follow 301, 302 or 303 for a request with a body, since the body would be dropped and the
/// item lost; nor a redirect from `https` to `http`. Line breaks and control characters in a header's value become
/// spaces. Headers are limited to 64 KiB each way, and a compressed answer may expand to 64 MiB plus 250 times its size.
///
/// Tested against nginx and tinyproxy; Digest authentication and faulty servers against a fake.
#[derive(Processor)]
#[processor(name = "InvokeHTTP", input = optional)]
#[route(original, "The answer was 2xx.", name = "Original", alias = "success")]
#[route(response, "The body of a 2xx answer, as a new item.", name = "Response", role = done)]
#[route(failure, "No request could be made or, in an imported flow, no answer came.", name = "Failure")]
#[route(retry, "Another attempt may succeed.", name = "Retry")]
#[route(no_retry, "The server refused the item.", name = "No Retry", role = failure)]
#[writes("invokehttp.status.code", "The answer's status.")]
#[writes("invokehttp.status.message", "The words after the status.")]
#[writes("invokehttp.request.url", "The URL of the request.")]
#[writes("invokehttp.request.duration", "The milliseconds until the answer began.")]
#[writes("invokehttp.response.url", "The URL that answered, after redirects.")]
#[writes("invokehttp.response.body", "The start of an answer that is not 2xx.")]
#[writes("invokehttp.tx.id", "An id that a request and its response share.")]
#[writes("invokehttp.remote.dn", "The subject of the server's certificate, wherever the answer's headers are written.")]
#[writes("invokehttp.java.exception.class", "When no answer came, the exception that NiFi would name.")]
#[writes("invokehttp.java.exception.message", "When no answer came, the reason.")]
#[writes("mime.type", "On a response, its content type.")]
#[difference(
    java = "Writes all the attributes above, and the answer's headers on a response.",
    cpp = "Writes only the status code, the whole status line as the message, the request's URL and the id."
)]
#[difference(
    java = "Without an input, makes an original only to hold the answer in an attribute.",
    cpp = "Without an input, makes an empty original for each request and routes it like any other."
)]
#[inert("HTTP/2 Disabled", "HTTP/1.1 is always used", alias = "disable-http2")]
#[refused("Disable Peer Verification", "servers are always verified; name their CA instead", unless = "false")]
#[refused("Trusted Hostname", "a server's certificate must name the host of the URL")]
pub struct InvokeHttp {
    #[property(flatten)]
    request: RequestProperties,
    #[property(flatten)]
    connection: ConnectionProperties,
    #[property(flatten)]
    response: ResponseProperties,
}

impl Build for InvokeHttp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.request.check(setup)?;
        let caller = Caller::new(self, setup)?;
        let invoker = Invoker { cancel: caller.canceller(), caller: Arc::new(Mutex::new(caller)) };
        Ok(if setup.has_input() { Task::sink(invoker) } else { Task::source(invoker) })
    }
}

/// Runs the blocking client beside the actors, once for each batch.
struct Invoker {
    caller: Arc<Mutex<Caller>>,
    cancel: Cancel,
}

impl Drop for Invoker {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

impl Sink for Invoker {
    type Link = ();

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        let (caller, batch) = (self.caller.clone(), batch.clone());
        blocking(move || {
            let mut caller = caller.lock();
            while let Some(mut item) = batch.next() {
                match caller.call(&mut item, |response| batch.emit(response, InvokeHttp::RESPONSE)) {
                    Ok(()) => batch.delivered(item, InvokeHttp::ORIGINAL),
                    Err(error) => batch.failed(item, error),
                }
            }
        })
        .await;
        Ok(())
    }
}

impl Source for Invoker {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let caller = self.caller.clone();
        let (items, outcome) = blocking(move || caller.lock().poll()).await;
        items.into_iter().for_each(|(item, route)| intake.push(item, route));
        outcome.map(|()| Progress::CaughtUp)
    }
}
