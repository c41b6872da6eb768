//! PutHTMLElement.

use dom_query::NodeRef;
use weir_api::prelude::*;

use crate::page::{Place, Selecting, insert};

/// Adds markup inside each element of an HTML page that a CSS selector finds.
///
/// The limits and the differences from NiFi are those of ModifyHTMLElement.
#[derive(Processor)]
#[processor(name = "PutHTMLElement", shape = Splitter)]
#[route(success, "The page with the additions.")]
#[route(original, "The page without them, if something was found.")]
#[route(not_found, "The page, if nothing was.", name = "element not found")]
#[route(invalid_html, "The page is too large or not in its encoding.", name = "invalid html", role = failure)]
#[inert("URL", "links are not resolved when a page is changed")]
pub struct PutHtmlElement {
    #[property(flatten)]
    selecting: Selecting,
    /// Where in the element the markup goes.
    #[property(name = "Element Insert Location Type", default = "append-html")]
    place: Place,
    /// The markup. Pass text from outside through `escapeHtml4()`.
    #[property]
    put_value: Expr,
}

impl Splitter for PutHtmlElement {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let markup = &*self.put_value.text(input)?;
        let change = |element: &NodeRef<'_>| {
            insert(element, self.place, markup);
            Ok(())
        };
        match self.selecting.rewrite(input, markup.len(), &change)? {
            Some((page, _)) => parts.push(page, Self::SUCCESS).map(|()| Some(Self::ORIGINAL)),
            None => Ok(Some(Self::NOT_FOUND)),
        }
    }
}
