use weir_api::prelude::*;
use weir_http::Method;
use weir_http::client::{Client, Request, Settings};
use weir_processors_http::shared::{Address, given, one_line};

use crate::client::{ClientProperties, Shared, check_header_names, refusal, send};

const SEEN: &str = "seen.1";
/// Each header of an answer that marks its version, and the header that asks for a newer one.
const VALIDATORS: [(&str, &str); 2] = [("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")];

/// A URL, and the values of its [`VALIDATORS`].
type Seen = (String, Vec<String>);

/// Fetches a URL on its schedule, and makes an item of the body if it has changed.
///
/// The `ETag` and `Last-Modified` of the latest answer are stored with its item, so an unchanged body is not fetched
/// again, even after a restart. Only those of the latest URL are kept. Bodies of any size are streamed, and one that is
/// cut short makes no item. Any status but 2xx and 304 is a fault, and is tried again.
///
/// Tested against nginx.
#[derive(Processor)]
#[processor(name = "GetHTTP", input = forbidden, serial)]
#[route(success, "The body.")]
#[writes("filename", "The value of `Filename`.")]
#[writes("mime.type", "The answer's content type.")]
#[writes("gethttp.remote.source", "The host of the URL.")]
pub struct GetHttp {
    /// What to fetch.
    #[property(name = "URL")]
    url: Expr<Address>,
    /// The `filename` of the item.
    #[property(native_default = "${UUID()}")]
    filename: Expr,
    #[property(flatten)]
    client: ClientProperties,
    /// The `Accept` header.
    #[property(name = "Accept Content-Type")]
    accept: Option<String>,
    /// Follow up to 20 redirects, but none from `https` to `http`.
    #[property(default = "false")]
    follow_redirects: bool,
    /// What becomes of cookies.
    #[property(default = "default")]
    redirect_cookie_policy: Cookies,
    /// Each is sent as a header.
    #[property(dynamic)]
    headers: Dynamic<Expr>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Cookies {
    /// Up to 100 are kept in memory, and sent back.
    #[choice(name = "default", alias = "standard", alias = "strict", alias = "netscape")]
    Keep,
    /// They are ignored.
    #[choice(name = "ignore")]
    Ignore,
}

impl Build for GetHttp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        check_header_names(&self.headers)?;
        let (follow_redirects, cookies) = (self.follow_redirects, self.redirect_cookie_policy == Cookies::Keep);
        let shared = Shared::new(Settings { follow_redirects, cookies, ..self.client.settings()? });
        Ok(Task::source(Getter { settings: self, shared, state: setup.state(), contents: setup.contents() }))
    }
}

struct Getter {
    settings: GetHttp,
    shared: Shared,
    state: State,
    contents: Contents,
}

impl Getter {
    fn request(&self) -> Result<(Method, weir_http::client::Url, weir_http::Headers)> {
        let GetHttp { url, client, accept, headers, .. } = &self.settings;
        let mut request = client.request(Method::GET, &url.get(&NoAttributes)?.0);
        if let Some(accept) = given(accept) {
            request.headers.add("Accept", one_line(accept));
        }
        if let Some((_, values)) = self.state.get::<Seen>(SEEN)?.filter(|seen| seen.0 == request.url.to_string()) {
            let known = VALIDATORS.into_iter().zip(values).filter(|(_, value)| !value.is_empty());
            known.for_each(|((_, condition), value)| request.headers.add(condition, value));
        }
        for (name, value) in headers {
            request.headers.set(name.clone(), one_line(&value.text(&NoAttributes)?));
        }
        Ok((request.method, request.url, request.headers))
    }
}

fn download(client: &mut Client, request: Request, contents: &Contents) -> Result<Option<(Item, Seen)>> {
    let url = request.url.clone();
    let mut answer = send(client, request)?;
    if answer.status == 304 {
        answer.discard();
        return Ok(None);
    }
    if !answer.is_success() {
        return Err(refusal(answer));
    }
    let mut item = Item::from_content(contents.copy(&mut answer).or_unavailable("cannot take in the answer")?);
    item.set("gethttp.remote.source", url.host());
    if let Some(content_type) = answer.headers.get("Content-Type") {
        item.set("mime.type", content_type);
    }
    let values = VALIDATORS.map(|(name, _)| answer.headers.get(name).unwrap_or_default().to_owned());
    Ok(Some((item, (url.to_string(), values.into()))))
}

impl Source for Getter {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let (client, contents, (method, url, headers)) =
            (self.shared.client.clone(), self.contents.clone(), self.request()?);
        let fetch = move || download(&mut client.lock(), Request { headers, ..Request::new(method, url) }, &contents);
        // There is no item to blame, so every failure is a reason to wait.
        let wait = |error: Error| Error::unavailable(&error).retry_after(error.requested_wait().unwrap_or_default());
        if let Some((mut item, seen)) = blocking(fetch).await.map_err(wait)? {
            item.set("filename", self.settings.filename.text(&NoAttributes)?);
            intake.push(item, GetHttp::SUCCESS);
            self.state.set(SEEN, &seen);
        }
        Ok(Progress::CaughtUp)
    }
}
