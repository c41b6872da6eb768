#[cfg(test)]
mod tests;

use memchr::memmem;
use weir_api::prelude::*;
use weir_expr::Expression;
use weir_expr::regex::Captures;

use crate::encoding::{Encoding, searchable};
use crate::lines::{Lines, chomp};
use crate::pattern::{Pattern, evaluate_marked};
use crate::template::{Rewriter, replace_all};

/// Replaces text in the content, or adds text to it, line by line or as a whole.
///
/// Text that an expression takes from attributes or groups is never read as a pattern or a group reference. Bytes that
/// are not valid UTF-8 are kept as they are; in another character set they fail the item, as does a character that the
/// set lacks. The content may grow to 64 MiB plus 250 times its size. Unlike in NiFi, a `$` without a digit does not
/// turn off the group references around it, and Substitute Variables does not look into the values that it puts in.
#[derive(Processor)]
#[route(success, "The content was rewritten, or had nothing to replace.")]
#[route(failure, "The text or a line is too large or not in the character set, or an expression failed.")]
#[difference(
    java = "A search sees the line ending. In a replacement `\\` escapes, and a `$1` without a group stays as it is.",
    cpp = "A last line ending is always kept and not searched. Regex Replace takes no Expression Language; `$&` is the \
           match, `$$` a dollar sign, and a `$1` without a group is empty."
)]
pub struct ReplaceText {
    /// What to do.
    #[property(default = "Regex Replace")]
    replacement_strategy: Strategy,
    /// The pattern or the text to look for.
    #[property(alias = "Regular Expression", default = "(?s)(^.*$)")]
    search_value: Expr,
    /// The new text. With Regex Replace, `$1` is a group, which an expression reads as in `${'$1':toUpper()}`.
    #[property(default = "$1")]
    replacement_value: Expr,
    /// What Surround puts before.
    #[property(name = "Text to Prepend", only = java)]
    before: Option<Expr>,
    /// What Surround puts after.
    #[property(name = "Text to Append", only = java)]
    after: Option<Expr>,
    /// The character set of the content.
    #[property(default = "UTF-8", only = java)]
    character_set: Encoding,
    /// The largest line, or the largest content that is searched as a whole.
    #[property(default = "1 MB", cpp_default = "16 MB", only = java)]
    maximum_buffer_size: Size,
    /// What the strategy is applied to. A flow of NiFi 1.9 that leaves it out meant `Entire text`, and must say so.
    #[property(default = "Line-by-Line")]
    evaluation_mode: Mode,
    /// Which lines it is applied to.
    #[property(name = "Line-by-Line Evaluation Mode", default = "All")]
    selection: Selection,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Strategy {
    /// Put the replacement before the text.
    Prepend,
    /// Put it after the text, and before the ending of a line.
    Append,
    /// Put `Text to Prepend` before the text and `Text to Append` after it.
    Surround,
    /// Replace each match of the pattern.
    #[choice(name = "Regex Replace")]
    Regex,
    /// Replace each occurrence of the search value.
    #[choice(name = "Literal Replace")]
    Literal,
    /// Replace all of the text, but for the ending of a line.
    #[choice(name = "Always Replace")]
    Always,
    /// Replace `${name}` or `${name:-default}` in the text by the attribute. An unknown one stays, and `$${` escapes.
    #[choice(name = "Substitute Variables")]
    Substitute,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Mode {
    /// Each line, in flat memory.
    #[choice(name = "Line-by-Line")]
    Lines,
    /// The whole content.
    #[choice(name = "Entire text")]
    Whole,
}

#[derive(Choice, Clone, Copy)]
enum Selection {
    /// Every line.
    All,
    /// Only the first.
    #[choice(name = "First-Line")]
    First,
    /// Only the last.
    #[choice(name = "Last-Line")]
    Last,
    /// All but the first.
    #[choice(name = "Except-First-Line")]
    NotFirst,
    /// All but the last.
    #[choice(name = "Except-Last-Line")]
    NotLast,
}

impl Build for ReplaceText {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        let is_java = setup.dialect() != Dialect::Cpp;
        let (mut search, mut template) =
            (self.search_value.expression().clone(), self.replacement_value.expression().clone());
        let mut pattern = None;
        match self.replacement_strategy {
            Strategy::Regex | Strategy::Literal if search.source().is_empty() => {
                return Err(Error::property("Search Value", "it must not be empty"));
            }
            // NiFi does so too, since these would match twice or need all of the content for nothing.
            Strategy::Regex if is_java && is_everything(&search, &template, self.evaluation_mode) => {
                self.replacement_strategy = Strategy::Always;
            }
            Strategy::Regex => {
                if !is_java {
                    (search, template) = (Expression::literal(search.source()), Expression::literal(template.source()));
                }
                pattern = Some(Pattern::quoting(&search, "Search Value")?);
            }
            Strategy::Surround if self.before.is_none() && self.after.is_none() => {
                return Err(Error::property("Text to Prepend", "Surround needs this or Text to Append"));
            }
            _ => {}
        }
        let out = Rewriter::new(self.character_set, setup.contents());
        let (lines, whole, masked, captures) = Default::default();
        Ok(Task::transform(Replacer {
            settings: self,
            is_java,
            pattern,
            template,
            out,
            lines,
            whole,
            masked,
            captures,
        }))
    }
}

fn is_everything(search: &Expression, template: &Expression, mode: Mode) -> bool {
    search.source() == ".*" || (search.source() == "(?s)(^.*$)" && mode == Mode::Whole && template.source().is_empty())
}

struct Replacer {
    settings: ReplaceText,
    is_java: bool,
    pattern: Option<Pattern>,
    template: Expression,
    out: Rewriter,
    lines: Lines,
    whole: Vec<u8>,
    masked: String,
    captures: Captures,
}

impl Transform for Replacer {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        self.out.start(item);
        self.rewrite(item)?;
        self.out.draft.finish(item).map(|()| ReplaceText::SUCCESS)
    }
}

