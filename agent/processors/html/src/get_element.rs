//! GetHTMLElement.

use dom_query::NodeRef;
use fluent_uri::{Iri, IriRef};
use weir_api::prelude::*;
use weir_processors_attributes::Destination;

use crate::page::Selecting;

/// The elements that part words.
const BLOCKS: &str = "address article aside blockquote br caption dd details div dl dt fieldset figcaption figure footer \
    form h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section summary table td th title tr ul";

/// Makes an item of each element of an HTML page that a CSS selector finds.
///
/// The page is parsed as a browser would. It may have 8 MiB and 512 levels. Unlike in NiFi, HTML is not indented anew.
#[derive(Processor)]
#[processor(name = "GetHTMLElement", shape = Splitter)]
#[route(success, "One item for each element.")]
#[route(original, "The page, if something was found.")]
#[route(not_found, "The page, if nothing was.", name = "element not found")]
#[route(invalid_html, "The page is too large or not in its encoding.", name = "invalid html", role = failure)]
#[writes("HTMLElement", "The value, if the destination is an attribute.")]
pub struct GetHtmlElement {
    /// The page's own address, against which `abs:` resolves links. It is never fetched.
    #[property(name = "URL")]
    url: Option<Expr>,
    #[property(flatten)]
    selecting: Selecting,
    /// What is taken of an element.
    #[property(default = "HTML")]
    output_type: Part,
    /// Where the value goes.
    #[property(default = "flowfile-attribute")]
    destination: Destination,
    /// Text to put before the value.
    #[property]
    prepend_element_value: Option<Expr>,
    /// Text to put after the value.
    #[property]
    append_element_value: Option<Expr>,
    /// The attribute of the element to take. With `abs:` before its name, it is made an absolute URL.
    #[property]
    attribute_name: Option<Expr>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Part {
    /// What is between its tags.
    #[choice(name = "HTML")]
    Html,
    /// Its text, with each run of white space as one space.
    Text,
    /// The attribute that `Attribute Name` names, or the empty text.
    Attribute,
    /// The scripts, styles and comments in it.
    Data,
}

impl Splitter for GetHtmlElement {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let page = self.selecting.parse(input)?;
        let text = |given: &Option<Expr>| given.as_ref().map_or(Ok(String::new()), |it| it.text(input).map(Into::into));
        let (before, after) = (text(&self.prepend_element_value)?, text(&self.append_element_value)?);
        let (name, mut base) = (text(&self.attribute_name)?.to_ascii_lowercase(), text(&self.url)?);
        if self.output_type == Part::Attribute && name.is_empty() {
            return Err(Error::invalid("the output type `Attribute` needs an Attribute Name"));
        }
        if let Some(own) = page.base_uri().and_then(|own| absolute(&base, &own)) {
            base = own;
        }
        for element in self.selecting.select(&page, input)? {
            let value = match (self.output_type, name.strip_prefix("abs:")) {
                (Part::Html, _) => element.inner_html().trim_ascii().to_owned(),
                (Part::Text, _) => {
                    let mut text = String::new();
                    gather_text(&element, &mut text);
                    text.split([' ', '\t', '\n', '\r', '\u{a0}'])
                        .filter(|it| !it.is_empty())
                        .collect::<Vec<_>>()
                        .join(" ")
                }
                (Part::Attribute, None) => element.attr_or(&name, "").to_string(),
                (Part::Attribute, Some(name)) => {
                    element.attr(name).and_then(|it| absolute(&base, &it)).unwrap_or_default()
                }
                (Part::Data, _) => element.descendants_it().filter_map(|node| data(&node)).collect(),
            };
            let (mut part, value) = (input.child(), format!("{before}{value}{after}"));
            match self.destination {
                Destination::Attribute => part.set("HTMLElement", value),
                Destination::Content => part.set_bytes(value.as_bytes()),
            }
            parts.push(part, Self::SUCCESS)?;
        }
        Ok(Some(if parts.is_empty() { Self::NOT_FOUND } else { Self::ORIGINAL }))
    }
}

fn is_code(node: &NodeRef<'_>) -> bool {
    node.has_name("script") || node.has_name("style")
}

fn gather_text(node: &NodeRef<'_>, text: &mut String) {
    if node.is_text() {
        text.push_str(&node.text());
    } else if !is_code(node) {
        let space = node.node_name().filter(|name| BLOCKS.split(' ').any(|block| *block == **name)).map(|_| ' ');
        text.extend(space);
        node.children_it(false).for_each(|child| gather_text(&child, text));
        text.extend(space);
    }
}

fn data(node: &NodeRef<'_>) -> Option<String> {
    if node.is_comment() {
        return Some(node.html().strip_prefix("<!--")?.strip_suffix("-->")?.to_owned());
    }
    node.parent().filter(is_code).map(|_| node.text().to_string())
}

fn absolute(base: &str, link: &str) -> Option<String> {
    // Pages have these in their links, though no URL may.
    let escape = |url: &str| {
        " |\"<>^`{}".chars().fold(url.trim().to_owned(), |url, mark| url.replace(mark, &format!("%{:02X}", mark as u8)))
    };
    let link = escape(link);
    if link.split_once(':').is_some_and(|(scheme, _)| scheme.bytes().all(|byte| byte.is_ascii_alphabetic())) {
        return Some(link);
    }
    let (link, base) = (link.replace('[', "%5B").replace(']', "%5D"), escape(base.split('#').next()?));
    Some(IriRef::parse(&*link).ok()?.resolve_against(&Iri::parse(&*base).ok()?).ok()?.into_string())
}
