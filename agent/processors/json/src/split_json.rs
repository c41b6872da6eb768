//! SplitJson.

use weir_api::prelude::*;
use weir_expr::json::{Json, Key, MAX_DEPTH, Reader};
use weir_expr::json_path::JsonPath;
use weir_pieces::fragments;
use weir_processors_attributes::NullText;
use weir_record::MAX_RECORD_SIZE;

use crate::objects::LONGEST_CUT_TOKEN;
use crate::window::Window;

/// Makes an item of each element of a JSON array.
///
/// A string is written without its quotes, and anything else as compact JSON. Numbers keep their spelling. The content
/// must be one JSON value of at most 256 levels.
///
/// A path of names and indices, such as `$`, `$.readings` or `$.readings[*]`, splits content of any size into parts of
/// up to 16 MiB. Any other path takes at most 64 MB. Where `[*]` meets neither an array nor an object the item fails,
/// while NiFi gives no parts.
#[derive(Processor)]
#[route(split, "The elements.")]
#[route(original, "The input, once it is split.")]
#[route(failure, "The content is not JSON, or the path leads to no array.")]
#[writes("fragment.identifier", "The same for all parts of one input, and on the input.")]
#[writes("fragment.index", "The place of the part, from 0.")]
#[writes("fragment.count", "The number of parts, also on the input.")]
#[writes("segment.original.filename", "The `filename` of the input.")]
#[difference(
    java = "A path that can match many values gives a part for each match.",
    cpp = "No match is a failure, and a single match that is an array is split. Each part gets a new `filename`."
)]
pub struct SplitJson {
    /// The path of the array.
    #[property(name = "JsonPath Expression")]
    path: String,
    /// How an element that is `null` is written.
    #[property(name = "Null Value Representation", default = "empty string")]
    null: NullText,
    /// A longer string in a part fails the input.
    #[property(default = "20 MB")]
    max_string_length: Size,
}

impl Build for SplitJson {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let path = JsonPath::new(&self.path).or_blame("JsonPath Expression")?;
        let is_cpp = setup.dialect() == Dialect::Cpp;
        let parent = [".[*]", "[*]", ".*"].into_iter().find_map(|wildcard| self.path.trim().strip_suffix(wildcard));
        let parent = parent.filter(|parent| !is_cpp && !parent.ends_with('.'));
        let parent_keys = parent.and_then(|parent| JsonPath::new(parent).ok()?.keys());
        let has_wildcard = parent_keys.is_some();
        let keys = parent_keys.or_else(|| path.keys());
        let cutter = Cutter { settings: self, is_cpp, has_wildcard, window: Window::default(), part: Vec::new() };
        Ok(Task::splitter(JsonSplitter { path, keys, cutter }))
    }
}

struct JsonSplitter {
    path: JsonPath,
    /// The way to the array, if the path is plain.
    keys: Option<Vec<Key>>,
    cutter: Cutter,
}

impl Splitter for JsonSplitter {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let found = match &self.keys {
            Some(keys) => self.cutter.stream(keys, input, parts),
            None => self.cutter.search(&self.path, input, parts),
        };
        self.cutter.window.close();
        self.cutter.part.clear();
        self.cutter.part.shrink_to(4096);
        if !found? {
            return Err(Error::invalid(format!("`{}` leads to no array", self.path.as_str())));
        }
        fragments::finish(input, parts);
        Ok(Some(SplitJson::ORIGINAL))
    }
}

struct Cutter {
    settings: SplitJson,
    is_cpp: bool,
    /// Whether the values of an object are parts too.
    has_wildcard: bool,
    window: Window,
    part: Vec<u8>,
}

impl Cutter {
    fn search(&mut self, path: &JsonPath, input: &Item, parts: &mut Parts) -> Result<bool> {
        let bytes = input.read()?;
        let document = Json::parse(str::from_utf8(&bytes).or_invalid("the content is not UTF-8")?)?;
        let found = path.read(&document)?;
        let Some(Json::Array(all)) = found.as_deref() else { return Ok(false) };
        let elements = match &all[..] {
            [] if self.is_cpp && path.lists_matches() => return Ok(false),
            [Json::Array(only)] if self.is_cpp && path.lists_matches() => only,
            all => all,
        };
        for element in elements {
            let text = element.to_string();
            spell(&self.settings, &text, &mut Reader::new(&text), &mut self.part)?;
            self.push(input, parts)?;
        }
        Ok(true)
    }

    fn stream(&mut self, keys: &[Key], input: &Item, parts: &mut Parts) -> Result<bool> {
        self.window.open(&input.content(), false)?;
        let found = self.walk(Some(keys), 0, input, parts)?;
        scan(&mut self.window, &mut |_, reader| match reader.peek() {
            Some(_) => Err(reader.expected("the end")),
            None => Ok(()),
        })?;
        Ok(found)
    }