impl Replacer {
    fn rewrite(&mut self, item: &Item) -> Result<()> {
        let Self { settings, is_java, pattern, template, out, lines, whole, masked, captures } = self;
        let (strategy, is_java, encoding) = (settings.replacement_strategy, *is_java, settings.character_set);
        let (first, second) = match strategy {
            Strategy::Prepend | Strategy::Always => (Some(&settings.replacement_value), None),
            Strategy::Append => (None, Some(&settings.replacement_value)),
            Strategy::Surround => (settings.before.as_ref(), settings.after.as_ref()),
            Strategy::Literal => (Some(&settings.search_value), Some(&settings.replacement_value)),
            Strategy::Regex | Strategy::Substitute => (None, None),
        };
        let [first, second] = [first, second].map(|value| value.map_or(Ok("".into()), |value| value.text(item)));
        let (first, second) = (first?, second?);
        let (first, second) = (first.as_bytes(), second.as_bytes());
        let searches = matches!(strategy, Strategy::Regex | Strategy::Literal | Strategy::Substitute);
        if settings.evaluation_mode == Mode::Whole && is_java && !searches {
            out.put(first)?;
            if strategy != Strategy::Always {
                encoding.read(item, |piece| out.put(piece))?;
            }
            return out.put(second);
        }
        let regex = pattern.as_mut().map(|pattern| pattern.get(item)).transpose()?;
        let mut edit = |line: &[u8], out: &mut Rewriter| {
            let (text, ending) = if is_java && searches { (line, &[][..]) } else { chomp(line) };
            match (regex, strategy) {
                (Some(regex), _) => {
                    replace_all(regex, (text, searchable(text, masked)), item, captures, out, |found, _, out| {
                        let mut written = Ok(());
                        evaluate_marked(template, found, |piece, is_data| match written {
                            Ok(()) if is_data => written = out.put(piece.as_bytes()),
                            Ok(()) => written = found.expand(piece, is_java, out),
                            Err(_) => {}
                        })?;
                        written
                    })
                }
                (_, Strategy::Literal) => replace_literal(text, first, second, out),
                (_, Strategy::Substitute) => substitute(text, item, out),
                (_, Strategy::Always) => out.put(first),
                _ => [first, text, second].into_iter().try_for_each(|part| out.put(part)),
            }?;
            out.put(ending)
        };
        if settings.evaluation_mode == Mode::Whole {
            return edit(encoding.read_whole(item, settings.maximum_buffer_size.0, whole)?, out);
        }
        let mut is_first = true;
        lines.read(item, encoding, settings.maximum_buffer_size.as_usize(), |line, is_last| {
            let is_chosen = match (settings.selection, std::mem::take(&mut is_first)) {
                (Selection::All, _) => true,
                (Selection::First, is_first) => is_first,
                (Selection::NotFirst, is_first) => !is_first,
                (Selection::Last, _) => is_last,
                (Selection::NotLast, _) => !is_last,
            };
            if is_chosen { edit(line, out) } else { out.put(line) }
        })
    }
}

fn replace_literal(text: &[u8], search: &[u8], replacement: &[u8], out: &mut Rewriter) -> Result<()> {
    if search.is_empty() {
        return Err(Error::invalid("the Search Value is empty for this item"));
    }
    let mut copied = 0;
    for start in memmem::find_iter(text, search) {
        out.put(&text[copied..start])?;
        out.put(replacement)?;
        copied = start + search.len();
    }
    out.put(&text[copied..])
}

fn substitute(mut text: &[u8], item: &Item, out: &mut Rewriter) -> Result<()> {
    while let Some(start) = memmem::find(text, b"${") {
        let (before, rest) = text.split_at(start);
        out.put(before)?;
        if before.ends_with(b"$") {
            out.put(b"{")?;
            text = &rest[2..];
            continue;
        }
        let Some(end) = memchr::memchr(b'}', rest) else { return out.put(rest) };
        let inside = String::from_utf8_lossy(&rest[2..end]);
        let (name, default) = inside.split_once(":-").map_or((&*inside, None), |(name, default)| (name, Some(default)));
        out.put(item.get(name).as_deref().or(default).map_or(&rest[..=end], str::as_bytes))?;
        text = &rest[end + 1..];
    }
    out.put(text)
}
