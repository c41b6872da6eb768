//! Parses a page, selects in it, and writes it.

use std::cell::Cell;

use dom_query::{Document, Matcher, NodeId, NodeRef};
use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::Tracer;
use weir_api::prelude::*;
use weir_api::{Property, ValueInfo};
use weir_record::{TextInput, append_encoded};

const MAX_SIZE: u64 = 8 << 20;
/// Parsing takes time with the square of this. Formatting elements count twice.
const MAX_OPEN: usize = 512;
/// The depth is checked after each piece of this size.
const PIECE: usize = 1024;

#[derive(Clone)]
struct Selector(Matcher);

impl Property for Selector {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        Matcher::new(text).map(Self).map_err(|_| {
            format!(
                "`{text}` is not a CSS selector; jsoup's additions, such as `:eq` and `:matches`, are not supported"
            )
        })
    }
}

/// The properties of whatever selects in HTML.
#[derive(Properties)]
pub struct Selecting {
    /// Which elements, in standard CSS, with `:has(...)` and `:contains("text")`, in which letter case counts. The other
    /// additions of jsoup, which NiFi uses, are refused.
    #[property(name = "CSS Selector")]
    selector: Expr<Selector>,
    /// The encoding of the page. A byte order mark overrules it.
    #[property(name = "HTML Character Encoding", default = "UTF-8")]
    charset: Charset,
}

impl Selecting {
    pub fn parse(&self, item: &Item) -> Result<Document> {
        if item.len() > MAX_SIZE {
            return Err(Error::invalid(format!("the page is larger than {} MiB", MAX_SIZE >> 20)));
        }
        let mut options = html5ever::ParseOpts::default();
        options.tree_builder.scripting_enabled = false;
        let mut parser = html5ever::parse_document(Document::default(), options);
        let mut input = TextInput::new(self.charset, true);
        input.open(&item.content())?;
        while !(input.is_all() && input.text().is_empty()) {
            if input.text().is_empty() {
                input.extend()?;
            }
            parser.process(input.take(input.text().floor_char_boundary(PIECE)).into());
            let open = Counter::default();
            parser.tokenizer.sink.trace_handles(&open);
            if open.0.get() > MAX_OPEN {
                return Err(Error::invalid(format!("elements are nested more than {MAX_OPEN} deep")));
            }
        }
        Ok(parser.finish())
    }

    pub fn select<'a>(&self, page: &'a Document, item: &Item) -> Result<Vec<NodeRef<'a>>> {
        Ok(page.select_matcher(&self.selector.get(item)?.0).nodes().to_vec())
    }

    /// A child of `input` with `change` applied to each selected element, and their number. `None` if there are none.
    /// `growth` is about the size of what a change adds.
    pub fn rewrite(
        &self,
        input: &Item,
        growth: usize,
        change: &dyn Fn(&NodeRef<'_>) -> Result<()>,
    ) -> Result<Option<(Item, usize)>> {
        let page = self.parse(input)?;
        let elements = self.select(&page, input)?;
        if elements.is_empty() {
            return Ok(None);
        } else if elements.len() as u64 * growth as u64 > MAX_SIZE {
            return Err(Error::invalid(format!("the page would grow by more than {} MiB", MAX_SIZE >> 20)));
        }
        elements.iter().try_for_each(change)?;
        let mut child = input.child();
        child.write_content(|out| append_encoded(&page.html(), self.charset, out))?;
        Ok(Some((child, elements.len())))
    }
}

/// Where in an element markup goes.
#[derive(Choice, Clone, Copy)]
pub enum Place {
    /// After its content.
    #[choice(name = "append-html")]
    End,
    /// Before its content.
    #[choice(name = "prepend-html")]
    Start,
}

/// Rows and cells survive only in markup that replaces a node, since only that is parsed in the context of its parent.
pub fn insert(element: &NodeRef<'_>, place: Place, markup: &str) {
    let stand_in = element.tree.new_element("span");
    match place {
        Place::End => element.append_child(&stand_in),
        Place::Start => element.prepend_child(&stand_in),
    }
    stand_in.replace_with_html(markup);
}

#[derive(Default)]
struct Counter(Cell<usize>);

impl Tracer for Counter {
    type Handle = NodeId;

    fn trace_handle(&self, _: &NodeId) {
        self.0.update(|count| count + 1);
    }
}
