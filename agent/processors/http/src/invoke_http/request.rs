//! Makes a request of an item.

use std::io::{self, Read};
use std::time::SystemTime;

use weir_api::prelude::*;
use weir_api::{Property, ValueInfo};
use weir_http::client::{Body, Form, FormFile, Request};
use weir_http::{Headers, Method};

use crate::values::Address;

const FORM_PREFIX: &str = "post:form:";
pub const AGENT: &str = concat!("weir/", env!("CARGO_PKG_VERSION"));
pub const UNKNOWN_TYPE: &str = "application/octet-stream";
/// Attributes that no pattern sends, because they would steer the request rather than describe the item.
pub const NEVER_HEADERS: [&str; 2] = ["host", "connection"];

#[derive(Properties)]
pub(super) struct RequestProperties {
    /// The method. Only POST, PUT and PATCH send the content. A native flow must name it if there is an input.
    #[property(name = "HTTP Method", default = "GET")]
    method: Expr<Verb>,
    /// Where to send the request. Spaces, line breaks and letters outside ASCII are escaped; for an attribute that may
    /// hold `/`, `?` or `&`, use `urlEncode()`.
    #[property(name = "HTTP URL", alias = "Remote URL")]
    url: Expr<Address>,
    /// Send the content. Otherwise the body is empty, or holds only the form's fields.
    #[property(alias = "Send Message Body", default = "true")]
    request_body_enabled: bool,
    /// The content's type. If this gives nothing, it is `application/octet-stream`.
    #[property(
        name = "Request Content-Type",
        alias = "Content-Type",
        default = "${mime.type}",
        cpp_default = "application/octet-stream"
    )]
    content_type: Expr,
    /// How the body is compressed.
    #[property(name = "Request Content-Encoding", alias = "Content-Encoding", default = "DISABLED")]
    encoding: Encoding,
    /// Send the body in chunks, without its length. A compressed body of more than 1 MiB always is.
    #[property(name = "Request Chunked Transfer-Encoding Enabled", alias = "Use Chunked Encoding", default = "false")]
    chunked: bool,
    /// Send the content as the part of this name in a `multipart/form-data` body.
    #[property(
        name = "Request Multipart Form-Data Name",
        alias = "form-body-form-name",
        alias = "FlowFile Form Data Name"
    )]
    form_name: Option<Expr>,
    /// Give that part the item's `filename`.
    #[property(
        name = "Request Multipart Form-Data Filename Enabled",
        alias = "set-form-filename",
        alias = "Set FlowFile Form Data File Name",
        default = "true"
    )]
    form_filename: bool,
    /// Send a `Date` header.
    #[property(alias = "Include Date Header", default = "true")]
    request_date_header_enabled: bool,
    /// The `User-Agent` header. Unset, it is weir and its version.
    #[property(name = "Request User-Agent", alias = "Useragent")]
    user_agent: Option<Expr>,
    /// Attributes whose whole name matches are sent as headers. They never replace a header that is set in another
    /// way, and `host`, `connection`, `path` and `invokehttp.*` are left out.
    #[property(alias = "Attributes to Send")]
    request_header_attributes_pattern: Option<Regex>,
    /// What to do with such an attribute if its name cannot be a header's.
    #[property(
        name = "Invalid HTTP Header Field Handling Strategy",
        default = "transform",
        java_default = "fail",
        only = cpp
    )]
    invalid_names: InvalidNames,
    /// Each is sent as a header. One named `post:form:NAME` is instead the field `NAME` of a multipart body.
    #[property(dynamic)]
    added: Dynamic<Expr>,
}

#[derive(Clone)]
struct Verb(Method);

impl Property for Verb {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        text.trim().to_ascii_uppercase().parse().map(Self).map_err(|_| format!("`{text}` is not an HTTP method"))
    }
}

impl Verb {
    fn has_body(&self) -> bool {
        [Method::POST, Method::PUT, Method::PATCH].contains(&self.0)
    }
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Encoding {
    /// Not at all.
    #[choice(name = "DISABLED")]
    Disabled,
    /// With gzip, which the server must understand.
    #[choice(name = "GZIP")]
    Gzip,
}

#[derive(Choice, Clone, Copy)]
enum InvalidNames {
    /// The item is invalid.
    #[choice(name = "fail")]
    Fail,
    /// Each offending character becomes `-`.
    #[choice(name = "transform")]
    Transform,
    /// The attribute is not sent.
    #[choice(name = "drop")]
    Drop,
}

pub struct ItemBody<'a>(pub &'a Item);

impl Body for ItemBody<'_> {
    fn size(&self) -> u64 {
        self.0.len()
    }

    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        match self.0.bytes() {
            Some(bytes) => Ok(Box::new(bytes)),
            None => Ok(self.0.reader()?),
        }
    }
}

