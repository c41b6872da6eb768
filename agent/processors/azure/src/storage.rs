//! Requests to a storage account.

use std::sync::Arc;
use std::time::SystemTime;

use roxmltree::{Document, Node};
use weir_api::prelude::*;
use weir_cloud::{Link, escape, read_text, refusal, send};
use weir_http::client::{Body, Cancel, Client, Request, Response};
use weir_http::{Headers, Method};

use crate::account::{Account, Login};
use crate::credentials::Credentials;

const API_VERSION: &str = "2021-12-02";
/// The codes that `azure.error.code` can have, and the status that says what becomes of the item.
const CODES: [(&str, u16); 20] = [
    ("AccountIsDisabled", 403),
    ("AccountRequiresHttps", 403),
    ("AuthenticationFailed", 403),
    ("AuthorizationFailure", 403),
    ("AuthorizationPermissionMismatch", 403),
    ("BlobAlreadyExists", 409),
    ("BlobArchived", 409),
    ("BlobNotFound", 410),
    ("ContainerBeingDeleted", 404),
    ("ContainerNotFound", 404),
    ("InvalidAuthenticationInfo", 401),
    // Someone else has written the blob, which discards our blocks.
    ("InvalidBlockList", 500),
    // No item chooses the query, so the signature in it is damaged.
    ("InvalidQueryParameterValue", 403),
    ("InvalidResourceName", 400),
    ("Md5Mismatch", 400),
    ("MissingRequiredQueryParameter", 403),
    ("PublicAccessNotPermitted", 403),
    ("QueueBeingDeleted", 404),
    ("QueueNotFound", 404),
    ("ServerBusy", 429),
];

#[derive(Properties)]
pub(crate) struct Access {
    /// The account and its login. Unset, the processor's own properties give them.
    #[property(
        alias = "storage-credentials-service",
        alias = "Azure Storage Credentials Service",
        alias = "Credentials Service"
    )]
    storage_credentials: Option<Service<Account>>,
    #[property(flatten)]
    credentials: Credentials,
    #[property(flatten)]
    link: Link,
}

impl Access {
    pub fn open(&self, service: &str, setup: &mut Setup<'_>) -> Result<Storage> {
        let account = match &self.storage_credentials {
            Some(account) => account.shared(),
            None => Arc::new(self.credentials.account(&self.link, setup)?),
        };
        let endpoint = account.endpoint(service, self.credentials.suffix())?;
        Ok(Storage { account, endpoint, client: Client::new(self.link.settings()?) })
    }
}

pub(crate) struct Storage {
    account: Arc<Account>,
    pub endpoint: String,
    client: Client,
}

pub(crate) struct Call<'a> {
    pub method: Method,
    /// Escaped, with its first slash.
    pub path: &'a str,
    /// Sorted by name.
    pub query: &'a [(&'a str, &'a str)],
    pub headers: Headers,
    pub body: Option<&'a dyn Body>,
}

impl<'a> Call<'a> {
    pub fn get(path: &'a str, query: &'a [(&'a str, &'a str)]) -> Self {
        Self { method: Method::GET, path, query, headers: Headers::default(), body: None }
    }

    pub fn put(path: &'a str, query: &'a [(&'a str, &'a str)], body: &'a dyn Body) -> Self {
        Self { method: Method::PUT, body: Some(body), ..Self::get(path, query) }
    }
}

impl Storage {
    pub fn canceller(&self) -> Cancel {
        self.client.canceller()
    }

    /// Any status is a response.
    pub fn exchange(&mut self, Call { method, path, query, mut headers, body }: Call<'_>) -> Result<Response> {
        let mut pairs: Vec<_> = query.iter().map(|(name, value)| format!("{name}={}", escape(value))).collect();
        if let Login::Signature(signature) = &self.account.login {
            pairs.push(signature.clone());
        }
        let url = format!("{}{path}{}{}", self.endpoint, if pairs.is_empty() { "" } else { "?" }, pairs.join("&"));
        headers.add("x-ms-date", httpdate::fmt_http_date(SystemTime::now()));
        headers.add("x-ms-version", API_VERSION);
        let mut request = Request { headers, body, ..Request::new(method, url.parse().map_err(Error::invalid)?) };
        if let Some(authorization) = self.account.authorization(&request, query)? {
            request.headers.add("Authorization", authorization);
        }
        let response = send(&mut self.client, request)?;
        if let (401, Login::Principal(tokens)) = (response.status, &self.account.login) {
            tokens.forget();
        }
        Ok(response)
    }

    pub fn send(&mut self, call: Call<'_>) -> Result<Response> {
        accepted(self.exchange(call)?)
    }

    /// For a request whose answer says all in its headers.
    pub fn tell(&mut self, call: Call<'_>) -> Result<Headers> {
        let mut response = self.send(call)?;
        response.discard();
        Ok(response.headers)
    }
}

pub(crate) fn accepted(mut response: Response) -> Result<Response> {
    if response.is_success() {
        return Ok(response);
    }
    let text = read_text(&mut response).unwrap_or_default();
    let document = parse(&text).ok();
    let said = |name| document.as_ref().and_then(|document| child_text(document.root_element(), name));
    let code = response.headers.get("x-ms-error-code").or(said("Code")).unwrap_or(&response.reason);
    // Later lines hold ids, and may quote the signature.
    let message = said("Message").or(said("Detail")).and_then(|text| text.lines().next()).unwrap_or_default();
    let known = CODES.iter().find(|(known, _)| *known == code);
    let error = refusal(&response, known.map_or(response.status, |it| it.1), format!("{code} {message}").trim_end());
    Err(known.into_iter().fold(error, |error, (code, _)| error.marking("azure.error.code", code)))
}

pub(crate) fn has_code(error: &Error, code: &str) -> bool {
    error.mark().is_some_and(|(_, marked)| marked == code)
}

pub(crate) fn parse(text: &str) -> Result<Document<'_>> {
    Document::parse(text).or_unavailable("the answer is not XML")
}

pub(crate) fn child<'a>(parent: Node<'a, 'a>, name: &str) -> Option<Node<'a, 'a>> {
    parent.children().find(|node| node.has_tag_name(name))
}

pub(crate) fn child_text<'a>(parent: Node<'a, 'a>, name: &str) -> Option<&'a str> {
    child(parent, name)?.text()
}
