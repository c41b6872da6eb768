use std::sync::Arc;

use parking_lot::Mutex;
use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_http::client::{Body, Client, Request, Settings, Url};
use weir_http::{Headers, Method};
use weir_packaging::Version;
use weir_processors_http::shared::{Address, ItemBody, NEVER_HEADERS, Rate, UNKNOWN_TYPE, is_token, one_line};

use crate::client::{ClientProperties, Shared, refusal, send};
use crate::package::Package;

/// Posts each item to an HTTP server, or many at once with their attributes to a `ListenHTTP`.
///
/// Content of any size is streamed. An item is delivered once the answer is 2xx. No connection, a time-out, 3xx, 5xx,
/// 401, 403, 404, 407, 408 and 429 are retried in a native flow; any other status makes the item invalid. A package
/// that is refused as a whole is sent again item by item.
///
/// Before it sends a package or compresses, it asks the server with `HEAD` what it accepts. Unlike NiFi, it does not
/// ask the server to hold a package until a second request confirms it, so a lost answer repeats the package.
///
/// Tested against weir's `ListenHTTP` and a fake, not against NiFi.
#[derive(Processor)]
#[processor(name = "PostHTTP")]
#[route(success, "The answer was 2xx.", role = done)]
#[route(failure, "The server refused the item or, in an imported flow, could not be reached.")]
pub struct PostHttp {
    /// Where to post.
    #[property(name = "URL")]
    url: Expr<Address>,
    #[property(flatten)]
    client: ClientProperties,
    /// Send packages of items with their attributes.
    #[property(name = "Send as FlowFile", default = "false")]
    packaged: bool,
    /// A package ends with the item that takes it past this size.
    #[property(default = "100 MB")]
    max_batch_size: Size,
    /// From 1 to 9, bodies are compressed with gzip if the server accepts that. All these mean gzip's level 6.
    #[property(default = "0")]
    compression_level: u8,
    /// The content's type. If this gives nothing, it is `application/octet-stream`.
    #[property(name = "Content-Type", default = "${mime.type}")]
    content_type: Expr,
    /// Attributes whose whole name matches are sent as headers, unless there is a package. They replace no other
    /// header.
    #[property(name = "Attributes to Send as HTTP Headers (Regex)")]
    header_pattern: Option<Regex>,
    /// The most that each task sends in a second, such as `1 MB`.
    #[property(name = "Max Data to Post per Second")]
    rate: Rate,
    /// Send the body in chunks, without its length.
    #[property(default = "false")]
    use_chunked_encoding: bool,
}

impl Build for PostHttp {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        if self.compression_level > 9 {
            return Err(Error::property("Compression Level", "it must be from 0 to 9"));
        }
        let shared = Shared::new(Settings { upload_rate: self.rate.0, ..self.client.settings()? });
        Ok(Task::sink(Posting { shared, poster: Arc::new(Mutex::new(Poster { settings: self, known: None })) }))
    }
}

struct Posting {
    shared: Shared,
    poster: Arc<Mutex<Poster>>,
}

impl Sink for Posting {
    type Link = ();

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        let (client, poster, batch) = (self.shared.client.clone(), self.poster.clone(), batch.clone());
        blocking(move || poster.lock().deliver(&mut client.lock(), &batch)).await;
        Ok(())
    }
}

/// What a server accepts.
#[derive(Clone, Copy, Default)]
struct Offer {
    version: Option<Version>,
    gzip: bool,
}

/// Everything here blocks.
struct Poster {
    settings: PostHttp,
    /// The latest URL that was asked.
    known: Option<(String, Offer)>,
}

impl Poster {
    fn deliver(&mut self, client: &mut Client, batch: &Batch) {
        let mut next = None;
        while let Some(first) = next.take().or_else(|| batch.next()) {
            let mut items = vec![first];
            if self.settings.packaged {
                next = self.gather(&mut items, batch);
            }
            if !self.settle(client, items, batch) {
                return;
            }
        }
    }