impl RequestProperties {
    pub fn check(&self, setup: &mut Setup<'_>) -> Result<()> {
        if setup.has_input() && setup.dialect() == Dialect::Native && !setup.is_set("HTTP Method") {
            return Err(Error::property(
                "HTTP Method",
                "name the method, such as POST: GET would not send the content",
            ));
        }
        if let Some((name, _)) = self.added.iter().find(|(name, _)| !name.starts_with(FORM_PREFIX) && !is_token(name)) {
            return Err(Error::property(name, "this is neither a property nor a valid header name"));
        }
        let named = self.form_name.as_ref().is_some_and(|name| name.constant().is_none_or(|name| !name.is_empty()));
        match (self.request_body_enabled, named) {
            (true, false) if self.fields().next().is_some() => {
                Err(Error::property("Request Multipart Form-Data Name", "a form needs a name for the content's part"))
            }
            (false, true) => Err(Error::property("Request Body Enabled", "the form's named part needs the content")),
            _ => Ok(()),
        }
    }

    pub fn has_body(&self, item: &Item) -> Result<bool> {
        Ok(self.method.get(item)?.has_body())
    }

    /// Makes the request, which borrows from the item and from this call, and hands it to `send`.
    pub fn with_request<T>(&self, item: &Item, send: impl FnOnce(Request) -> Result<T>) -> Result<T> {
        let verb = self.method.get(item)?;
        let (content, form);
        let mut request = Request::new(verb.0.clone(), self.url.get(item)?.into_owned().0);
        if verb.has_body() {
            content = ItemBody(item);
            let content_type = self.content_type.text(item)?;
            let content_type = Some(content_type.trim()).filter(|it| !it.is_empty()).unwrap_or(UNKNOWN_TYPE);
            let name = optional_text(&self.form_name, item)?;
            let fields = self.fields().map(|(name, value)| Ok((name, value.text(item)?.into_owned())));
            let fields = fields.collect::<Result<Vec<_>>>()?;
            if name.is_some() || !fields.is_empty() {
                let filename = self.form_filename.then(|| item.get("filename")).flatten();
                let name = name.as_deref().unwrap_or_default();
                let file = FormFile { name, filename: filename.as_deref(), content_type, content: &content };
                form = Form::new(&fields, self.request_body_enabled.then_some(file));
                request.headers.add("Content-Type", form.content_type());
                request.body = Some(&form);
            } else if self.request_body_enabled {
                request.headers.add("Content-Type", one_line(content_type));
                request.body = Some(&content);
            } else {
                request.body = Some(&"");
            }
            (request.gzip, request.chunked) = (self.encoding == Encoding::Gzip, self.chunked);
        }
        self.add_headers(item, &mut request.headers)?;
        send(request)
    }

    fn fields(&self) -> impl Iterator<Item = (&str, &Expr)> {
        self.added.iter().filter_map(|(name, value)| Some((name.strip_prefix(FORM_PREFIX)?, value)))
    }

    fn add_headers(&self, item: &Item, headers: &mut Headers) -> Result<()> {
        headers.add("User-Agent", one_line(optional_text(&self.user_agent, item)?.as_deref().unwrap_or(AGENT)));
        if self.request_date_header_enabled {
            headers.add("Date", httpdate::fmt_http_date(SystemTime::now().max(SystemTime::UNIX_EPOCH)));
        }
        for (name, value) in self.added.iter().filter(|(name, _)| !name.starts_with(FORM_PREFIX)) {
            headers.set(name.clone(), one_line(&value.text(item)?));
        }
        let Some(pattern) = &self.request_header_attributes_pattern else { return Ok(()) };
        for (name, value) in item.attributes() {
            let is_ours = name == "path" || name.starts_with("invokehttp.");
            if is_ours || NEVER_HEADERS.iter().any(|it| it.eq_ignore_ascii_case(name)) || !pattern.matches(name)? {
                continue;
            }
            let name = match self.invalid_names {
                InvalidNames::Fail if !is_token(name) => {
                    return Err(Error::invalid(format!("the attribute {name:?} cannot be the name of a header")));
                }
                InvalidNames::Drop if !is_token(name) => continue,
                _ => name.replace(|character| !is_token_character(character), "-"),
            };
            if !name.is_empty() && headers.get(&name).is_none() {
                headers.add(name, one_line(&value));
            }
        }
        Ok(())
    }
}

/// The value of an optional property, unless it is empty.
pub(super) fn optional_text(property: &Option<Expr>, item: &Item) -> Result<Option<String>> {
    let text = property.as_ref().map(|expression| expression.text(item)).transpose()?;
    Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
}

pub fn one_line(value: &str) -> String {
    value.trim().replace(|character: char| character.is_ascii_control(), " ")
}

pub fn is_token(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_token_character)
}

fn is_token_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(character)
}