    /// Steps over a value, and says whether the array was in it. `keys` is the rest of the way, if it is on the way.
    fn walk(&mut self, keys: Option<&[Key]>, depth: usize, input: &Item, parts: &mut Parts) -> Result<bool> {
        let mut opening = None;
        scan(&mut self.window, &mut |_, reader| {
            opening = b"[{".iter().copied().find(|&bracket| reader.punctuation(bracket));
            match opening {
                None => reader.skip(),
                Some(_) if depth < MAX_DEPTH => Ok(()),
                Some(_) => Err(reader.refuse(format_args!("the JSON is nested more than {MAX_DEPTH} deep"))),
            }
        })?;
        let Some(is_object) = opening.map(|bracket| bracket == b'{') else { return Ok(false) };
        let is_target = keys.is_some_and(<[Key]>::is_empty) && (!is_object || self.has_wildcard);
        let (next, mut found) = (keys.and_then(<[Key]>::first), is_target);
        for index in 0.. {
            let (mut is_closed, mut is_on_way) = (false, !is_object && next == Some(&Key::Index(index)));
            scan(&mut self.window, &mut |text, reader| {
                is_closed = reader.punctuation(if is_object { b'}' } else { b']' });
                if is_closed {
                    return Ok(());
                } else if index > 0 && !reader.punctuation(b',') {
                    return Err(reader.expected("`,` or a closing bracket"));
                }
                reader.skip_spaces();
                if is_object {
                    let name = reader.name()?;
                    is_on_way = matches!(next, Some(Key::Name(wanted)) if *wanted == name);
                    reader.skip_spaces();
                }
                if is_target { spell(&self.settings, text, reader, &mut self.part) } else { Ok(()) }
            })?;
            if is_closed {
                break;
            } else if is_target {
                self.push(input, parts)?;
            } else if is_on_way {
                // Of members with the same name, the last counts.
                parts.clear();
                found = self.walk(keys.map(|keys| &keys[1..]), depth + 1, input, parts)?;
            } else {
                self.walk(None, depth + 1, input, parts)?;
            }
        }
        Ok(found)
    }

    fn push(&self, input: &Item, parts: &mut Parts) -> Result<()> {
        let mut part = input.child();
        part.set_bytes(&self.part);
        if self.is_cpp {
            part.set("filename", fragments::spell_id(&part, &mut [0; 36]));
        }
        fragments::push_from_zero(part, SplitJson::SPLIT, parts)
    }
}

type Scanned = Result<(), weir_expr::Error>;

/// Calls `read` on what comes next, and again with more text for as long as the window may have cut that short.
fn scan(window: &mut Window, read: &mut dyn FnMut(&str, &mut Reader<'_>) -> Scanned) -> Result<()> {
    loop {
        let mut reader = Reader::new(window.rest());
        reader.skip_spaces();
        let outcome = read(window.rest(), &mut reader);
        let at = reader.at;
        if at > MAX_RECORD_SIZE {
            return Err(window.fault(0, format_args!("a value is larger than {} MiB", MAX_RECORD_SIZE >> 20)));
        }
        if window.rest().len() - at > LONGEST_CUT_TOKEN || !window.extend()? {
            outcome.map_err(|error| window.fault(at, error.message()))?;
            window.advance(at);
            return Ok(());
        }
    }
}

/// Makes `part` of the value that `reader` stands on in `text`.
fn spell(settings: &SplitJson, text: &str, reader: &mut Reader<'_>, part: &mut Vec<u8>) -> Scanned {
    let (start, longest) = (reader.at, settings.max_string_length.as_usize());
    part.clear();
    reader.skip()?;
    let value = text[start..reader.at].trim_ascii_end();
    let mut tokens = Reader::new(value);
    if value.len() <= longest
        && !value.starts_with('"')
        && memchr::memchr3(b' ', b'\n', b'\t', value.as_bytes()).is_none()
    {
        if value != "null" || settings.null == NullText::Word {
            part.extend_from_slice(value.as_bytes());
        }
        return Ok(());
    }
    while let Some(byte) = tokens.peek() {
        let from = tokens.at;
        if byte == b'"' {
            let string = tokens.string()?;
            if string.len() > longest && string.chars().count() > longest {
                return Err(reader.refuse(format_args!("a string has more than {longest} characters")));
            }
            part.extend_from_slice(if from == 0 { &string } else { &value[from..tokens.at] }.as_bytes());
        } else {
            part.push(byte);
            tokens.at += 1;
        }
        tokens.skip_spaces();
    }
    Ok(())
}