    /// Adds the items that can share a package with the first, and returns the one after them.
    fn gather(&self, items: &mut Vec<Item>, batch: &Batch) -> Option<Item> {
        let PostHttp { url, max_batch_size, .. } = &self.settings;
        let mut size = items[0].len();
        loop {
            let item = batch.next()?;
            if size >= max_batch_size.0 || url.text(&item).ok() != url.text(&items[0]).ok() {
                return Some(item);
            }
            size += item.len();
            items.push(item);
        }
    }

    /// Posts the items and gives the verdicts. Returns whether the batch goes on.
    fn settle(&mut self, client: &mut Client, mut items: Vec<Item>, batch: &Batch) -> bool {
        let Err(error) = self.post(client, &items) else {
            batch.all_delivered(items, PostHttp::SUCCESS);
            return true;
        };
        self.known = None;
        if items.len() > 1 && error.kind() != ErrorKind::Unavailable {
            return items.into_iter().all(|item| self.settle(client, vec![item], batch));
        }
        let goes_on = error.kind() == ErrorKind::Invalid;
        batch.failed(items.swap_remove(0), error);
        goes_on
    }

    fn post(&mut self, client: &mut Client, items: &[Item]) -> Result<()> {
        let url = self.settings.url.get(&items[0])?.into_owned().0;
        let offer = self.offer(client, &url)?;
        let settings = &self.settings;
        let (content, mut package) = (ItemBody(&items[0]), None);
        let mut request = settings.client.request(Method::POST, &url);
        (request.gzip, request.chunked) = (offer.gzip && settings.compression_level > 0, settings.use_chunked_encoding);
        let body: &dyn Body = if settings.packaged {
            let version = offer.version.ok_or_else(|| Error::unavailable("the server accepts no packages of items"))?;
            if version == Version::V1 && items.len() > 1 {
                return Err(Error::refused("the server's packages hold one item"));
            }
            let package = package.insert(Package::new(version));
            items.iter().try_for_each(|item| package.add(item))?;
            request.headers.add("Content-Type", version.media_type());
            request.headers.add("x-nifi-transfer-protocol-version", "3");
            request.headers.add("flowfile-gzipped", request.gzip.to_string());
            package
        } else {
            self.describe(&items[0], &mut request.headers)?;
            &content
        };
        let mut answer = send(client, Request { body: Some(body), ..request })?;
        if !answer.is_success() {
            return Err(refusal(answer));
        }
        answer.discard();
        Ok(())
    }

    fn describe(&self, item: &Item, headers: &mut Headers) -> Result<()> {
        let content_type = one_line(&self.settings.content_type.text(item)?);
        headers.add("Content-Type", if content_type.is_empty() { UNKNOWN_TYPE } else { &content_type });
        let Some(pattern) = &self.settings.header_pattern else { return Ok(()) };
        for (name, value) in item.attributes() {
            let is_free = headers.get(name).is_none() && !NEVER_HEADERS.iter().any(|it| it.eq_ignore_ascii_case(name));
            if is_free && pattern.matches(name)? {
                if !is_token(name) {
                    return Err(Error::invalid(format_args!("the attribute {name:?} cannot be the name of a header")));
                }
                headers.add(name.to_owned(), one_line(&value));
            }
        }
        Ok(())
    }

    fn offer(&mut self, client: &mut Client, url: &Url) -> Result<Offer> {
        if !self.settings.packaged && self.settings.compression_level == 0 {
            return Ok(Offer::default());
        }
        let key = url.to_string();
        if let Some((_, offer)) = self.known.as_ref().filter(|(known, _)| *known == key) {
            return Ok(*offer);
        }
        let mut answer = send(client, self.settings.client.request(Method::HEAD, url))?;
        if self.settings.packaged && !answer.is_success() {
            return Err(Error::unavailable(refusal(answer)).context("cannot ask what the server accepts"));
        }
        answer.discard();
        let listed = |name| answer.headers.all(name).flat_map(|list| list.split(',')).map(str::trim);
        let is_offered = |version: &Version| listed("Accept").any(|it| Version::of_media_type(it) == Some(*version));
        let version = [Version::V3, Version::V2, Version::V1].into_iter().find(is_offered);
        let offer = Offer { version, gzip: listed("Accept-Encoding").any(|it| it.eq_ignore_ascii_case("gzip")) };
        self.known = Some((key, offer));
        Ok(offer)
    }
}
