//! ModifyHTMLElement.

use dom_query::NodeRef;
use weir_api::prelude::*;

use crate::page::{Place, Selecting, insert};

/// Elements whose content is written without escapes.
const RAW: [&str; 6] = ["iframe", "noembed", "noframes", "noscript", "plaintext", "xmp"];

/// Replaces the content or an attribute of each element of an HTML page that a CSS selector finds.
///
/// The page is parsed as a browser would. It may have 8 MiB and 512 levels, and grow by 8 MiB. Unlike in NiFi, it is
/// written in the encoding that it was read in, and not indented anew.
#[derive(Processor)]
#[processor(name = "ModifyHTMLElement", shape = Splitter)]
#[route(success, "The changed page.")]
#[route(original, "The page as it was, if something was found.")]
#[route(not_found, "The page, if nothing was.", name = "element not found")]
#[route(invalid_html, "The page cannot be read, or the value would not stay text.", name = "invalid html", role = failure)]
#[writes("NumElementsModified", "How many elements were found.")]
#[inert("URL", "links are not resolved when a page is changed")]
pub struct ModifyHtmlElement {
    #[property(flatten)]
    selecting: Selecting,
    /// What is replaced.
    #[property(default = "HTML")]
    output_type: Target,
    /// The new value.
    #[property]
    modified_value: Expr,
    /// The attribute of the element to set. An expression may not give an event handler, `srcdoc` or `style`.
    #[property]
    attribute_name: Option<Expr>,
}

#[derive(Choice, Clone, Copy)]
enum Target {
    /// The content, by markup. Pass text from outside through `escapeHtml4()`.
    #[choice(name = "HTML")]
    Html,
    /// The content, by text. In a `script` or a `style` that would be code, so there the item fails.
    Text,
    /// The attribute that `Attribute Name` names.
    Attribute,
}

impl Splitter for ModifyHtmlElement {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let value = &*self.modified_value.text(input)?;
        let name = if matches!(self.output_type, Target::Attribute) { self.attribute(input)? } else { String::new() };
        let change = |element: &NodeRef<'_>| {
            match self.output_type {
                Target::Html => {
                    element.remove_children();
                    insert(element, Place::End, value);
                }
                Target::Attribute => element.set_attr(&name, value),
                Target::Text => {
                    let tag = element.node_name().unwrap_or_default();
                    if matches!(&*tag, "script" | "style") || (RAW.contains(&&*tag) && value.contains(['<', '&'])) {
                        return Err(Error::invalid(format!("in <{tag}> the value would not stay text")));
                    }
                    element.set_text(value);
                }
            }
            Ok(())
        };
        let Some((mut page, count)) = self.selecting.rewrite(input, value.len(), &change)? else {
            return Ok(Some(Self::NOT_FOUND));
        };
        page.set("NumElementsModified", count.to_string());
        parts.push(page, Self::SUCCESS).map(|()| Some(Self::ORIGINAL))
    }
}

impl ModifyHtmlElement {
    fn attribute(&self, item: &Item) -> Result<String> {
        let given = self.attribute_name.as_ref();
        let given = given.ok_or_else(|| Error::invalid("the output type `Attribute` needs an Attribute Name"))?;
        let name = given.text(item)?.to_ascii_lowercase();
        let is_code = name.starts_with("on") || name == "srcdoc" || name == "style";
        let is_name = !name.is_empty() && name.chars().all(|mark| mark.is_alphanumeric() || "-_:.@".contains(mark));
        if !is_name || (is_code && given.constant().is_none()) {
            return Err(Error::invalid(format!("`{name:.60}` is not the name of an attribute that holds text")));
        }
        Ok(name)
    }
}
